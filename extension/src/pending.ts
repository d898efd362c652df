import * as vscode from "vscode";

/** Work that waits a moment before it starts, and gives way to the next of its kind. */
export class Pending {
  #source: vscode.CancellationTokenSource | undefined;
  #timer: NodeJS.Timeout | undefined;

  replace(delayMs: number, work: (token: vscode.CancellationToken) => unknown): void {
    this.cancel();
    this.#source = new vscode.CancellationTokenSource();
    this.#timer = setTimeout(work, delayMs, this.#source.token);
  }

  cancel(): void {
    clearTimeout(this.#timer);
    this.#source?.cancel();
  }

  dispose(): void {
    this.cancel();
  }
}
