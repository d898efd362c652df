import { formatMoney } from "./money.mjs";

export function renderLine(item, symbol = "$") {
  return `${item.name}: ${formatMoney(item.cents, symbol)}`;
}
