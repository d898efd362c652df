import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a slow, busy machine. Only a failing test waits it out. */
export const patience = Number(process.env.IBEAM_TEST_PATIENCE_MS ?? 120_000);

/** Repeats `attempt` until it neither throws nor gives false or null, and returns what it gave. */
export async function eventually(attempt) {
  const deadline = Date.now() + patience;
  for (;;) {
    try {
      const result = await attempt();
      assert.ok(result !== false && result !== null, `it never came true: ${attempt}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(50);
  }
}
