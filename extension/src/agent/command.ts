import * as vscode from "vscode";

export const reason = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Notifications turn `[text](target)` into a link, even to a command, and a model may have written the text. */
export const plain = (text: string) => text.replaceAll("](", "] (");

/** Registers a command whose failure is shown in its own words. */
export function command(id: string, run: (...args: unknown[]) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(id, async (...args: unknown[]) => {
    try {
      await run(...args);
    } catch (error) {
      void vscode.window.showErrorMessage(plain(reason(error)));
    }
  });
}
