// What the extension tells the panel's page. Every string here may come from a model, and is only ever shown as text.

export interface DiffLine {
  sign: "+" | "-" | " " | "gap";
  text: string;
}

export interface FileDiff {
  path: string;
  label: string;
  /** Of the first change. */
  line: number;
  added: number;
  removed: number;
  lines: DiffLine[];
  /** Lines that are left out of `lines`. */
  more: number;
}

export interface ToolItem {
  kind: "tool";
  tool: string;
  title: string;
  status: "pending" | "in_progress" | "completed" | "failed" | "stopped";
  output: string;
  diffs: FileDiff[];
  place?: { path: string; line?: number };
}

export interface PromptItem {
  kind: "prompt";
  text: string;
  context: string[];
  checkpoint?: number;
}

export type Item =
  PromptItem | ToolItem | { kind: "reply"; text: string } | { kind: "notice"; severity: string; text: string };

export interface Question {
  id: number;
  text: string;
  detail?: string;
  diffs: FileDiff[];
  options: { id: string; name: string; kind: string }[];
  needsPerson: boolean;
}

/** The mode, or the model. */
export interface Setting {
  id: string;
  name: string;
  value: string;
  options: { value: string; name: string }[];
}

export interface ChangedFile {
  uri: string;
  label: string;
  state: "edited" | "created" | "deleted";
  added: number;
  removed: number;
}

export interface ConversationState {
  running: boolean;
  progress?: string;
  question?: Question;
  todos: { text: string; status: "pending" | "in_progress" | "completed" }[];
  /** Sent during the run, and not yet read by the model. */
  steers: string[];
  settings: Setting[];
  commands: { name: string; description: string }[];
  model?: { name: string; remoteHost: string | null; description: string };
  usage?: { inputTokens: number; outputTokens: number; dollars: number; contextPercent: number | null };
  canRedo: boolean;
}

export const idle = (): ConversationState => ({
  running: false,
  todos: [],
  steers: [],
  settings: [],
  commands: [],
  canRedo: false,
});

export interface State extends ConversationState {
  changes: ChangedFile[];
  /** The active file, and its selected lines. */
  context?: string;
}

export type ToPage =
  /** There are `length` items, of which these are new or have changed. */
  | { type: "update"; state: State; length: number; items: [number, Item][] }
  | { type: "found"; query: string; files: string[] }
  /** Focuses the message box, after putting any text at its start. */
  | { type: "compose"; text?: string };
