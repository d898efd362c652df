import type { Diff } from "@agentclientprotocol/sdk";
import { diff, toLines, totals } from "../review/hunks";
import type { DiffLine, FileDiff } from "./view";

const CONTEXT_LINES = 2;

export function fileDiff({ path, oldText, newText }: Diff, label: string, mostLines: number): FileDiff {
  const after = toLines(newText);
  const hunks = diff(toLines(oldText ?? ""), after);
  const signed = (sign: DiffLine["sign"], lines: string[]) =>
    lines.map((line) => ({ sign, text: line.replace(/\n$/, "") }));
  let shownTo = 0;
  const all = hunks.flatMap(({ start, count, removed }, index) => {
    const from = Math.max(start - CONTEXT_LINES, shownTo);
    const gap = index > 0 && from > shownTo ? signed("gap", [""]) : [];
    shownTo = Math.min(start + count + CONTEXT_LINES, hunks[index + 1]?.start ?? after.length);
    return gap.concat(
      signed(" ", after.slice(from, start)),
      signed("-", removed),
      signed("+", after.slice(start, start + count)),
      signed(" ", after.slice(start + count, shownTo)),
    );
  });
  const isWorthShowing = ({ sign, text }: DiffLine) => sign !== " " || text.trim() !== "";
  const lines = all.slice(all.findIndex(isWorthShowing), all.findLastIndex(isWorthShowing) + 1);
  const line = (hunks[0]?.start ?? 0) + 1;
  return {
    path,
    label,
    line,
    ...totals(hunks),
    lines: lines.slice(0, mostLines),
    more: Math.max(lines.length - mostLines, 0),
  };
}
