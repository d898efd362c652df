export function formatMoney(cents, symbol = "$") {
  const sign = cents < 0 ? "-" : "";
  return sign + symbol + (Math.abs(cents) / 100).toFixed(2);
}
