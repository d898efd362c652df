// The official SDK's client, talking to `ibeam acp`. The test drives it, one JSON message a line.
/* global AbortController */
import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { RequestError, client, ndJsonStream } from "@agentclientprotocol/sdk";

const agent = spawn(process.argv[1], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
agent.on("exit", (code) => process.exit(code ?? 1));
const tell = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);

const questions = [];
const ask = (method, { params, signal }) =>
  new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => tell({ method: "lapsed", params: { method } }));
    tell({ question: questions.push({ resolve, reject }) - 1, method, params });
  });

const app = client({ name: "test" });
const asIs = (params) => params;
for (const method of ["session/request_permission", "fs/read_text_file", "fs/write_text_file"]) {
  app.onRequest(method, (context) => ask(method, context));
}
app.onRequest("_ibeam/unsavedFiles", asIs, (context) => ask("_ibeam/unsavedFiles", context));
app.onNotification("session/update", ({ params }) => {
  tell({ method: params.update.sessionUpdate, params: params.update });
});
for (const method of ["_ibeam/model", "_ibeam/usage", "_ibeam/restart", "_ibeam/progress"]) {
  app.onNotification(method, asIs, ({ params }) => void tell({ method, params }));
}
const connection = app.connect(
  ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)),
);

const cancellations = new Map();
async function request(id, method, params) {
  cancellations.set(id, new AbortController());
  const options = { cancellationSignal: cancellations.get(id).signal };
  const answer = await connection.agent.request(method, params, options).then(
    (result) => ({ result }),
    ({ code, message }) => ({ error: { code, message } }),
  );
  // The updates that came before it are still on their way through the SDK.
  await setImmediate();
  tell({ id, ...answer });
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, question, result, error, cancel } = JSON.parse(line);
  if (cancel !== undefined) cancellations.get(cancel).abort();
  else if (error) questions[question].reject(new RequestError(-32603, error));
  else if (question !== undefined) questions[question].resolve(result);
  else if (id === undefined) void connection.agent.notify(method, params);
  else void request(id, method, params);
}
agent.stdin.end();
