// Lets the agent read and edit files that have unsaved changes.
import { type ReadTextFileRequest, RequestError, type WriteTextFileRequest } from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { reason } from "./command";
import { metaOf } from "./extensions";
import { label, realPath, toUri } from "./places";
import { save } from "./review/decisions";
import { diff, toLines } from "./review/hunks";

const fileDocuments = () => vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === "file");

export const unsavedFiles = () =>
  fileDocuments()
    .filter(({ isDirty }) => isDirty)
    .map(({ uri }) => realPath(uri.fsPath));

export async function documentAt(path: string): Promise<vscode.TextDocument> {
  const unsaved = fileDocuments().find(({ uri, isDirty }) => isDirty && realPath(uri.fsPath) === realPath(path));
  return unsaved ?? vscode.workspace.openTextDocument(toUri(path));
}

export async function read({ path, line, limit }: ReadTextFileRequest): Promise<string> {
  const document = await documentAt(path);
  const first = (line ?? 1) - 1;
  return document.getText(new vscode.Range(first, 0, first + (limit ?? document.lineCount), 0));
}

/** Changes only the lines that differ, so that the cursor, folds and Ctrl+Z behave. */
export async function replaceText(document: vscode.TextDocument, text: string): Promise<boolean> {
  const lines = toLines(text);
  const edit = new vscode.WorkspaceEdit();
  let shift = 0;
  for (const { start, count, removed } of diff(toLines(document.getText()), lines)) {
    const range = new vscode.Range(start - shift, 0, start - shift + removed.length, 0);
    edit.replace(document.uri, document.validateRange(range), lines.slice(start, start + count).join(""));
    shift += count - removed.length;
  }
  return vscode.workspace.applyEdit(edit);
}

export async function write(document: vscode.TextDocument, request: WriteTextFileRequest): Promise<void> {
  const { expected } = metaOf(request);
  const earlier = document.getText();
  const isAsRead = expected === undefined || toLines(expected).join("") === toLines(document.getText()).join("");
  if (!isAsRead || !(await replaceText(document, request.content))) {
    throw new RequestError(-32603, `${label(document.uri)} has changed in the editor since it was read.`);
  }
  const { version } = document;
  await save(document).catch(async (error: unknown) => {
    // The edit counts as failed, so nothing would offer it for review.
    if (document.version === version) await replaceText(document, earlier);
    throw new RequestError(-32603, `${reason(error)} The edit was not made.`);
  });
}
