import * as vscode from "vscode";
import { log } from "../log";
import type { Servers } from "../lsp/servers";
import { tabSettings, toggleFeature, toggleLanguage } from "../settings";
import { currentSummary } from "./item";

const snoozes = [
  { label: "5 minutes", minutes: 5 },
  { label: "30 minutes", minutes: 30 },
  { label: "2 hours", minutes: 120 },
  { label: "8 hours", minutes: 480 },
];

const activeDocument = () => vscode.window.activeTextEditor?.document;

/** The status item's menu, and the commands in it. */
export function registerMenu(servers: Servers): vscode.Disposable {
  const commands = {
    "ibeam.menu": () => showMenu(servers),
    "ibeam.tab.toggle": () => toggleFeature("tab", activeDocument()?.uri),
    "ibeam.nextEdit.toggle": () => toggleFeature("nextEdit", activeDocument()?.uri),
    "ibeam.tab.toggleLanguage": async () => {
      const document = activeDocument();
      if (document) await toggleLanguage(document);
    },
    "ibeam.tab.snooze": async () => {
      const choice = await vscode.window.showQuickPick(snoozes, { placeHolder: "Snooze Tab for how long?" });
      if (choice) servers.snooze(choice.minutes);
    },
    "ibeam.tab.resume": () => servers.snooze(0),
    "ibeam.reindex": () => servers.all.forEach(({ client }) => client?.run("ibeam.index")),
    "ibeam.restart": () => servers.restart(),
    "ibeam.showLog": () => log.show(),
    "ibeam.settings": () => vscode.commands.executeCommand("workbench.action.openSettings", "@ext:ibeam.ibeam"),
  };
  return vscode.Disposable.from(...Object.entries(commands).map(([id, run]) => vscode.commands.registerCommand(id, run)));
}

async function showMenu(servers: Servers): Promise<void> {
  const document = activeDocument();
  const { tab, nextEdit } = tabSettings(document?.uri);
  const turn = (isOn: boolean, what: string) => (isOn ? `$(circle-slash) Turn off ${what}` : `$(check) Turn on ${what}`);
  const separator = { label: "", kind: vscode.QuickPickItemKind.Separator };
  const forLanguage = ({ languageId }: vscode.TextDocument) => ({
    label: turn(!tab.disabledLanguages.includes(languageId), `Tab for ${languageId}`),
    command: "ibeam.tab.toggleLanguage",
  });
  const snooze = servers.isSnoozed
    ? { label: "$(bell) Resume Tab", command: "ibeam.tab.resume" }
    : { label: "$(bell-slash) Snooze Tab…", command: "ibeam.tab.snooze" };
  const items: (vscode.QuickPickItem & { command?: string })[] = [
    ...(tab.enabled ? [snooze] : []),
    ...(tab.enabled && document ? [forLanguage(document)] : []),
    { label: turn(tab.enabled, "Tab everywhere"), command: "ibeam.tab.toggle" },
    { label: turn(nextEdit.enabled, "next edit"), command: "ibeam.nextEdit.toggle" },
    separator,
    { label: "$(search) Search code…", command: "ibeam.search" },
    { label: "$(sync) Index again", command: "ibeam.reindex" },
    { label: "$(run-all) Background runs", command: "ibeam.runs.show" },
    separator,
    { label: "$(output) Show log", command: "ibeam.showLog" },
    { label: "$(refresh) Restart", command: "ibeam.restart" },
    { label: "$(gear) Settings", command: "ibeam.settings" },
  ];
  const choice = await vscode.window.showQuickPick(items, { placeHolder: currentSummary(servers).details.join(" · ") });
  if (choice?.command) await vscode.commands.executeCommand(choice.command);
}
