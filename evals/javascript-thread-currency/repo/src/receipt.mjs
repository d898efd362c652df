import { renderLine } from "./line.mjs";
import { formatMoney } from "./money.mjs";

export function renderReceipt(items) {
  const total = items.reduce((sum, item) => sum + item.cents, 0);
  return [...items.map(renderLine), `Total: ${formatMoney(total)}`].join("\n");
}
