import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import * as vscode from "vscode";

/** How to run `ibeam`. It follows machine settings only, which a repository can't set. */
export interface Program {
  /** An absolute path, so that no file in the workspace can stand in for it. It may not exist. */
  path(): string;
  env(): NodeJS.ProcessEnv;
}

const name = process.platform === "win32" ? "ibeam.exe" : "ibeam";
const settings = () => vscode.workspace.getConfiguration("ibeam");

export const program: Program = {
  path() {
    const chosen = settings().get("path", "").replace(/^~[/\\]/, "");
    if (chosen) return isAbsolute(chosen) ? chosen : join(homedir(), chosen);
    // An editor that was started from a dock often lacks Cargo's folder on its PATH.
    const fromCargo = join(homedir(), ".cargo", "bin", name);
    const folders = (this.env().PATH ?? "").split(delimiter).filter(isAbsolute);
    return folders.map((folder) => join(folder, name)).find(existsSync) ?? fromCargo;
  },
  env: () => ({ ...process.env, ...settings().get<Record<string, string>>("environment") }),
};
