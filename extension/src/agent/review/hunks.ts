// The arithmetic of a review. It knows nothing of the editor.
//
// Invariant: rejecting every hunk gives the text with none of the agent's changes, and with all of the
// user's but those in a hunk that is marked `hasTyping`.
import { diffArrays } from "diff";

/** `count` lines from `start` have taken the place of `removed`. */
export interface Hunk {
  start: number;
  count: number;
  removed: string[];
  /** The user has edited it too, and rejecting it would take that out. */
  hasTyping?: boolean;
}

/** A text, and its hunks in order. Each line has its "\n", if any, so a missing last one is a change too. */
export interface Marked {
  lines: string[];
  hunks: Hunk[];
}

export type Author = "agent" | "user";

/** Past this many differing lines a diff takes too long, and all between the ends is one hunk. */
const MOST_EDITS = 2000;

/** Line endings and the BOM are left to the editor, which puts them back when it saves. */
export function toLines(text: string): string[] {
  return (
    text
      .replace(/^\uFEFF/, "")
      .replace(/\r\n?/g, "\n")
      .match(/[^\n]*\n|[^\n]+/g) ?? []
  );
}

export const unmarked = (text: string): Marked => ({ lines: toLines(text), hunks: [] });

export function diff(before: string[], after: string[]): Hunk[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const removed = before.slice(head, before.length - tail);
  const added = after.slice(head, after.length - tail);
  if (!removed.length && !added.length) return [];
  const parts = removed.length && added.length ? diffArrays(removed, added, { maxEditLength: MOST_EDITS }) : undefined;
  if (!parts) return [{ start: head, count: added.length, removed }];

  const hunks: Hunk[] = [];
  let line = head;
  for (const part of parts) {
    if (part.added || part.removed) {
      let hunk = hunks.at(-1);
      if (!hunk || hunk.start + hunk.count !== line) hunks.push((hunk = { start: line, count: 0, removed: [] }));
      if (part.added) hunk.count += part.count;
      else hunk.removed = hunk.removed.concat(part.value);
    }
    if (!part.removed) line += part.count;
  }
  return hunks;
}

/** Lines `from` to `to` of a text, with the hunks and the new edits that meet there. */
interface Region {
  from: number;
  to: number;
  hunks: Hunk[];
  growth: number;
  isEdited: boolean;
}

function regions(hunks: Hunk[], edits: Hunk[]): Region[] {
  const spans = hunks.map((hunk): Region => ({
    from: hunk.start,
    to: hunk.start + hunk.count,
    hunks: [hunk],
    growth: 0,
    isEdited: false,
  }));
  let shift = 0;
  for (const { start, count, removed } of edits) {
    const growth = count - removed.length;
    spans.push({ from: start - shift, to: start - shift + removed.length, hunks: [], growth, isEdited: true });
    shift += growth;
  }
  const merged: Region[] = [];
  for (const span of spans.sort((a, b) => a.from - b.from || a.to - b.to)) {
    const last = merged.at(-1);
    // Neighbours stay apart, unless both are empty: lines typed just where some were deleted.
    if (last && (span.from < last.to || span.to === last.from)) {
      last.to = Math.max(last.to, span.to);
      last.hunks.push(...span.hunks);
      last.growth += span.growth;
      last.isEdited ||= span.isEdited;
    } else merged.push(span);
  }
  return merged;
}

/** So that the user's edit of a line beside a hunk stays theirs when they have edited the hunk too. */
const lineByLine = (edit: Hunk): Hunk[] =>
  edit.count === edit.removed.length
    ? edit.removed.map((line, index) => ({ start: edit.start + index, count: 1, removed: [line] }))
    : [edit];

function restore(lines: string[], hunks: Hunk[], from: number, to: number): string[] {
  const parts: string[][] = [];
  for (const { start, count, removed } of hunks) {
    parts.push(lines.slice(from, start), removed);
    from = start + count;
  }
  return [...parts, lines.slice(from, to)].flat();
}

/** Moves on to a new text. The agent's edits become hunks; the user's only join a hunk that they overlap. */
export function follow(marked: Marked, text: string, author: Author): Marked {
  const lines = toLines(text);
  const edits = diff(marked.lines, lines);
  if (!edits.length) return marked;
  const hunks: Hunk[] = [];
  let shift = 0;
  for (const region of regions(marked.hunks, author === "user" ? edits.flatMap(lineByLine) : edits)) {
    const start = region.from + shift;
    shift += region.growth;
    if (author === "user" && !region.hunks.length) continue;
    const hasTyping = (author === "user" && region.isEdited) || region.hunks.some((hunk) => hunk.hasTyping);
    const was = restore(marked.lines, region.hunks, region.from, region.to);
    for (const hunk of diff(was, lines.slice(start, region.to + shift)))
      hunks.push({ ...hunk, start: start + hunk.start, hasTyping });
  }
  return { lines, hunks: joined(lines, hunks) };
}

/** Hunks that touch are shown, and decided, as one. */
function joined(lines: string[], hunks: Hunk[]): Hunk[] {
  const all: Hunk[] = [];
  for (const hunk of hunks) {
    const last = all.at(-1);
    if (last && last.start + last.count === hunk.start) {
      last.count += hunk.count;
      last.hasTyping ||= hunk.hasTyping;
      last.removed = last.removed.concat(hunk.removed);
    } else all.push(hunk);
  }
  return all.filter((hunk) => {
    // An old last line needs its ending once the user has put lines after it.
    const last = hunk.removed.at(-1);
    if (last?.endsWith("\n") === false && hunk.start + hunk.count < lines.length)
      hunk.removed = hunk.removed.with(-1, `${last}\n`);
    return hunk.removed.join("") !== added({ lines }, hunk).join("");
  });
}

export const added = ({ lines }: Pick<Marked, "lines">, hunk: Hunk) => lines.slice(hunk.start, hunk.start + hunk.count);

export const keep = (marked: Marked, chosen: Hunk[]): Marked => ({
  lines: marked.lines,
  hunks: marked.hunks.filter((hunk) => !chosen.includes(hunk)),
});

/** The text that takes a rejected hunk's place. */
export function replacement({ lines }: Marked, hunk: Hunk): string {
  const followsOpenLine = hunk.removed.length > 0 && lines[hunk.start - 1]?.endsWith("\n") === false;
  return (followsOpenLine ? "\n" : "") + hunk.removed.join("");
}

export function reject(marked: Marked, chosen: Hunk[]): Marked {
  const hunks: Hunk[] = [];
  let shift = 0;
  for (const hunk of marked.hunks) {
    if (chosen.includes(hunk)) shift += hunk.removed.length - hunk.count;
    else hunks.push({ ...hunk, start: hunk.start + shift });
  }
  const texts = chosen.map((hunk) => ({ ...hunk, removed: [replacement(marked, hunk)] }));
  return { lines: toLines(restore(marked.lines, texts, 0, marked.lines.length).join("")), hunks };
}

export const original = (marked: Marked) => reject(marked, marked.hunks).lines.join("");

/** The hunk on a line, or else the nearest. */
export function nearest(hunks: Hunk[], line: number): Hunk | undefined {
  const distance = ({ start, count }: Hunk) => Math.max(start - line, line - (start + Math.max(count, 1) - 1), 0);
  return hunks.toSorted((a, b) => distance(a) - distance(b))[0];
}

export function asDiff(marked: Marked, hunk: Hunk): string {
  const signed = (sign: string, lines: string[]) => lines.map((line) => sign + line.replace(/\n$/, ""));
  return [...signed("-", hunk.removed), ...signed("+", added(marked, hunk))].join("\n");
}

export const totals = (hunks: Hunk[]) => ({
  added: hunks.reduce((sum, hunk) => sum + hunk.count, 0),
  removed: hunks.reduce((sum, hunk) => sum + hunk.removed.length, 0),
});

/** Makes the change from `base` to `edited` in `current`, unless the user has changed the same lines. */
export function rebase(base: string, edited: string, current: string): string | undefined {
  const undoing = follow(unmarked(edited), base, "agent");
  const moved = follow(undoing, current, "user");
  const content = (marked: Marked) => marked.hunks.map((hunk) => asDiff(marked, hunk)).join("\n\n");
  return content(moved) === content(undoing) ? original(moved) : undefined;
}
