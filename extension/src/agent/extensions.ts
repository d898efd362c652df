// The shapes of ibeam's extensions to ACP, as docs/acp.md gives them.
import * as z from "zod/mini";

const text = z.string();
const count = z.number();
const maybeText = z.nullable(text);
const sessionId = text;

const report = z.object({
  done: z.boolean(),
  heading: text,
  prompt: z.nullish(text),
  lines: z.array(text),
  problems: z.array(text),
  remark: z.nullish(text),
});

export const results = {
  files: z.object({ root: text, files: z.array(text) }),
  edit: z.object({ text, model: text }),
  steer: z.object({ accepted: z.boolean() }),
  checkpoints: z.object({
    checkpoints: z.array(z.object({ number: count, prompt: text, hasChanges: z.boolean() })),
    canRedo: z.boolean(),
  }),
  changes: z.object({
    checkpoint: count,
    files: z.array(z.object({ path: text, before: maybeText, after: maybeText })),
    others: z.array(text),
  }),
  rejected: z.unknown(),
  undo: z.nullable(report),
  redo: z.nullable(report),
  rewind: z.nullable(report),
};

export type Result<Method extends keyof typeof results> = z.infer<(typeof results)[Method]>;
export type Changes = Result<"changes">;

export const notifications = {
  progress: z.object({ sessionId, label: text, done: count, total: count }),
  restart: z.object({ sessionId, droppedText: text }),
  model: z.object({ sessionId, model: text, remoteHost: maybeText, description: text }),
  usage: z.object({
    sessionId,
    inputTokens: count,
    outputTokens: count,
    dollars: count,
    contextPercent: z.nullable(count),
  }),
};

export type Notification = {
  [Name in keyof typeof notifications]: { name: Name } & z.infer<(typeof notifications)[Name]>;
}[keyof typeof notifications];

const meta = z.object({
  checkpoint: z.optional(count),
  expected: z.optional(text),
  question: z.optional(text),
  detail: z.nullish(text),
  needsPerson: z.optional(z.boolean()),
});

export const metaOf = (message: { _meta?: Record<string, unknown> | null }) => meta.parse(message._meta?.ibeam ?? {});
