// A decoration can't add lines to an editor, so an edit that does is shown beside the old lines.

const GAP_COLUMNS = 4;

export interface Row {
  /** Columns between the end of the old line and this text. */
  gap: number;
  text: string;
}

export function expandTabs(text: string, tabSize: number): string {
  return text.split("\t").reduce((left, right) => left + " ".repeat(tabSize - (left.length % tabSize)) + right);
}

/**
 * Lays `added` out as a block to the right of `lines`, a row for each. If the file ends first, the
 * last row holds all that is left.
 */
export function layOutBeside(lines: string[], added: string[], tabSize: number): Row[] {
  const widths = lines.slice(0, added.length).map((line) => expandTabs(line, tabSize).length);
  const expanded = added.map((line) => expandTabs(line, tabSize));
  const indent = Math.min(...expanded.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  const texts = expanded.map((line) => line.slice(indent));
  const overflow = texts.splice(widths.length).map((line) => ` ↵ ${line.trim()}`);
  texts.push([texts.pop(), ...overflow].join(""));
  const [left, width] = [Math.max(...widths) + GAP_COLUMNS, Math.max(1, ...texts.map((text) => text.length))];
  return widths.map((old, row) => ({ gap: left - old, text: (texts[row] ?? "").padEnd(width) }));
}
