export function joinPath(...parts) {
  return "/" + parts.flatMap((part) => part.split("/")).filter(Boolean).join("/");
}

export function toQuery(params) {
  const pairs = Object.entries(params).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value !== null && value !== undefined)
      .map((value) => `${encodeURIComponent(name)}=${encodeURIComponent(value)}`),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}
