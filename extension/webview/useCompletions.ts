import { useEffect, useState } from "preact/hooks";
import { mention } from "../src/agent/chat/mentions";
import { PANEL_COMMANDS } from "../src/agent/chat/slash";
import type { State } from "../src/agent/chat/view";
import { post } from "./host";
import { useMessages } from "./useMessages";

export interface Completion {
  /** Takes the place of what was typed from the `@` or `/` on. */
  insert: string;
  name: string;
  note: string;
}

/** What may follow the `@` or `/` that `typed` ends with. `isStale` while the files are those of an earlier query. */
export function useCompletions(
  typed: string,
  commands: State["commands"],
): { start: number; offered: Completion[]; isStale: boolean } {
  const query = /(?<![^\s(])@([^\s"]{0,200})$/.exec(typed)?.[1];
  const [found, setFound] = useState<{ query?: string; files: string[] }>({ files: [] });
  useEffect(() => (query === undefined ? setFound({ files: [] }) : post({ type: "find", query })), [query]);
  useMessages((message) => {
    if (message.type === "found" && message.query === query) setFound(message);
  });

  if (query !== undefined) {
    const offered = found.files.map((path) => {
      const slash = path.lastIndexOf("/");
      return { insert: mention(path), name: path.slice(slash + 1), note: path.slice(0, Math.max(slash, 0)) };
    });
    return { start: typed.length - query.length - 1, offered, isStale: found.query !== query };
  }
  const all = /^\/[\w-]*$/.test(typed)
    ? [...PANEL_COMMANDS, ...commands.filter(({ name }) => !PANEL_COMMANDS.some((own) => own.name === name))]
    : [];
  const offered = all.map(({ name, description }) => ({ insert: `/${name}`, name: `/${name}`, note: description }));
  return { start: 0, offered: offered.filter(({ name }) => name.startsWith(typed)), isStale: false };
}
