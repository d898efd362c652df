// Runs `ibeam bg`, never through a shell.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import * as z from "zod/mini";
import type { Program } from "../program";
import { type LogLine, type Run, STATES, type State } from "./run";

/** Linux takes no argument of 128 KiB. */
const MOST_TEXT_BYTES = 100_000;

const [text, maybeText] = [z.string(), z.nullable(z.string())];
const listing: z.ZodMiniType<Run[]> = z.array(
  z.object({
    id: text,
    state: z.enum(Object.keys(STATES) as State[]),
    task: text,
    started: text,
    attempts: z.int(),
    round: z.int(),
    plan: maybeText,
    summary: maybeText,
    error: maybeText,
    notices: z.array(text),
    branch: maybeText,
    commit: maybeText,
  }),
);
const logLine: z.ZodMiniType<LogLine> = z.object({ time: text, source: text, text });

export interface Order {
  task: string;
  attempts: number;
  needsApproval: boolean;
}

interface Listener {
  signal?: AbortSignal;
  printed?: (line: string) => void;
  remarked?: (line: string) => void;
}

/** The commands, in one folder. Each fails with ibeam's own words. */
export class Cli {
  constructor(
    private readonly program: Program,
    private readonly folder: string,
  ) {}

  async list(signal: AbortSignal): Promise<{ runs: Run[]; remarks: string[] }> {
    let runs: Run[] = [];
    const remarks = await this.#run(["list", "--json"], { signal, printed: (line) => (runs = parse(listing, line)) });
    return { runs, remarks };
  }

  async start({ task, attempts, needsApproval }: Order): Promise<{ id: string; remarks: string[] }> {
    let id = "";
    const options = ["--attempts", String(attempts), ...(needsApproval ? [] : ["--yes"])];
    const remarks = await this.#run(["start", ...options, "--", argument(task)], { printed: (line) => (id = line) });
    return { id, remarks };
  }

  /** Refused unless `round` is still the plan's number. */
  async approve(id: string, round: number): Promise<void> {
    await this.#run(["approve", "--round", String(round), "--", id]);
  }

  async revise(id: string, feedback: string): Promise<void> {
    await this.#run(["revise", "--", id, argument(feedback)]);
  }

  async end(verb: "cancel" | "remove", id: string): Promise<void> {
    await this.#run([verb, "--", id]);
  }

  /** Fetches the branch of a run that has ended. It fails for a failed run, even so. */
  async wait(id: string, listener: Listener): Promise<void> {
    await this.#run(["wait", "--", id], listener);
  }

  /** Gives every line, until the run ends. */
  async followLog(id: string, signal: AbortSignal, take: (line: LogLine) => void): Promise<void> {
    await this.#run(["logs", "--follow", "--json", "--", id], { signal, printed: (line) => take(parse(logLine, line)) });
  }

  /** Gives what it remarked on. */
  async #run(args: string[], { signal, printed, remarked }: Listener = {}): Promise<string[]> {
    const path = this.program.path();
    const options = { cwd: this.folder, env: this.program.env(), signal, windowsHide: true };
    const child = spawn(path, ["bg", ...args], { ...options, stdio: ["ignore", "pipe", "pipe"] });
    const said: string[] = [];
    let unreadable: unknown;
    createInterface(child.stdout).on("line", (line) => {
      try {
        printed?.(line);
      } catch (error) {
        unreadable ??= error;
        child.kill();
      }
    });
    createInterface(child.stderr).on("line", (line) => {
      said.push(line);
      remarked?.(line);
    });
    await once(child, "close").catch((error: unknown) => {
      signal?.throwIfAborted();
      throw new Error(`${path} could not be started (${String(error)}). Install ibeam, or set ibeam.path.`);
    });
    if (unreadable) throw new Error(`${path} and this extension are of different versions. Update both.`, { cause: unreadable });
    // Those that begin with a command tell a terminal's user what to type next.
    if (child.exitCode === 0) return said.filter((line) => line.trim() && !line.startsWith("`ibeam bg "));
    const cause = /^(?:ibeam|error): ([^]*)/m.exec(said.join("\n"))?.[1];
    throw new Error(cause ?? `ibeam stopped (${child.signalCode ?? `status ${String(child.exitCode)}`}). ${said.join("\n")}`.trim());
  }
}

const parse = <Value>(shape: z.ZodMiniType<Value>, line: string) => shape.parse(JSON.parse(line));

function argument(text: string): string {
  if (text.includes("\0")) throw new Error("The text has a NUL character in it. Take that out.");
  if (Buffer.byteLength(text) <= MOST_TEXT_BYTES) return text;
  throw new Error("The text is over 100 kB. Put the long part in a file, and name that file.");
}
