import { spawn } from "node:child_process";
import { once } from "node:events";

/** Starts a server, and waits for it to print `ready`. `stop` ends it and all its children. */
export async function startProcess(program, args, options, ready) {
  const child = spawn(program, args, { ...options, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  const kill = () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
  };
  process.once("exit", kill);

  let output = "";
  const match = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (bytes) => {
        output += bytes;
        const found = ready.exec(output);
        if (found) resolve(found);
      });
    }
    exited.then(() => reject(new Error(`${program} ended early:\n${output}`)), reject);
  });
  const stop = async () => {
    process.off("exit", kill);
    kill();
    await exited;
  };
  return { pid: child.pid, match, stop };
}

// Without a handler, these would skip the "exit" event and leave the servers running.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
