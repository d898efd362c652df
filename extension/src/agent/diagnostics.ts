import * as vscode from "vscode";
import type { Link } from "./link";
import { realPath } from "./places";

const MOST_IN_A_FILE = 100;

/** Tells a running ibeam of the editor's errors and warnings, as they change. */
export function shareDiagnostics(link: Link) {
  const send = async (uris: readonly vscode.Uri[]) => {
    if (!link.isStarted) return;
    const agent = await link.agent();
    for (const uri of uris) {
      if (uri.scheme !== "file") continue;
      const diagnostics = vscode.languages
        .getDiagnostics(uri)
        .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
        .sort((a, b) => a.severity - b.severity)
        .slice(0, MOST_IN_A_FILE)
        .map(({ range: { start }, severity, message, source }) => ({
          line: start.line + 1,
          column: start.character + 1,
          severity: severity === vscode.DiagnosticSeverity.Error ? "error" : "warning",
          message,
          source,
        }));
      await agent.notify("_ibeam/diagnostics", { path: realPath(uri.fsPath), diagnostics });
    }
  };
  // If ibeam has gone, the next one is told everything when it starts.
  const share = (uris: readonly vscode.Uri[]) => void send(uris).catch(() => undefined);
  const listener = vscode.languages.onDidChangeDiagnostics(({ uris }) => share(uris));
  return {
    shareAll: () => share(vscode.languages.getDiagnostics().map(([uri]) => uri)),
    dispose: () => void listener.dispose(),
  };
}
