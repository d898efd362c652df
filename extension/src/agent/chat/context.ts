import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Link } from "../link";
import { openWithin, realPath } from "../places";
import { bestMatches, mentioned } from "./mentions";

const MOST_OFFERED = 12;
const LIST_KEPT_MS = 3000;

/** The active file and its selection, as the panel names it and as a prompt carries it. */
export function activeContext(): { name: string; block: () => ContentBlock } | undefined {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file" || !vscode.workspace.getWorkspaceFolder(editor.document.uri))
    return undefined;
  const { document, selection } = editor;
  const file = basename(document.fileName);
  const uri = () => pathToFileURL(realPath(document.fileName)).href;
  if (selection.isEmpty) return { name: file, block: () => ({ type: "resource_link", name: file, uri: uri() }) };
  const first = selection.start.line + 1;
  const last = selection.end.line + (selection.end.character > 0 ? 1 : 0);
  const text = () => document.getText(new vscode.Range(first - 1, 0, last, 0));
  return {
    name: first === last ? `${file}:${first}` : `${file}:${first}-${last}`,
    block: () => ({ type: "resource", resource: { uri: `${uri()}#L${first}-${last}`, text: text() } }),
  };
}

/** The files that the agent may see, for `@` and for links. */
export class Files {
  private list?: { cwd: string; at: number; files: Promise<{ root: string; files: Set<string> }> };

  constructor(private readonly link: Link) {}

  async find(cwd: string, query: string): Promise<string[]> {
    return bestMatches(query, (await this.of(cwd)).files, MOST_OFFERED);
  }

  async namedIn(cwd: string, text: string): Promise<ContentBlock[]> {
    if (!text.includes("@")) return [];
    const { root, files } = await this.of(cwd);
    return mentioned(text, files).map(({ path, lines }) => ({
      type: "resource_link",
      name: path,
      uri: pathToFileURL(join(root, path)).href + (lines ? `#L${lines}` : ""),
    }));
  }

  /** Opens a place that the model named, if it is in the workspace. Models often give only a path's end. */
  async open(cwd: string, path: string, line?: number): Promise<void> {
    const { root, files } = await this.of(cwd);
    const full = files.has(path) ? path : ([...files].find((file) => file.endsWith(`/${path}`)) ?? path);
    await openWithin(root, full, line);
  }

  private of(cwd: string) {
    if (this.list?.cwd !== cwd || Date.now() - this.list.at > LIST_KEPT_MS) {
      const files = this.link.call("files", { cwd }).then(({ root, files }) => ({ root, files: new Set(files) }));
      this.list = { cwd, at: Date.now(), files };
    }
    return this.list.files;
  }
}
