import * as vscode from "vscode";
import { label } from "../places";
import { reloaded, savedText } from "./disk";
import { type Hunk, type Marked, asDiff, follow, keep, original, reject, replacement, toLines } from "./hunks";
import { type Pending, type PendingFile } from "./pending";

/** Picks among a file's hunks as they are when the decision is carried out. Without one, all are meant. */
export type Choice = (hunks: Hunk[]) => Hunk | undefined;

/** `diff` is empty if all of the file's changes went. `text` is what the file now holds. */
export type OnRejected = (file: PendingFile, diff: string, text: string | null) => Promise<void>;

/** Keeps and rejects hunks, one decision at a time. */
export class Decisions {
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly pending: Pending,
    private readonly onRejected: OnRejected,
  ) {}

  keep(uri: vscode.Uri, choice?: Choice): Promise<void> {
    return this.inTurn(async () => {
      if (!choice) {
        this.pending.remove(uri);
        return;
      }
      await reloaded(uri);
      const found = this.find(uri, choice);
      if (!found) return;
      const marked = keep(found.marked, found.chosen);
      if (marked.hunks.length) this.pending.set({ ...found.file, marked, state: "edited" });
      else this.pending.remove(uri);
    });
  }

  reject(uri: vscode.Uri, choice?: Choice): Promise<void> {
    return this.inTurn(async () => {
      const deleted = this.pending.get(uri);
      if (deleted?.state === "deleted") return this.bringBack(deleted);
      if (!(await this.mayLoseTyping(uri, choice))) return;
      const document = await reloaded(uri);
      const found = this.find(uri, choice);
      if (!found) return;
      const { file, marked, chosen } = found;
      if (
        file.session &&
        document.isDirty &&
        !marked.hunks.length &&
        follow(file.marked, (await savedText(uri)) ?? "", "user").hunks.length
      ) {
        throw new Error(
          `The change to ${label(uri)} is on disk, but not in your unsaved text. Save or revert the file first.`,
        );
      }
      const rest = reject(marked, chosen);
      const edit = new vscode.WorkspaceEdit();
      const vanishes = file.state === "created" && !rest.lines.length;
      if (vanishes) edit.deleteFile(uri, { ignoreIfNotExists: true });
      else for (const hunk of chosen) edit.replace(uri, span(document, hunk), replacement(marked, hunk));
      if (!(await vscode.workspace.applyEdit(edit)))
        throw new Error(`${label(uri)} could not be changed, so nothing was rejected. Try again.`);
      if (rest.hunks.length) this.pending.set({ ...file, marked: rest });
      else this.pending.remove(uri);
      // The agent's changes are on disk, but an inline edit is as unsaved as typing.
      if (file.session && !vanishes) await save(document);
      const diff = choice ? chosen.map((hunk) => asDiff(marked, hunk)).join("\n") : "";
      await this.onRejected(file, diff, vanishes ? null : document.getText());
    });
  }

  /** Asks, unless the user has chosen the very hunk and Ctrl+Z in its file would bring the typing back. */
  private async mayLoseTyping(uri: vscode.Uri, choice?: Choice): Promise<boolean> {
    await reloaded(uri);
    const found = this.find(uri, choice);
    if (!found?.chosen.some(({ hasTyping }) => hasTyping) || (choice && found.file.state !== "created")) return true;
    const question = `You have edited inside the changes to ${label(uri)}. Reject your edits with them?`;
    return (await vscode.window.showWarningMessage(question, { modal: true }, "Reject Both")) !== undefined;
  }

  private async bringBack(file: PendingFile): Promise<void> {
    const earlier = original(file.marked);
    const { deletedText = "" } = file;
    const withEndings = deletedText.includes("\r\n") ? earlier.replaceAll("\n", "\r\n") : earlier;
    const text = toLines(deletedText).join("") === earlier ? deletedText : withEndings;
    if ((await savedText(file.uri)) !== null)
      throw new Error(`${label(file.uri)} exists again, so it was left as it is.`);
    await vscode.workspace.fs.writeFile(file.uri, new TextEncoder().encode(text));
    this.pending.remove(file.uri);
    await this.onRejected(file, "", text);
  }

  private find(uri: vscode.Uri, choice?: Choice): { file: PendingFile; marked: Marked; chosen: Hunk[] } | undefined {
    const file = this.pending.get(uri);
    if (!file) return undefined;
    const marked = this.pending.view(file);
    if (!choice) return { file, marked, chosen: marked.hunks };
    const hunk = choice(marked.hunks);
    return hunk && { file, marked, chosen: [hunk] };
  }

  private inTurn(decision: () => Promise<void>): Promise<void> {
    const done = this.queue.then(decision);
    this.queue = done.catch(() => undefined);
    return done;
  }
}

const span = (document: vscode.TextDocument, { start, count }: Hunk) =>
  document.validateRange(new vscode.Range(start, 0, start + count, 0));

export async function save(document: vscode.TextDocument): Promise<void> {
  // `save` also answers false if auto save was first.
  if (!(await document.save()) && document.isDirty) throw new Error(`${label(document.uri)} could not be saved.`);
}
