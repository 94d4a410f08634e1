import { useMemo } from "preact/hooks";
import type { Known } from "../api/live";
import type { Run } from "../api/types";
import { type Feed, useFold } from "../api/useEvents";
import { clock, count, duration, instant, isOver } from "../lib/format";
import { setParams, useRoute } from "../lib/router";
import { Code } from "../ui/Code";
import { Empty } from "../ui/Empty";
import { Facts } from "../ui/Facts";
import { Id } from "../ui/Id";
import { Pending } from "../ui/Pending";
import { Windowed } from "../ui/Windowed";
import { Detail } from "./Detail";
import { isFault, summary } from "./summary";

const noCounts = () => new Map<string, number>();
const tally = (counts: Map<string, number>, e: Known) => void counts.set(e.category, (counts.get(e.category) ?? 0) + 1);

export function EventTrace({ run, feed }: { run: Run; feed: Feed }) {
  const { param } = useRoute();
  const [category, text, selected] = [param("category"), param("q"), Number(param("row"))];
  const counts = useFold(feed, noCounts, tally);
  const length = feed.events.length;
  const events = useMemo(() => {
    const [chosen, sought] = [category.split(","), text.toLowerCase()];
    const holds = (e: Known) => `${e.type} ${JSON.stringify(e.data)}`.toLowerCase().includes(sought);
    return (feed.events.slice(0, length) as Known[]).filter(
      (e) => (!category || chosen.includes(e.category)) && (!text || holds(e)),
    );
  }, [feed, length, category, text]);
  const index = selected ? events.findIndex((e) => e.sequence === selected) : -1;
  const current = events[index];
  const chosen = category.split(",").filter(Boolean);
  const toggle = (name: string) =>
    setParams({ category: (chosen.includes(name) ? chosen.filter((c) => c !== name) : [...chosen, name]).join(",") });
  const offset = (e: Known) => `+${duration(instant(e.timestamp) - instant(run.createdAt))}`;

  const row = (i: number, attributes: object) => {
    const e = events[i] as Known;
    return (
      <div class={`row event-row ${isFault(e) ? "fault" : ""}`} role="option" tabIndex={-1} {...attributes}>
        <span class="wide muted">{clock(e.timestamp)}</span>
        <span class="span-time">{offset(e)}</span>
        <b class={`cut category-${e.category}`}>{e.type}</b>
        <span class="cut">
          {e.runId !== run.id && <span class="tag">{e.agent}</span>} {summary(e)}
        </span>
      </div>
    );
  };
  return (
    <>
      <div class="filters">
        <input
          type="search"
          aria-label="Search events"
          placeholder="Search events"
          value={text}
          onInput={(e) => setParams({ q: e.currentTarget.value })}
        />
        <div class="pills">
          <button type="button" aria-pressed={!category} onClick={() => setParams({ category: "" })}>
            all
          </button>
          {[...counts].map(([name, n]) => (
            <button key={name} type="button" aria-pressed={chosen.includes(name)} onClick={() => toggle(name)}>
              {name} <small>{count(n)}</small>
            </button>
          ))}
        </div>
      </div>
      <div class="split">
        <div class="list">
          {events.length > 0 ? (
            <Windowed
              label="Events"
              role="listbox"
              length={events.length}
              selected={index}
              selectedId={selected}
              follow={!isOver(run)}
              onSelect={(i) => setParams({ row: events[i]?.sequence })}
              row={row}
            />
          ) : feed.loaded ? (
            <Empty icon="search" title="No event matches" />
          ) : (
            <Pending />
          )}
        </div>
        {current && (
          <Detail key={selected} title={current.type}>
            <Facts
              items={{
                Event: <Id value={current.id} />,
                Sequence: current.sequence,
                Time: current.timestamp,
                Offset: offset(current),
              }}
            />
            <Code what="the payload" value={current.data} />
          </Detail>
        )}
      </div>
    </>
  );
}
