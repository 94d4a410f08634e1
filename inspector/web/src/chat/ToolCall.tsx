import type { Call, Message } from "../api/types";
import { line } from "../lib/format";
import { href } from "../lib/router";
import { Code } from "../ui/Code";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Parts } from "../ui/Parts";
import { Status } from "../ui/Status";

/** A call and its result. Either can be missing at the edge of a page. The status is the run's. */
export function ToolCall({ runId, call, result, status }: { runId: string; call?: Call; result?: Message; status?: string }) {
  const state = result ? (result.isError ? "failed" : "completed") : status;
  return (
    <Fold
      class="boxed tool-call"
      summary={
        <>
          <Icon name="tool" />
          <b class="mono">{call?.name ?? "result"}</b>
          {result?.isError ? (
            <span class="cut row-error grow">{line(result.content?.[0]?.text)}</span>
          ) : (
            <span class="cut muted mono grow">{line(JSON.stringify(call?.input))}</span>
          )}
          {state && <Status status={state} />}
        </>
      }
    >
      {call && <small>Input</small>}
      {call && <Code what="the input" value={call.input} />}
      {result && <small>{result.isError ? "Error" : "Result"}</small>}
      {result && <Parts content={result.content} as="code" />}
      <a href={href(["runs", runId], { row: call?.id ?? result?.callId })}>Show in the waterfall</a>
    </Fold>
  );
}
