import { Fragment } from "preact";
import { isOwner } from "../api/client";
import { useSetup } from "../api/routes";
import type { Message, Run, Screenshot } from "../api/types";
import { isOver } from "../lib/format";
import { Fold } from "../ui/Fold";
import { Parts } from "../ui/Parts";
import { RunFooter } from "./RunFooter";
import { ToolCall } from "./ToolCall";

type Props = { messages: Message[]; runs: Run[]; shots: Screenshot[]; latest: boolean };

/** A run with no stored message. One that has completed without any was the host's own, which is all that an owner can tell. */
function Untold({ run }: { run: Run }) {
  const { data, error } = useSetup(run);
  if (!data && !error && !isOwner()) return null;
  return (
    <>
      {data?.errand || (isOwner() && run.status === "completed") ? (
        <p class="errand muted">A run that the host started: {run.message}</p>
      ) : (
        <div class="message user">
          <p class="verbatim">{run.message}</p>
        </div>
      )}
      <RunFooter id={run.id} run={run} />
    </>
  );
}

/** Stored messages, with each tool's result under its call, and each run's outcome after its last message. */
export function History({ messages, runs, shots, latest }: Props) {
  const results = new Map(messages.map((m) => [m.callId, m]));
  const called = new Set(messages.flatMap((m) => m.calls?.map((call) => call.id) ?? []));
  const told = new Set(messages.map((m) => m.runId));
  // A run's message is stored when it starts, which a queued one has not, and a failed one may never have.
  const untold = runs.filter((run, i) => latest && !told.has(run.id) && (i === 0 || !isOver(run))).reverse();

  function message(m: Message) {
    const run = runs.find((r) => r.id === m.runId);
    if (m.role === "tool") return !called.has(m.callId ?? "") && <ToolCall runId={m.runId} result={m} />;
    if (m.notice) return <p class="errand muted">The agent was told: {m.content?.[0]?.text?.replace(/<\/?notice>/g, "")}</p>;
    if (m.role === "user") {
      return (
        <div class="message user">
          <Parts content={m.content} as="plain" />
        </div>
      );
    }
    return (
      <div class="message assistant">
        {m.thinking && (
          <Fold summary="Thinking">
            <p class="verbatim muted">{m.thinking}</p>
          </Fold>
        )}
        <Parts content={m.content} as="markdown" />
        {m.calls?.map((call) => (
          <ToolCall
            key={call.id}
            runId={m.runId}
            call={call}
            result={results.get(call.id)}
            status={run?.status}
            shots={shots.filter((shot) => shot.callId === call.id)}
          />
        ))}
      </div>
    );
  }

  return (
    <>
      {messages.map((m, i) => (
        <Fragment key={m.position}>
          {message(m)}
          {messages[i + 1]?.runId !== m.runId && <RunFooter id={m.runId} run={runs.find((r) => r.id === m.runId)} />}
        </Fragment>
      ))}
      {untold.map((run) => (
        <Untold key={run.id} run={run} />
      ))}
    </>
  );
}
