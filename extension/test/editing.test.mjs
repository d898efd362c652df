// Tab, next edit, search and the menu, with a private server as most users have.
import assert from "node:assert/strict";
import { eventually, useEditor } from "./harness/editor.mjs";

const total = (name) => `def total(${name}, tax):
    if not ${name}:
        return 0
    net = sum(item.price for item in ${name})
    return net * (1 + tax)
`;
const distant = (name) => `def report(${name}):\n${"    step()\n".repeat(70)}    return ${name}\n`;
const retry = `import time


def retry_with_backoff(call, attempts=5):
    """Waits twice as long after each failure."""
    for attempt in range(attempts):
        try:
            return call()
        except OSError:
            time.sleep(2**attempt)
`;

const editor = useEditor({
  files: {
    "area.py": "def area(width, height):\n    \n",
    "block.py": "def clamp(value, low):\r\n    \r\n",
    "closer.py": 'label = "😀"; print\n',
    "total.py": total("items"),
    "dismissed.py": total("goods"),
    "indented.py": total("wares"),
    "distant.py": distant("rows"),
    "rival.py": total("parts").replace(", tax", ""),
    "mean.py": "def mean(values):\n    return sum(values) / len(values)\n\n\nprint(mean([1, 2]))\n",
    "net/retry.py": retry,
    "notes.py": "\n",
    ".env": "\n",
    // A repository can't undo the user's choice.
    ".vscode/settings.json": '{ "ibeam.tab.disabledLanguages": [] }',
  },
  settings: { "editor.quickSuggestions": { other: "off" } },
});

const ready = /^ibeam\. Tab uses scripted-tab\. 12 files indexed/;

/** Has the model finish any start of `line` with the rest of it. */
function suggest(line, more = "") {
  editor.model.complete = ({ before }) => {
    const typed = before.split("\n").at(-1).trimStart();
    return typed && line.startsWith(typed) ? line.slice(typed.length) + more : "";
  };
}

/** What the extension has drawn among the text, in order. It is not in the page's own text. */
const drawn = () =>
  editor.page.locator(".monaco-editor.focused .view-lines span[class*=TextEditorDecorationType]").evaluateAll((spans) =>
    spans
      .flatMap((span) => ["::before", "::after"].map((side) => globalThis.getComputedStyle(span, side).content))
      .filter((content) => content !== "none")
      .map((content) => content.slice(1, -1).replaceAll("\u00a0", " ").trim()),
  );
const draws = (...texts) => eventually(async () => assert.deepEqual(await drawn(), texts));

async function renameParameter(path, column, name) {
  suggest("");
  await editor.open(path, 1, column);
  await editor.press("ControlOrMeta+d");
  await editor.type(name);
}

editor.test("a folder is indexed when it opens", () => editor.statusIs(ready));

editor.test("Tab accepts a completion, after typing through part of it", async () => {
  suggest("return width * height");
  await editor.open("area.py", 2, 5);
  await editor.wakeGhostText();
  await editor.type("r");
  await editor.ghostText.waitFor();
  await editor.type("eturn w");
  await editor.cursorIsAt(2, 13);
  await editor.ghostText.waitFor();
  await editor.screenshot("completion");
  await editor.press("Tab");
  await editor.saves("area.py", "def area(width, height):\n    return width * height\n");
});

editor.test("a completion of several lines keeps the file's line endings", async () => {
  suggest("if value < low:", "\n        return low");
  await editor.open("block.py", 2, 5);
  await editor.type("if value < low:");
  await editor.page.locator(".ghost-text", { hasText: "return" }).first().waitFor();
  await editor.press("Tab");
  await editor.saves("block.py", "def clamp(value, low):\r\n    if value < low:\r\n        return low\r\n");
});

editor.test("a completion fits the bracket that the editor closed, after an emoji", async () => {
  suggest('label = "😀"; print(label, 1)');
  await editor.open("closer.py");
  await editor.press("End");
  await editor.type("(");
  await editor.ghostText.waitFor();
  await editor.press("Tab");
  await editor.saves("closer.py", 'label = "😀"; print(label, 1)\n');
});

editor.test("after a parameter is renamed, Tab renames its uses", async () => {
  await renameParameter("total.py", 11, "basket");
  await draws("basket", "Tab to accept", "basket");
  await editor.screenshot("next-edit");
  await editor.press("Tab");
  await draws();
  await editor.saves("total.py", total("basket"));
});

editor.test("Escape dismisses a next edit, and gives Tab back", async () => {
  await renameParameter("dismissed.py", 11, "cart");
  await draws("cart", "Tab to accept", "cart");
  await editor.press("Escape");
  await draws();
  await editor.press("Tab");
  await editor.cursorIsAt(1, 17);
  await editor.saves("dismissed.py", total("goods").replace("goods", "cart  "));
});

editor.test("Tab still indents while a next edit waits", async () => {
  await renameParameter("indented.py", 11, "stock");
  await draws("stock", "Tab to accept", "stock");
  await editor.press("ArrowDown", "Home");
  await draws();
  await editor.press("Tab");
  await editor.saves("indented.py", total("wares").replace("wares", "stock").replace("    if", "        if"));
});

editor.test("Tab jumps to a next edit that is out of view, then accepts it", async () => {
  await renameParameter("distant.py", 12, "table");
  await draws("Tab to jump to line 72 ↓");
  await editor.screenshot("jump");
  await editor.press("Tab");
  await editor.cursorIsAt(72, 12);
  await draws("table", "Tab to accept");
  await editor.press("Tab");
  await draws();
  await editor.saves("distant.py", distant("table"));
});

editor.test("Escape hides ghost text first, which leaves Tab to the next edit", async () => {
  await editor.open("rival.py", 1, 11);
  editor.model.complete = ({ before }) => (before.endsWith("(order") ? ", rate" : "");
  await editor.press("ControlOrMeta+d");
  await editor.type("order");
  await editor.ghostText.waitFor();
  await draws("order", "order");
  await editor.press("Escape");
  await editor.ghostText.waitFor({ state: "detached" });
  await draws("order", "Tab to accept", "order");
  await editor.press("Tab");
  await draws();
  await editor.saves("rival.py", total("order").replace(", tax", ""));
});

editor.test("a model's edit that adds lines is shown beside the old ones", async () => {
  const guard = "    if not values:\n        return empty\n";
  editor.model.rewrite = (region) => region.replace("empty=0):\n    return", `empty=0):\n${guard}    return`);
  suggest("");
  await editor.open("mean.py", 1, 16);
  await editor.type(", empty=0");
  await draws("if not values:", "Tab to accept", "return empty", "return sum(values) / len(values)");
  await editor.command("Preferences: Toggle between Light/Dark Themes");
  await editor.page.locator(".monaco-editor.vs.focused").waitFor();
  await editor.screenshot("next-edit-lines");
  await editor.press("Tab");
  await draws();
  await editor.saves("mean.py", `def mean(values, empty=0):\n${guard}    return sum(values) / len(values)\n\n\nprint(mean([1, 2]))\n`);
});

editor.test("search previews a result, goes back on Escape, and opens it on Enter", async () => {
  const tab = (name) => editor.page.locator(".tab.active", { hasText: name });
  const searchForRetry = async () => {
    await editor.press("ControlOrMeta+Shift+Alt+f");
    await editor.quickInput.getByPlaceholder("Search the code").fill("wait longer after a failure");
    await editor.quickInput.locator(".monaco-list-row.focused", { hasText: /def retry_with_backoff.*net\/retry.py:/ }).waitFor();
    await tab("retry.py").waitFor();
  };
  await editor.open("area.py", 1, 5);
  await searchForRetry();
  await editor.screenshot("search");
  await editor.press("Escape");
  await tab("area.py").waitFor();
  await editor.page.locator(".tab", { hasText: "retry.py" }).waitFor({ state: "detached" });
  await editor.cursorIsAt(1, 5);

  await searchForRetry();
  await editor.press("Enter");
  await editor.page.locator('.tab.active[data-resource-name="retry.py"]:not([aria-label*=preview])').waitFor();
  await editor.page.locator('.monaco-editor.focused[data-uri$="/retry.py"]').waitFor();
});

editor.test("the model sees nothing while Tab is off or snoozed, nor anything of a hidden file", async () => {
  const choose = async (...labels) => {
    await editor.command("ibeam: Show Status and Menu");
    for (const label of labels) await editor.pick(label);
  };
  const typeAndErase = async (text) => {
    await editor.type(text);
    await editor.press("Shift+Home", "Backspace");
  };
  suggest("done = True");
  await editor.open(".env");
  await typeAndErase("unseen_hidden = ");
  await editor.open("notes.py");

  await editor.command("ibeam: Show Status and Menu");
  await editor.quickInput.getByText("Turn off Tab for python").waitFor();
  await editor.screenshot("menu");
  await editor.pick("Turn off Tab for python");
  await editor.statusIs(/Tab is turned off for python/);
  await typeAndErase("unseen_off = ");
  await choose("Turn on Tab for python");
  await editor.statusIs(ready);

  await choose("Snooze Tab", "30 minutes");
  await editor.statusIs(/^ibeam: snoozed/);
  await typeAndErase("unseen_snoozed = ");
  await choose("Resume Tab");
  await editor.statusIs(ready);

  await editor.type("do");
  await editor.ghostText.waitFor();
  await editor.press("Tab");
  await editor.saves("notes.py", "done = True\n");
  assert.doesNotMatch(editor.model.prompts.join("\n"), /unseen/);
});
