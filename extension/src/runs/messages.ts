// Between the extension and the pages of runs. A page shows untrusted text, so nothing else is acted on.
import * as z from "zod/mini";
import { fromMarkdown, message, ordinal } from "../agent/chat/messages";
import type { LogLine, Run } from "./run";

export const fromRunPage = z.discriminatedUnion("type", [
  message("ready", {}),
  message("approve", { round: ordinal }),
  message("revise", { feedback: z.string() }),
  message("act", { action: z.enum(["changes", "cancel", "remove"]) }),
  message("follow", { isOn: z.boolean() }),
  ...fromMarkdown,
]);

export const fromForm = z.discriminatedUnion("type", [
  message("ready", {}),
  message("draft", { text: z.string() }),
  message("start", { task: z.string(), attempts: ordinal, needsApproval: z.boolean() }),
]);

export type FromRunPage = z.infer<typeof fromRunPage>;
export type FromForm = z.infer<typeof fromForm>;

export interface RunState {
  /** Unset while ibeam has yet to list it. */
  run?: Run;
  /** What ibeam said as it started the run. */
  remarks: string[];
  trouble?: string;
  /** Why the last thing that the page asked for was not done. */
  refusal?: string;
  isBusy: boolean;
}

export interface FormState {
  folder: string;
  draft: string;
  refusal?: string;
  isBusy: boolean;
}

export type ToRunPage =
  | ({ type: "run" } & RunState)
  /** The latest of the `count` lines so far. With `isFirst`, they replace those that the page has. */
  | { type: "log"; lines: LogLine[]; count: number; isFirst: boolean };

export type ToForm = { type: "form" } & FormState;
