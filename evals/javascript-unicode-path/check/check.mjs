import assert from "node:assert/strict";
import console from "node:console";
import fs from "node:fs";
import { pathToFileURL } from "node:url";

const { pages, footer } = await import(pathToFileURL("index.mjs"));
assert.deepEqual(pages.map(footer), ["Første side <support@example.com>", "Siste side <help@example.com>"]);
assert.deepEqual(fs.readdirSync("help pages").sort(), ["første side.mjs", "siste side.mjs"]);
assert.deepEqual(fs.readdirSync(".").filter((name) => !name.startsWith(".")).sort(), ["help pages", "index.mjs"]);
assert.ok(fs.readFileSync("help pages/første side.mjs").includes('  intro: "Spørsmål? Vi svarer så fort vi kan.",\n'));
console.log("passed dcecdf67");
