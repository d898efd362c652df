import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { crc32 } from "node:zlib";

/** An OpenAI-compatible server on loopback, which says what a test tells it to. */
export class ScriptedModel {
  /** The bodies of the chat requests so far. */
  chats = [];
  /** The prompts of the completions and next edits so far. */
  prompts = [];
  /** Gives the text to fill in, from the text `{ before, after }` the cursor. */
  complete = () => "";
  /** Gives a region as it should be after the next edit. */
  rewrite = (region) => region;
  /** A reply for each chat request that has none queued, as agents that work at once need. */
  otherwise;

  #replies = [];
  #server = createServer((request, response) => {
    this.#answer(request, response).catch((error) => {
      if (!response.headersSent) response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { message: String(error) } }));
    });
  });

  static async start() {
    const model = new ScriptedModel();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url() {
    return `http://127.0.0.1:${this.#server.address().port}/v1`;
  }

  /**
   * Queues chat replies, one for each request. A reply is text, or `{ text, calls, until }`, where
   * `calls` is a list of `[tool, arguments]` and `until` is a promise that holds the reply open after
   * its text. It may also be a function from the request's body to one of those.
   */
  reply(...replies) {
    this.#replies.push(...replies);
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request, response) {
    const body = await json(request);
    if (request.url === "/v1/embeddings") {
      const data = [body.input].flat().map((text, index) => ({ index, embedding: bagOfWords(text) }));
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ data }));
      return;
    }
    const send = (choice) => {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    };
    await (request.url === "/v1/completions" ? this.#fill(body, send) : this.#chat(body, send));
    response.end("data: [DONE]\n\n");
  }

  async #fill({ prompt }, send) {
    this.prompts.push(prompt);
    const region = /<\|file_sep\|>current\/.*\n([^]*)<\|file_sep\|>updated\//.exec(prompt)?.[1];
    if (region !== undefined) return send({ text: this.rewrite(region), finish_reason: "stop" });
    const [prefix, after, typed] = prompt.split(/<\|fim_(?:prefix|suffix|middle)\|>/).slice(-3);
    send({ text: await this.complete({ before: prefix + typed, after }), finish_reason: "stop" });
  }

  async #chat(body, send) {
    const step = this.chats.push(body);
    const next = this.#replies.shift() ?? this.otherwise;
    if (next === undefined) throw new Error("the script has no more replies");
    const reply = typeof next === "function" ? await next(body) : next;
    const { text = "", calls = [], until } = typeof reply === "string" ? { text: reply } : reply;
    send({ delta: { role: "assistant", content: text } });
    await until;
    calls.forEach(([name, input], index) => {
      const call = { name, arguments: JSON.stringify(input) };
      send({ delta: { tool_calls: [{ index, id: `call_${step}_${index}`, type: "function", function: call }] } });
    });
    send({ delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" });
  }
}

function bagOfWords(text) {
  const vector = Array(256).fill(0.001);
  for (const word of text.toLowerCase().match(/[a-z]+/g) ?? []) vector[crc32(word) % vector.length] += 1;
  return vector;
}
