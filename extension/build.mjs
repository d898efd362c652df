// Bundles the extension, and its pages, into dist/.
import { rm } from "node:fs/promises";
import { build } from "esbuild";

const shared = { bundle: true, minify: true, outdir: "dist", target: "es2023", logLevel: "warning" };
const pages = { webview: "webview/main.ts", runs: "webview/runs/main.ts" };

await rm(shared.outdir, { recursive: true, force: true });
await Promise.all([
  build({ ...shared, entryPoints: { extension: "src/extension.ts" }, platform: "node", external: ["vscode"] }),
  build({ ...shared, entryPoints: pages, loader: { ".ttf": "file" } }),
]);
