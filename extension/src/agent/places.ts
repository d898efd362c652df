// Between ibeam's paths, whose links are resolved, and the editor's URIs, whose links are not.
import { realpathSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import * as vscode from "vscode";

export function realPath(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

export function isWithin(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return steps.split(sep)[0] !== ".." && !isAbsolute(steps);
}

export function toUri(path: string): vscode.Uri {
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const real = realPath(uri.fsPath);
    if (isWithin(real, path)) return vscode.Uri.joinPath(uri, relative(real, path));
  }
  return vscode.Uri.file(path);
}

/** Opens a place that a model named, unless it is outside `root`. */
export async function openWithin(root: string, path: string, line = 1): Promise<void> {
  const real = realPath(resolve(root, path));
  if (!isWithin(realPath(root), real)) throw new Error(`${path} is outside the workspace, so it was not opened.`);
  const document = await vscode.workspace.openTextDocument(toUri(real)).then(undefined, () => {
    throw new Error(`There is no text file ${path} in the workspace.`);
  });
  await vscode.window.showTextDocument(document, { selection: new vscode.Range(line - 1, 0, line - 1, 0) });
}

export const label = (uri: vscode.Uri) => vscode.workspace.asRelativePath(uri);

/** The folder of a file, or else the first. */
export function folderFor(uri: vscode.Uri | undefined): string {
  const folder = (uri && vscode.workspace.getWorkspaceFolder(uri)) ?? vscode.workspace.workspaceFolders?.[0];
  if (!vscode.workspace.isTrusted) throw new Error("Trust this folder to use ibeam in it.");
  if (folder?.uri.scheme !== "file") throw new Error("Open a folder to use ibeam in it.");
  return folder.uri.fsPath;
}
