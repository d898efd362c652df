// The agent's side of the installed extension, as a user works it.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { eventually, useEditor } from "./harness/editor.mjs";

const two = (first, last) =>
  `def first():\n    return ${first}\n\n\ndef middle():\n    return 0\n\n\ndef last():\n    return ${last}\n`;
const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
const replace = (path, old, text) => ["replace_text", { path, old, new: text }];
const editBoth = (path) => ({
  calls: [replace(path, "return 1", "return 11"), replace(path, "return 2", "return 22")],
});

const editor = useEditor({
  // A guess that is thrown away would use up a scripted reply.
  config: "[agent]\nspeculate = false\n",
  viewport: { width: 1400, height: 850 },
  files: {
    "inline.py": two(1, 2),
    "review.py": two(1, 2),
    "windows.py": windows(two(1, 2)),
    "unsaved.py": two(1, 2),
    "restore.py": two(1, 2),
    "crash.py": two(1, 2),
    "running.py": two(1, 2),
    "old.txt": "still wanted\r\n",
    "broken.json": '{"a": 1,, "b": 2}\n',
    "notes/the plan.md": "The password is swordfish's cousin.\n",
  },
});

const box = () => editor.webview.getByRole("textbox", { name: "Message" });
const log = () => editor.webview.getByRole("log");
const button = (name) => editor.webview.getByRole("button", { name, exact: true });
const changes = () => editor.webview.getByRole("region", { name: "Changes to review" });
const lenses = (name) => editor.page.locator(".codelens-decoration a", { hasText: name });
const lastRequest = () => JSON.stringify(editor.model.chats.at(-1).messages);
const holds = (path, text) => eventually(() => assert.equal(editor.sandbox.read(path), text));
const exists = (path) => existsSync(join(editor.sandbox.workspace, path));
const hunksAre = (count) => eventually(async () => assert.equal(await lenses("Keep").count(), count));
const boxHasFocus = () => eventually(async () => assert.ok(await box().evaluate((area) => area.matches(":focus"))));
const isIdle = () => editor.webview.locator("[role=log][aria-busy=false]").waitFor({ state: "attached" });

/** Only this editor's `ibeam acp` works in the sandbox's home folder. */
function acpProcesses() {
  const { stdout } = spawnSync("pgrep", ["-f", `${editor.sandbox.program} acp`], { encoding: "utf8" });
  const isOurs = (pid) =>
    existsSync(`/proc/${pid}/cwd`) && realpathSync(`/proc/${pid}/cwd`) === editor.sandbox.env.HOME;
  return stdout.split("\n").filter(isOurs).map(Number);
}

async function startConversation() {
  await editor.command("ibeam: New Conversation");
  await editor.webview.getByText("What shall we work on?").waitFor();
  await boxHasFocus();
}

async function send(text) {
  await box().fill(text);
  await box().press("Enter");
}

/** Sends a message, and waits for the end of its turn, in which the model gives these replies. */
async function turn(text, ...replies) {
  const last = `Finished ${editor.model.chats.length}.`;
  editor.model.reply(...replies, last);
  await send(text);
  await log().getByText(last).waitFor();
  await isIdle();
}

async function editInline(line, instruction, reply) {
  await editor.open("inline.py", line);
  await editor.press("Shift+ArrowDown", "Control+i");
  await editor.quickInput.getByText(`Edit line ${line}`).waitFor();
  editor.model.reply(`\`\`\`python\n${reply}\n\`\`\``);
  await editor.type(instruction);
  await editor.press("Enter");
  await hunksAre(1);
}

editor.test("a selection is edited in place, to keep or to reject", async () => {
  await editInline(2, "make it five", "    return 5");
  assert.match(lastRequest(), /make it five/);
  assert.equal(editor.sandbox.read("inline.py"), two(1, 2));
  await editor.screenshot("agent-inline");
  await editor.press("Alt+y");
  await hunksAre(0);
  await editor.saves("inline.py", two(5, 2));

  await editInline(10, "make it six", "    return 6");
  await editor.press("Alt+n");
  await hunksAre(0);
  await editor.saves("inline.py", two(5, 2));
});

editor.test("an inline edit that is undone leaves no mark", async () => {
  await editInline(10, "make it seven", "    return 7");
  await editor.press("Control+z");
  await hunksAre(0);
  await editor.open("inline.py", 10, 13);
  await editor.type("0");
  await editor.press("Alt+n");
  await editor.saves("inline.py", two(5, 20));
});

editor.test("of two changes one is kept and one rejected, and the model is told", async () => {
  await editor.open("review.py");
  await startConversation();
  await editor.screenshot("agent-welcome");
  await turn("change both", editBoth("review.py"));
  await hunksAre(2);
  await changes().getByText("review.py").waitFor();
  await lenses("Keep").first().click();
  await hunksAre(1);
  await lenses("Reject").click();
  await holds("review.py", two(11, 2));
  await changes().waitFor({ state: "detached" });
  await turn("go on");
  assert.match(lastRequest(), /\+ {4}return 22/);
  assert.doesNotMatch(lastRequest(), /\+ {4}return 11/);
});

editor.test("review by keyboard follows typing, and keeps CRLF and a BOM", async () => {
  await startConversation();
  await turn("change both", editBoth("windows.py"));
  await editor.open("windows.py");
  await hunksAre(2);
  await editor.press("Enter", "Alt+j");
  await editor.cursorIsAt(3, 1);
  await editor.press("Alt+n");
  await editor.cursorIsAt(11, 1);
  await editor.press("Alt+y");
  await hunksAre(0);
  await holds("windows.py", windows(`\n${two(1, 22)}`));
});

editor.test("a change rejected during a run stays out of the agent's next change", async () => {
  await editor.open("running.py");
  await startConversation();
  let release;
  const until = new Promise((resolve) => (release = resolve));
  editor.model.reply({ calls: [replace("running.py", "return 1", "return 11")] });
  editor.model.reply({ calls: [replace("running.py", "return 2", "return 22")], until }, "Both done.");
  await send("one at a time");
  await lenses("Reject").click();
  await holds("running.py", two(1, 2));
  release();
  await log().getByText("Both done.").waitFor();
  await holds("running.py", two(1, 22));
  await changes().getByRole("button", { name: "running.py +1 −1" }).waitFor();
  await editor.command("ibeam: Compare with the Text Before the Changes");
  await editor.page.locator(".monaco-diff-editor .line-delete").first().waitFor({ state: "attached" });
  await editor.screenshot("agent-compare");
  await button("Reject running.py").click();
  await holds("running.py", two(1, 2));
});

editor.test("rejecting spares another program's edit, and asks before it takes the user's typing", async () => {
  await editor.open("running.py");
  await startConversation();
  const outside = (text) => text.replace("return 0", "return 999");
  await turn("twice", { calls: [replace("running.py", "return 1", "return 11")] }, async () => {
    await changes().getByText("running.py").waitFor();
    editor.sandbox.write("running.py", outside(two(11, 2)));
    return { calls: [replace("running.py", "return 2", "return 22")] };
  });
  await hunksAre(2);
  await editor.open("running.py", 10, 14);
  await editor.type("3");
  await editor.press("Shift+Alt+n");
  await editor.page.getByRole("button", { name: "Reject Both" }).click();
  await holds("running.py", outside(two(1, 2)));
});

editor.test("what a command made and deleted can be rejected, after a question answered by keyboard", async () => {
  await startConversation();
  await editor.type("read @theplan");
  await editor.press("Tab");
  await eventually(async () => {
    assert.equal(await box().inputValue(), 'read @"notes/the plan.md" ');
  });
  const command = "rm old.txt && echo made > new.txt && echo tidied | tr a-z A-Z";
  editor.model.reply({ calls: [["shell", { command }]] }, "Tidy now.");
  await editor.press("Enter");
  const question = editor.webview.getByRole("alertdialog");
  await question.getByText(command, { exact: true }).waitFor();
  assert.match(lastRequest(), /swordfish/);
  await question.locator("button[aria-disabled=false]").first().waitFor();
  await editor.screenshot("agent-question");
  assert.ok(exists("old.txt"));
  await editor.press("ArrowUp", "Enter");
  await log().getByText("TIDIED", { exact: true }).waitFor();
  await log().getByText("Tidy now.").waitFor();
  await changes().getByText("2 files").waitFor();
  await button("Reject all").press("Enter");
  await holds("old.txt", "still wanted\r\n");
  await eventually(() => assert.ok(!exists("new.txt")));
});

editor.test("an edit of the editor's settings asks first, with its diff, and no means no", async () => {
  await startConversation();
  editor.model.reply(
    { calls: [["write_file", { path: ".vscode/tasks.json", content: '{"tasks": []}\n' }]] },
    "Left alone.",
  );
  await send("add a task");
  const question = editor.webview.getByRole("alertdialog");
  await question.getByText('{"tasks": []}').waitFor();
  await question.locator("button[aria-disabled=false]").first().waitFor();
  await editor.press("ArrowUp", "Escape");
  await question.waitFor({ state: "detached" });
  await log().getByText("Left alone.").waitFor();
  assert.ok(!exists(".vscode/tasks.json"));
});

editor.test("hostile Markdown stays text, and a cited line opens", async () => {
  await startConversation();
  const text = [
    '<img src=x onerror="document.title=1"><script>document.title=1</script>',
    `![leak](${editor.model.url}/leak.png) [run](command:workbench.action.terminal.new) [js](javascript:alert(1))`,
    "```html\n</pre><iframe></iframe>\n```",
    "**See** `review.py:6` and [that](../home/config.toml).",
  ].join("\n\n");
  await turn("say it", { text, calls: [["list_files", {}]] });
  await log().getByText("<script>document.title=1</script>").waitFor();
  assert.equal(await log().locator("img, script, iframe, a, [href], [src]").count(), 0);
  assert.deepEqual(await log().getByRole("link").allTextContents(), ["review.py:6", "that"]);
  await log().getByRole("link", { name: "that" }).click();
  await log().getByText("is outside the workspace").waitFor();
  await log().getByRole("link", { name: "review.py:6" }).press("Enter");
  await editor.cursorIsAt(6, 1);
});

editor.test("the agent reads and edits an unsaved buffer, and only its edit is reviewed", async () => {
  await editor.open("unsaved.py", 6, 13);
  await editor.type("789");
  await startConversation();
  await turn(
    "look",
    { calls: [["read_file", { path: "unsaved.py" }]] },
    { calls: [replace("unsaved.py", "return 2", "return 22")] },
  );
  assert.match(editor.model.chats.at(-1).messages.find(({ role }) => role === "tool").content, /return 0789/);
  const typed = (text) => text.replace("return 0", "return 0789");
  await holds("unsaved.py", typed(two(1, 22)));
  await hunksAre(1);
  await button("Reject unsaved.py").click();
  await holds("unsaved.py", typed(two(1, 2)));
});

editor.test("the selection, a pasted image and the editor's errors go with a prompt", async () => {
  await editor.open("broken.json");
  await editor.page.locator(".squiggly-error").first().waitFor({ state: "attached" });
  await startConversation();
  await editor.open("review.py", 6);
  await editor.press("Shift+End", "Control+l");
  await button("review.py:6").waitFor();
  await boxHasFocus();
  await box().evaluate(
    (area, bytes) => {
      const { DataTransfer, ClipboardEvent, File } = area.ownerDocument.defaultView;
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([Uint8Array.from(bytes)], "shot.png", { type: "image/png" }));
      area.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    },
    [...(await editor.page.screenshot({ clip: { x: 0, y: 0, width: 8, height: 8 } }))],
  );
  await button("Remove image 1").waitFor();
  await turn("what is wrong?");
  assert.match(lastRequest(), /data:image\/png;base64/);
  assert.match(lastRequest(), /broken\.json.*Property expected/);
  assert.match(lastRequest(), /review\.py.*return 0/);
});

editor.test("a checkpoint is restored and redone, and an earlier conversation opens", async () => {
  await startConversation();
  await turn("the first task", { calls: [replace("restore.py", "return 1", "return 11")] });
  await turn("the second task", { calls: [replace("restore.py", "return 2", "return 22")] });
  await button("Restore to before prompt 2").click();
  await holds("restore.py", two(11, 2));
  await eventually(async () => assert.equal(await box().inputValue(), "the second task"));
  assert.equal(await log().getByRole("article", { name: "Your message" }).count(), 1);
  await changes().getByRole("button", { name: "restore.py +1" }).waitFor();
  await editor.screenshot("agent-restored");
  await button("Redo").click();
  await holds("restore.py", two(11, 22));
  await button("Restore to before prompt 2").waitFor();
  await button("Restore to before prompt 1").click();
  await holds("restore.py", two(1, 2));
  await changes().getByText("restore.py").waitFor({ state: "detached" });

  await editor.command("ibeam: Earlier Conversations");
  await editor.pick("what is wrong?");
  await log().getByText("what is wrong?").waitFor();
});

editor.test("a run is steered and stopped, and ask mode changes nothing", async () => {
  await startConversation();
  let release;
  editor.model.reply({
    text: "Looking.",
    calls: [["list_files", {}]],
    until: new Promise((resolve) => (release = resolve)),
  });
  editor.model.reply({ text: "Still going.", until: new Promise(() => undefined) });
  await send("begin");
  await log().getByText("Looking.").waitFor();
  await send("mind the tests");
  await editor.webview.getByRole("img", { name: "Queued" }).waitFor();
  release();
  await log().getByText("Still going.").waitFor();
  assert.match(lastRequest(), /mind the tests/);
  await send("never read");
  await editor.webview.getByRole("img", { name: "Queued" }).waitFor();
  await editor.press("Escape");
  await log().getByText("Stopped.").waitFor();
  await eventually(async () => assert.equal(await box().inputValue(), "never read"));

  await turn("/ask try it", editBoth("crash.py"));
  await editor.webview.getByRole("combobox", { name: "Mode", exact: true }).selectOption("agent");
  assert.equal(editor.sandbox.read("crash.py"), two(1, 2));
});

editor.test("a hidden panel says that it has a question, and a long conversation draws only its end", async () => {
  await startConversation();
  let release;
  const reads = Array.from({ length: 210 }, (_, index) => ["grep", { pattern: `word${index}` }]);
  editor.model.reply({ text: "First words.", calls: reads, until: new Promise((resolve) => (release = resolve)) });
  editor.model.reply({ calls: [["shell", { command: "touch late.txt" }]] }, "Last words.");
  await send("look everywhere");
  await log().getByText("First words.").waitFor();
  await editor.command("View: Toggle Secondary Side Bar Visibility");
  await editor.page.locator(".part.auxiliarybar").waitFor({ state: "hidden" });
  release();
  await editor.notifications.getByRole("button", { name: "Show", exact: true }).click();
  await editor.webview.locator("[role=alertdialog] button[aria-disabled=false]", { hasText: "Refuse" }).click();
  await log().getByText("Last words.").waitFor();
  assert.equal(await log().getByText("First words.").count(), 0);
  await button("Show earlier messages").click();
  await log().getByText("First words.").waitFor();
});

editor.test("without ibeam the panel says what to do, and keeps the message", async () => {
  await startConversation();
  editor.codeServer.configureMachine({ "ibeam.path": join(editor.sandbox.root, "missing") });
  await eventually(() => assert.deepEqual(acpProcesses(), []));
  await send("are you there?");
  await log().getByText("Install ibeam, or set ibeam.path").waitFor();
  await eventually(async () => assert.equal(await box().inputValue(), "are you there?"));
  editor.codeServer.configureMachine({});
  await eventually(async () => {
    await send("/plan");
    assert.equal(await editor.webview.getByRole("combobox", { name: "Mode", exact: true }).inputValue(), "plan");
  });
  await turn("make a plan");
  editor.model.reply("Carried out.");
  await button("Carry out the plan").click();
  await log().getByText("Carried out.").waitFor();
});

editor.test("the conversation and the review outlast a crash and a reload", async () => {
  await startConversation();
  editor.model.reply(editBoth("crash.py"), { text: "Half way.", until: new Promise(() => undefined) });
  await send("before the crash");
  await log().getByText("Half way.").waitFor();
  process.kill(acpProcesses()[0], "SIGKILL");
  await log().getByText("ibeam stopped (SIGKILL)").waitFor();
  await isIdle();
  await turn("after the crash");
  assert.match(lastRequest(), /before the crash/);

  await editor.visit({ folder: editor.sandbox.workspace });
  await editor.open("crash.py");
  await hunksAre(2);
  await editor.press("Control+l");
  await log().getByText("after the crash").waitFor();
  await button("Reject all").click();
  await holds("crash.py", two(1, 2));
});
