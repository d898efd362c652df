import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import type * as z from "zod/mini";
import type { Program } from "../program";
import { type Notification, type Result, notifications, results } from "./extensions";

/** What the editor does when ibeam calls. */
export interface Handlers {
  update(notification: acp.SessionNotification): void;
  notified(notification: Notification): void;
  ask(request: acp.RequestPermissionRequest, signal: AbortSignal): Promise<acp.RequestPermissionResponse>;
  unsavedFiles(): string[];
  read(request: acp.ReadTextFileRequest): Promise<string>;
  write(request: acp.WriteTextFileRequest): Promise<void>;
  started(): void;
  ended(): void;
}

const STDERR_KEPT = 2000;

/** The one `ibeam acp` of this window. It starts when first needed, and again after it has ended. */
export class Link {
  private connection?: Promise<acp.ClientContext>;
  private stop?: () => void;

  constructor(
    private readonly program: Program,
    private readonly handlers: Handlers,
  ) {}

  get isStarted(): boolean {
    return this.connection !== undefined;
  }

  agent(): Promise<acp.ClientContext> {
    return (this.connection ??= this.start());
  }

  async call<Method extends keyof typeof results>(
    method: Method,
    params: object,
    cancellationSignal?: AbortSignal,
  ): Promise<Result<Method>> {
    const result = await (await this.agent()).request(`_ibeam/${method}`, params, { cancellationSignal });
    return results[method].parse(result) as Result<Method>;
  }

  private async start(): Promise<acp.ClientContext> {
    const path = this.program.path();
    const child = spawn(path, ["acp"], { cwd: homedir(), env: this.program.env(), windowsHide: true });
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-STDERR_KEPT)));
    // The process's end, and not its pipes', closes the connection, so that open requests fail with the cause.
    const input = Readable.toWeb(child.stdout).pipeThrough(new TransformStream(), {
      preventClose: true,
      preventAbort: true,
    });
    child.stdin.on("error", () => undefined);
    const connection = this.client().connect(
      acp.ndJsonStream(Writable.toWeb(child.stdin), input as ReadableStream<Uint8Array>),
    );
    child.on("error", (error) =>
      connection.close(new Error(`${path} could not be started (${error.message}). Install ibeam, or set ibeam.path.`)),
    );
    child.on("exit", (status, signal) =>
      connection.close(new Error(`ibeam stopped (${signal ?? `status ${status ?? 0}`}). ${stderr.trim()}`.trim())),
    );
    this.stop = () => connection.close(new Error("ibeam was stopped."));
    connection.signal.addEventListener("abort", () => {
      child.kill();
      this.connection = undefined;
      this.handlers.ended();
    });

    try {
      const { agentCapabilities } = await connection.agent.request("initialize", {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: {
          fs: { readTextFile: true, writeTextFile: true },
          session: { notices: {} },
          _meta: { ibeam: { version: 1 } },
        },
      });
      if (!agentCapabilities?._meta?.ibeam) throw new Error(`${path} is too old for this extension. Update it.`);
    } catch (error) {
      connection.close(error);
      throw error;
    }
    this.handlers.started();
    return connection.agent;
  }

  private client(): acp.ClientApp {
    const { handlers } = this;
    const app = acp
      .client({ name: "ibeam for VS Code" })
      .onNotification("session/update", ({ params }) => handlers.update(params))
      .onRequest("session/request_permission", ({ params, signal }) => handlers.ask(params, signal))
      .onRequest("fs/read_text_file", async ({ params }) => ({ content: await handlers.read(params) }))
      .onRequest("fs/write_text_file", ({ params }) => handlers.write(params).then(() => ({})))
      .onRequest(
        "_ibeam/unsavedFiles",
        (params) => params,
        () => ({ paths: handlers.unsavedFiles() }),
      );
    for (const [name, shape] of Object.entries<z.ZodMiniType<object>>(notifications)) {
      app.onNotification(`_ibeam/${name}`, shape, ({ params }) =>
        handlers.notified({ name, ...params } as Notification),
      );
    }
    return app;
  }

  dispose(): void {
    this.stop?.();
  }
}
