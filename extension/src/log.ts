import * as vscode from "vscode";

export const log = vscode.window.createOutputChannel("ibeam", { log: true });

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
