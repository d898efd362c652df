// The packaged extension in a real editor: code-server and Chromium, with the real ibeam and a
// scripted model. They are heavy, so a test file starts one editor, and its tests take turns.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { startCodeServer } from "./code-server.mjs";
import { ScriptedModel } from "./model.mjs";
import { Sandbox } from "./sandbox.mjs";
import { cache } from "./tools.mjs";
import { eventually, patience } from "./wait.mjs";

export { eventually };

const screenshots = process.env.IBEAM_SCREENSHOTS ?? join(cache, "screenshots");

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const found = folders.flatMap((folder) => [join(folder, "chromium"), join(folder, "chromium-browser")]).find(existsSync);
  return found ?? assert.fail("install Chromium with scripts/setup, or set CHROMIUM to its path");
}

/**
 * Has an editor ready for this file's tests, and ends it after them. The options are:
 * - `files`: the workspace, as paths and their text
 * - `settings`, `machineSettings`: VS Code's
 * - `config`: more for ibeam's config.toml
 * - `viewport`, `deviceScaleFactor`: the window's
 * - `asksForTrust`: whether the editor asks before it trusts a folder
 * - `stopsAtFailure`: whether each test needs those before it to have passed
 * - `prepare(editor)`: runs before the window opens
 */
export function useEditor(options = {}) {
  const editor = new Editor(options.stopsAtFailure);
  before(() => editor.start(options));
  after(() => editor.stop());
  return editor;
}

class Editor {
  #endings = [];
  #hasFailed = false;

  constructor(stopsAtFailure) {
    this.stopsAtFailure = stopsAtFailure;
  }

  async start({ files = {}, config, viewport = { width: 1280, height: 800 }, deviceScaleFactor, prepare, ...options }) {
    this.model = await ScriptedModel.start();
    this.atEnd(() => this.model.stop());
    this.sandbox = new Sandbox(this.model, files, config);
    this.atEnd(() => this.sandbox.remove());
    this.codeServer = await startCodeServer(this.sandbox, options);
    this.atEnd(() => this.codeServer.stop());
    const browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? findChromium(),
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
      if (this.stopsAtFailure && this.#hasFailed) return context.skip("an earlier test failed");
      try {
        await body(context);
      } catch (error) {
        this.#hasFailed = true;
        context.diagnostic(`see ${await this.screenshot(`failed-${name.replaceAll(/\W+/g, "-")}`)}`);
        throw error;
      }
    });
  }

  /** Opens a window on `{ folder }` or `{ workspace }`. It tries again, since code-server now and then starts with no folder. */
  async visit(query) {
    await eventually(async () => {
      await this.page.goto(`${this.codeServer.url}?${new URLSearchParams(query)}`);
      await this.page.locator(".explorer-folders-view .monaco-list-row").first().waitFor({ timeout: patience / 3 });
    });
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

  /** It tries again, since a palette closes if an editor takes the focus, and misses late commands. */
  async #quickOpen(query, label) {
    const [row, briefly] = [this.quickInput.locator(".monaco-list-row", { hasText: label }).first(), { timeout: 5000 }];
    await eventually(async () => {
      await this.press("F1");
      await this.quickInput.locator("input[type=text]").fill(query, briefly);
      await row.waitFor(briefly);
      // Longer, so that a click which is only slow isn't made twice.
      await row.click({ timeout: 20_000 });
    });
  }

  /** Runs a command by its title in the palette, such as "ibeam: Search Code". */
  command(title) {
    return this.#quickOpen(`>${title}`, title);
  }

  /** Opens a file of the workspace, with the cursor at this place. */
  async open(path, line = 1, column = 1) {
    await this.#quickOpen(`${join(this.sandbox.workspace, path)}:${line}:${column}`, basename(path));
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

  /** The extension's page that is in view. */
  get webview() {
    return this.page.frameLocator("iframe.webview.ready:visible").frameLocator("#active-frame");
  }

  /** A new editor asks for no ghost text until it has been idle, or is asked outright. */
  async wakeGhostText() {
    await this.command("Trigger Inline Suggestion");
    await this.page.locator(".monaco-editor.focused").waitFor();
  }

  get ghostText() {
    return this.page.locator(".ghost-text-decoration, .ghost-text-decoration-preview").first();
  }

  /** Waits until the status item's label matches. */
  async statusIs(pattern) {
    const item = this.page.locator('[id="ibeam.ibeam.status"] [role=button]');
    await eventually(async () => assert.match(await item.getAttribute("aria-label"), pattern));
  }

  get notifications() {
    return this.page.locator(".notifications-toasts .notification-list-item");
  }
}
