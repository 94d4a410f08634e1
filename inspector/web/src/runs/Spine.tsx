import type { ComponentChildren } from "preact";
import type { Run } from "../api/types";
import { clock, isOver, plural } from "../lib/format";
import type { Trace } from "../trace/spans";
import { Elapsed } from "../ui/Elapsed";

/** A run's four phases. Each is done, failed, under way, or was not reached. */
export function Spine({ run, trace }: { run: Run; trace: Trace }) {
  const { assembled, requests, calls } = trace.progress(run.id);
  const worked = requests + calls > 0;
  const reached = run.status === "completed" ? 3 : assembled || worked ? 2 : run.startedAt ? 1 : 0;
  const work = [requests > 0 && plural(requests, "model request"), calls > 0 && plural(calls, "tool call")].filter(Boolean);
  const phases: [string, ComponentChildren][] = [
    [
      "Accepted",
      `${clock(run.createdAt).slice(0, 8)}, ${run.parentRunId ? "from a parent run" : run.oneShot ? "from the command line" : "over the API"}`,
    ],
    ["Assembled", assembled ? `${assembled.model}, ${plural(assembled.tools?.length ?? 0, "tool")}` : worked ? "No model" : "–"],
    ["Agent work", work.join(", ") || "–"],
    [
      isOver(run) ? run.status : "Outcome",
      <>
        {isOver(run) ? "after" : `${run.status},`} <Elapsed from={run.createdAt} to={run.finishedAt} />
      </>,
    ],
  ];
  const state = (i: number) => (i < reached ? "completed" : i === reached || (i === 3 && isOver(run)) ? run.status : "ahead");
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
