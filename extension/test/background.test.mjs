// Background runs in the installed extension, with a real Temporal and worker. Each test goes on from the last.
import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, useEditor } from "./harness/editor.mjs";
import { writeFile } from "./harness/sandbox.mjs";
import { temporal } from "./harness/tools.mjs";

const cart = (sum) => `exports.total = (prices) => {\n  const sum = prices.reduce((a, b) => a + b, 0);\n  return ${sum};\n};\n`;
const rounded = "Math.round(sum * 100) / 100";
const task = "Round totals to cents\n\n--yes $(touch pwned) `id` \"quoted\" 'é'";
const firstPlan = `1. Round the sum in \`total\` (cart.js:3).\n2. Run \`npm test\`.

<img src=x onerror="document.title=1"> ![leak](http://127.0.0.1/leak.png) [run](command:workbench.action.terminal.new "unseen words")`;
const finalPlan = `1. Round the sum in \`total\` (cart.js:3):

   \`\`\`js
   return ${rounded};
   \`\`\`
2. Say so in a new \`docs/how totals work.md\`, in place of \`TODO\`.
3. Run \`npm test\`, which fails today.

I assume that prices are in dollars.`;
const mend = [
  ["replace_text", { path: "cart.js", old: "return sum", new: `return ${rounded}` }],
  ["write_file", { path: "docs/how totals work.md", content: "Totals are rounded to cents.\n" }],
  ["delete_file", { path: "TODO" }],
];

/** What the agents of a run say. The author waits for `until` before it ends. */
const script = { plan: firstPlan, calls: mend, until: undefined };
function act({ messages }) {
  const asked = JSON.stringify(messages);
  if (asked.includes("You are planning")) return script.plan;
  if (asked.includes("You are reviewing")) return "Nothing must be mended.\n\nVERDICT: approve";
  if (!messages.some(({ role }) => role === "tool")) return { text: "Making the change.", calls: script.calls };
  return { text: "`total` now rounds to cents.", until: script.until };
}

const inSandbox = (path) => join(editor.sandbox.root, path);
const editor = useEditor({
  files: {
    "cart.js": cart("sum"),
    "test.js": 'require("node:assert").strictEqual(require("./cart").total([0.1, 0.2]), 0.3);\nconsole.log("1 test passed");\n',
    "package.json": '{ "name": "shop", "scripts": { "test": "node test.js" } }\n',
    TODO: "Round the totals.\n",
  },
  viewport: { width: 1280, height: 860 },
  settings: { "security.workspace.trust.startupPrompt": "never", "window.title": "shop", "window.commandCenter": false },
  asksForTrust: true,
  stopsAtFailure: true,
  prepare({ sandbox, codeServer, model }) {
    model.otherwise = act;
    const lacking = sandbox.env.PATH.split(delimiter).filter((folder) => !existsSync(join(folder, "temporal")));
    sandbox.env.PATH = [inSandbox("bin"), ...lacking].join(delimiter);
    // The real program, behind a script that notes each `bg`, and holds lists back while `hold` exists.
    const lines = [
      `[ "$1" = bg ] && echo "$$ $2" >> ${inSandbox("calls")}`,
      `while [ "$2" = list ] && [ -e ${inSandbox("hold")} ]; do touch ${inSandbox("held")}; sleep 0.1; done`,
      `exec ${sandbox.program} "$@"`,
    ];
    writeFile(inSandbox("bin/ibeam"), `#!/bin/sh\n${lines.join("\n")}\n`);
    chmodSync(inSandbox("bin/ibeam"), 0o755);
    writeFile(inSandbox("calls"), "");
    codeServer.configureMachine({ "ibeam.path": inSandbox("bin/ibeam"), "ibeam.environment": { PATH: sandbox.env.PATH } });
    sandbox.write("notes.txt", "Uncommitted, and the user's own.\n");
  },
});

const calls = () => readFileSync(inSandbox("calls"), "utf8").split("\n").filter(Boolean).map((line) => line.split(" "));
const stillRunning = (verb) => calls().filter(([pid, called]) => called === verb && existsSync(`/proc/${pid}`));
const runs = async () => JSON.parse(await editor.sandbox.ibeam("bg", "list", "--json"));
const button = (name) => editor.webview.getByRole("button", { name, exact: true });
const ready = (name) => button(name).and(editor.webview.locator("[aria-disabled=false]"));
const section = (name) => editor.webview.getByRole("region", { name, exact: true });
const stateIs = (name) => editor.webview.getByRole("status").getByText(name).waitFor();
const row = (title, state) => editor.page.getByRole("treeitem", { name: new RegExp(`^${title}\\. ${state}`) });
const notification = (text) => editor.notifications.filter({ hasText: text });
const confirm = (name) => editor.page.getByRole("dialog").getByRole("button", { name }).click();
const box = (name) => editor.webview.getByRole("textbox", { name });

async function openForm() {
  await editor.command("ibeam: Start a Background Run");
  await eventually(() => box("Task").evaluate((area) => area.matches(":focus"), undefined, { timeout: 5000 }));
}

/** The list takes the focus a moment after the command, and an editor that opens or closes may take it back. */
function showList() {
  return eventually(async () => {
    await editor.command("ibeam: Show Background Runs");
    await editor.page.locator(".sidebar .monaco-list:focus").waitFor({ timeout: 5000 });
  });
}

async function hideEverything() {
  await editor.command("View: Close All Editors");
  await editor.command("View: Show Explorer");
  await editor.page.locator(".explorer-folders-view").waitFor();
}

async function useTheme(theme) {
  await editor.command("Preferences: Color Theme");
  await editor.quickInput.getByPlaceholder(/theme/i).fill(theme);
  await editor.pick(theme);
  await editor.webview.locator(`body[data-vscode-theme-name="${theme}"]`).waitFor();
}

editor.test("there is no view in a folder that is not trusted, and nothing runs until it is opened", async () => {
  const icon = editor.page.getByRole("tab", { name: /Background Runs/ });
  await editor.page.locator(".statusbar-item", { hasText: "Restricted Mode" }).waitFor();
  await editor.command("Workspaces: Manage Workspace Trust");
  assert.equal(await icon.count(), 0);
  await editor.page.getByRole("button", { name: /^Trust/ }).first().click();
  await editor.statusIs(/files indexed/);
  await editor.command("View: Close All Editors");
  await editor.command("Notifications: Clear All Notifications");
  assert.deepEqual(calls(), []);
  await icon.click();
  await editor.page.getByRole("button", { name: "Start a Background Run" }).getByText("Start a").waitFor();
  assert.equal(calls()[0][1], "list");
});

editor.test("without Temporal the form says how to get it, and the task is not lost", async () => {
  await openForm();
  await box("Task").fill("x".repeat(200_000));
  await ready("Start").click();
  await editor.webview.getByRole("alert").getByText("over 100 kB").waitFor();
  await box("Task").fill(task);
  await editor.press("Control+Enter");
  await editor.webview.getByRole("alert").getByText("need the program `temporal`").waitFor();
  await editor.screenshot("runs-form");
  await editor.command("View: Close All Editors");
  await openForm();
  assert.equal(await box("Task").inputValue(), task);
  assert.deepEqual(await runs(), []);
});

editor.test("a run is started by keyboard, and its plan stays text", async () => {
  symlinkSync(resolve(temporal()), inSandbox("bin/temporal"));
  await editor.press("Tab", "Tab", "ArrowDown", "Tab", "Enter");
  await row("Round totals to cents", "Waiting for approval").waitFor();
  await section("Plan 1").getByText("<img src=x").waitFor();
  await editor.webview.getByRole("note").getByText("work pauses while the machine sleeps").waitFor();
  const [run] = await runs();
  assert.deepEqual([run.task, run.attempts], [task, 2]);
  assert.equal(await section("Plan 1").locator("img, script, a, [href], [src]").count(), 0);
  assert.deepEqual(await section("Plan 1").getByRole("link").allTextContents(), ["cart.js:3"]);
  await button("Show the plan's source").click();
  await section("Plan 1").getByText("unseen words").waitFor();
  await button("Format the plan").click();
  await section("Plan 1").getByRole("link").press("Enter");
  await editor.cursorIsAt(3, 1);
  await editor.command("View: Close Editor");
});

editor.test("a revised plan is announced while nothing of the run is in view", async () => {
  const asked = withResolvers();
  script.plan = { text: "1. Round the sum, and write it down.", until: asked.promise };
  await box("Feedback").fill("--help the reader: document it");
  assert.equal(await ready("Approve plan 1").count(), 0);
  await editor.press("Control+Enter");
  await stateIs("Planning");
  await eventually(() => JSON.stringify(editor.model.chats.at(-1)).includes("--help the reader: document it"));
  await hideEverything();
  asked.resolve();
  await notification("A plan for “Round totals to cents” is waiting").getByRole("button", { name: "Read Plan" }).click();
  await section("Plan 2").getByText("write it down").waitFor();
});

editor.test("only the plan that was read can be approved", async () => {
  writeFile(inSandbox("hold"), "");
  await showList();
  await editor.command("ibeam: Refresh Background Runs");
  await eventually(() => existsSync(inSandbox("held")));
  script.plan = finalPlan;
  await editor.sandbox.ibeam("bg", "revise", (await runs())[0].id, "Give the code.");
  await eventually(async () => (await runs())[0].round === 3);
  await ready("Approve plan 2").click();
  await editor.webview.getByRole("alert").getByText("is at plan 3 now").waitFor();
  rmSync(inSandbox("hold"));
  await ready("Approve plan 3").waitFor();
  assert.equal((await runs())[0].state, "awaiting_approval");
  await editor.screenshot("runs-plan");
});

editor.test("the log is followed while it is in view, and a later window hears of the end", async () => {
  const ending = withResolvers();
  script.until = ending.promise;
  await ready("Approve plan 3").press("Enter");
  await stateIs("Running");
  const entries = editor.webview.getByRole("log").locator(".entry");
  for (const source of ["attempt 1", "attempt 2"]) {
    await entries.filter({ hasText: source }).filter({ hasText: "Making the change." }).waitFor();
  }
  await editor.screenshot("runs-log");
  assert.equal(stillRunning("logs").length, 1);
  await hideEverything();
  await eventually(() => assert.deepEqual(stillRunning("logs"), []));

  await editor.visit({ folder: editor.sandbox.workspace });
  await editor.statusIs(/files indexed/);
  ending.resolve();
  await notification("“Round totals to cents” is done").getByRole("button", { name: "Read Summary" }).click();
  await section("Summary").getByText("passes, and failed before the change").waitFor();
  await section("Summary").getByRole("cell", { name: "this one" }).waitFor();
});

editor.test("its changes are shown without the user's own, and no file is touched", async () => {
  const [{ branch }] = await runs();
  assert.equal(editor.sandbox.git("branch", "--list", branch), "");
  await button("Show changes").click();
  const changes = editor.page.locator(".multiDiffEditor");
  for (const text of ["Math.round", "Totals are rounded", "Round the totals"]) await changes.getByText(text).first().waitFor();
  await editor.page.locator(".tab.active", { hasText: `${branch} (3 files)` }).waitFor();
  await editor.screenshot("runs-changes");
  assert.equal(editor.sandbox.git("show", `${branch}:cart.js`), cart(rounded));
  assert.equal(editor.sandbox.git("status", "--porcelain", "--branch"), "## main\n?? notes.txt\n");
});

editor.test("a run that needs no approval fails its checks, and still has changes to show", async () => {
  script.calls = [["replace_text", { path: "cart.js", old: "return sum", new: "return Math.floor(sum)" }]];
  await openForm();
  assert.equal(await box("Task").inputValue(), "");
  await box("Task").fill("Drop the cents");
  await editor.webview.getByRole("checkbox").uncheck();
  await ready("Start").click();
  await editor.page.locator(".tab.active", { hasText: "Drop the cents" }).waitFor();
  await stateIs("Failed");
  await editor.webview.getByRole("alert").getByText("checks fail on its branch").waitFor();
  await editor.screenshot("runs-failed");
  await button("Show changes").click();
  await editor.page.locator(".multiDiffEditor").getByText("Math.floor").first().waitFor();
});

editor.test("a run from the terminal is listed, opened by keyboard, cancelled and removed", async () => {
  await editor.sandbox.ibeam("bg", "start", "Sell $(gift) cards");
  await editor.command("View: Close All Editors");
  await showList();
  const title = "Sell \\$\\(gift\\) cards";
  await row(title, "Waiting for approval").getByText("Sell $(gift) cards").waitFor();
  await editor.command("Notifications: Clear All Notifications");
  await row("Round totals to cents", "Done").click();
  await section("Summary").waitFor();
  await editor.screenshot("runs-summary");
  await eventually(async () => {
    await showList();
    await editor.press("Home", "Enter");
    await editor.page.locator(".tab.active", { hasText: "Sell" }).waitFor({ timeout: 5000 });
  });
  await ready("Approve plan 1").waitFor();
  await editor.screenshot("runs-picture");
  for (const theme of ["Light Modern", "Dark High Contrast"]) {
    await useTheme(theme);
    await editor.screenshot(`runs-${theme}`);
  }

  await button("Cancel run").click();
  await confirm("Cancel Run");
  await stateIs("Cancelled");
  await row(title, "Cancelled").hover();
  await row(title, "Cancelled").getByRole("button", { name: "Remove Run" }).click();
  await confirm("Remove Run");
  await row(title, "").waitFor({ state: "detached" });
  await editor.page.locator(".tab", { hasText: "Sell" }).waitFor({ state: "detached" });
  assert.deepEqual((await runs()).map(({ state }) => state), ["failed", "done"]);
});

editor.test("ibeam's errors show in the list, and with every run ended and out of view nothing is asked", async () => {
  const keyFile = join(editor.sandbox.env.IBEAM_HOME, "client", "key");
  const key = readFileSync(keyFile, "utf8");
  writeFile(keyFile, "spoilt");
  await editor.command("ibeam: Refresh Background Runs");
  const complaint = editor.page.locator(".sidebar .message", { hasText: "cannot use the key" });
  await complaint.waitFor();
  await editor.screenshot("runs-error");
  writeFile(keyFile, key);
  await editor.command("ibeam: Refresh Background Runs");
  await complaint.waitFor({ state: "hidden" });

  await hideEverything();
  // A list may be on its way as the view closes. After that, this is longer than the pause between two.
  await eventually(async () => {
    const before = calls().length;
    await sleep(11_000);
    assert.equal(calls().length, before);
  });
});

function withResolvers() {
  let resolve;
  const promise = new Promise((given) => (resolve = given));
  return { promise, resolve };
}
