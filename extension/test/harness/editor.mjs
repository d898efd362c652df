// The packaged extension in a real editor: code-server and Chromium, with the real ibeam and a
// scripted model. They are heavy, so a test file starts one editor, and its tests take turns.
import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { cache, startCodeServer } from "./code-server.mjs";
import { ScriptedModel } from "./model.mjs";
import { Sandbox } from "./sandbox.mjs";
import { eventually, patience } from "./wait.mjs";

export { eventually };

const screenshots = process.env.IBEAM_SCREENSHOTS ?? join(cache, "screenshots");

/**
 * Has an editor ready for this file's tests, and ends it after them. The options are:
 * - `files`: the workspace, as paths and their text
 * - `settings`, `machineSettings`: VS Code's
 * - `config`: more for ibeam's config.toml
 * - `viewport`, `deviceScaleFactor`: the window's
 * - `asksForTrust`: whether the editor asks before it trusts a folder
 * - `prepare(editor)`: runs before the window opens
 */
export function useEditor(options = {}) {
  const editor = new Editor();
  before(() => editor.start(options));
  after(() => editor.stop());
  return editor;
}

class Editor {
  #endings = [];

  async start({ files = {}, config, viewport = { width: 1280, height: 800 }, deviceScaleFactor, prepare, ...options }) {
    this.model = await ScriptedModel.start();
    this.atEnd(() => this.model.stop());
    this.sandbox = new Sandbox(this.model, files, config);
    this.atEnd(() => this.sandbox.remove());
    this.codeServer = await startCodeServer(this.sandbox, options);
    this.atEnd(() => this.codeServer.stop());
    const browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
      args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
    });
    this.atEnd(() => browser.close());
    this.page = await browser.newPage({ viewport, deviceScaleFactor });
    this.page.setDefaultTimeout(patience);
    await prepare?.(this);
    await this.visit({ folder: this.sandbox.workspace });
  }

  atEnd(ending) {
    this.#endings.unshift(ending);
  }

  async stop() {
    const errors = [];
    for (const ending of this.#endings) {
      await Promise.resolve().then(ending).catch((error) => errors.push(error));
    }
    assert.deepEqual(errors, []);
  }

  /** A test that leaves a screenshot if it fails. */
  test(name, body) {
    test(name, async (context) => {
      try {
        await body(context);
      } catch (error) {
        context.diagnostic(`see ${await this.screenshot(`failed-${name.replaceAll(/\W+/g, "-")}`)}`);
        throw error;
      }
    });
  }

  /** Opens a window on `{ folder }` or `{ workspace }`. */
  async visit(query) {
    await this.page.goto(`${this.codeServer.url}?${new URLSearchParams(query)}`);
    await this.page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
  }

  async screenshot(name) {
    const path = join(screenshots, `${name}.png`);
    await this.page.screenshot({ path });
    return path;
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  type(text) {
    return this.page.keyboard.type(text);
  }

  get quickInput() {
    return this.page.locator(".quick-input-widget");
  }

  /** Chooses the row of the open quick pick that has this text. */
  async pick(text) {
    await this.quickInput.locator(".monaco-list-row", { hasText: text }).first().click();
  }

  async #quickOpen(text) {
    await this.press("F1");
    await this.quickInput.locator("input[type=text]").fill(text);
  }

  /** Runs a command by its title in the palette, such as "ibeam: Search Code". */
  async command(title) {
    await this.#quickOpen(`>${title}`);
    await this.pick(title);
  }

  /** Opens a file of the workspace, with the cursor at this place. */
  async open(path, line = 1, column = 1) {
    await this.#quickOpen(`${join(this.sandbox.workspace, path)}:${line}:${column}`);
    await this.pick(basename(path));
    await this.page.locator(`.monaco-editor.focused[data-uri$="/${basename(path)}"]`).waitFor();
    await this.cursorIsAt(line, column);
  }

  async cursorIsAt(line, column) {
    await this.page.locator(".statusbar-item", { hasText: new RegExp(`Ln ${line}, Col ${column}\\b`) }).waitFor();
  }

  /** Saves the active file, and waits until `path` holds `text` on disk. */
  async saves(path, text) {
    await this.press("ControlOrMeta+s");
    await eventually(() => assert.equal(this.sandbox.read(path), text));
    await this.page.locator(".tab.active.dirty").waitFor({ state: "detached" });
  }

  /** The page inside the extension's panel. */
  get webview() {
    return this.page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
  }

  get notifications() {
    return this.page.locator(".notifications-toasts .notification-list-item");
  }
}
