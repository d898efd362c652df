import { withDefaults } from "./options.mjs";

export const DEFAULTS = { timeout: 5, headers: { accept: "application/json" } };

export function buildRequest(path, options = {}) {
  return { path, ...withDefaults(DEFAULTS, options) };
}
