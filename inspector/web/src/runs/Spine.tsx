import type { ComponentChildren } from "preact";
import { eventOf } from "../api/feed";
import type { Run } from "../api/types";
import { clock, isOver, plural } from "../lib/format";
import type { Trace } from "../trace/spans";
import { Elapsed } from "../ui/Elapsed";

/**
 * A run's four phases. Each is done, failed, under way, or was not reached.
 * Until the trace is whole its counts would be too low, so the run's own count of turns stands in.
 */
export function Spine({ run, trace, whole }: { run: Run; trace: Trace; whole: boolean }) {
  const { requests, calls, assembled: entry } = trace.progress(run.id);
  const assembled = eventOf(entry, "run.assembled")?.data;
  const worked = run.turns + requests + calls > 0;
  const unknown = whole ? "–" : "…";
  const reached = run.status === "completed" ? 3 : assembled || worked ? 2 : run.startedAt ? 1 : 0;
  const counts = whole ? { "model request": requests, "tool call": calls } : { turn: run.turns };
  const work = Object.entries(counts).flatMap(([noun, n]) => (n > 0 ? [plural(n, noun)] : []));
  const phases: [string, ComponentChildren][] = [
    [
      "Accepted",
      `${clock(run.createdAt).slice(0, 8)}, ${run.parentRunId ? "from a parent run" : run.oneShot ? "from the command line" : "over the API"}`,
    ],
    [
      "Assembled",
      assembled ? `${assembled.model}, ${plural(assembled.tools?.length ?? 0, "tool")}` : whole && worked ? "No model" : unknown,
    ],
    ["Agent work", work.join(", ") || unknown],
    [
      isOver(run) ? run.status : "Outcome",
      <>
        {isOver(run) ? "after" : `${run.status},`} <Elapsed from={run.createdAt} to={run.finishedAt} />
      </>,
    ],
  ];
  // Only the events tell whether a run with no turn got through assembly.
  const unsure = !whole && reached === 1;
  const state = (i: number) =>
    i < reached ? "completed" : (i === reached && !unsure) || (i === 3 && isOver(run)) ? run.status : "ahead";
  return (
    <ol class="spine" aria-label="Phases">
      {phases.map(([name, detail], i) => (
        <li class={state(i)} aria-current={i === reached && !isOver(run) ? "step" : undefined}>
          <strong>{name}</strong>
          <span>{detail}</span>
        </li>
      ))}
    </ol>
  );
}
