import { page as first } from "./help pages/første side.mjs";
import { page as last } from "./help pages/siste side.mjs";

export const pages = [first, last];

export function footer(page) {
  return `${page.title} <${page.contact}>`;
}
