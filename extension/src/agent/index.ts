import type * as vscode from "vscode";
import type { Program } from "../program";

export const activateAgent: (context: vscode.ExtensionContext, program: Program) => void = () => undefined;
