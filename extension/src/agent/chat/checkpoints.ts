import * as vscode from "vscode";
import type { Link } from "../link";
import type { Conversation } from "./conversation";
import { firstLine } from "./pickers";

/** Undo, redo, and going back to just before a prompt. */
export class Checkpoints {
  constructor(
    private readonly link: Link,
    private readonly conversation: Conversation,
    private readonly filesChanged: () => Promise<unknown>,
  ) {}

  async pick(): Promise<void> {
    const { checkpoints } = await this.link.call("checkpoints", { sessionId: await this.conversation.open() });
    if (!checkpoints.length) {
      this.conversation.say("This conversation has no prompts yet.");
      return;
    }
    const items = checkpoints.toReversed().map(({ number, prompt, hasChanges }) => ({
      number,
      label: `${number}. ${firstLine(prompt)}`,
      description: hasChanges ? "changed files" : "",
    }));
    const chosen = await vscode.window.showQuickPick(items, {
      placeHolder: "Take the files and the conversation back to just before",
    });
    if (chosen) await this.move("rewind", chosen.number);
  }

  async move(how: "undo" | "redo" | "rewind", checkpoint?: number, skipConflicts = false): Promise<void> {
    const { conversation } = this;
    await conversation.stop();
    const sessionId = await conversation.open();
    const report = await this.link.call(how, { sessionId, checkpoint, skipConflicts });
    if (!report) {
      conversation.say(`There is nothing to ${how}.`);
      return;
    }
    // ibeam's own copy names the file that was active, which the user never typed.
    const typed = conversation.session.transcript.items.find(
      (item) => item.kind === "prompt" && item.checkpoint === checkpoint && how === "rewind",
    );
    await this.filesChanged();
    if (how === "undo") await conversation.session.countCheckpoints(sessionId);
    else await conversation.switchTo(sessionId);
    const { done, heading, lines, problems, remark, prompt } = report;
    conversation.say([heading, ...lines, ...problems, remark].filter(Boolean).join("\n"), done ? "info" : "warning");
    if (done && prompt && how !== "redo") conversation.giveBack(typed?.kind === "prompt" ? typed.text : prompt);
    if (done) return;
    const skip = "Leave Them and Go On";
    const choice = await vscode.window.showWarningMessage(
      "Some files were left as they are, since you have changed them.",
      skip,
    );
    if (choice === skip) await this.move(how, checkpoint, true);
  }
}
