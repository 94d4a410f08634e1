import type { Run, Usage } from "../api/types";
import { escaped } from "./json";

/** Milliseconds since 1970, keeping the microseconds that Date.parse drops. */
export function instant(timestamp: string): number {
  const micros = /\.\d{3}(\d+)/.exec(timestamp)?.[1];
  return Date.parse(timestamp) + (micros ? Number(`0.${micros}`) : 0);
}

export function duration(ms: number): string {
  if (ms < 10) return `${Math.max(0, ms).toFixed(1)} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function ago(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 2) return "just now";
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)} h ago` : `${Math.floor(seconds / 86_400)} d ago`;
}

export function clock(when: string | number): string {
  const time = new Date(when);
  return `${time.toTimeString().slice(0, 8)}.${String(time.getMilliseconds()).padStart(3, "0")}`;
}

const numbers = new Intl.NumberFormat("en");

export const count = (n: number) => numbers.format(n);

export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const tokens = (usage: Usage) => `${count(usage.inputTokens)} in · ${count(usage.outputTokens)} out`;

/** Prices are configured in whatever currency the user pays in, so a cost has no sign. */
export const money = (cost: number) => String(Number(cost.toPrecision(4)));

export function bytes(n: number): string {
  if (n < 1024) return `${n} B`;
  return n < 1 << 20 ? `${(n / 1024).toFixed(1)} KiB` : `${(n / (1 << 20)).toFixed(1)} MiB`;
}

/** The start of a text, on one line, with no character that would turn the rest round. */
export const line = (text: string | undefined) =>
  (text ?? "")
    .slice(0, 300)
    .replace(/\s+/g, " ")
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, escaped)
    .trim();

export const isOver = (run: Run) => ["completed", "failed", "cancelled"].includes(run.status);
