import * as vscode from "vscode";
import { openWithin } from "../agent/places";
import { messageOf } from "../log";
import { offer } from "../offer";
import { openPage } from "../page";
import { rootOf } from "./changes";
import { type FromRunPage, type ToRunPage, fromRunPage } from "./messages";
import { LOG_LINES, type LogLine, titleOf } from "./run";
import type { Target } from "./watches";

const TAB_CHARACTERS = 32;
const FRAME_MS = 100;

/** Keeps one run's page in step with it, and does what the page asks for. */
export class RunPage {
  readonly panel: vscode.WebviewPanel;
  #isClosed = false;
  #isBusy = false;
  #refusal: string | undefined;
  #wantsLog = false;
  #following: AbortController | undefined;

  constructor(
    readonly target: Target,
    assets: vscode.Uri,
    private readonly remarks: string[],
  ) {
    this.panel = openPage(target.id, assets);
    this.panel.onDidChangeViewState(() => this.#followLog());
    this.panel.onDidDispose(() => {
      this.#isClosed = true;
      this.#followLog();
    });
    this.panel.webview.onDidReceiveMessage((raw) => {
      const { data: message } = fromRunPage.safeParse(raw);
      if (message) this.#act(message).catch((error: unknown) => offer(vscode.window.showErrorMessage, messageOf(error), {}));
    });
  }

  /** Closes the page of a run that has been removed. */
  update(): void {
    if (this.#isClosed) return;
    const { watch, id } = this.target;
    const [run, { trouble }] = [watch.find(id), watch];
    if (!run && !trouble) return void this.panel.dispose();
    if (run) this.panel.title = titleOf(run, TAB_CHARACTERS);
    this.#post({ type: "run", run, trouble, remarks: this.remarks, refusal: this.#refusal, isBusy: this.#isBusy });
  }

  async #act(message: FromRunPage): Promise<unknown> {
    const { watch, id } = this.target;
    switch (message.type) {
      case "ready": {
        this.update();
        return;
      }
      case "approve":
        return this.#decide(() => watch.cli.approve(id, message.round));
      case "revise":
        return this.#decide(() => watch.cli.revise(id, message.feedback));
      case "act":
        return vscode.commands.executeCommand(`ibeam.runs.${message.action}`, this.target);
      case "follow": {
        this.#wantsLog = message.isOn;
        this.#followLog();
        return;
      }
      case "open":
        return openWithin(await rootOf(watch.folder.uri.fsPath), message.path, message.line);
      case "browse":
        // The editor asks before it opens a site that the user has not trusted.
        return vscode.env.openExternal(vscode.Uri.parse(message.url, true));
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
    }
  }

  async #decide(decide: () => Promise<void>): Promise<void> {
    if (this.#isBusy) return;
    [this.#isBusy, this.#refusal] = [true, undefined];
    this.update();
    this.#refusal = await decide().then(() => undefined, messageOf);
    if (this.#refusal && this.#isClosed) throw new Error(this.#refusal);
    this.update();
    await this.target.watch.refresh();
    this.#isBusy = false;
    this.update();
  }

  /** Only while the log can be seen. Each time, it begins at the first line. */
  #followLog(): void {
    if (this.#isClosed || !this.#wantsLog || !this.panel.visible) {
      this.#following?.abort();
      this.#following = undefined;
    } else if (!this.#following) {
      this.#following = new AbortController();
      void this.#relayLog(this.#following.signal);
    }
  }

  async #relayLog(signal: AbortSignal): Promise<void> {
    const unsent: LogLine[] = [];
    let [count, isFirst] = [0, true];
    let frame: NodeJS.Timeout | undefined;
    const send = () => {
      const lines = unsent.splice(0).slice(-LOG_LINES);
      if (!signal.aborted) this.#post({ type: "log", lines, count, isFirst });
      [frame, isFirst] = [undefined, false];
    };
    const take = (line: LogLine) => {
      unsent.push(line);
      count++;
      frame ??= setTimeout(send, FRAME_MS);
    };
    await this.target.watch.cli.followLog(this.target.id, signal, take).catch((error: unknown) => {
      take({ time: new Date().toISOString(), source: "ibeam", text: `The log stops here: ${messageOf(error)}` });
    });
  }

  #post(message: ToRunPage): void {
    void this.panel.webview.postMessage(message);
  }
}
