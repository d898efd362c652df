export function withDefaults(defaults, options) {
  const headers = { ...defaults.headers, ...options.headers };
  return { ...defaults, ...options, headers };
}
