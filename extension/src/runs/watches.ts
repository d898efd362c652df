import * as vscode from "vscode";
import type { Program } from "../program";
import { type Listener, Watch } from "./watch";

/** A run, and the folder through which it is reached. */
export interface Target {
  watch: Watch;
  id: string;
}

/** A watch for each of the workspace's folders. */
export class Watches {
  readonly #byFolder = new Map<string, Watch>();
  readonly #subscription = vscode.workspace.onDidChangeWorkspaceFolders(() => {
    this.#followFolders();
    this.listener.changed();
  });

  constructor(
    private readonly program: Program,
    private readonly memory: vscode.Memento,
    private readonly listener: Listener,
  ) {
    this.#followFolders();
  }

  get all(): Watch[] {
    return [...this.#byFolder.values()];
  }

  /** The only one, or else the one that the user picks. */
  async choose(placeHolder: string): Promise<Watch | undefined> {
    if (this.all.length === 0) throw new Error("Open a folder to use ibeam in it.");
    if (this.all.length === 1) return this.all[0];
    const folder = await vscode.window.showWorkspaceFolderPick({ placeHolder });
    return folder && this.#byFolder.get(folder.uri.toString());
  }

  dispose(): void {
    vscode.Disposable.from(this.#subscription, ...this.all).dispose();
  }

  #followFolders(): void {
    const onDisk = (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
    const wanted = new Map(onDisk.map((folder) => [folder.uri.toString(), folder]));
    for (const [key, watch] of this.#byFolder) {
      if (wanted.delete(key)) continue;
      watch.dispose();
      this.#byFolder.delete(key);
    }
    for (const [key, folder] of wanted) this.#byFolder.set(key, new Watch(folder, this.program, this.memory, this.listener));
  }
}
