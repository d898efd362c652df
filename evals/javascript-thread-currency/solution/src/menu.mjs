import { renderLine } from "./line.mjs";

export function renderMenu(items) {
  return items.map((item) => renderLine(item)).join(", ");
}
