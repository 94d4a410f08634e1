import { ago } from "../lib/format";
import { useNow } from "../lib/now";

/** Rounds to the nearest unit, since what is a second short of two days is not "in 1 d". */
function until(ms: number): string {
  const minutes = ms / 60_000;
  if (minutes < 1.5) return `${Math.round(ms / 1000)} s`;
  if (minutes < 90) return `${Math.round(minutes)} min`;
  return minutes < 36 * 60 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / 1440)} d`;
}

/** How long it is until a time. */
export function Due({ time }: { time: string }) {
  const left = Date.parse(time) - useNow();
  return (
    <time dateTime={time} title={new Date(time).toString()}>
      {left >= 2000 ? `in ${until(left)}` : left > -2000 ? "now" : `due ${ago(-left)}`}
    </time>
  );
}
