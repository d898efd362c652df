import * as vscode from "vscode";
import type { Servers } from "../lsp/servers";
import { tabSettings } from "../settings";
import { type Summary, summarise } from "./health";

/** For the active file's folder, or else the first. */
export function currentSummary(servers: Servers): Summary {
  const document = vscode.window.activeTextEditor?.document;
  const server = (document && servers.for(document)) ?? servers.all[0];
  const offFor = tabSettings(document?.uri).tab.disabledLanguages.find((language) => language === document?.languageId);
  return summarise(server?.health, offFor);
}

export function showStatusItem(servers: Servers): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "ibeam";
  item.command = "ibeam.menu";
  const update = () => {
    const { icon, note, isWarning, details } = currentSummary(servers);
    const name = note ? `ibeam: ${note}` : "ibeam";
    item.text = `$(${icon}) ${name}`;
    item.tooltip = details.join("\n");
    item.accessibilityInformation = { label: [name, ...details].join(". "), role: "button" };
    item.backgroundColor = isWarning ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  };
  update();
  item.show();
  return vscode.Disposable.from(
    item,
    servers.onDidChange(update),
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.workspace.onDidChangeConfiguration(update),
    // A change of language reopens the document.
    vscode.workspace.onDidOpenTextDocument(update),
  );
}
