// VS Code loads none of this until the user trusts the workspace: see `capabilities` in package.json.
import * as vscode from "vscode";
import { activateAgent } from "./agent";
import { log } from "./log";
import { Servers } from "./lsp/servers";
import { program } from "./program";
import { activateRuns } from "./runs";
import { showSearch } from "./search";
import { showStatusItem } from "./status/item";
import { registerMenu } from "./status/menu";
import { Notices } from "./status/notices";
import { Completions } from "./tab/completions";
import { NextEdit } from "./tab/next-edit";

export function activate(context: vscode.ExtensionContext): void {
  const servers = new Servers(program);
  const completions = new Completions(servers);
  context.subscriptions.push(
    servers,
    completions,
    new NextEdit(servers, completions),
    new Notices(servers, context),
    showStatusItem(servers),
    registerMenu(servers),
    vscode.commands.registerCommand("ibeam.search", () => showSearch(servers)),
    log,
  );
  activateAgent(context, program);
  activateRuns(context, program);
}
