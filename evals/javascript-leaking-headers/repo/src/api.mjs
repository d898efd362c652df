import { buildRequest } from "./request.mjs";

export function listRequest() {
  return buildRequest("/files");
}

export function uploadRequest(type) {
  return buildRequest("/upload", { timeout: 60, headers: { "content-type": type } });
}
