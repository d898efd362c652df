import * as vscode from "vscode";
import type { Changes } from "../extensions";
import { toUri } from "../places";
import { reloaded } from "./disk";
import { rebase } from "./hunks";
import type { Pending } from "./pending";

type Text = string | null;

/** A file as last reported, from `first` to `reported`. `known` is its latest text, with what the user saved since. */
interface Seen {
  uri: vscode.Uri;
  first: Text;
  reported: Text;
  known: Text;
}

/** What another program wrote between two of the agent's changes shows only as a new `before`. */
function startOf({ first, reported, known }: Seen, before: Text): Text {
  if (known !== reported || first === null || before === null || known === null) return known;
  return rebase(first, before, known) ?? known;
}

/** ibeam reports all that a prompt has changed so far. This hands the review only what is new since the last report. */
export class Intake {
  private turn = "";
  private readonly seen = new Map<string, Seen>();
  private readonly beingWritten = new Set<vscode.TextDocument>();
  private readonly saves = vscode.workspace.onDidSaveTextDocument((document) => {
    if (!this.beingWritten.has(document)) this.userWrote(document.uri, document.getText());
  });

  constructor(private readonly pending: Pending) {}

  take(session: string, { checkpoint, files, others }: Changes): void {
    if (this.turn !== `${session} ${checkpoint}`) this.forget();
    this.turn = `${session} ${checkpoint}`;
    const reports = new Map(
      files.map(({ path, before, after }) => [toUri(path).toString(), { uri: toUri(path), before, after }]),
    );
    for (const path of others) this.seen.delete(toUri(path).toString());
    // A file that has dropped out of the report is as it was before the prompt.
    for (const [key, { uri, first }] of this.seen)
      if (!reports.has(key)) reports.set(key, { uri, before: first, after: first });
    for (const [key, { uri, before, after }] of reports) {
      const seen = this.seen.get(key);
      if (seen?.reported === after) continue;
      this.pending.add(uri, seen ? startOf(seen, before) : before, after, session);
      // If it stays behind, a decision on it says so.
      if (vscode.window.activeTextEditor?.document.uri.toString() === key) reloaded(uri).catch(() => undefined);
      this.seen.set(key, { uri, first: before, reported: after, known: after });
    }
  }

  /** The user has made a file so, and the agent's next change to it starts from there. */
  userWrote(uri: vscode.Uri, text: Text): void {
    const seen = this.seen.get(uri.toString());
    if (seen) seen.known = text;
  }

  /** An edit through the editor saves the user's typing and the agent's change together. */
  async agentWrites(document: vscode.TextDocument, write: () => Promise<void>): Promise<void> {
    this.userWrote(document.uri, document.getText());
    this.beingWritten.add(document);
    await write().finally(() => this.beingWritten.delete(document));
  }

  forget(): void {
    this.seen.clear();
  }

  dispose(): void {
    this.saves.dispose();
  }
}
