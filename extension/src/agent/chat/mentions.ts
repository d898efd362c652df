// `@path` in a message, and `path:line` in a reply. The page uses this too.

export const mention = (path: string) => (/\s/.test(path) ? `@"${path}"` : `@${path}`);

/** The known files that a message names, each with any lines, as in `@a.py:10-20`. */
export function mentioned(text: string, files: ReadonlySet<string>): { path: string; lines?: string }[] {
  const names = [...text.matchAll(/(?<![^\s(])@(?:"([^"\n]+)"|(\S+))/g)].map(([, quoted, bare]) => {
    const name = quoted ?? bare ?? "";
    return files.has(name) ? name : name.replace(/[.,;:!?)]{1,4}$/, "");
  });
  return [...new Set(names)].flatMap((name) => {
    const [, path = name, lines] = files.has(name) ? [] : (/^(.*):(\d+(?:-\d+)?)$/.exec(name) ?? []);
    return files.has(path) ? { path, lines } : [];
  });
}

/** Paths that have the query's letters in order: first those with it whole in their name, and the shortest. */
export function bestMatches(query: string, paths: Iterable<string>, limit: number): string[] {
  const wanted = query.toLowerCase();
  const hasLetters = (text: string) => {
    let at = 0;
    for (const letter of wanted) if ((at = text.indexOf(letter, at) + 1) === 0) return false;
    return true;
  };
  const ranked: [number, string][] = [];
  for (const path of paths) {
    const lower = path.toLowerCase();
    if (!hasLetters(lower)) continue;
    const name = lower.slice(lower.lastIndexOf("/") + 1);
    ranked.push([
      [name.startsWith(wanted), name.includes(wanted), lower.includes(wanted), hasLetters(name), true].indexOf(true),
      path,
    ]);
  }
  return ranked
    .sort((a, b) => a[0] - b[0] || a[1].length - b[1].length)
    .slice(0, limit)
    .map(([, path]) => path);
}

export interface Place {
  path: string;
  line: number;
}

const PLACE = /(?<![^\s([])([\p{L}\p{N}_./@+-]{0,300}\.\p{L}[\p{L}\p{N}]{0,9}):([1-9]\d{0,7})(?:[-:]\d+)?/gu;

/** Cuts text into its plain parts, and the places that it cites. */
export function withPlaces(text: string): (string | (Place & { text: string }))[] {
  const parts = [];
  let end = 0;
  for (const { 0: whole, 1: path = "", 2: line, index } of text.matchAll(PLACE)) {
    parts.push(text.slice(end, index), { text: whole, path, line: Number(line) });
    end = index + whole.length;
  }
  return [...parts, text.slice(end)].filter((part) => part !== "");
}
