import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { asDiff, follow, keep, nearest, original, rebase, reject, unmarked } from "../src/agent/review/hunks.ts";

/** Each letter is a line. */
const lines = (letters) => [...letters].map((letter) => `${letter}\n`).join("");
const changed = (before, after) => follow(unmarked(before), after, "agent");
const shown = (marked) => marked.hunks.map((hunk) => `${hunk.start} ${asDiff(marked, hunk).replaceAll("\n", "")}`);

/** `steps` are texts after the first, the agent's unless they begin with "!". */
function check(first, steps, hunks, rejected) {
  const marked = steps.reduce(
    (was, step) => follow(was, lines(step.replace("!", "")), step[0] === "!" ? "user" : "agent"),
    unmarked(lines(first)),
  );
  assert.deepEqual(shown(marked), hunks);
  assert.equal(original(marked), lines(rejected));
}

test("changes apart are hunks of their own", () => check("abcde", ["aXcdeY"], ["1 -b+X", "5 +Y"], "abcde"));
test("typing above moves a hunk", () => check("abc", ["abX", "!UUabX"], ["4 -c+X"], "UUabc"));
test("typing next to a hunk is not part of it", () => check("abc", ["aXc", "!aUXVc"], ["2 -b+X"], "aUbVc"));
test("typing inside a hunk is part of it", () => check("abc", ["aXYc", "!aXUYc"], ["1 -b+X+U+Y"], "abc"));
test("editing a hunk and its neighbour leaves the neighbour the user's", () =>
  check("abc", ["aXc", "!aUV"], ["1 -b+U"], "abV"));
test("typing the old text back ends a hunk", () => check("abc", ["aXc", "!abc"], [], "abc"));
test("a second edit of a line is reviewed against the first text", () =>
  check("abc", ["aXc", "aYc"], ["1 -b+Y"], "abc"));
test("an edit that the agent takes back is gone", () => check("abc", ["ac", "abc"], [], "abc"));
test("the agent's edits of neighbouring lines are one hunk", () =>
  check("abcd", ["aXcd", "aXYd"], ["1 -b-c+X+Y"], "abcd"));
test("the agent's edit of the user's line goes back to the user's", () =>
  check("abc", ["Xbc", "!XbU", "XbY"], ["0 -a+X", "2 -U+Y"], "abU"));

test("a hunk that the user has typed in says so, even after the agent edits it again", () => {
  const typed = follow(changed(lines("abc"), lines("XYbZ")), lines("VXUYbZ"), "user");
  const flags = ({ hunks }) => hunks.map(({ hasTyping }) => hasTyping);
  assert.deepEqual(flags(typed), [true, false]);
  assert.deepEqual(flags(follow(typed, lines("VWUYbZ"), "agent")), [true, false]);
});

test("line endings and a BOM are no change", () => {
  assert.deepEqual(shown(changed("\uFEFFa\r\nb\r\n", "a\nX\n")), ["1 -b+X"]);
});

test("a missing last line ending is a change, and never joins two lines", () => {
  assert.equal(original(changed("a\nb", "a\nb\n")), "a\nb");
  assert.equal(original(follow(changed("a\nb", "a\nX\n"), "a\nX\nU\n", "user")), "a\nb\nU\n");
  assert.equal(original(follow(changed("a\nb\n", "a\n"), "U", "user")), "U\nb\n");
});

test("a rewrite too large to diff is one hunk that can still be rejected", () => {
  const text = (word) => Array.from({ length: 3000 }, (_, index) => `${word} ${index}\n`).join("");
  const marked = changed(text("old"), text("new"));
  assert.equal(marked.hunks.length, 1);
  assert.equal(original(marked), text("old"));
});

test("the nearest hunk is the one that the line is in, or the closest", () => {
  const { hunks } = changed(lines("abcdefg"), lines("XbcdeYZ"));
  assert.deepEqual(
    [0, 2, 3, 6].map((line) => nearest(hunks, line).start),
    [0, 0, 5, 5],
  );
});

test("an inline edit lands beside the user's typing, and never on it", () => {
  assert.equal(rebase(lines("abcd"), lines("abXd"), lines("Uabcd")), lines("UabXd"));
  assert.equal(rebase(lines("abcd"), lines("abXd"), lines("abUd")), undefined);
});

const seeded = { seed: 7, numRuns: 1000 };
const text = fc.string({ unit: fc.constantFrom("a\n", "b\n", "c\n", "\n", "d"), maxLength: 12 });

test("after any edits of the agent's, rejecting gives the first text and keeping gives the last", () => {
  const property = fc.property(text, fc.array(text, { minLength: 1, maxLength: 4 }), (first, edits) => {
    const marked = edits.reduce((was, edit) => follow(was, edit, "agent"), unmarked(first));
    assert.equal(original(marked), first);
    assert.equal(original(keep(marked, marked.hunks)), edits.at(-1));
  });
  fc.assert(property, seeded);
});

test("hunks stay in order and within the text, and may be rejected in any order", () => {
  const steps = fc.array(fc.tuple(text, fc.constantFrom("agent", "user")), { maxLength: 5 });
  const property = fc.property(text, steps, fc.nat(), (first, edits, pick) => {
    let marked = edits.reduce((was, [edit, author]) => follow(was, edit, author), unmarked(first));
    const whole = original(marked);
    while (marked.hunks.length) {
      marked.hunks.forEach(({ start, count }, index) =>
        assert.ok(start + count < (marked.hunks[index + 1]?.start ?? marked.lines.length + 1)),
      );
      marked = reject(marked, [marked.hunks[pick % marked.hunks.length]]);
    }
    assert.equal(marked.lines.join(""), whole);
  });
  fc.assert(property, seeded);
});

test("rejecting takes out all of the agent's lines, and none that the user typed outside a hunk", () => {
  const steps = fc.array(
    fc.record({ author: fc.constantFrom("agent", "user"), at: fc.nat(), removes: fc.nat(2), adds: fc.nat(2) }),
    { maxLength: 8 },
  );
  const property = fc.property(steps, (edits) => {
    let marked = unmarked(lines("abcdef"));
    const typed = [];
    edits.forEach(({ author, at, removes, adds }, step) => {
      const place = at % (marked.lines.length + 1);
      const added = Array.from({ length: adds }, (_, index) => `${author} ${step}.${index}\n`);
      const meetsHunk = marked.hunks.some(({ start, count }) => start <= place && place <= start + count);
      if (author === "user" && !meetsHunk) typed.push(...added);
      marked = follow(
        marked,
        marked.lines.toSpliced(place, author === "agent" ? removes : 0, ...added).join(""),
        author,
      );
    });
    const left = original(marked);
    assert.doesNotMatch(left, /agent/);
    assert.equal(left.replaceAll(/^user.*\n/gm, ""), lines("abcdef"));
    for (const line of typed) assert.ok(left.includes(line));
    const lost = marked.lines.filter((line) => line.startsWith("user") && !left.includes(line));
    assert.ok(!lost.length || marked.hunks.some(({ hasTyping }) => hasTyping));
  });
  fc.assert(property, seeded);
});
