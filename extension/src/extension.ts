import type * as vscode from "vscode";
import { activateAgent } from "./agent";
import { program } from "./program";

export function activate(context: vscode.ExtensionContext): void {
  activateAgent(context, program);
}
