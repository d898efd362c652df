import * as vscode from "vscode";
import { withoutLinks } from "../plain";
import { type Run, STATES, hasEnded, isWorking, startOf, titleOf } from "./run";
import type { Watch } from "./watch";
import type { Target } from "./watches";

export const VIEW = "ibeam.runs";
/** Leaves room for the state in a side bar of the usual width. */
const LABEL_CHARACTERS = 60;

type Row = Target & { run: Run };

/** The view that lists the runs. */
export class List implements vscode.TreeDataProvider<Row> {
  readonly #changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
  #rows: Row[] = [];
  #hasManyFolders = false;

  show(watches: Watch[]): void {
    const rows = watches.flatMap((watch) => (watch.runs ?? []).map((run) => ({ watch, id: run.id, run })));
    // Two folders of one repository have the same runs.
    this.#rows = [...new Map(rows.map((row) => [row.id, row])).values()];
    this.#rows.sort((a, b) => b.run.started.localeCompare(a.run.started));
    this.#hasManyFolders = watches.length > 1;
    const troubles = new Set(watches.flatMap(({ trouble }) => trouble ?? []));
    const waiting = this.#rows.filter(({ run }) => run.state === "awaiting_approval").length;
    const looking = watches.some(({ runs }) => !runs) ? "Looking for runs…" : undefined;
    this.view.message = withoutLinks([...troubles].join("\n")) || looking;
    this.view.badge = { value: waiting, tooltip: waiting > 0 ? `${waiting} waiting for approval` : "" };
    this.#changed.fire(undefined);
  }

  getChildren(parent?: Row): Row[] {
    return parent ? [] : this.#rows;
  }

  getTreeItem({ watch, id, run }: Row): vscode.TreeItem {
    const { name, icon, colour } = STATES[run.state];
    const details = [name, ...(this.#hasManyFolders ? [watch.folder.name] : []), startOf(run, vscode.env.language)];
    const ended = run.commit ? "delivered" : "ended";
    const item = new vscode.TreeItem(titleOf(run, LABEL_CHARACTERS));
    item.id = id;
    item.description = details.join(" · ");
    item.tooltip = [titleOf(run), ...details, id].join("\n");
    item.accessibilityInformation = { label: [titleOf(run), ...details].join(". ") };
    const tint = colour ? new vscode.ThemeColor(colour) : undefined;
    item.iconPath = new vscode.ThemeIcon(isWorking(run) ? `${icon}~spin` : icon, tint);
    item.contextValue = hasEnded(run) ? ended : "unfinished";
    item.command = { command: "ibeam.runs.open", title: "Open", arguments: [{ watch, id }] };
    return item;
  }

  dispose(): void {
    this.view.dispose();
    this.#changed.dispose();
  }
}
