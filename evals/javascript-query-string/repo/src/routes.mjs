import { joinPath } from "./urls.mjs";

const BASE = "https://example.com";

export function itemUrl(id) {
  return BASE + joinPath("api", "items", encodeURIComponent(id));
}

export function searchUrl() {
  return BASE + joinPath("api", "search");
}
