import { execFileSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { startProcess } from "./process.mjs";
import { writeFile } from "./sandbox.mjs";
import { codeServer } from "./tools.mjs";

const vsix = fileURLToPath(new URL("../../ibeam.vsix", import.meta.url));

/** Leaves the editor quiet, and keeps it from looking for updates or other extensions. */
const quiet = {
  "chat.disableAIFeatures": true,
  "editor.cursorBlinking": "solid",
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "telemetry.telemetryLevel": "off",
  "typescript.disableAutomaticTypeAcquisition": true,
  "workbench.colorTheme": "Dark Modern",
  "workbench.editor.useModal": "off",
  "workbench.enableExperiments": false,
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

/** Installs the packaged extension in a new code-server, and starts that on loopback. */
export async function startCodeServer(sandbox, { settings, machineSettings, asksForTrust }) {
  const program = codeServer();
  const data = join(sandbox.root, "data");
  writeFile(join(data, "User", "settings.json"), JSON.stringify({ ...quiet, ...settings }));
  const configureMachine = (more) =>
    writeFile(join(data, "Machine", "settings.json"), JSON.stringify({ "ibeam.path": sandbox.program, ...more }));
  configureMachine(machineSettings);

  const PATH = [join(program, ".."), sandbox.env.PATH].join(delimiter);
  const options = { env: { ...sandbox.env, PATH, EXTENSIONS_GALLERY: "{}" } };
  const folders = ["--user-data-dir", data, "--extensions-dir", join(sandbox.root, "extensions")];
  execFileSync(program, [...folders, "--install-extension", vsix], { ...options, stdio: "pipe" });

  const off = ["telemetry", "update-check", "getting-started-override", "proxy"];
  if (!asksForTrust) off.push("workspace-trust");
  const args = [...folders, "--bind-addr", "127.0.0.1:0", "--auth", "none", ...off.map((name) => `--disable-${name}`)];
  const { pid, match, stop } = await startProcess(program, args, options, /listening on (http:\S+\/)/);
  return { pid, url: match[1], data, configureMachine, stop };
}
