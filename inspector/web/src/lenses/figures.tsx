import { count } from "../lib/format";

/** A figure, or why there is none. It is never shown as zero. */
export function figure<T>(value: T | undefined, format: (value: T) => string, why?: string) {
  return value === undefined ? <span class="muted">not measured{why && `: ${why}`}</span> : format(value);
}

/** Counts by name, as in "2 approval, 1 net". */
export const breakdown = (counts: Record<string, number>) =>
  Object.entries(counts)
    .map(([name, n]) => `${count(n)} ${name}`)
    .join(", ");
