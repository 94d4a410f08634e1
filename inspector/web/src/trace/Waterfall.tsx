import { useMemo, useState } from "preact/hooks";
import type { Feed } from "../api/feed";
import type { Run } from "../api/types";
import { duration, instant, isOver } from "../lib/format";
import { useNow } from "../lib/now";
import { setParams, useRoute, withParams } from "../lib/router";
import { Empty } from "../ui/Empty";
import { Pending } from "../ui/Pending";
import { Windowed } from "../ui/Windowed";
import { Axis } from "./axis";
import { describe } from "./describe";
import { SpanDetail } from "./SpanDetail";
import { type Row, SpanRow } from "./SpanRow";
import type { Span, Trace } from "./spans";
import { useGuestCalls } from "./useGuestCalls";

/** So many tool calls start open. Each has a record to be read. */
const openCalls = 30;

/** Whether a row is inside a span. The id of a host call begins with that of its tool call, which may not have it yet. */
const holds = (span: Span, id: string): boolean =>
  id !== "" && (id.startsWith(`${span.id}.`) || span.children.some((child) => child.id === id || holds(child, id)));

function flatten(trace: Trace, chosen: Record<string, boolean>, selected: string) {
  const rows: Row[] = [];
  const wanted: Span[] = [];
  let calls = 0;
  const walk = (spans: Span[], depth: number) => {
    for (const span of spans) {
      const isCall = span.kind === "tool" || span.kind === "agent";
      const open = chosen[span.id] ?? (!isCall || calls < openCalls || holds(span, selected));
      if (isCall) calls++;
      if (isCall && (open || span.id === selected)) wanted.push(span);
      rows.push({ span, depth, open });
      if (open) walk(span.children, depth + 1);
    }
  };
  walk(trace.roots, 0);
  return { rows, wanted, index: selected ? rows.findIndex((row) => row.span.id === selected) : -1 };
}

export function Waterfall({ run, feed, trace }: { run: Run; feed: Feed; trace: Trace }) {
  const { param } = useRoute();
  const selected = param("row");
  const [chosen, setChosen] = useState<Record<string, boolean>>({});
  const now = useNow(!isOver(run));
  // The trace grows in place, with the events and the records.
  const { rows, wanted, index } = useMemo(
    () => flatten(trace, chosen, selected),
    [trace, chosen, selected, feed.entries.length, trace.records],
  );
  useGuestCalls(trace, feed.loaded ? wanted : []);
  if (rows.length === 0) return feed.loaded ? <Empty icon="runs" title="The run has not started" /> : <Pending />;

  const origin = instant(run.createdAt);
  const latest = Math.max(run.finishedAt ? instant(run.finishedAt) : now, trace.latest);
  const zoom = param("zoom");
  const zoomed = zoom ? rows.find((row) => row.span.id === zoom)?.span : undefined;
  const focus = zoomed && describe(zoomed);
  feed.need([zoomed?.first]);
  const start = focus?.start ?? origin;
  const axis = new Axis(start, Math.max(focus?.end ?? latest, start + 0.1), trace.waits);
  const current = rows[index];
  const setOpen = (row: Row, open: boolean) => setChosen({ ...chosen, [row.span.id]: open });
  const onKey = (key: string) => {
    const open = { ArrowLeft: false, ArrowRight: true, Enter: !current?.open }[key];
    if (current && open !== undefined) setOpen(current, open);
  };
  return (
    <div class="split">
      <div class="list waterfall">
        <div class="list-head span-row">
          <span class="cut">
            Step
            {axis.squeezed && !focus && <span class="wide">, with waits drawn short</span>}
            {focus && (
              <>
                , zoomed to {focus.label}. <a href={withParams({ zoom: "" })}>Zoom out</a>
              </>
            )}
          </span>
          <span class="span-time">Took</span>
          <span class="ruler" aria-hidden="true">
            {[0, 1, 2, 3].map((quarter) => (
              <span key={quarter}>{quarter ? duration(axis.time(quarter / 4) - start) : "0"}</span>
            ))}
          </span>
        </div>
        <Windowed
          label="Waterfall"
          role="tree"
          length={rows.length}
          selected={index}
          selectedId={selected}
          follow={!isOver(run)}
          onSelect={(i) => setParams({ row: rows[i]?.span.id })}
          onKey={onKey}
          row={(i, attributes) => {
            const row = rows[i] as Row;
            feed.need([row.span.first, row.span.last]);
            return (
              <SpanRow row={row} latest={latest} axis={axis} attributes={attributes} onToggle={() => setOpen(row, !row.open)} />
            );
          }}
        />
      </div>
      {current && <SpanDetail key={selected} run={run} span={current.span} feed={feed} zoomed={zoomed === current.span} />}
    </div>
  );
}
