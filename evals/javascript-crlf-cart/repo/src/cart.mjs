export class Cart {
  constructor() {
    this.lines = [];
  }

  add(sku, cents) {
    const line = this.lines.find((entry) => entry.sku === sku);
    if (line) line.quantity += 1;
    else this.lines.push({ sku, cents, quantity: 1 });
  }

  total() {
    return this.lines.reduce((sum, line) => sum + line.cents * line.quantity, 0);
  }
}
