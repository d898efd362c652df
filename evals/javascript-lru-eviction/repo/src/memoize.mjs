import { Cache } from "./cache.mjs";

export function memoize(compute, capacity = 100) {
  const cache = new Cache(capacity);
  return (input) => {
    if (!cache.has(input)) cache.set(input, compute(input));
    return cache.get(input);
  };
}
