// The parts of the chat that need no editor.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileDiff } from "../src/agent/chat/diffs.ts";
import { bestMatches, mention, mentioned, withPlaces } from "../src/agent/chat/mentions.ts";
import { fromPage } from "../src/agent/chat/messages.ts";
import { Transcript } from "../src/agent/chat/transcript.ts";

test("a message names only files that exist, whatever follows them", () => {
  const files = new Set(["src/a.py", "my notes.md", "b.py"]);
  assert.deepEqual(
    mentioned(`see @src/a.py, ${mention("my notes.md")} and @gone.py, or mail me@b.py on @b.py:3-4.`, files),
    [
      { path: "src/a.py", lines: undefined },
      { path: "my notes.md", lines: undefined },
      { path: "b.py", lines: "3-4" },
    ],
  );
});

test("@ offers a file's own name before scattered letters", () => {
  const paths = ["car/t.py", "src/shopping_cart.py", "src/deep/cart.py", "cart/index.py", "other.py"];
  assert.deepEqual(bestMatches("Cart", paths, 9), [
    "src/deep/cart.py",
    "src/shopping_cart.py",
    "cart/index.py",
    "car/t.py",
  ]);
});

test("path:line is a place, but a time or an address is not", () => {
  const places = (text) => withPlaces(text).flatMap((part) => (part.path ? [[part.path, part.line]] : []));
  assert.deepEqual(places("See src/a.py:12-14 (größe.rs:3), at 10:30 on 127.0.0.1:80 or http://a.test:80"), [
    ["src/a.py", 12],
    ["größe.rs", 3],
  ]);
});

test("the page can ask for nothing but what is listed", () => {
  const refused = [
    null,
    { type: "run", command: "workbench.action.terminal.new" },
    { type: "browse", url: "command:workbench.action.terminal.new" },
    { type: "browse", url: "javascript:alert(1)" },
    { type: "browse", url: "file:///etc/passwd" },
    { type: "open", path: "a.py", line: -1 },
    { type: "review", action: "../other" },
    { type: "stop", more: 1 },
  ];
  for (const message of refused) assert.equal(fromPage.safeParse(message).success, false, JSON.stringify(message));
  assert.equal(fromPage.safeParse({ type: "browse", url: "https://docs.test/a?b" }).success, true);
});

test("a diff shows each change in context, and counts what it leaves out", () => {
  const lines = (letters) => [...letters].join("\r\n");
  const change = { path: "/a", oldText: lines("abcdefghij"), newText: lines("XbcdefghYj") };
  const shown = (most) => fileDiff(change, "a", most);
  assert.equal(
    shown(99)
      .lines.map(({ sign, text }) => sign + text)
      .join(""),
    "-a+X b cgap g h-i+Y j",
  );
  assert.deepEqual([shown(4).more, shown(4).added, shown(4).removed], [6, 2, 2]);
});

test("a reply that broke off loses its text on both sides of a tool call", () => {
  const transcript = new Transcript(String);
  transcript.reply("Kept. Lo");
  transcript.startTool({ toolCallId: "1", title: "Read" });
  transcript.reply("st");
  transcript.drop("Lost");
  transcript.reply("Again");
  assert.deepEqual(
    transcript.items.map((item) => item.text ?? item.title),
    ["Kept. ", "Read", "Again"],
  );
});

test("a reused id is a new call, and a turn's end stops those that are running", () => {
  const transcript = new Transcript(String);
  transcript.startTool({ toolCallId: "1", title: "First" });
  transcript.updateTool({ toolCallId: "1", status: "completed" });
  transcript.startTool({ toolCallId: "1", title: "Second" });
  transcript.stopTools();
  assert.deepEqual(
    transcript.items.map(({ title, status }) => `${title} ${status}`),
    ["First completed", "Second stopped"],
  );
});
