import * as vscode from "vscode";
import { loadPage } from "../../page";
import { label } from "../places";
import { totals } from "../review/hunks";
import type { Pending } from "../review/pending";
import { activeContext } from "./context";
import type { Conversation } from "./conversation";
import { type FromPage, fromPage } from "./messages";
import { type Item, type State, type ToPage, idle } from "./view";

export const VIEW = "ibeam.chat";
const FRAME_MS = 30;

/** Keeps the page in step with the conversation. The page holds nothing that can't be sent again. */
export class Panel implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private isReady = false;
  private sent: Item[] = [];
  private unsent: ToPage[] = [];
  private frame?: NodeJS.Timeout;
  private announced?: number;

  constructor(
    private readonly assets: vscode.Uri,
    private readonly conversation: Conversation,
    private readonly pending: Pending,
    private readonly act: (message: FromPage) => void,
  ) {}

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    loadPage(view.webview, this.assets, "webview");
    view.webview.onDidReceiveMessage((raw) => {
      const { data: message } = fromPage.safeParse(raw);
      if (message?.type === "ready") this.greet();
      if (message) this.act(message);
    });
    view.onDidChangeVisibility(() => this.refresh());
    view.onDidDispose(() => {
      this.view = undefined;
      this.isReady = false;
    });
  }

  async focus(): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.post({ type: "compose" });
  }

  post(message: ToPage): void {
    if (this.isReady) void this.view?.webview.postMessage(message);
    else this.unsent.push(message);
  }

  refresh(): void {
    this.frame ??= setTimeout(() => {
      this.frame = undefined;
      this.announce();
      if (this.isReady && this.view?.visible) this.update();
    }, FRAME_MS);
  }

  private greet(): void {
    this.isReady = true;
    this.sent = [];
    this.update();
    for (const message of this.unsent.splice(0)) this.post(message);
  }

  private update(): void {
    const session = this.conversation.shown;
    const all = session?.transcript.items ?? [];
    const items = [...all.entries()].filter(([index, item]) => this.sent[index] !== item);
    this.sent = [...all];
    const state: State = {
      ...(session?.state ?? idle()),
      question: this.conversation.questions.current,
      context: activeContext()?.name,
      changes: this.pending.all().map((file) => ({
        uri: file.uri.toString(),
        label: label(file.uri),
        state: file.state,
        ...totals(this.pending.view(file).hunks),
      })),
    };
    this.post({ type: "update", state, length: all.length, items });
  }

  /** A question would otherwise wait unseen behind a hidden panel. */
  private announce(): void {
    const question = this.conversation.questions.current;
    if (this.view) this.view.badge = { value: question ? 1 : 0, tooltip: question ? "The agent has a question" : "" };
    if (!question || this.view?.visible || this.announced === question.id) return;
    this.announced = question.id;
    void vscode.window
      .showInformationMessage("ibeam's agent is waiting for your permission.", "Show")
      .then((choice) => choice && this.focus());
  }
}
