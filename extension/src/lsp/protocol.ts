// What `ibeam lsp` adds to the protocol, as docs/lsp.md describes it.
import * as lsp from "vscode-languageclient/node";

export interface Status {
  tab: {
    state: "starting" | "ready" | "down" | "snoozed" | "off";
    message: string;
    remoteHost?: string;
  };
  index: {
    state: "indexing" | "ready" | "failed" | "needsConsent";
    message: string;
    files: number;
    done: number;
    total: number;
  };
}

export interface ProposedEdit {
  textDocument: lsp.VersionedTextDocumentIdentifier;
  edits: lsp.TextEdit[];
}

export interface Found {
  uri: string;
  range: lsp.Range;
  path: string;
  score: number;
  text: string;
}

export const status = new lsp.NotificationType<Status>("ibeam/status");
export const didFocus = new lsp.NotificationType<lsp.TextDocumentPositionParams>("ibeam/didFocus");
export const dismissNextEdit = new lsp.NotificationType<object>("ibeam/dismissNextEdit");
export const nextEdit = new lsp.RequestType<lsp.TextDocumentPositionParams, ProposedEdit | null, void>("ibeam/nextEdit");
export const search = new lsp.RequestType<{ query: string; limit: number }, Found[], void>("ibeam/search");
