// What the list's menus, a run's page and a notification can all ask for.
import * as vscode from "vscode";
import { offer } from "../offer";
import { withoutLinks } from "../plain";
import { type Run, titleOf } from "./run";
import type { Watch } from "./watch";

const QUESTIONS = {
  cancel: { button: "Cancel Run", question: "Stop", detail: "Its work so far is deleted, and it can't be taken up again." },
  remove: {
    button: "Remove Run",
    question: "Remove",
    detail: "Its plan, log and work are deleted from the server. A branch that you have fetched stays.",
  },
};

export async function confirmAndEnd(verb: "cancel" | "remove", watch: Watch, run: Run): Promise<void> {
  const { button, question, detail } = QUESTIONS[verb];
  const message = withoutLinks(`${question} “${titleOf(run)}”?`);
  const [yes, no] = [{ title: button }, { title: "Keep It", isCloseAffordance: true }];
  if ((await vscode.window.showWarningMessage(message, { modal: true, detail }, yes, no)) !== yes) return;
  await watch.cli.end(verb, run.id).finally(() => watch.refresh());
}

/** Says that a run's plan is waiting, or that it has ended. */
export function announce(watch: Watch, run: Run): void {
  const command = (name: string) => () => vscode.commands.executeCommand(`ibeam.runs.${name}`, { watch, id: run.id });
  const { showInformationMessage: inform, showWarningMessage: warn } = vscode.window;
  const title = `“${titleOf(run)}”`;
  if (run.state === "awaiting_approval") void offer(inform, `A plan for ${title} is waiting for you.`, { "Read Plan": command("open") });
  if (run.state === "cancelled") void offer(inform, `${title} was cancelled.`, {});
  if (run.state === "failed") void offer(warn, `${title} failed: ${run.error ?? ""}`, { "Open Run": command("open") });
  if (run.state === "done") {
    void offer(inform, `${title} is done.`, { "Read Summary": command("open"), "Show Changes": command("changes") });
  }
}
