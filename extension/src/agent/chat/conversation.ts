import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { reason } from "../command";
import type { Notification } from "../extensions";
import type { Link } from "../link";
import { folderFor } from "../places";
import type { Intake } from "../review/intake";
import { type Files, activeContext } from "./context";
import type { Send } from "./messages";
import { Questions } from "./questions";
import { Session } from "./session";
import { Turn } from "./turn";

const STORAGE_KEY = "conversation";

const activeFolder = () => folderFor(vscode.window.activeTextEditor?.document.uri);

/** The conversation that the panel shows: which one it is, and its turns. */
export class Conversation {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly returned = new vscode.EventEmitter<string>();
  /** Text that goes back to the message box, since the model didn't get it or has forgotten it. */
  readonly onDidReturn = this.returned.event;
  private readonly ended = new vscode.EventEmitter<void>();
  readonly onDidEndTurn = this.ended.event;
  readonly questions = new Questions(() => this.changed.fire());
  private current?: Session;
  private running?: { turn: Turn; done: Promise<void> };

  constructor(
    private readonly link: Link,
    private readonly files: Files,
    private readonly intake: Intake,
    private readonly storage: vscode.Memento,
  ) {}

  get shown(): Session | undefined {
    return this.current;
  }

  /** The conversation that this window last had, or else a new one. Throws if there is no folder. */
  get session(): Session {
    if (this.current) return this.current;
    const last = this.storage.get<{ version: number; cwd: string; id: string }>(STORAGE_KEY);
    return (this.current =
      last?.version === 1 ? new Session(this.link, last.cwd, last.id) : new Session(this.link, activeFolder()));
  }

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  async open(): Promise<string> {
    const { session } = this;
    try {
      return await session.open();
    } finally {
      this.remember(session.checkpoint > 0 || this.isRunning);
      this.changed.fire();
    }
  }

  /** Shows another conversation, or this one anew. Without an id it is a new one. */
  async switchTo(id?: string): Promise<void> {
    await this.stop();
    const was = this.current;
    this.current = new Session(this.link, id && was ? was.cwd : activeFolder(), id);
    this.current.state.settings = was?.state.settings ?? [];
    this.intake.forget();
    await this.open();
    if (was?.id !== id) await was?.close();
  }

  async set(id: string, value: string): Promise<void> {
    await this.session.choose(await this.open(), id, value);
    this.changed.fire();
  }

  /** Starts a turn, or steers the one that is running. A command waits for that to end. */
  async send({ text, withContext, images }: Send): Promise<void> {
    const isCommand = text.startsWith("/");
    const active = withContext && !isCommand ? activeContext() : undefined;
    const prompt: acp.ContentBlock[] = [
      { type: "text", text },
      ...images.map((image) => ({ type: "image" as const, ...image })),
      ...(active ? [active.block()] : []),
    ];
    const context = [...(active ? [active.name] : []), ...images.map(() => "Image")];
    try {
      const sessionId = await this.open();
      const acceptsEdits = vscode.workspace.getConfiguration("ibeam").get<boolean>("agent.editWithoutAsking");
      await this.session.choose(sessionId, "edits", acceptsEdits ? "accept" : "ask");
      prompt.push(...(await this.files.namedIn(this.session.cwd, text)));
      while (this.running) {
        const { turn, done } = this.running;
        const steering = !isCommand && turn.steer(text, prompt);
        this.changed.fire();
        if (await steering) return;
        await done;
      }
      if (this.session.id !== sessionId) throw new Error("The conversation changed, so your message was not sent.");
      const turn = new Turn(this.link, this.intake, this.session, sessionId);
      const index = this.session.transcript.add({ kind: "prompt", text, context });
      this.running = { turn, done: this.run(turn, prompt, index) };
    } catch (error) {
      this.giveBack(text);
      throw error;
    }
  }

  private async run(turn: Turn, prompt: acp.ContentBlock[], index: number): Promise<void> {
    const { session } = this;
    const { transcript, state } = session;
    state.running = true;
    this.remember(true);
    this.changed.fire();
    await turn.run(prompt).catch((error: unknown) => transcript.notice(reason(error), "error"));
    this.questions.withdraw();
    transcript.stopTools();
    if (state.steers.length) this.giveBack(state.steers.splice(0).join("\n"));
    try {
      // After a crash this starts ibeam again, so that what the turn changed can still be reviewed.
      await session.countCheckpoints(await session.open());
      if (turn.hasCheckpoint) transcript.setCheckpoint(index, session.checkpoint);
      await turn.finish();
    } catch (error) {
      transcript.notice(`The task's changes could not be listed. ${reason(error)}`, "warning");
    }
    state.running = false;
    state.progress = this.running = undefined;
    this.ended.fire();
    this.changed.fire();
  }

  async stop(): Promise<void> {
    if (!this.running) return;
    const { turn, done } = this.running;
    await turn.cancel();
    this.questions.withdraw();
    await done;
  }

  /** Only a conversation with a prompt can be loaded again. */
  private remember(hasPrompt: boolean): void {
    const { cwd, id } = this.session;
    void this.storage.update(STORAGE_KEY, hasPrompt && id ? { version: 1, cwd, id } : undefined);
  }

  say(text: string, severity?: string): void {
    this.session.transcript.notice(text, severity);
    this.changed.fire();
  }

  giveBack(text: string): void {
    this.returned.fire(text);
  }

  update({ sessionId, update }: acp.SessionNotification): void {
    // A new session's first updates can overtake the answer that names it.
    if ((this.current?.id ?? sessionId) !== sessionId) return;
    this.current?.update(update);
    if (update.sessionUpdate === "tool_call_update" && (update.status === "completed" || update.status === "failed")) {
      this.running?.turn.toolFinished(update.toolCallId);
    }
    this.changed.fire();
  }

  notified(notification: Notification): void {
    if (notification.sessionId === this.current?.id) this.current.notified(notification);
    this.changed.fire();
  }
}
