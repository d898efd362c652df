// Bundles the extension, and the page of its panel, into dist/.
import { rm } from "node:fs/promises";
import { build } from "esbuild";

const shared = { bundle: true, minify: true, outdir: "dist", target: "es2023", logLevel: "warning" };

await rm(shared.outdir, { recursive: true, force: true });
await Promise.all([
  build({ ...shared, entryPoints: { extension: "src/extension.ts" }, platform: "node", external: ["vscode"] }),
  build({ ...shared, entryPoints: { webview: "webview/main.ts" }, loader: { ".ttf": "file" } }),
]);
