import { ago } from "../lib/format";
import { useNow } from "../lib/now";

export function Ago({ time }: { time: string }) {
  return (
    <time dateTime={time} title={new Date(time).toString()}>
      {ago(useNow() - Date.parse(time))}
    </time>
  );
}
