import { renderLine } from "./line.mjs";
import { formatMoney } from "./money.mjs";

export function renderReceipt(items, symbol = "$") {
  const total = items.reduce((sum, item) => sum + item.cents, 0);
  return [...items.map((item) => renderLine(item, symbol)), `Total: ${formatMoney(total, symbol)}`].join("\n");
}
