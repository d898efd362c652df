import assert from "node:assert/strict";
import console from "node:console";
import fs from "node:fs";
import { pathToFileURL } from "node:url";

const { Cart } = await import(pathToFileURL("src/cart.mjs"));
const cart = new Cart();
for (const [sku, cents] of [["pen", 100], ["pen", 100], ["ink", 30], ["pad", 7]]) cart.add(sku, cents);
assert.equal(cart.remove("cap"), false);
assert.equal(cart.total(), 237);
assert.equal(cart.remove("pen"), true);
assert.deepEqual(cart.lines.map((line) => line.sku), ["ink", "pad"]);
const bytes = fs.readFileSync("src/cart.mjs", "latin1");
assert.doesNotMatch(bytes, /(?<!\r)\n|\r(?!\n)/, "every line must end in CRLF");
assert.ok(bytes.startsWith("export class Cart {\r\n  constructor() {\r\n") && bytes.endsWith("}\r\n"));
console.log("passed c56df72e");
