import type { RequestPermissionRequest, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import { metaOf } from "../extensions";
import { label, toUri } from "../places";
import { fileDiff } from "./diffs";
import type { Question } from "./view";

const MOST_DIFF_LINES = 2000;

/** The permission requests that wait for the user, who sees the oldest. */
export class Questions {
  private waiting: { question: Question; answer: (option?: string) => void }[] = [];
  private lastId = 0;

  constructor(private readonly changed: () => void) {}

  get current(): Question | undefined {
    return this.waiting[0]?.question;
  }

  async ask(request: RequestPermissionRequest, signal: AbortSignal): Promise<RequestPermissionResponse> {
    const { toolCall, options } = request;
    const meta = metaOf(request);
    const diffs = (toolCall.content ?? []).flatMap((part) =>
      part.type === "diff" ? [fileDiff(part, label(toUri(part.path)), MOST_DIFF_LINES)] : [],
    );
    const question: Question = {
      id: ++this.lastId,
      text: meta.question ?? toolCall.title ?? "Allow this?",
      detail: meta.detail ?? undefined,
      diffs,
      options: options.map(({ optionId, name, kind }) => ({ id: optionId, name, kind })),
      needsPerson: meta.needsPerson ?? true,
    };
    const optionId = await this.wait(question, signal);
    return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
  }

  answer(id: number, option: string): void {
    const first = this.waiting[0];
    if (first?.question.id === id && first.question.options.some((each) => each.id === option)) first.answer(option);
  }

  withdraw(): void {
    for (const { answer } of this.waiting) answer();
  }

  private async wait(question: Question, signal: AbortSignal): Promise<string | undefined> {
    if (signal.aborted) return undefined;
    const option = await new Promise<string | undefined>((answer) => {
      this.waiting.push({ question, answer });
      signal.addEventListener("abort", () => answer(undefined));
      this.changed();
    });
    this.waiting = this.waiting.filter((each) => each.question !== question);
    this.changed();
    return option;
  }
}
