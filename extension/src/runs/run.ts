// What a run is, and how it is put into words. The page uses this too.

export const MOST_ATTEMPTS = 8;
/** How many of the latest lines of a log are shown. */
export const LOG_LINES = 1000;
const TITLE_CHARACTERS = 100;

export const STATES = {
  planning: { name: "Planning", icon: "loading", colour: undefined },
  awaiting_approval: { name: "Waiting for approval", icon: "question", colour: "notificationsWarningIcon.foreground" },
  running: { name: "Running", icon: "loading", colour: undefined },
  reviewing: { name: "Reviewing", icon: "loading", colour: undefined },
  done: { name: "Done", icon: "pass", colour: "testing.iconPassed" },
  failed: { name: "Failed", icon: "error", colour: "errorForeground" },
  cancelled: { name: "Cancelled", icon: "circle-slash", colour: undefined },
};

export type State = keyof typeof STATES;

/** As `ibeam bg list --json` gives it. A model, or a teammate, may have written any of its text. */
export interface Run {
  id: string;
  state: State;
  task: string;
  started: string;
  attempts: number;
  /** The plan's number. */
  round: number;
  plan: string | null;
  summary: string | null;
  error: string | null;
  notices: string[];
  branch: string | null;
  commit: string | null;
}

export interface LogLine {
  time: string;
  source: string;
  text: string;
}

export const hasEnded = ({ state }: Run) => state === "done" || state === "failed" || state === "cancelled";

export const isWorking = (run: Run) => !hasEnded(run) && run.state !== "awaiting_approval";

/** The task's first line, less any controls that could reorder or hide the words around it. */
export function titleOf({ task }: Run, most = TITLE_CHARACTERS): string {
  const line = (task.trim().split("\n", 1)[0] ?? "").replace(/[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu, " ").trim();
  return line.length > most ? `${line.slice(0, most).replace(/\s+\S*$|\p{Surrogate}$/u, "")}…` : line;
}

export const startOf = ({ started }: Run, language?: string) =>
  new Date(started).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
