import type { RunTrace, TracedCall } from "../api/types";
import { changesRuns, useQuery } from "../api/useQuery";
import { duration } from "../lib/format";
import { href, useRoute, withParams } from "../lib/router";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";

const tone = (call: TracedCall) => (call.outcome === "completed" ? "completed" : call.outcome === "open" ? "running" : "failed");

const notes = (call: TracedCall) =>
  [
    call.approval ? `approval ${call.approval}` : call.denial,
    call.refusals && `${call.refusals} refused`,
    call.restarts && "restarted",
  ]
    .filter(Boolean)
    .join(", ");

/** A run's own tool calls, in order. */
export function CallTrace({ id }: { id: string }) {
  const after = useRoute().param("after");
  const { data, error } = useQuery<RunTrace>(href(["api", "runs", id, "trace"], { after }), { on: changesRuns });
  const pages = (
    <span>
      {after && <a href={withParams({ after: "" })}>First calls</a>}{" "}
      {data?.next && <a href={withParams({ after: data.next })}>Later calls</a>}
    </span>
  );
  return (
    <Section title="Calls" aside={pages}>
      {!data ? (
        <Pending error={error} />
      ) : !data.calls?.length ? (
        <p class="muted">There are none.</p>
      ) : (
        <ol class="lens-calls">
          {data.calls.map((call) => (
            <li key={call.callId}>
              <span class="muted">{call.number}</span>
              <a class="cut" href={href(["runs", id], { row: call.callId })}>
                {call.parentCallId && "↳ "}
                {call.tool}
              </a>
              <span class={`status ${tone(call)}`}>{call.outcome.replace("_", " ")}</span>
              <span class="muted">{call.durationMs && duration(call.durationMs)}</span>
              <span class="muted">
                {notes(call)}{" "}
                {call.subagentRunId && <a href={href(["runs", call.subagentRunId], { tab: "summary" })}>subagent</a>}
              </span>
            </li>
          ))}
        </ol>
      )}
    </Section>
  );
}
