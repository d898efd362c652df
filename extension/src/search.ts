import * as vscode from "vscode";
import { messageOf } from "./log";
import * as protocol from "./lsp/protocol";
import type { Servers } from "./lsp/servers";
import { withoutIcons } from "./plain";
import { currentSummary } from "./status/item";
import { Pending } from "./pending";

const LIMIT = 20;
const PAUSE_MS = 120;
const LABEL_CHARACTERS = 120;

interface Item extends vscode.QuickPickItem {
  location?: vscode.Location;
}

/** A quick pick that searches the index as the user types, and previews the chosen result behind itself. */
export function showSearch(servers: Servers): void {
  const pick = vscode.window.createQuickPick<Item>();
  const [pending, peek] = [new Pending(), new Peek()];
  let chosen: vscode.Location | undefined;

  const searchFor = (query: string) => {
    pick.busy = true;
    pending.replace(PAUSE_MS, async (token) => {
      const items = query.trim() ? await search(servers, query, token) : [];
      if (token.isCancellationRequested) return;
      pick.items = items;
      pick.busy = false;
    });
  };
  pick.placeholder = "Search the code by what it does, or by name";
  pick.onDidChangeValue(searchFor);
  pick.onDidChangeActive(([item]) => item?.location && peek.at(item.location));
  pick.onDidAccept(() => {
    chosen = pick.selectedItems[0]?.location;
    if (chosen) pick.hide();
  });
  pick.onDidHide(() => {
    vscode.Disposable.from(pending, pick).dispose();
    void peek.end(chosen);
  });

  const editor = vscode.window.activeTextEditor;
  if (editor?.selection.isSingleLine) pick.value = editor.document.getText(editor.selection);
  if (pick.value) searchFor(pick.value);
  pick.show();
}

async function search(servers: Servers, query: string, token: vscode.CancellationToken): Promise<Item[]> {
  const notes = new Set<string>();
  const hasManyFolders = servers.all.length > 1;
  const searches = servers.all.map(async ({ client, folder, health }) => {
    if (health.kind === "running" && health.index.state === "indexing") notes.add("Indexing has not ended yet");
    try {
      if (!client) throw new Error(currentSummary(servers).details[0]);
      const results = await client.sendRequest(protocol.search, { query, limit: LIMIT }, token);
      return results.map(({ uri, range, path, score, text }) => ({
        label: withoutIcons(headline(text)),
        description: withoutIcons(`${hasManyFolders ? `${folder.name}/` : ""}${path}:${range.start.line + 1}`),
        location: new vscode.Location(vscode.Uri.parse(uri), client.protocol2CodeConverter.asRange(range)),
        score,
      }));
    } catch (error) {
      notes.add(`Can't search ${folder.name}: ${messageOf(error)}`);
      return [];
    }
  });
  const found = (await Promise.all(searches)).flat().sort((a, b) => b.score - a.score);
  if (found.length + notes.size === 0) notes.add(servers.all.length > 0 ? "Nothing was found" : "Open a folder to search it");
  const items = [...found.slice(0, LIMIT), ...[...notes].map((note) => ({ label: `$(info) ${withoutIcons(note)}` }))];
  // The quick pick would hide whatever lacks the query's letters.
  return items.map((item) => ({ ...item, alwaysShow: true }));
}

/** The first line that looks like a signature, which passes over comments, decorators and imports. */
function headline(text: string): string {
  const line = /^[ \t]*(?!import |from |use )\p{L}.*(?:\(|[{:]\s*$).*/mu.exec(text)?.[0] ?? text;
  return line.trim().replaceAll(/\s+/g, " ").slice(0, LABEL_CHARACTERS);
}

const textTabs = () =>
  vscode.window.tabGroups.activeTabGroup.tabs.flatMap((tab) =>
    tab.input instanceof vscode.TabInputText ? [{ tab, uri: tab.input.uri.toString() }] : [],
  );

/** Shows results one after another, and can put the editor back as it was. */
class Peek {
  readonly #highlight = vscode.window.createTextEditorDecorationType({
    backgroundColor: new vscode.ThemeColor("editor.findRangeHighlightBackground"),
    isWholeLine: true,
  });
  readonly #openBefore = textTabs().map(({ uri }) => uri);
  readonly #wasPreview = vscode.window.tabGroups.activeTabGroup.activeTab?.isPreview;
  readonly #origin = vscode.window.activeTextEditor;
  readonly #viewBefore = this.#origin?.visibleRanges[0];
  readonly #seen = new Set<string>();
  /** Files open at different speeds, so each waits for the one before. */
  #shown: Promise<unknown> = Promise.resolve();
  #latest: vscode.Location | undefined;

  at(location: vscode.Location): void {
    this.#latest = location;
    const show = async () => {
      if (this.#latest !== location) return;
      this.#seen.add(location.uri.toString());
      const editor = await vscode.window.showTextDocument(location.uri, { preview: true, preserveFocus: true });
      const { start, end } = location.range;
      const lastLine = end.character === 0 ? Math.max(start.line, end.line - 1) : end.line;
      editor.setDecorations(this.#highlight, [new vscode.Range(start.line, 0, lastLine, 0)]);
      editor.revealRange(new vscode.Range(start, start), vscode.TextEditorRevealType.InCenter);
    };
    // A result whose file has gone has no preview. Choosing it says why.
    this.#shown = this.#shown.then(show).catch(() => undefined);
  }

  async end(chosen: vscode.Location | undefined): Promise<void> {
    await this.#shown;
    this.#highlight.dispose();
    if (!this.#latest) return;
    const kept = [...this.#openBefore, chosen?.uri.toString()];
    const unwanted = textTabs().filter(({ uri }) => this.#seen.has(uri) && !kept.includes(uri));
    await vscode.window.tabGroups.close(unwanted.map(({ tab }) => tab));
    if (chosen) {
      const selection = new vscode.Range(chosen.range.start, chosen.range.start);
      await vscode.commands.executeCommand("vscode.open", chosen.uri, { selection, preview: false });
    } else if (this.#origin) {
      const editor = await vscode.window.showTextDocument(this.#origin.document, { preview: this.#wasPreview });
      if (this.#viewBefore) editor.revealRange(this.#viewBefore, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
  }
}
