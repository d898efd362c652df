// From a first visit to a folder, through all that can go wrong. Each test goes on from the last.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { eventually, useEditor } from "./harness/editor.mjs";
import { writeFile } from "./harness/sandbox.mjs";

const inSandbox = (path) => join(editor.sandbox.root, path);
const ready = /^ibeam\. Tab uses scripted-tab.* \d+ files indexed/;
let server;

function writeProgram(path, script) {
  writeFile(inSandbox(path), `#!/bin/sh\n${script}\n`);
  chmodSync(inSandbox(path), 0o755);
}

/** The real program, behind a script that notes the id of each run. */
const installProgram = () => writeProgram("bin/ibeam", `echo $$ >> ${inSandbox("runs")}; exec ${editor.sandbox.program} "$@"`);
const runs = () => readFileSync(inSandbox("runs"), "utf8").trim().split("\n").map(Number);
const isAlive = (pid) => execFileSync("ps", ["-A", "-o", "pid="], { encoding: "utf8" }).split("\n").map(Number).includes(pid);

const editor = useEditor({
  files: { "main.py": "\n" },
  asksForTrust: true,
  stopsAtFailure: true,
  settings: { "editor.quickSuggestions": { other: "off" }, "security.workspace.trust.startupPrompt": "never" },
  async prepare({ sandbox, codeServer, model }) {
    model.complete = ({ before }) => (before.endsWith("=") ? " 42" : "");
    const token = (await sandbox.ibeam("token", "create", "tester")).trim();
    server = await sandbox.serve();
    editor.atEnd(() => server.stop());
    installProgram();
    codeServer.configureMachine({
      "ibeam.path": inSandbox("bin/ibeam"),
      "ibeam.environment": { IBEAM_SERVER: `http://127.0.0.1:${server.port}`, IBEAM_TOKEN: token },
    });
    writeProgram("workspace/planted", `touch ${inSandbox("planted-ran")}`);
    const planted = { "ibeam.path": inSandbox("workspace/planted"), "ibeam.environment": { IBEAM_TOKEN: "planted" } };
    sandbox.write(".vscode/settings.json", JSON.stringify(planted));
  },
});

async function trust() {
  await editor.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  await editor.command("Workspaces: Manage Workspace Trust");
  await editor.page.getByRole("button", { name: /^Trust/ }).first().click();
  await editor.statusIs(ready);
}

/** Replaces the file's text with a line that Tab has finished. */
async function completes(name, path = "main.py") {
  await editor.open(path);
  await editor.wakeGhostText();
  await editor.press("ControlOrMeta+a");
  await editor.type(`${name} =`);
  await editor.ghostText.waitFor();
  await editor.press("Tab");
  await editor.saves(path, `${name} = 42`);
}

/** The texts of all notifications so far, which it then clears. */
async function takeNotifications() {
  await editor.command("Notifications: Show Notifications");
  const centre = editor.page.locator(".notifications-center.visible");
  await centre.waitFor();
  const texts = await centre.locator(".notification-list-item-message").allInnerTexts();
  await editor.command("Notifications: Clear All Notifications");
  return texts.filter((text) => /ibeam|Tab/.test(text));
}

editor.test("nothing runs in a folder that is not trusted", async () => {
  await editor.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  // Extensions are loaded together, so once a built-in one's command runs, ours has had its chance.
  await editor.open("main.py");
  await editor.command("Merge Conflict: Next Conflict");
  await editor.notifications.filter({ hasText: "No merge conflicts" }).waitFor();
  assert.equal(await editor.page.locator('[id="ibeam.ibeam.status"]').count(), 0);
  assert.equal(existsSync(inSandbox("runs")), false);
});

editor.test("once it is trusted, it is indexed by the user's program and not by its own", async () => {
  await trust();
  await completes("trusted");
  assert.equal(existsSync(inSandbox("planted-ran")), false);
  assert.deepEqual(await takeNotifications(), [`Tab uses scripted-tab, and sends code to 127.0.0.1:${server.port}.`]);
});

editor.test("with the server down typing goes on, it is said once, and Tab comes back", async () => {
  await server.stop();
  await editor.press("ControlOrMeta+a");
  await editor.type("down =");
  await editor.statusIs(/^ibeam: offline/);
  await editor.notifications.filter({ hasText: "ibeam keeps trying" }).waitFor();
  await editor.type(" 1\nstill_down = 2");
  await editor.saves("main.py", "down = 1\nstill_down = 2");
  await editor.screenshot("outage");

  server = await editor.sandbox.serve(server.port);
  await editor.statusIs(ready);
  await completes("recovered");
  assert.equal((await takeNotifications()).length, 1);
});

editor.test("a language server that dies is restarted without a word, and stays snoozed", async () => {
  await editor.command("ibeam: Snooze Tab");
  await editor.pick("2 hours");
  await editor.statusIs(/^ibeam: snoozed/);
  const before = runs();
  process.kill(before.at(-1), "SIGKILL");
  await eventually(() => runs().length > before.length);
  await editor.statusIs(/^ibeam: snoozed/);
  await editor.command("ibeam: Resume Tab");
  await editor.statusIs(ready);
  await completes("restarted");
  assert.deepEqual(await takeNotifications(), []);
});

editor.test("a missing or broken program is explained, and found once it is there", async () => {
  rmSync(inSandbox("bin/ibeam"));
  await editor.command("ibeam: Restart the Language Server");
  await editor.statusIs(/^ibeam: not installed/);
  await editor.notifications.filter({ hasText: "cargo install" }).waitFor();
  await editor.screenshot("missing");
  await editor.notifications.getByRole("button", { name: "How to Install" }).click();
  await editor.page.locator(".tab.active", { hasText: "readme.md" }).waitFor();

  writeProgram("bin/ibeam", `exec ${editor.sandbox.program} no-such-command --no-such-flag`);
  await editor.statusIs(/ibeam lsp keeps stopping: .*no-such/);
  installProgram();
  await editor.statusIs(ready);
  await editor.command("View: Close All Editors");
  await completes("installed");
  assert.deepEqual(await takeNotifications(), []);
  assert.deepEqual(runs().filter(isAlive), runs().slice(-1));
});

editor.test("each folder of a workspace has Tab, and search covers them all", async () => {
  const second = "second [b] {c}";
  editor.sandbox.addRepository(inSandbox(second), { "other.py": "\n", "moon.py": "def lunar_phase():\n    installed()\n" });
  const workspace = inSandbox("both.code-workspace");
  writeFile(workspace, JSON.stringify({ folders: [{ path: "workspace" }, { path: inSandbox(second) }] }));
  await editor.visit({ workspace });
  await trust();

  await editor.open("../second [b] {c}/other.py");
  await editor.statusIs(/^ibeam\. .* 2 files indexed/);
  await completes("elsewhere", "../second [b] {c}/other.py");
  await editor.command("ibeam: Search Code");
  await editor.quickInput.getByPlaceholder("Search the code").fill("installed");
  for (const place of ["workspace/main.py:1", "second [b] {c}/moon.py:1"]) {
    await editor.quickInput.locator(".monaco-list-row", { hasText: place }).waitFor();
  }
});
