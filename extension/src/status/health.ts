import type { Status } from "../lsp/protocol";

/** How one folder's language server is doing. */
export type Health =
  | { kind: "starting" }
  | { kind: "missing"; path: string }
  | { kind: "failing"; cause: string }
  | ({ kind: "running" } & Status);

/** What keeps Tab from working, if anything does. */
export function troubleOf(health: Health): string | undefined {
  if (health.kind === "missing") return `The ibeam program was not found at ${health.path}`;
  if (health.kind === "failing") return `ibeam lsp keeps stopping: ${health.cause}`;
  if (health.kind === "running" && health.tab.state === "down") return `Tab has no suggestions: ${health.tab.message}`;
  return undefined;
}

export interface Summary {
  icon: string;
  /** A few words after the name, unless all is well. */
  note?: string;
  isWarning?: boolean;
  details: string[];
}

/** `offFor` is the language of the active file, if Tab is turned off for that. */
export function summarise(health: Health | undefined, offFor?: string): Summary {
  if (!health) return { icon: "circle-slash", details: ["Open a folder to use ibeam"] };
  const trouble = troubleOf(health);
  if (trouble) {
    const note = health.kind === "missing" ? "not installed" : "offline";
    return { icon: "warning", note, isWarning: true, details: [trouble, "It keeps trying"] };
  }
  if (health.kind !== "running") return { icon: "loading~spin", note: "starting", details: ["Starting"] };

  const { tab, index } = health;
  const details = [offFor ? `Tab is turned off for ${offFor}` : tab.message, index.message + percentOf(index)];
  if (tab.state === "off" || offFor) return { icon: "circle-slash", note: "Tab off", details };
  if (tab.state === "snoozed") return { icon: "bell-slash", note: "snoozed", details };
  if (tab.state === "starting") return { icon: "loading~spin", note: "starting", details };
  if (index.state === "indexing") return { icon: "loading~spin", note: `indexing${percentOf(index)}`, details };
  if (index.state !== "ready") return { icon: "info", note: "not indexed", details };
  return { icon: "sparkle", details };
}

const percentOf = ({ done, total }: Status["index"]) => (total > 0 ? ` ${Math.floor((done * 100) / total)}%` : "");
