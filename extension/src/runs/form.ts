import * as vscode from "vscode";
import { messageOf } from "../log";
import { offer } from "../offer";
import { openPage } from "../page";
import type { Order } from "./cli";
import { type FormState, type ToForm, fromForm } from "./messages";
import type { Watch } from "./watch";
import type { Target } from "./watches";

/** A task that has not been started outlasts its page, and the window. */
const DRAFT = "runDraft.v1";

/** The page on which a run is started. */
export class Form {
  readonly panel: vscode.WebviewPanel;
  #state: Pick<FormState, "isBusy" | "refusal"> = { isBusy: false };
  #isClosed = false;

  constructor(
    private readonly watch: Watch,
    assets: vscode.Uri,
    private readonly memory: vscode.Memento,
    private readonly started: (target: Target, remarks: string[]) => void,
  ) {
    this.panel = openPage("New background run", assets);
    this.panel.onDidDispose(() => (this.#isClosed = true));
    this.panel.webview.onDidReceiveMessage((raw) => {
      const { data: message } = fromForm.safeParse(raw);
      if (message?.type === "ready") this.#show(this.#state);
      if (message?.type === "draft") void memory.update(DRAFT, message.text || undefined);
      if (message?.type === "start" && !this.#state.isBusy) void this.#start(message);
    });
  }

  async #start(order: Order): Promise<void> {
    this.#show({ isBusy: true });
    try {
      const { id, remarks } = await this.watch.start(order);
      void this.memory.update(DRAFT, undefined);
      this.started({ watch: this.watch, id }, remarks);
      this.panel.dispose();
    } catch (error) {
      if (this.#isClosed) void offer(vscode.window.showErrorMessage, messageOf(error), {});
      else this.#show({ isBusy: false, refusal: messageOf(error) });
    }
  }

  #show(state: Pick<FormState, "isBusy" | "refusal">): void {
    this.#state = state;
    const message: ToForm = { type: "form", folder: this.watch.folder.name, draft: this.memory.get(DRAFT, ""), ...state };
    void this.panel.webview.postMessage(message);
  }
}
