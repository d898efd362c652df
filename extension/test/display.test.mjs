// How text is laid out and escaped, which needs no editor.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { withoutIcons, withoutLinks } from "../src/plain.ts";
import { titleOf } from "../src/runs/run.ts";
import { summarise } from "../src/status/health.ts";
import { expandTabs, layOutBeside } from "../src/tab/beside.ts";

test("added lines form a block beside the old ones, without their common indent", () => {
  assert.deepEqual(layOutBeside(["\tf()", "", "ignored"], ["\tif x:", "\t\tf()"], 4), [
    { gap: 4, text: "if x:  " },
    { gap: 11, text: "    f()" },
  ]);
});

test("at the end of a file, the last row holds the lines that are left", () => {
  assert.deepEqual(layOutBeside(["a"], ["a", "  b", "c"], 4), [{ gap: 4, text: "a ↵ b ↵ c" }]);
});

test("a block is always aligned, and shows every character", () => {
  const lines = fc.array(fc.string({ unit: fc.constantFrom("a", "b", " ", "\t") }), { minLength: 1 });
  const letters = (texts) => texts.join("").replaceAll(/[^ab]/g, "");
  const holds = (old, added) => {
    const rows = layOutBeside(old, added, 4);
    const edges = rows.map(({ gap, text }, row) => `${expandTabs(old[row], 4).length + gap} ${text.length}`);
    assert.equal(new Set(edges).size, 1);
    assert.equal(letters(rows.map((row) => row.text)), letters(added));
  };
  fc.assert(fc.property(lines, lines, holds), { seed: 1 });
});

test("code and errors become neither icons nor links", () => {
  assert.equal(withoutIcons("cd $(pwd) && echo $(ls -l)"), "cd \\$(pwd) && echo $(ls -l)");
  assert.equal(withoutLinks("see [this](command:quit)"), "see [this] (command:quit)");
});

test("the status shows the index's progress, unless Tab has worse news", () => {
  const index = { state: "indexing", message: "Indexing files", files: 0, done: 1, total: 3 };
  const note = (state) => summarise({ kind: "running", tab: { state, message: "" }, index }).note;
  assert.deepEqual(["ready", "down", "snoozed"].map(note), ["indexing 33%", "offline", "snoozed"]);
});

test("a run's title is its task's first line, cut between words and never inside a character", () => {
  assert.equal(titleOf({ task: "\r\n Fix \u202Ethe cart\r\nIt is slow." }), "Fix  the cart");
  assert.equal(titleOf({ task: "Round totals to cents" }, 14), "Round totals…");
  assert.equal(titleOf({ task: "🛒🛒🛒" }, 3), "🛒…");
});
