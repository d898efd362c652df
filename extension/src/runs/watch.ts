// Knows one folder's runs, by asking ibeam now and then.
//
// Invariant: nothing is run while no run is shown and none is known to be unfinished.
import type * as vscode from "vscode";
import * as z from "zod/mini";
import { messageOf } from "../log";
import type { Program } from "../program";
import { Cli, type Order } from "./cli";
import { type Run, hasEnded, isWorking } from "./run";

const PAUSES_MS = { shown: { working: 2000, idle: 10_000 }, hidden: { working: 10_000, idle: 60_000 } };

/** For each unfinished run, the number of the last plan that the user was told of. */
const stored = z.object({ version: z.literal(1), told: z.record(z.string(), z.int()) });

export interface Listener {
  changed(): void;
  /** The run has ended, or has a new plan waiting. */
  hasNews(run: Run, watch: Watch): void;
  /** An unfinished run is held up, or can't be asked about. */
  hasTrouble(trouble: string): void;
}

export class Watch {
  readonly cli: Cli;
  /** Newest first. Unset until ibeam has first answered. */
  runs: Run[] | undefined;
  /** In ibeam's words. */
  trouble: string | undefined;
  #told: Map<string, number>;
  #isShown = false;
  #isStale = false;
  #looking: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #ending = new AbortController();

  constructor(
    readonly folder: vscode.WorkspaceFolder,
    program: Program,
    private readonly memory: vscode.Memento,
    private readonly listener: Listener,
  ) {
    this.cli = new Cli(program, folder.uri.fsPath);
    this.#told = new Map(Object.entries(stored.safeParse(memory.get(this.#key)).data?.told ?? {}));
    if (this.#told.size > 0) void this.refresh();
  }

  get #key(): string {
    return `runs ${this.folder.uri.toString()}`;
  }

  find(id: string): Run | undefined {
    return this.runs?.find((run) => run.id === id);
  }

  setShown(isShown: boolean): void {
    if (isShown === this.#isShown) return;
    this.#isShown = isShown;
    if (isShown) void this.refresh();
    else if (!this.#looking) this.#lookLater();
  }

  async start(order: Order): Promise<{ id: string; remarks: string[] }> {
    const started = await this.cli.start(order);
    this.#remember(new Map(this.#told).set(started.id, 0));
    await this.refresh();
    return started;
  }

  /** Ends once it has an answer that is no older than this call. It never fails. */
  refresh(): Promise<void> {
    this.#isStale = true;
    clearTimeout(this.#timer);
    return (this.#looking ??= this.#look());
  }

  dispose(): void {
    this.#ending.abort();
    clearTimeout(this.#timer);
  }

  async #look(): Promise<void> {
    const { signal } = this.#ending;
    let answer: { runs?: Run[]; remarks: string[] } = { remarks: [] };
    while (this.#isStale) {
      this.#isStale = false;
      answer = await this.cli.list(signal).catch((error: unknown) => ({ remarks: [messageOf(error)] }));
    }
    this.#looking = undefined;
    if (signal.aborted) return;
    const trouble = answer.remarks.join("\n") || undefined;
    if (trouble && !this.trouble && !this.#isShown && this.#told.size > 0) this.listener.hasTrouble(trouble);
    const hasChanged = trouble !== this.trouble || JSON.stringify(answer.runs ?? this.runs) !== JSON.stringify(this.runs);
    this.trouble = trouble;
    if (answer.runs) this.#take(answer.runs);
    this.#lookLater();
    if (hasChanged) this.listener.changed();
  }

  #take(runs: Run[]): void {
    this.runs = runs;
    const told = new Map<string, number>();
    for (const run of runs) {
      const earlier = this.#told.get(run.id);
      const round = run.state === "awaiting_approval" ? run.round : (earlier ?? 0);
      if (!hasEnded(run)) told.set(run.id, round);
      // How a run stood when it was first seen is no news.
      if (earlier !== undefined && (hasEnded(run) || round > earlier)) this.listener.hasNews(run, this);
    }
    this.#remember(told);
  }

  /** So that a window that opens later still tells of their ends. */
  #remember(told: Map<string, number>): void {
    if (String([...told]) === String([...this.#told])) return;
    this.#told = told;
    void this.memory.update(this.#key, told.size > 0 ? { version: 1, told: Object.fromEntries(told) } : undefined);
  }

  #lookLater(): void {
    clearTimeout(this.#timer);
    if (!this.#isShown && this.#told.size === 0) return;
    const isBusy = !this.trouble && this.runs?.some(isWorking);
    const pause = PAUSES_MS[this.#isShown ? "shown" : "hidden"][isBusy ? "working" : "idle"];
    this.#timer = setTimeout(() => void this.refresh(), pause);
  }
}
