import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { fileDiff } from "./diffs";
import type { Item, ToolItem } from "./view";

const MOST_DIFF_LINES = 200;
const MOST_OUTPUT = 32_000;

/** The conversation as the panel lists it. An item that changes is replaced, so that identity tells what to send. */
export class Transcript {
  readonly items: Item[] = [];
  private readonly tools = new Map<string, number>();

  constructor(private readonly label: (path: string) => string) {}

  add(item: Item): number {
    return this.items.push(item) - 1;
  }

  notice(text: string, severity = "info"): void {
    this.add({ kind: "notice", severity, text });
  }

  /** A replayed prompt, or a steer that the model has got. */
  user(text: string, checkpoint: number | undefined): void {
    this.add({ kind: "prompt", text, context: [], checkpoint });
  }

  setCheckpoint(index: number, checkpoint: number): void {
    const item = this.items[index];
    if (item?.kind === "prompt") this.items[index] = { ...item, checkpoint };
  }

  reply(text: string): void {
    const last = this.items.at(-1);
    if (last?.kind === "reply") this.items[this.items.length - 1] = { kind: "reply", text: last.text + text };
    else this.add({ kind: "reply", text });
  }

  /** Takes text off the end of the reply, which tool calls may have cut into several items. */
  drop(text: string): void {
    let left = text.length;
    for (let index = this.items.length - 1; index >= 0 && left > 0; index--) {
      const item = this.items[index];
      if (item?.kind === "prompt") break;
      if (item?.kind !== "reply") continue;
      this.items[index] = { kind: "reply", text: item.text.slice(0, -left) };
      left -= item.text.length;
    }
  }

  toolCall(id: string): ToolItem | undefined {
    const item = this.items[this.tools.get(id) ?? -1];
    return item?.kind === "tool" ? item : undefined;
  }

  /** Models reuse ids, so a new call always gets an item of its own. */
  startTool(call: ToolCallUpdate): void {
    this.tools.set(
      call.toolCallId,
      this.add({ kind: "tool", tool: "other", title: "", status: "pending", output: "", diffs: [] }),
    );
    this.updateTool(call);
  }

  updateTool({ toolCallId, kind, title, status, content, locations }: ToolCallUpdate): void {
    const index = this.tools.get(toolCallId);
    const was = this.toolCall(toolCallId);
    if (index === undefined || !was) return;
    const item = { ...was, tool: kind ?? was.tool, title: title ?? was.title, status: status ?? was.status };
    if (locations?.[0]) item.place = { path: locations[0].path, line: locations[0].line ?? undefined };
    if (content) {
      const texts = content.flatMap((part) =>
        part.type === "content" && part.content.type === "text" ? [part.content.text] : [],
      );
      item.output = unfenced(texts.join("\n")).slice(-MOST_OUTPUT);
      item.diffs = content.flatMap((part) =>
        part.type === "diff" ? [fileDiff(part, this.label(part.path), MOST_DIFF_LINES)] : [],
      );
    }
    this.items[index] = item;
  }

  /** The turn is over, so nothing is running any more. */
  stopTools(): void {
    for (const [id, index] of this.tools) {
      const item = this.toolCall(id);
      if (item?.status === "pending" || item?.status === "in_progress")
        this.items[index] = { ...item, status: "stopped" };
    }
  }
}

/** Output comes fenced for editors that would show it as Markdown. */
const unfenced = (text: string) => /^(`{3,})\w*\n([^]*)\n\1\n?$/.exec(text)?.[2] ?? text;
