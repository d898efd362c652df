import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { Link } from "../link";
import { label, toUri } from "../places";
import type { Intake } from "../review/intake";
import type { Session } from "./session";

const MOST_NAMED = 10;
const EARLY_ENDS: Record<string, string> = {
  cancelled: "Stopped.",
  max_tokens: "The reply reached the model's limit.",
  max_turn_requests: "The task reached its limit of steps. Send a message to go on.",
  refusal: "The model declined.",
};

/** One prompt, from when it is sent until all that it changed is up for review. */
export class Turn {
  private collecting = Promise.resolve();
  /** A command, or a prompt that fails early, gets no checkpoint, and must not be taken for the one before. */
  private readonly checkpointBefore: number;

  constructor(
    private readonly link: Link,
    private readonly intake: Intake,
    private readonly session: Session,
    private readonly sessionId: string,
  ) {
    this.checkpointBefore = session.checkpoint;
  }

  get hasCheckpoint(): boolean {
    return this.session.checkpoint > this.checkpointBefore;
  }

  async run(prompt: ContentBlock[]): Promise<void> {
    const agent = await this.link.agent();
    const { stopReason } = await agent.request("session/prompt", { sessionId: this.sessionId, prompt });
    const early = EARLY_ENDS[stopReason];
    if (early) this.session.transcript.notice(early);
  }

  async cancel(): Promise<void> {
    await (await this.link.agent()).notify("session/cancel", { sessionId: this.sessionId });
  }

  /** False if it came too late, and has to be a prompt of its own. */
  async steer(text: string, prompt: ContentBlock[]): Promise<boolean> {
    const { steers } = this.session.state;
    steers.push(text);
    const { accepted } = await this.link.call("steer", { sessionId: this.sessionId, prompt });
    // If it is no longer listed, the turn's end has given it back to the user.
    if (accepted || !steers.includes(text)) return true;
    steers.splice(steers.lastIndexOf(text), 1);
    return false;
  }

  toolFinished(id: string): void {
    if (["read", "search", "think", "fetch"].includes(this.session.transcript.toolCall(id)?.tool ?? "")) return;
    // `finish` collects again, and reports a failure.
    this.collecting = this.collecting
      .then(() => this.collect())
      .then(
        () => undefined,
        () => undefined,
      );
  }

  async finish(): Promise<void> {
    await this.collecting;
    const others = this.hasCheckpoint ? await this.collect() : [];
    if (!others.length) return;
    const names = others.slice(0, MOST_NAMED).map((path) => label(toUri(path)));
    const more = others.length > names.length ? ` and ${others.length - names.length} more` : "";
    this.session.transcript.notice(
      `These changed too, but can't be reviewed as text: ${names.join(", ")}${more}. /undo covers them.`,
    );
  }

  /** Hands the changes so far to the review, and returns the files that it can't take. */
  private async collect(): Promise<string[]> {
    const changes = await this.link.call("changes", { sessionId: this.sessionId });
    if (changes.checkpoint <= this.checkpointBefore) return [];
    this.intake.take(this.sessionId, changes);
    return changes.others;
  }
}
