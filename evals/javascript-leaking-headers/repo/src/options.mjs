export function withDefaults(defaults, options) {
  const headers = Object.assign(defaults.headers, options.headers);
  return Object.assign(defaults, options, { headers });
}
