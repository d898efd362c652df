// Shows a run's commit straight from git's objects. Nothing is checked out.
import { isUtf8 } from "node:buffer";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { withoutLinks } from "../plain";
import type { Run } from "./run";
import type { Watch } from "./watch";

const SCHEME = "ibeam-run";
const MOST_BYTES = 20 << 20;
const SUBMODULE_MODE = "160000";
/** A file in `git diff-tree -z`: two modes, two objects, then one path, or two if it was renamed. */
const CHANGE = /:(\d+) (\d+) (\w+) (\w+) (?:R\d*\0([^\0]+)|\w+)\0([^\0]+)\0/g;

async function git(cwd: string, ...args: string[]): Promise<Buffer> {
  return (await promisify(execFile)("git", args, { cwd, encoding: "buffer", maxBuffer: MOST_BYTES })).stdout;
}

export const rootOf = async (folder: string) => String(await git(folder, "rev-parse", "--show-toplevel")).replace(/\n$/, "");

/** Fetches the run's branch, and compares its commit with the files that the run was given. */
export async function showChanges(watch: Watch, { id, branch, commit }: Run): Promise<void> {
  if (!branch || !commit) throw new Error(`Run ${id} has no branch.`);
  const root = await rootOf(watch.folder.uri.fsPath);
  const has = (name: string) => git(root, "cat-file", "-e", "--end-of-options", name).then(Boolean, () => false);
  if (!(await has(`refs/heads/${branch}`))) {
    const options = { location: vscode.ProgressLocation.Notification, title: `Fetching ${branch}`, cancellable: true };
    const isWanted = await vscode.window.withProgress(options, async (progress, token) => {
      const stop = new AbortController();
      token.onCancellationRequested(() => stop.abort());
      const remarked = (line: string) => progress.report({ message: withoutLinks(line) });
      await watch.cli.wait(id, { signal: stop.signal, remarked }).catch(async (error: unknown) => {
        if (!stop.signal.aborted && !(await has(`refs/heads/${branch}`))) throw error;
      });
      return !stop.signal.aborted;
    });
    if (!isWanted) return;
  }
  const listing = await git(root, "diff-tree", "-r", "-z", "--find-renames", "--end-of-options", `${commit}^`, commit);
  const side = (path: string, mode = "", object = "") =>
    Number(mode) === 0
      ? undefined
      : vscode.Uri.file(join(root, path)).with({ scheme: SCHEME, query: `${mode} ${object} ${root}` });
  const files = [...String(listing).matchAll(CHANGE)].map(([, oldMode, mode, oldObject, object, oldPath, path = ""]) => [
    vscode.Uri.file(join(root, path)),
    side(oldPath ?? path, oldMode, oldObject),
    side(path, mode, object),
  ]);
  await vscode.commands.executeCommand("vscode.changes", branch, files);
}

async function provideTextDocumentContent({ query }: vscode.Uri): Promise<string> {
  const [, mode, object, root] = /^(\d+) ([0-9a-f]+) ([^]+)$/.exec(query) ?? [];
  if (!object || !root) return "";
  if (mode === SUBMODULE_MODE) return `A submodule, at commit ${object}\n`;
  const size = Number(String(await git(root, "cat-file", "-s", object)));
  const bytes = size < MOST_BYTES ? await git(root, "cat-file", "blob", object) : undefined;
  if (bytes && isUtf8(bytes) && !bytes.includes(0)) return String(bytes);
  return `Not shown: ${size} bytes that are ${bytes ? "not UTF-8 text" : "over 20 MiB"}, in git's object ${object}\n`;
}

export const provideFiles = () => vscode.workspace.registerTextDocumentContentProvider(SCHEME, { provideTextDocumentContent });
