import * as vscode from "vscode";
import type { Servers } from "../lsp/servers";
import { Pending } from "../pending";

/** How long the cursor stays in one place before the model reads ahead there. */
const REST_MS = 200;

const automatic = { triggerKind: vscode.InlineCompletionTriggerKind.Automatic, selectedCompletionInfo: undefined };

const placeOf = (document: vscode.TextDocument, { line, character }: vscode.Position) =>
  `${document.uri.toString()} ${document.version} ${line}:${character}`;

/** Tab's suggestions, as ghost text. */
export class Completions implements vscode.InlineCompletionItemProvider {
  readonly #pending = new Pending();
  readonly #offered = new vscode.EventEmitter<void>();
  readonly #subscriptions: vscode.Disposable;
  #changed: vscode.TextDocument | undefined;
  #headStart: { place: string; items: Promise<vscode.InlineCompletionItem[]> } | undefined;
  #offeredAt: string | undefined;

  readonly onDidChangeOffer = this.#offered.event;

  constructor(private readonly servers: Servers) {
    this.#subscriptions = vscode.Disposable.from(
      this.#pending,
      this.#offered,
      vscode.languages.registerInlineCompletionItemProvider({ scheme: "file" }, this),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges, reason }) => {
        if (contentChanges.length > 0 && reason === undefined) this.#changed = document;
      }),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        this.#cursorMoved(textEditor, kind === vscode.TextEditorSelectionChangeKind.Keyboard);
      }),
      vscode.window.onDidChangeActiveTextEditor((editor) => editor && this.#cursorMoved(editor, false)),
    );
  }

  async provideInlineCompletionItems(
    document: vscode.TextDocument,
    position: vscode.Position,
    context: vscode.InlineCompletionContext,
    token: vscode.CancellationToken,
  ): Promise<vscode.InlineCompletionItem[]> {
    const place = placeOf(document, position);
    const isPlain = context.triggerKind === automatic.triggerKind && !context.selectedCompletionInfo;
    const begun = isPlain && this.#headStart?.place === place ? this.#headStart.items : undefined;
    const items = (await (begun ?? this.servers.for(document)?.client?.complete(document, position, context, token))) ?? [];
    if (!token.isCancellationRequested) this.#setOffer(items.length > 0 ? place : undefined);
    return items;
  }

  /** Whether there is ghost text of ours at the cursor, as far as an extension can know. */
  isOffering({ document, selection }: vscode.TextEditor): boolean {
    return this.#offeredAt === placeOf(document, selection.active);
  }

  async hide(): Promise<void> {
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
    this.#setOffer(undefined);
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  #setOffer(place: string | undefined): void {
    this.#offeredAt = place;
    this.#offered.fire();
  }

  #cursorMoved(editor: vscode.TextEditor, byKeyboard: boolean): void {
    if (editor !== vscode.window.activeTextEditor) return;
    const { document, selection } = editor;
    const hasTyped = byKeyboard && this.#changed === document;
    this.#changed = this.#headStart = undefined;
    this.#pending.cancel();
    const client = this.servers.for(document)?.client;
    const showsGhostText = vscode.workspace.getConfiguration("editor.inlineSuggest", document).get<boolean>("enabled");
    if (!client || !selection.isEmpty || !showsGhostText) return;
    if (!hasTyped) {
      this.#pending.replace(REST_MS, () => client.didFocus(editor));
      return;
    }
    // VS Code asks 50 ms after a keystroke, and the model can use that time. A timer of no length
    // lets the change itself be sent first.
    const place = placeOf(document, selection.active);
    this.#pending.replace(0, (token) => {
      if (place !== placeOf(document, selection.active)) return;
      this.#headStart = { place, items: client.complete(document, selection.active, automatic, token) };
    });
  }
}
