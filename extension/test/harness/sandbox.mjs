import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { startProcess } from "./process.mjs";

export function writeFile(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** A workspace and homes of their own for the real `ibeam`, whose only deployment is `model`. */
export class Sandbox {
  root = realpathSync(mkdtempSync(join(tmpdir(), "ibeam-vscode-")));
  workspace = join(this.root, "workspace");
  env = {
    PATH: process.env.PATH,
    HOME: join(this.root, "user"),
    IBEAM_HOME: join(this.root, "home"),
    IBEAM_SETUP_HOME: join(this.root, "user"),
  };

  constructor(model, files, config = "") {
    assert.ok(process.env.IBEAM_PROGRAM, "set IBEAM_PROGRAM to the path of a built ibeam");
    this.program = resolve(process.env.IBEAM_PROGRAM);
    const deployment = (role, more = "") =>
      `[[deployment]]\nname = "${role}"\napi = "openai"\nbase_url = "${model.url}"\n` +
      `model = "scripted-${role}"\nroles = ["${role}"]\n${more}\n`;
    const deployments = deployment("agent") + deployment("embed") + deployment("tab", 'fim = "qwen"');
    writeFile(join(this.env.IBEAM_HOME, "config.toml"), deployments + config);
    mkdirSync(this.env.HOME);
    this.addRepository(this.workspace, files);
  }

  addRepository(folder, files) {
    mkdirSync(folder);
    for (const [path, content] of Object.entries(files)) writeFile(join(folder, path), content);
    const git = (...args) => execFileSync("git", args, { cwd: folder, env: this.env, stdio: "pipe" });
    git("init", "--initial-branch=main");
    git("add", "--all");
    git("-c", "user.name=Tester", "-c", "user.email=t@example.com", "commit", "--allow-empty", "-m", folder);
  }

  /** What git prints in the workspace. */
  git(...args) {
    return execFileSync("git", args, { cwd: this.workspace, env: this.env, encoding: "utf8" });
  }

  read(path) {
    return readFileSync(join(this.workspace, path), "utf8");
  }

  write(path, content) {
    writeFile(join(this.workspace, path), content);
  }

  /** Runs a command to its end, and returns its output. */
  async ibeam(...args) {
    return (await promisify(execFile)(this.program, args, { cwd: this.workspace, env: this.env })).stdout;
  }

  /** A shared server, which stays down once it is stopped, as a private one does not. */
  async serve(port = 0) {
    const args = ["serve", "--listen", `127.0.0.1:${port}`];
    const { match, stop } = await startProcess(this.program, args, { env: this.env }, /127\.0\.0\.1:(\d+)\n/);
    return { port: Number(match[1]), stop };
  }

  async remove() {
    try {
      await this.ibeam("stop");
    } finally {
      rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
    }
  }
}
