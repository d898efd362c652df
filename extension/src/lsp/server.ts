import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type * as vscode from "vscode";
import { log, messageOf } from "../log";
import type { Program } from "../program";
import type { Health } from "../status/health";
import { Client } from "./client";
import * as protocol from "./protocol";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
/** A run that lasts this long was a good one, however it ends. */
const STEADY_MS = 60_000;
/** Fewer failures in a row than this are mended without a word. */
const FAILURES_WORTH_TELLING = 3;

interface Listener {
  started(client: Client): void;
  changed(): void;
}

/** Keeps `ibeam lsp` running for one folder, until it is disposed of. */
export class Server {
  health: Health = { kind: "starting" };
  /** Set while it can take requests. */
  client: Client | undefined;
  readonly #ending = new AbortController();

  constructor(
    readonly folder: vscode.WorkspaceFolder,
    private readonly program: Program,
    private readonly listener: Listener,
  ) {
    void this.#keepRunning(this.#ending.signal);
  }

  dispose(): void {
    this.#ending.abort();
  }

  async #keepRunning(signal: AbortSignal): Promise<void> {
    for (let failures = 1; !signal.aborted; failures++) {
      const [path, began] = [this.program.path(), Date.now()];
      if (existsSync(path)) {
        const cause = await this.#run(path, signal).catch(messageOf);
        if (Date.now() - began > STEADY_MS) failures = 1;
        this.#report(failures < FAILURES_WORTH_TELLING ? { kind: "starting" } : { kind: "failing", cause });
      } else {
        this.#report({ kind: "missing", path });
      }
      const wait = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
      await sleep(wait, undefined, { signal }).catch(() => undefined);
    }
  }

  /** Gives the reason for which it ended. */
  async #run(path: string, signal: AbortSignal): Promise<string> {
    log.info(`Starting ${path} lsp in ${this.folder.uri.fsPath}`);
    const child = spawn(path, ["lsp"], { cwd: this.folder.uri.fsPath, env: this.program.env(), signal });
    let complaint: string | undefined;
    createInterface(child.stderr).on("line", (line) => {
      complaint = /^(?:ibeam|error): (.*)/.exec(line)?.[1] ?? complaint;
      log.warn(line);
    });
    const client = new Client(this.folder, child);
    client.onNotification(protocol.status, (status) => this.#report({ kind: "running", ...status }));
    client.start().then(
      () => {
        this.client = client;
        this.listener.started(client);
      },
      (error: unknown) => {
        complaint ??= messageOf(error);
        child.kill();
      },
    );
    try {
      await once(child, "close");
      return complaint ?? `it ended with ${child.signalCode ?? `status ${String(child.exitCode)}`}`;
    } finally {
      this.client = undefined;
    }
  }

  #report(health: Health): void {
    if (this.#ending.signal.aborted) return;
    this.health = health;
    this.listener.changed();
  }
}
