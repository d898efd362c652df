// What the panel's page may ask for. The page shows untrusted text, so nothing else is acted on.
import * as z from "zod/mini";
import { IMAGE_TYPES, MOST_IMAGES, MOST_IMAGE_BYTES } from "./images";

const text = z.string();
const image = z.strictObject({
  mimeType: z.enum(IMAGE_TYPES),
  data: z.string().check(z.maxLength(2 * MOST_IMAGE_BYTES)),
});
export const ordinal = z.int().check(z.positive());
export const message = <Type extends string, Shape extends z.core.$ZodLooseShape>(type: Type, shape: Shape) =>
  z.strictObject({ type: z.literal(type), ...shape });

/** What the links and code blocks in a model's text ask for. */
export const fromMarkdown = [
  message("open", { path: text, line: z.optional(ordinal) }),
  message("browse", { url: z.url({ protocol: /^https?$/ }) }),
  message("copy", { text }),
] as const;

export const fromPage = z.discriminatedUnion("type", [
  message("ready", {}),
  message("send", { text, withContext: z.boolean(), images: z.array(image).check(z.maxLength(MOST_IMAGES)) }),
  message("stop", {}),
  message("answer", { question: ordinal, option: text }),
  message("set", { id: text, value: text }),
  message("find", { query: text }),
  ...fromMarkdown,
  message("insert", { text }),
  message("restore", { checkpoint: ordinal }),
  message("redo", {}),
  message("review", { action: z.enum(["show", "keep", "reject"]), uri: z.optional(text) }),
]);

export type FromPage = z.infer<typeof fromPage>;
export type Send = Extract<FromPage, { type: "send" }>;
