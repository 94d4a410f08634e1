import { useMemo } from "preact/hooks";
import type { Entry, Feed } from "../api/feed";
import type { Run } from "../api/types";
import { useFold } from "../api/useFeed";
import { clock, count, duration, instant, isOver } from "../lib/format";
import { setParams, useRoute } from "../lib/router";
import { Code } from "../ui/Code";
import { Empty } from "../ui/Empty";
import { Facts } from "../ui/Facts";
import { Id } from "../ui/Id";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { Windowed } from "../ui/Windowed";
import { Detail } from "./Detail";
import { isFault, summary } from "./summary";
import { useSearch } from "./useSearch";

const noCounts = () => new Map<string, number>();
const tally = (counts: Map<string, number>, e: Entry) => void counts.set(e.category, (counts.get(e.category) ?? 0) + 1);

export function EventTrace({ run, feed }: { run: Run; feed: Feed }) {
  const { param } = useRoute();
  const [category, text, selected] = [param("category"), param("q"), Number(param("row"))];
  const counts = useFold(feed, noCounts, tally);
  const found = useSearch(feed, text);
  const events = useMemo(() => {
    const [chosen, sought] = [category.split(","), text.toLowerCase()];
    const holds = ({ sequence, type, event }: Entry) =>
      found.sequences?.has(sequence) || (event && `${type} ${JSON.stringify(event.data)}`.toLowerCase().includes(sought));
    return feed.entries.filter((e) => (!category || chosen.includes(e.category)) && (!text || holds(e)));
  }, [feed, feed.entries.length, category, text, found.sequences]);
  const index = selected ? events.findIndex((e) => e.sequence === selected) : -1;
  const current = events[index];
  feed.need([current]);
  const chosen = category.split(",").filter(Boolean);
  const toggle = (name: string) =>
    setParams({ category: (chosen.includes(name) ? chosen.filter((c) => c !== name) : [...chosen, name]).join(",") });
  const offset = (e: Entry) => `+${duration(e.time - instant(run.createdAt))}`;

  const row = (i: number, attributes: object) => {
    const e = events[i] as Entry;
    feed.need([e]);
    return (
      <div class={`row event-row ${isFault(e) ? "fault" : ""}`} role="option" tabIndex={-1} {...attributes}>
        <span class="wide muted">{clock(e.time)}</span>
        <span class="span-time">{offset(e)}</span>
        <b class={`cut category-${e.category}`}>{e.type}</b>
        <span class="cut">
          {e.event && e.runId !== run.id && <span class="tag">{e.event.agent}</span>} {e.event && summary(e.event)}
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
          maxLength={200}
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
        {(text || category) && (
          <small class="matches" role="status">
            {found.busy ? "Searching…" : `${count(events.length)} of ${count(feed.entries.length)}`}
          </small>
        )}
      </div>
      <Problem error={found.error} />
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
          ) : feed.loaded && !found.busy ? (
            <Empty icon="search" title="No event matches" />
          ) : (
            <Pending />
          )}
        </div>
        {current?.event && (
          <Detail key={selected} title={current.type}>
            <Facts
              items={{
                Event: <Id value={current.event.id} />,
                Sequence: current.sequence,
                Time: current.event.timestamp,
                Offset: offset(current),
              }}
            />
            <Code what="the payload" value={current.event.data} />
          </Detail>
        )}
      </div>
    </>
  );
}
