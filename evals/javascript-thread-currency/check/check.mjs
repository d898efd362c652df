import assert from "node:assert/strict";
import console from "node:console";
import { pathToFileURL } from "node:url";

const load = (name) => import(pathToFileURL(`src/${name}.mjs`));
const { renderReceipt } = await load("receipt");
const items = [{ name: "Tea", cents: 250 }, { name: "Coupon", cents: -50 }];
assert.equal(renderReceipt(items, "£"), "Tea: £2.50\nCoupon: -£0.50\nTotal: £2.00");
assert.equal(renderReceipt(items), "Tea: $2.50\nCoupon: -$0.50\nTotal: $2.00");
assert.equal((await load("line")).renderLine(items[0], "€"), "Tea: €2.50");
const { formatMoney } = await load("money");
assert.deepEqual([formatMoney(5), formatMoney(5, "€")], ["$0.05", "€0.05"]);
assert.equal((await load("menu")).renderMenu(items), "Tea: $2.50, Coupon: -$0.50");
console.log("passed c414e7da");
