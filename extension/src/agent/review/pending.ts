import * as vscode from "vscode";
import { type Marked, follow, totals, unmarked } from "./hunks";

/** A file with changes that nobody has kept or rejected yet. */
export interface PendingFile {
  uri: vscode.Uri;
  marked: Marked;
  state: "edited" | "created" | "deleted";
  /** The conversation to tell of a rejection. An inline edit has none. */
  session?: string;
  /** A deleted file's text, with its own line endings. */
  deletedText?: string;
}

interface Stored {
  version: 1;
  files: (Omit<PendingFile, "uri"> & { uri: string })[];
}

const STORAGE_KEY = "review";
const MOST_STORED_LINES = 100_000;

export const openDocument = (uri: vscode.Uri) =>
  vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri.toString());

/**
 * Holds each file's hunks as of the agent's last change or the user's last decision. What is shown is
 * worked out from that and the buffer, so it is right whether the editor's reload of a file or the
 * agent's report of it comes first.
 */
export class Pending implements vscode.Disposable {
  private readonly files = new Map<string, PendingFile>();
  private readonly views = new WeakMap<PendingFile, { text: string; marked: Marked }>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private saving?: NodeJS.Timeout;
  private readonly typing = vscode.workspace.onDidChangeTextDocument(({ document, reason }) => {
    const file = this.get(document.uri);
    // A change that is undone is over, and must not come back when its line is next typed in.
    if (file && reason === vscode.TextDocumentChangeReason.Undo) this.settle(file, document.getText());
    else if (file) this.changed.fire();
  });

  constructor(private readonly storage: vscode.Memento) {
    const stored = storage.get<{ version: number }>(STORAGE_KEY);
    if (stored?.version !== 1) return;
    for (const file of (stored as Stored).files) this.files.set(file.uri, { ...file, uri: vscode.Uri.parse(file.uri) });
  }

  get(uri: vscode.Uri): PendingFile | undefined {
    return this.files.get(uri.toString());
  }

  all(): PendingFile[] {
    return [...this.files.values()].sort((a, b) => a.uri.path.localeCompare(b.uri.path));
  }

  /** The file's hunks, placed in its buffer as that is now. */
  view(file: PendingFile): Marked {
    const document = file.state === "deleted" ? undefined : openDocument(file.uri);
    if (!document) return file.marked;
    const text = document.getText();
    let view = this.views.get(file);
    if (view?.text !== text) this.views.set(file, (view = { text, marked: follow(file.marked, text, "user") }));
    return view.marked;
  }

  /** Records a change of the agent's. `null` is no file. */
  add(uri: vscode.Uri, before: string | null, after: string | null, session?: string): void {
    const earlier = this.get(uri);
    const isNew = earlier ? earlier.state === "created" : before === null;
    if (isNew && after === null) {
      this.remove(uri);
      return;
    }
    const start = earlier ? follow(earlier.marked, before ?? "", "user") : unmarked(before ?? "");
    this.set({
      uri,
      marked: follow(start, after ?? "", "agent"),
      state: isNew ? "created" : after === null ? "deleted" : "edited",
      session: session ?? earlier?.session,
      deletedText: after === null ? (before ?? "") : undefined,
    });
  }

  /** Takes in what became of a file by other means, such as an undo or a change of branch. */
  settle(file: PendingFile, text: string | null): void {
    if ((text === null) !== (file.state === "deleted")) this.remove(file.uri);
    else if (text !== null) this.set({ ...file, marked: follow(file.marked, text, "user") });
  }

  set(file: PendingFile): void {
    if (file.state === "edited" && !file.marked.hunks.length) {
      this.remove(file.uri);
      return;
    }
    this.files.set(file.uri.toString(), file);
    this.announce();
  }

  remove(uri: vscode.Uri): void {
    if (this.files.delete(uri.toString())) this.announce();
  }

  private announce(): void {
    this.changed.fire();
    this.saving ??= setTimeout(() => {
      this.saving = undefined;
      let room = MOST_STORED_LINES;
      const fitting = this.all().filter(
        ({ marked }) => (room -= marked.lines.length + totals(marked.hunks).removed) >= 0,
      );
      const stored: Stored = { version: 1, files: fitting.map((file) => ({ ...file, uri: file.uri.toString() })) };
      void this.storage.update(STORAGE_KEY, stored);
    }, 100);
  }

  dispose(): void {
    this.typing.dispose();
    this.changed.dispose();
  }
}
