import type { ChildProcessWithoutNullStreams } from "node:child_process";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { log, messageOf } from "../log";
import { tabSettings } from "../settings";
import * as protocol from "./protocol";

/** Each folder has a client, so providers and commands are registered once, elsewhere, for all of them. */
const keptFeatures: string[] = [
  lsp.DidOpenTextDocumentNotification.method,
  lsp.DidChangeTextDocumentNotification.method,
  lsp.DidCloseTextDocumentNotification.method,
];

/** The connection to one run of `ibeam lsp`. It keeps the folder's documents in step, and shows nothing. */
export class Client extends lsp.LanguageClient {
  constructor(
    private readonly folder: vscode.WorkspaceFolder,
    child: ChildProcessWithoutNullStreams,
  ) {
    super("ibeam", "ibeam", () => Promise.resolve({ reader: child.stdout, writer: child.stdin }), {
      workspaceFolder: folder,
      documentSelector: [{ scheme: "file", pattern: { baseUri: folder.uri.toString(), pattern: "**" } }],
      initializationOptions: { ibeam: { ...tabSettings(folder), status: true } },
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: lsp.ErrorAction.Continue }),
        closed: () => ({ action: lsp.CloseAction.DoNotRestart, message: "ibeam lsp has ended." }),
      },
      outputChannel: log,
    });
  }

  override registerFeature(feature: lsp.StaticFeature | lsp.DynamicFeature<unknown>): void {
    if ("registrationType" in feature && keptFeatures.includes(feature.registrationType.method)) {
      super.registerFeature(feature);
    }
  }

  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  async complete(
    document: vscode.TextDocument,
    position: vscode.Position,
    context: vscode.InlineCompletionContext,
    token: vscode.CancellationToken,
  ): Promise<vscode.InlineCompletionItem[]> {
    const params = this.code2ProtocolConverter.asInlineCompletionParams(document, position, context);
    const reply = await quietly(this.sendRequest(lsp.InlineCompletionRequest.type, params, token), token);
    const result = await this.protocol2CodeConverter.asInlineCompletionResult(reply);
    return result && "items" in result ? result.items : (result ?? []);
  }

  /** No edits if the document changes first. */
  async nextEdit(editor: vscode.TextEditor, token: vscode.CancellationToken): Promise<vscode.TextEdit[]> {
    const reply = await quietly(this.sendRequest(protocol.nextEdit, this.#cursorOf(editor), token), token);
    if (reply?.textDocument.version !== editor.document.version) return [];
    return reply.edits.map((edit) => this.protocol2CodeConverter.asTextEdit(edit));
  }

  dismissNextEdit(): void {
    void quietly(this.sendNotification(protocol.dismissNextEdit, {}));
  }

  didFocus(editor: vscode.TextEditor): void {
    void quietly(this.sendNotification(protocol.didFocus, this.#cursorOf(editor)));
  }

  sendSettings(): void {
    const settings = { ibeam: tabSettings(this.folder) };
    void quietly(this.sendNotification(lsp.DidChangeConfigurationNotification.type, { settings }));
  }

  run(command: "ibeam.snooze" | "ibeam.index", ...args: number[]): void {
    void quietly(this.sendRequest(lsp.ExecuteCommandRequest.type, { command, arguments: args }));
  }

  #cursorOf({ document, selection }: vscode.TextEditor): lsp.TextDocumentPositionParams {
    return this.code2ProtocolConverter.asTextDocumentPositionParams(document, selection.active);
  }
}

/** Nothing that fails behind the user's typing may interrupt it. The status item tells of outages. */
async function quietly<T>(work: Promise<T>, token?: vscode.CancellationToken): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (!token?.isCancellationRequested) log.warn(messageOf(error));
    return undefined;
  }
}
