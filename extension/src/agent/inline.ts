// Edits the selection as the user says, and leaves the result in place for review.
import * as vscode from "vscode";
import { replaceText } from "./buffers";
import type { Link } from "./link";
import { folderFor, realPath } from "./places";
import { diff, rebase, toLines } from "./review/hunks";
import type { Pending } from "./review/pending";

export class InlineEdit {
  /** Offered again after a failure or a cancellation, so that it needn't be typed twice. */
  private unfinished = "";

  constructor(
    private readonly link: Link,
    private readonly pending: Pending,
    private readonly model: () => string | undefined,
  ) {}

  async run(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (!editor) throw new Error("Open a file, and select what to edit.");
    const { document, selection } = editor;
    const cwd = folderFor(document.uri);
    const text = document.getText();
    const before = text.slice(0, document.offsetAt(selection.start));
    const after = text.slice(document.offsetAt(selection.end));
    // A notebook's cell, or a side of a diff, has its file's path, by which ibeam knows whether it is hidden.
    const path = document.uri.scheme === "untitled" ? null : realPath(document.uri.fsPath);
    const params = { cwd, path, before, selection: document.getText(selection), after, model: this.model() };
    // It starts while the user types. If it can't, the edit says why.
    this.link.agent().catch(() => undefined);

    const result = await this.ask(selection, (instruction, signal) =>
      this.link.call("edit", { ...params, instruction }, signal),
    );
    if (!result) return;
    const current = document.getText();
    const edited = before + result.text + after;
    if (!diff(toLines(text), toLines(edited)).length)
      return void vscode.window.showInformationMessage("The model changed nothing.");
    const merged = rebase(text, edited, current);
    if (merged === undefined || !(await replaceText(document, merged))) {
      throw new Error("The selection changed while the model was writing, so it was left as it is. Try again.");
    }
    this.unfinished = "";
    vscode.window.setStatusBarMessage(`ibeam: edited by ${result.model}`, 10_000);
    this.pending.add(document.uri, current, document.getText());
    if (editor === vscode.window.activeTextEditor)
      editor.selection = new vscode.Selection(selection.start, selection.start);
  }

  /** The input stays up, busy, until the model is done. Escape cancels. */
  private ask<T>(
    { start, end, isEmpty }: vscode.Selection,
    work: (instruction: string, signal: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    const input = vscode.window.createInputBox();
    const last = end.character === 0 && !isEmpty ? end.line : end.line + 1;
    const lines = last > start.line + 1 ? `lines ${start.line + 1} to ${last}` : `line ${last}`;
    input.title = isEmpty ? `Write at ${lines}` : `Edit ${lines}`;
    input.placeholder = isEmpty ? "What should go here?" : "What should change?";
    input.value = this.unfinished;
    const cancel = new AbortController();
    return new Promise<T | undefined>((resolve, reject) => {
      input.onDidHide(() => {
        cancel.abort();
        resolve(undefined);
      });
      input.onDidAccept(() => {
        if (input.busy || !input.value.trim()) return;
        input.busy = input.ignoreFocusOut = true;
        input.prompt = "The model is writing.";
        work((this.unfinished = input.value.trim()), cancel.signal).then(resolve, reject);
      });
      input.show();
    }).finally(() => input.dispose());
  }
}
