import assert from "node:assert/strict";
import console from "node:console";
import { pathToFileURL } from "node:url";

const { joinPath, toQuery } = await import(pathToFileURL("src/urls.mjs"));
assert.equal(toQuery({ q: "a b", page: 2, "x&y": "=" }), "?q=a%20b&page=2&x%26y=%3D");
assert.equal(toQuery({ a: null, b: 0, c: undefined, d: false, e: "" }), "?b=0&d=false&e=");
assert.equal(toQuery({ tag: ["x y", null, "z"], none: [] }), "?tag=x%20y&tag=z");
assert.equal(toQuery({}), "");
assert.equal(toQuery({ a: null, b: [] }), "");
assert.equal(joinPath("a/", "/b"), "/a/b");
console.log("passed 0e32e766");
