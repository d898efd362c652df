// Shows hunks in the editor: coloured lines, the text that they replaced, and Keep and Reject above each.
import * as vscode from "vscode";
import { type Hunk, type Marked, asDiff } from "./hunks";
import type { Pending } from "./pending";

const colour = (id: string) => new vscode.ThemeColor(id);
const keys = process.platform === "darwin" ? "⌥⌘" : "Alt+";
const LONGEST_OLD_LINE = 120;
const LONGEST_HOVER = 10_000;

export function displayHunks(pending: Pending): vscode.Disposable {
  const ruler = { isWholeLine: true, overviewRulerLane: vscode.OverviewRulerLane.Left };
  const addedLines = vscode.window.createTextEditorDecorationType({
    ...ruler,
    backgroundColor: colour("diffEditor.insertedLineBackground"),
    overviewRulerColor: colour("editorOverviewRuler.addedForeground"),
    // High contrast themes have no backgrounds.
    borderColor: colour("editorGutter.addedBackground"),
    borderStyle: "solid",
    borderWidth: "0 0 0 2px",
  });
  const gaps = vscode.window.createTextEditorDecorationType({
    ...ruler,
    overviewRulerColor: colour("editorOverviewRuler.deletedForeground"),
    borderColor: colour("editorGutter.deletedBackground"),
    borderStyle: "solid",
    borderWidth: "2px 0 0 0",
  });
  const oldText = vscode.window.createTextEditorDecorationType({
    after: {
      margin: "0 0 0 3ch",
      color: colour("descriptionForeground"),
      backgroundColor: colour("diffEditor.removedLineBackground"),
      textDecoration: "line-through",
    },
  });
  const lensesChanged = new vscode.EventEmitter<void>();

  const viewOf = (uri: vscode.Uri): Marked => {
    const file = pending.get(uri);
    return file && file.state !== "deleted" ? pending.view(file) : { lines: [], hunks: [] };
  };

  const draw = () => {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      // A side of a diff editor has no column, and shows the old lines by itself.
      if (editor.viewColumn === undefined) continue;
      const marked = viewOf(document.uri);
      const lines = (hunk: Hunk) => ({
        range: document.validateRange(
          new vscode.Range(hunk.start, 0, hunk.start + Math.max(hunk.count - 1, 0), Number.MAX_SAFE_INTEGER),
        ),
        hoverMessage: hunk.removed.length ? hover(marked, hunk) : undefined,
      });
      editor.setDecorations(addedLines, marked.hunks.filter((hunk) => hunk.count).map(lines));
      editor.setDecorations(gaps, marked.hunks.filter((hunk) => !hunk.count).map(lines));
      editor.setDecorations(
        oldText,
        marked.hunks.flatMap((hunk) => struckOut(document, hunk)),
      );
    }
    const active = vscode.window.activeTextEditor?.document.uri;
    void vscode.commands.executeCommand("setContext", "ibeam.hasChanges", pending.all().length > 0);
    void vscode.commands.executeCommand(
      "setContext",
      "ibeam.fileHasChanges",
      !!active && viewOf(active).hunks.length > 0,
    );
    lensesChanged.fire();
  };

  const provideCodeLenses = ({ uri, lineCount }: vscode.TextDocument) =>
    viewOf(uri).hunks.flatMap((hunk, index, all) => {
      const line = Math.min(hunk.start, lineCount - 1);
      const lens = (title: string, command: string, tooltip: string) =>
        new vscode.CodeLens(new vscode.Range(line, 0, line, 0), {
          title,
          tooltip,
          command: `ibeam.review.${command}`,
          arguments: [uri, hunk.start],
        });
      const gone = hunk.removed.length;
      return [
        lens(`$(check)\u00a0Keep (${keys}Y)`, "keep", "Keep this change"),
        lens(`$(discard)\u00a0Reject (${keys}N)`, "reject", "Put the earlier text back"),
        ...(gone > hunk.count
          ? [lens(`${gone} ${gone === 1 ? "line" : "lines"} removed`, "compare", "Compare with the earlier text")]
          : []),
        ...(all.length > 1 ? [lens(`${index + 1} of ${all.length}`, "next", `Go to the next change (${keys}J)`)] : []),
      ];
    });

  draw();
  return vscode.Disposable.from(
    addedLines,
    gaps,
    oldText,
    lensesChanged,
    pending.onDidChange(draw),
    vscode.window.onDidChangeVisibleTextEditors(draw),
    vscode.window.onDidChangeActiveTextEditor(draw),
    vscode.languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: "untitled" }], {
      provideCodeLenses,
      onDidChangeCodeLenses: lensesChanged.event,
    }),
  );
}

/** Extensions can't put lines between lines, so each old line goes after the one that has its place. */
function struckOut(document: vscode.TextDocument, hunk: Hunk): vscode.DecorationOptions[] {
  const room = Math.max(hunk.count, 1);
  return hunk.removed.slice(0, room).map((old, index) => {
    const { end } = document.lineAt(Math.min(hunk.start + index, document.lineCount - 1)).range;
    const more = index === room - 1 && hunk.removed.length > room ? " …" : "";
    const contentText = old.trim().slice(0, LONGEST_OLD_LINE) + more;
    return { range: new vscode.Range(end, end), renderOptions: { after: { contentText } } };
  });
}

function hover(marked: Marked, hunk: Hunk): vscode.MarkdownString {
  // Every line begins with a sign, so none can close the fence.
  return new vscode.MarkdownString().appendCodeblock(asDiff(marked, hunk).slice(0, LONGEST_HOVER), "diff");
}
