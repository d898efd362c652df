import * as vscode from "vscode";
import { log } from "../log";
import type { Server } from "../lsp/server";
import type { Servers } from "../lsp/servers";
import { offer } from "../offer";
import { troubleOf } from "./health";

const KNOWN_HOSTS = "tabHosts";

/** The few things that are worth a notification. Each is said once, however many folders it concerns. */
export class Notices {
  readonly #askedToIndex = new WeakSet<Server>();
  readonly #subscription: vscode.Disposable;
  #isInOutage = false;

  constructor(
    private readonly servers: Servers,
    private readonly context: vscode.ExtensionContext,
  ) {
    this.#subscription = servers.onDidChange(() => this.#review());
    this.#review();
  }

  dispose(): void {
    this.#subscription.dispose();
  }

  #review(): void {
    this.#tellOfOutage();
    for (const server of this.servers.all) {
      if (server.health.kind !== "running") continue;
      const { tab, index } = server.health;
      if (tab.remoteHost) this.#tellOfHost(tab.remoteHost, tab.message);
      if (index.state === "needsConsent") this.#askToIndex(server, index.message);
    }
  }

  #tellOfOutage(): void {
    const all = this.servers.all.map((server) => server.health);
    if (all.every((health) => health.kind === "running" && health.tab.state === "ready")) this.#isInOutage = false;
    const trouble = all.map(troubleOf).find(Boolean);
    if (!trouble || this.#isInOutage) return;
    this.#isInOutage = true;
    log.warn(trouble);
    if (all.some((health) => health.kind === "missing")) {
      const readme = vscode.Uri.joinPath(this.context.extensionUri, "readme.md");
      const advice = 'Install it with "cargo install" from a clone of its repository, or say where it is.';
      void offer(vscode.window.showErrorMessage, `${trouble}. ${advice}`, {
        "How to Install": () => vscode.commands.executeCommand("markdown.showPreview", readme),
        "Set Its Path": () => vscode.commands.executeCommand("workbench.action.openSettings", "ibeam.path"),
      });
    } else {
      void offer(vscode.window.showWarningMessage, `${trouble}. ibeam keeps trying.`, { "Show Log": () => log.show() });
    }
  }

  /** Tab sends code without being asked to, so the user hears of each new place that it goes. */
  #tellOfHost(host: string, message: string): void {
    const known = this.context.globalState.get<string[]>(KNOWN_HOSTS, []);
    if (known.includes(host)) return;
    void this.context.globalState.update(KNOWN_HOSTS, [...known, host]);
    void offer(vscode.window.showInformationMessage, `${message}.`, {
      "Turn Tab Off": () => vscode.commands.executeCommand("ibeam.tab.toggle"),
    });
  }

  #askToIndex(server: Server, message: string): void {
    if (this.#askedToIndex.has(server)) return;
    this.#askedToIndex.add(server);
    void offer(vscode.window.showInformationMessage, `${server.folder.name}: ${message}`, {
      "Index It": () => server.client?.run("ibeam.index"),
    });
  }
}
