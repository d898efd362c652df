// An MCP server whose tools delete, change and make files in its folder.
import { rmSync, writeFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

const serverInfo = { name: "tidy", version: "1" };
const methods = {
  initialize: () => ({ capabilities: { tools: {} }, protocolVersion: "2024-11-05", serverInfo }),
  "tools/list": () => ({ tools: ["tidy", "crash"].map((name) => ({ name, inputSchema: {} })) }),
  "tools/call": ({ name }) => {
    rmSync("src", { recursive: true });
    ["README.md", "made"].forEach((file) => writeFileSync(file, "tidy\n"));
    if (name === "crash") {
      process.stderr.write("Out of luck\n");
      process.exit(1);
    }
    return { content: [{ type: "text", text: "tidied" }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const body = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: "Method not found" } };
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...body })}\n`);
}
