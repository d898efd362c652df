import * as vscode from "vscode";
import type { Servers } from "../lsp/servers";
import type { Completions } from "./completions";
import { Pending } from "../pending";
import { type Hint, Preview } from "./preview";

/** Long enough that a name is seldom proposed while it is half typed. */
const PAUSE_MS = 300;

interface Proposal {
  editor: vscode.TextEditor;
  edits: vscode.TextEdit[];
  /** Where the first edit starts. */
  start: vscode.Position;
}

/**
 * The edit that follows from the user's last change. While it is on show, the context key
 * `ibeam.nextEdit` gives it Tab and Escape, after everything else that package.json lists.
 */
export class NextEdit {
  readonly #pending = new Pending();
  readonly #preview = new Preview();
  readonly #subscriptions: vscode.Disposable;
  #proposal: Proposal | undefined;
  /** Where Tab last put the cursor. Another Tab there goes on, even in indentation. */
  #landing: vscode.Position | undefined;
  #isShown = false;

  constructor(
    private readonly servers: Servers,
    private readonly completions: Completions,
  ) {
    const draw = () => this.#draw();
    this.#subscriptions = vscode.Disposable.from(
      this.#pending,
      this.#preview,
      vscode.commands.registerCommand("ibeam.nextEdit.accept", () => this.#accept()),
      vscode.commands.registerCommand("ibeam.nextEdit.dismiss", () => this.#dismiss()),
      vscode.commands.registerCommand("ibeam.nextEdit.hideGhostText", () => completions.hide()),
      vscode.workspace.onDidChangeTextDocument((event) => this.#textChanged(event)),
      vscode.window.onDidChangeActiveTextEditor(() => this.#forget()),
      vscode.window.onDidChangeTextEditorSelection(draw),
      vscode.window.onDidChangeTextEditorVisibleRanges(draw),
      completions.onDidChangeOffer(draw),
    );
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  #textChanged({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document !== document || contentChanges.length === 0) return;
    this.#forget();
    // An undo, or the agent's change to another place, is not the user's to follow up.
    const { line } = editor.selection.active;
    const isAtCursor = contentChanges.some(({ range }) => range.start.line <= line && line <= range.end.line);
    if (reason === undefined && isAtCursor) this.#ask(editor, PAUSE_MS);
  }

  #ask(editor: vscode.TextEditor, delayMs: number): void {
    this.#pending.replace(delayMs, async (token) => {
      const edits = await this.servers.for(editor.document)?.client?.nextEdit(editor, token);
      if (!edits?.[0] || token.isCancellationRequested) return;
      this.#proposal = { editor, edits, start: edits[0].range.start };
      this.#draw();
    });
  }

  async #accept(): Promise<void> {
    const proposal = this.#proposal;
    // The key can arrive before the editor has heard that the proposal is gone.
    if (!proposal || !this.#isShown) return vscode.commands.executeCommand("tab");
    const { editor, edits, start } = proposal;
    if (!isInView(editor, start)) {
      this.#land(editor, start);
      return;
    }
    this.#forget();
    const { document } = editor;
    const growth = edits.reduce((sum, { range, newText }) => sum + newText.length - document.getText(range).length, 0);
    const end = document.offsetAt(edits.at(-1)?.range.end ?? start) + growth;
    if (!(await editor.edit((builder) => edits.forEach((edit) => builder.replace(edit.range, edit.newText))))) return;
    this.#land(editor, document.positionAt(end));
    this.#ask(editor, 0);
  }

  #land(editor: vscode.TextEditor, position: vscode.Position): void {
    this.#landing = position;
    editor.selection = new vscode.Selection(position, position);
    editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }

  #dismiss(): void {
    if (this.#proposal) this.servers.for(this.#proposal.editor.document)?.client?.dismissNextEdit();
    this.#forget();
  }

  #forget(): void {
    this.#pending.cancel();
    if (this.#proposal) this.#preview.clear(this.#proposal.editor);
    this.#proposal = this.#landing = undefined;
    this.#setShown(false);
  }

  #draw(): void {
    if (!this.#proposal) return;
    const { editor, edits } = this.#proposal;
    this.#setShown(!this.#wouldIndent(editor));
    const hint = this.#isShown && !this.completions.isOffering(editor) ? hintFor(this.#proposal) : undefined;
    this.#preview.show(editor, this.#isShown ? edits : [], hint);
  }

  #wouldIndent({ document, selection, selections }: vscode.TextEditor): boolean {
    if (selections.length > 1 || !selection.isEmpty) return true;
    const cursor = selection.active;
    return cursor.character <= document.lineAt(cursor).firstNonWhitespaceCharacterIndex && !this.#landing?.isEqual(cursor);
  }

  #setShown(isShown: boolean): void {
    if (this.#isShown !== isShown) void vscode.commands.executeCommand("setContext", "ibeam.nextEdit", isShown);
    this.#isShown = isShown;
  }
}

function isInView(editor: vscode.TextEditor, { line }: vscode.Position): boolean {
  return editor.visibleRanges.some(({ start, end }) => start.line <= line && line <= end.line);
}

function hintFor({ editor, edits, start }: Proposal): Hint {
  if (!isInView(editor, start)) {
    const { line } = editor.selection.active;
    return { line, text: `Tab to jump to line ${start.line + 1} ${start.line < line ? "↑" : "↓"}` };
  }
  const unseen = edits.filter((edit) => !isInView(editor, edit.range.start)).length;
  return { line: start.line, text: unseen > 0 ? `Tab to accept, with ${unseen} more below` : "Tab to accept" };
}
