import assert from "node:assert/strict";
import console from "node:console";
import fs from "node:fs";
import { pathToFileURL } from "node:url";

const load = (name) => import(pathToFileURL(`src/${name}.mjs`));
const { normalizeEmail } = await load("email");
assert.equal(normalizeEmail(" Sales.EU+a+b@Example.com "), "sales.eu@example.com");
assert.equal(normalizeEmail("Info@example.com"), "info@example.com");
const accounts = new Set();
const { signUp } = await load("signup");
assert.deepEqual([signUp(accounts, "Info+a@example.com"), signUp(accounts, "info@example.com")], [true, false]);
assert.deepEqual((await load("invites")).toInvite(accounts, ["info+b@example.com", "Ops@example.com"]), ["ops@example.com"]);
assert.equal((await load("admin/close")).closeAccount(accounts, "info+c@example.com"), true);
for (const name of ["signup", "invites", "admin/close"]) {
  assert.doesNotMatch(fs.readFileSync(`src/${name}.mjs`, "utf8"), /toLowerCase/, `${name} still has a copy`);
}
console.log("passed 4fd6b25e");
