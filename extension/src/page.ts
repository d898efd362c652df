import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** Fills a webview with a page that build.mjs bundled. It can load nothing but that. */
export function loadPage(webview: vscode.Webview, assets: vscode.Uri, bundle: "webview" | "runs"): void {
  const nonce = randomUUID();
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; base-uri 'none'; form-action 'none'`;
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [assets] };
  webview.html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ibeam</title>
<link rel="stylesheet" href="${asset(`${bundle}.css`)}">
</head>
<body><script nonce="${nonce}" src="${asset(`${bundle}.js`)}"></script></body>
</html>`;
}

/** Opens a page among the editors. It keeps what was typed, and its place, while another is in front. */
export function openPage(title: string, assets: vscode.Uri): vscode.WebviewPanel {
  const options = { retainContextWhenHidden: true, enableFindWidget: true };
  const panel = vscode.window.createWebviewPanel("ibeam.run", title, vscode.ViewColumn.Active, options);
  loadPage(panel.webview, assets, "runs");
  return panel;
}
