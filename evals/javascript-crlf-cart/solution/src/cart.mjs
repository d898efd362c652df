export class Cart {
  constructor() {
    this.lines = [];
  }

  add(sku, cents) {
    const line = this.lines.find((entry) => entry.sku === sku);
    if (line) line.quantity += 1;
    else this.lines.push({ sku, cents, quantity: 1 });
  }

  remove(sku) {
    const index = this.lines.findIndex((entry) => entry.sku === sku);
    if (index === -1) return false;
    this.lines.splice(index, 1);
    return true;
  }

  total() {
    return this.lines.reduce((sum, line) => sum + line.cents * line.quantity, 0);
  }
}
