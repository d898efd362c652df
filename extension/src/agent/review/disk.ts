// Keeps the review true to files that change by other means than the agent or typing.
import * as vscode from "vscode";
import { label } from "../places";
import { toLines } from "./hunks";
import { type Pending, openDocument } from "./pending";

const POLL_MS = 100;
const POLLS_BEFORE_RELOAD = 10;
const MOST_POLLS = 100;

export async function savedText(uri: vscode.Uri): Promise<string | null> {
  try {
    return new TextDecoder().decode(await vscode.workspace.fs.readFile(uri));
  } catch (error) {
    if (error instanceof vscode.FileSystemError) return null;
    throw error;
  }
}

async function isBehind(document: vscode.TextDocument): Promise<boolean> {
  if (document.isUntitled || !document.encoding.startsWith("utf8")) return false;
  const saved = await savedText(document.uri);
  return saved !== null && !document.isDirty && toLines(saved).join("") !== toLines(document.getText()).join("");
}

/** The file's document, once the editor has caught up with what the agent wrote. */
export async function reloaded(uri: vscode.Uri): Promise<vscode.TextDocument> {
  const document = openDocument(uri) ?? (await vscode.workspace.openTextDocument(uri));
  for (let polls = 1; await isBehind(document); polls++) {
    if (polls > MOST_POLLS)
      throw new Error(`The editor has not reloaded ${label(uri)}. Run "File: Revert File" in it, and try again.`);
    // The editor's watcher can miss a write. Revert takes no file, so it is run only when there is nothing that it could discard.
    const isSafe =
      vscode.window.activeTextEditor?.document === document &&
      !vscode.workspace.textDocuments.some(({ isDirty }) => isDirty);
    if (polls === POLLS_BEFORE_RELOAD && isSafe) await vscode.commands.executeCommand("workbench.action.files.revert");
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
  return document;
}

/** While `isBusy`, a change on disk may be one that the agent has yet to report, so it is left alone. */
export function followDisk(pending: Pending, isBusy: () => boolean) {
  const settle = async (uri: vscode.Uri) => {
    const file = pending.get(uri);
    if (!file || isBusy()) return;
    const text = await savedText(uri);
    if (pending.get(uri) === file && !isBusy() && !openDocument(uri)?.isDirty) pending.settle(file, text);
  };
  const settleAll = () => Promise.all(pending.all().map(({ uri }) => settle(uri)));
  const watcher = vscode.workspace.createFileSystemWatcher("**");
  const listeners = vscode.Disposable.from(
    watcher,
    watcher.onDidChange(settle),
    watcher.onDidCreate(settle),
    // A deleted folder raises one event for all of its files.
    watcher.onDidDelete(settleAll),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => settle(uri)),
    vscode.workspace.onDidRenameFiles(({ files }) => {
      for (const { oldUri, newUri } of files) {
        const file = pending.get(oldUri);
        pending.remove(oldUri);
        if (file) pending.set({ ...file, uri: newUri });
      }
    }),
  );
  return { settleAll, dispose: () => void listeners.dispose() };
}
