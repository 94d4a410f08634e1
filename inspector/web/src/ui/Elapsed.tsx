import { duration, instant } from "../lib/format";
import { useNow } from "../lib/now";

/** The time from one moment to another. With no end, it ticks. */
export function Elapsed({ from, to }: { from: string; to?: string }) {
  const now = useNow(!to);
  return <>{duration((to ? instant(to) : now) - instant(from))}</>;
}
