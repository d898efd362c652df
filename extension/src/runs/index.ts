// Background runs: their list, their pages and their changes, all through `ibeam bg`.
import * as vscode from "vscode";
import { command } from "../agent/command";
import { offer } from "../offer";
import type { Program } from "../program";
import { announce, confirmAndEnd } from "./actions";
import { provideFiles, showChanges } from "./changes";
import { Form } from "./form";
import { List, VIEW } from "./list";
import type { Run } from "./run";
import { RunPage } from "./run-page";
import { Watch } from "./watch";
import { type Target, Watches } from "./watches";

export function activateRuns(context: vscode.ExtensionContext, program: Program): void {
  const assets = vscode.Uri.joinPath(context.extensionUri, "dist");
  const list = new List();
  const pages = new Map<string, RunPage>();
  const forms = new Map<Watch, Form>();
  const showList = () => vscode.commands.executeCommand(`${VIEW}.focus`);

  const watches: Watches = new Watches(program, context.workspaceState, {
    changed() {
      list.show(watches.all);
      for (const page of pages.values()) {
        if (watches.all.includes(page.target.watch)) page.update();
        else page.panel.dispose();
      }
      noteWhatIsShown();
    },
    hasNews(run, watch) {
      // Two folders of one repository have the same runs.
      const isFirst = watches.all.find((other) => other.find(run.id)) === watch;
      if (isFirst && !pages.get(run.id)?.panel.visible) announce(watch, run);
    },
    hasTrouble: (trouble) => void offer(vscode.window.showWarningMessage, trouble, { "Show Runs": showList }),
  });

  function noteWhatIsShown(): void {
    const shown = [...pages.values()].filter(({ panel }) => panel.visible).map(({ target }) => target.watch);
    for (const watch of watches.all) watch.setShown(list.view.visible || shown.includes(watch));
  }

  function open(target: Target, remarks: string[] = []): void {
    if (pages.has(target.id)) return pages.get(target.id)?.panel.reveal();
    const page = new RunPage(target, assets, remarks);
    pages.set(target.id, page);
    page.panel.onDidChangeViewState(noteWhatIsShown);
    page.panel.onDidDispose(() => {
      pages.delete(target.id);
      noteWhatIsShown();
    });
    page.update();
    noteWhatIsShown();
  }

  async function openForm(): Promise<void> {
    const watch = await watches.choose("Start a background run in which folder?");
    if (!watch) return;
    if (forms.has(watch)) return forms.get(watch)?.panel.reveal();
    const form = new Form(watch, assets, context.workspaceState, open);
    forms.set(watch, form);
    form.panel.onDidDispose(() => forms.delete(watch));
  }

  list.show(watches.all);
  noteWhatIsShown();
  context.subscriptions.push(
    list,
    watches,
    provideFiles(),
    list.view.onDidChangeVisibility(noteWhatIsShown),
    new vscode.Disposable(() => pages.forEach(({ panel }) => void panel.dispose())),
    command("ibeam.runs.show", showList),
    command("ibeam.runs.start", openForm),
    command("ibeam.runs.refresh", () => Promise.all(watches.all.map((watch) => watch.refresh()))),
    runCommand("open", (watch, { id }) => open({ watch, id })),
    runCommand("changes", showChanges),
    runCommand("cancel", (watch, run) => confirmAndEnd("cancel", watch, run)),
    runCommand("remove", (watch, run) => confirmAndEnd("remove", watch, run)),
  );
}

/** A command that is given a `Target`. */
const runCommand = (name: string, act: (watch: Watch, run: Run) => unknown) =>
  command(`ibeam.runs.${name}`, (target) => {
    const { watch, id = "" } = (target ?? {}) as Partial<Target>;
    const run = watch instanceof Watch ? watch.find(id) : undefined;
    if (!watch || !run) throw new Error("That run is no longer there.");
    return act(watch, run);
  });
