import { mean, median } from "./stats.mjs";

export function latencyLine(samples) {
  return `mean ${mean(samples)} ms, median ${median(samples)} ms`;
}
