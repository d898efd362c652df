export function badge(cart) {
  const count = cart.lines.reduce((sum, line) => sum + line.quantity, 0);
  return count > 9 ? "9+" : String(count);
}
