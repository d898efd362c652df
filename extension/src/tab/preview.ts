import * as vscode from "vscode";
import { expandTabs, layOutBeside } from "./beside";

const color = (id: string) => new vscode.ThemeColor(id);

/** A decoration's ordinary spaces would collapse. */
const keepSpaces = (text: string) => text.replaceAll(" ", "\u00a0");

/** New text goes before its place and the hint after, which orders the two at the end of a line. */
const attach = (side: "before" | "after", range: vscode.Range, text: string, gap = 0): vscode.DecorationOptions => ({
  range,
  renderOptions: { [side]: { contentText: keepSpaces(text), margin: `0 0 0 ${gap}ch` } },
});

function endOfLine(document: vscode.TextDocument, line: number): vscode.Range {
  const { end } = document.lineAt(line).range;
  return new vscode.Range(end, end);
}

export interface Hint {
  line: number;
  text: string;
}

/** Draws a next edit as a diff over the text, which it leaves as it is. */
export class Preview {
  readonly #removed = vscode.window.createTextEditorDecorationType({
    backgroundColor: color("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
    overviewRulerColor: color("editorOverviewRuler.modifiedForeground"),
  });
  readonly #added = vscode.window.createTextEditorDecorationType({
    before: { backgroundColor: color("diffEditor.insertedTextBackground"), color: color("editor.foreground") },
  });
  readonly #hint = vscode.window.createTextEditorDecorationType({
    after: { backgroundColor: color("badge.background"), color: color("badge.foreground") },
  });

  show(editor: vscode.TextEditor, edits: vscode.TextEdit[], hint?: Hint): void {
    const tabSize = Number(editor.options.tabSize);
    const added = edits.some((edit) => edit.newText.includes("\n"))
      ? besideOldLines(editor.document, edits, tabSize)
      : edits.map(({ range, newText }) => attach("before", range.with(range.end), expandTabs(newText, tabSize)));
    const hints = hint ? [attach("after", endOfLine(editor.document, hint.line), ` ${hint.text} `, 2)] : [];
    editor.setDecorations(this.#removed, edits.map((edit) => edit.range));
    editor.setDecorations(this.#added, added);
    editor.setDecorations(this.#hint, hints);
  }

  clear(editor: vscode.TextEditor): void {
    this.show(editor, []);
  }

  dispose(): void {
    vscode.Disposable.from(this.#removed, this.#added, this.#hint).dispose();
  }
}

/** The lines that the edits touch, as they would be. */
function besideOldLines(document: vscode.TextDocument, edits: vscode.TextEdit[], tabSize: number) {
  const first = Math.min(...edits.map((edit) => edit.range.start.line));
  let [text, from] = ["", new vscode.Position(first, 0)];
  for (const { range, newText } of edits) {
    text += document.getText(new vscode.Range(from, range.start)) + newText;
    from = range.end;
  }
  const added = (text + document.lineAt(from).text.slice(from.character)).split(/\r?\n/);
  const count = Math.min(added.length, document.lineCount - first);
  const lines = Array.from({ length: count }, (_, row) => document.lineAt(first + row).text);
  return layOutBeside(lines, added, tabSize).map(({ gap, text }, row) =>
    attach("before", endOfLine(document, first + row), text, gap),
  );
}
