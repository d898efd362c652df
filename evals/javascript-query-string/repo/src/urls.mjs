export function joinPath(...parts) {
  return "/" + parts.flatMap((part) => part.split("/")).filter(Boolean).join("/");
}
