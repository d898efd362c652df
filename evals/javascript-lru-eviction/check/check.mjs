import assert from "node:assert/strict";
import console from "node:console";
import { pathToFileURL } from "node:url";

const { Cache } = await import(pathToFileURL("src/cache.mjs"));
function kept(use) {
  const cache = new Cache(2);
  cache.set("a", 0);
  cache.set("b", 1);
  use(cache);
  cache.set("c", 2);
  return [..."abcx"].filter((id) => cache.has(id)).join("");
}
assert.equal(kept((cache) => assert.equal(cache.get("a"), 0)), "ac");
assert.equal(kept((cache) => { cache.set("a", 5); assert.ok(cache.has("b")); }), "ac");
assert.equal(kept((cache) => { cache.set("b", 5); assert.ok(cache.has("a")); assert.equal(cache.get("b"), 5); }), "bc");
assert.equal(kept((cache) => { cache.has("a"); assert.equal(cache.get("x"), undefined); }), "bc");
console.log("passed c4f2fb6d");
