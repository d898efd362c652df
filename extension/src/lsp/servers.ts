import * as vscode from "vscode";
import type { Program } from "../program";
import type { Client } from "./client";
import { Server } from "./server";

const MINUTE_MS = 60_000;

/** A language server for each of the workspace's folders. */
export class Servers {
  readonly #byFolder = new Map<string, Server>();
  readonly #changed = new vscode.EventEmitter<void>();
  readonly #subscriptions: vscode.Disposable;
  #snoozeEnd = 0;

  /** A server has come, gone or changed its health. */
  readonly onDidChange = this.#changed.event;

  constructor(private readonly program: Program) {
    this.#subscriptions = vscode.Disposable.from(
      this.#changed,
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.#followFolders()),
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration("ibeam.path") || event.affectsConfiguration("ibeam.environment")) {
          this.restart();
        } else if (event.affectsConfiguration("ibeam")) {
          for (const { client } of this.all) client?.sendSettings();
        }
      }),
    );
    this.#followFolders();
  }

  get all(): Server[] {
    return [...this.#byFolder.values()];
  }

  get isSnoozed(): boolean {
    return this.#snoozeEnd > Date.now();
  }

  for(document: vscode.TextDocument): Server | undefined {
    const folder = vscode.workspace.getWorkspaceFolder(document.uri);
    return folder && this.#byFolder.get(folder.uri.toString());
  }

  /** No minutes ends the snooze. */
  snooze(minutes: number): void {
    this.#snoozeEnd = Date.now() + minutes * MINUTE_MS;
    for (const { client } of this.all) client?.run("ibeam.snooze", minutes);
  }

  restart(): void {
    this.#stopAll();
    this.#followFolders();
  }

  dispose(): void {
    this.#subscriptions.dispose();
    this.#stopAll();
  }

  #stopAll(): void {
    for (const server of this.all) server.dispose();
    this.#byFolder.clear();
  }

  #followFolders(): void {
    const onDisk = (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
    const wanted = new Map(onDisk.map((folder) => [folder.uri.toString(), folder]));
    for (const [key, server] of this.#byFolder) {
      if (wanted.delete(key)) continue;
      server.dispose();
      this.#byFolder.delete(key);
    }
    const listener = { started: (client: Client) => this.#catchUp(client), changed: () => this.#changed.fire() };
    for (const [key, folder] of wanted) this.#byFolder.set(key, new Server(folder, this.program, listener));
    this.#changed.fire();
  }

  /** Tells a new server what happened while it was not there. */
  #catchUp(client: Client): void {
    client.sendSettings();
    if (this.isSnoozed) client.run("ibeam.snooze", (this.#snoozeEnd - Date.now()) / MINUTE_MS);
    const editor = vscode.window.activeTextEditor;
    if (editor && this.for(editor.document)?.client === client) client.didFocus(editor);
  }
}
