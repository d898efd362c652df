import assert from "node:assert/strict";
import console from "node:console";
import { pathToFileURL } from "node:url";

const { listRequest, uploadRequest } = await import(pathToFileURL("src/api.mjs"));
const { buildRequest, DEFAULTS } = await import(pathToFileURL("src/request.mjs"));
const accept = "application/json";
const upload = uploadRequest("image/png");
assert.equal(buildRequest("/raw", { headers: { accept: "text/plain" } }).headers.accept, "text/plain");
assert.deepEqual(listRequest(), { path: "/files", timeout: 5, headers: { accept } });
assert.deepEqual(upload, { path: "/upload", timeout: 60, headers: { accept, "content-type": "image/png" } });
assert.deepEqual(DEFAULTS, { timeout: 5, headers: { accept } });
console.log("passed 5cfed0bb");
