import { ago } from "../lib/format";
import { useNow } from "../lib/now";

/** How long it is until a time. */
export function Due({ time }: { time: string }) {
  const left = Date.parse(time) - useNow();
  return (
    <time dateTime={time} title={new Date(time).toString()}>
      {left >= 2000 ? `in ${ago(left).replace(" ago", "")}` : left > -2000 ? "now" : `due ${ago(-left)}`}
    </time>
  );
}
