// Keeps the review true to files that change by other means than the agent or typing.
import * as vscode from "vscode";
import { type Pending, openDocument } from "./pending";

export async function savedText(uri: vscode.Uri): Promise<string | null> {
  try {
    return new TextDecoder().decode(await vscode.workspace.fs.readFile(uri));
  } catch (error) {
    if (error instanceof vscode.FileSystemError) return null;
    throw error;
  }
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
