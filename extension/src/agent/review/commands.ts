import { basename } from "node:path";
import * as vscode from "vscode";
import { command } from "../command";
import type { Decisions } from "./decisions";
import { type Hunk, nearest, original } from "./hunks";
import type { Pending, PendingFile } from "./pending";

const EARLIER = "ibeam-earlier";

export function reviewCommands(pending: Pending, decisions: Decisions): vscode.Disposable {
  const activeUri = () => vscode.window.activeTextEditor?.document.uri;
  const cursorLine = () => vscode.window.activeTextEditor?.selection.active.line ?? 0;
  // Menus pass the file, lenses pass the hunk's line too, and keys pass nothing.
  const fileOf = (uri: unknown) => {
    const chosen = uri instanceof vscode.Uri ? uri : activeUri();
    return chosen && pending.get(chosen);
  };

  const earlierUri = (uri: vscode.Uri, side = "before") =>
    vscode.Uri.from({ scheme: EARLIER, path: uri.path, query: uri.toString(), fragment: side });
  const earlierChanged = new vscode.EventEmitter<vscode.Uri>();
  const provideTextDocumentContent = ({ query, fragment }: vscode.Uri) => {
    const uri = vscode.Uri.parse(query);
    const file = pending.get(uri);
    if (fragment !== "before") return "";
    return file
      ? original(pending.view(file))
      : vscode.workspace.openTextDocument(uri).then((document) => document.getText());
  };

  const compare = async ({ uri, state }: PendingFile) => {
    const now = state === "deleted" ? earlierUri(uri, "deleted") : uri;
    await vscode.commands.executeCommand(
      "vscode.diff",
      earlierUri(uri),
      now,
      `${basename(uri.path)} (ibeam's changes)`,
    );
  };

  const show = async (file: PendingFile, pick: (hunks: Hunk[]) => Hunk | undefined) => {
    if (file.state === "deleted") return compare(file);
    const active = vscode.window.activeTextEditor;
    const editor = await vscode.window.showTextDocument(file.uri, { viewColumn: active?.viewColumn });
    const at = editor.document.validatePosition(new vscode.Position(pick(pending.view(file).hunks)?.start ?? 0, 0));
    editor.selection = new vscode.Selection(at, at);
    editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  };

  /** Goes to the next or previous hunk, and on to other files. */
  const move = async (step: 1 | -1, uri: unknown, line: unknown) => {
    const here = fileOf(uri);
    const from = typeof line === "number" ? line : cursorLine();
    const last = (vscode.window.activeTextEditor?.document.lineCount ?? Infinity) - 1;
    const beyond = (hunks: Hunk[]) =>
      step > 0 ? hunks.find((hunk) => Math.min(hunk.start, last) > from) : hunks.findLast((hunk) => hunk.start < from);
    if (here && beyond(pending.view(here).hunks)) return show(here, beyond);
    const files = pending.all().filter((file) => file.state !== "deleted");
    const index = here ? files.indexOf(here) + step : Math.min(step, 0);
    const file = files.at(index % files.length);
    if (file) await show(file, (hunks) => hunks.at(Math.min(step, 0)));
  };

  const decide = (verdict: "keep" | "reject") => [
    command(`ibeam.review.${verdict}`, async (uri, line) => {
      const file = fileOf(uri);
      if (!file) return;
      // A lens can be out of date, and must then do nothing, least of all to another hunk.
      if (typeof line === "number")
        return decisions[verdict](file.uri, (hunks) => hunks.find((hunk) => hunk.start === line));
      const hunk = nearest(pending.view(file).hunks, cursorLine());
      if (!hunk) return;
      const lines = new vscode.Range(hunk.start, 0, hunk.start + hunk.count, 0);
      // A key never decides what is out of sight: it goes there first.
      if (
        !vscode.window.activeTextEditor?.visibleRanges.some(
          (range) => range.start.line <= lines.end.line && lines.start.line <= range.end.line + 1,
        )
      ) {
        return show(file, () => hunk);
      }
      await decisions[verdict](file.uri, (hunks) => nearest(hunks, hunk.start));
      const rest = pending.get(file.uri);
      if (rest) await show(rest, (hunks) => hunks.find(({ start }) => start >= hunk.start) ?? hunks[0]);
    }),
    command(`ibeam.review.${verdict}File`, async (uri) => {
      const file = fileOf(uri);
      if (file) await decisions[verdict](file.uri);
    }),
    command(`ibeam.review.${verdict}All`, async () => {
      await Promise.all(pending.all().map(({ uri }) => decisions[verdict](uri)));
    }),
  ];

  return vscode.Disposable.from(
    ...decide("keep"),
    ...decide("reject"),
    command("ibeam.review.next", (uri, line) => move(1, uri, line)),
    command("ibeam.review.previous", (uri, line) => move(-1, uri, line)),
    command("ibeam.review.compare", async (uri) => {
      const file = fileOf(uri);
      if (file) await compare(file);
    }),
    command("ibeam.review.showFile", async (uri) => {
      const file = fileOf(uri);
      if (file) await show(file, (hunks) => hunks[0]);
    }),
    earlierChanged,
    vscode.workspace.registerTextDocumentContentProvider(EARLIER, {
      provideTextDocumentContent,
      onDidChange: earlierChanged.event,
    }),
    pending.onDidChange(() => {
      for (const { uri } of vscode.workspace.textDocuments) if (uri.scheme === EARLIER) earlierChanged.fire(uri);
    }),
  );
}
