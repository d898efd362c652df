import assert from "node:assert/strict";
import console from "node:console";
import { pathToFileURL } from "node:url";

const { mean, median } = await import(pathToFileURL("src/stats.mjs"));
const values = [10, 9, 100];
assert.equal(median(values), 10);
assert.deepEqual(values, [10, 9, 100]);
assert.equal(median([20, -3, 100, 4]), 12);
assert.equal(mean([1, 2, 6]), 3);
console.log("passed ef87fd9e");
