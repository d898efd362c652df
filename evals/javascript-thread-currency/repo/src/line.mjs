import { formatMoney } from "./money.mjs";

export function renderLine(item) {
  return `${item.name}: ${formatMoney(item.cents)}`;
}
