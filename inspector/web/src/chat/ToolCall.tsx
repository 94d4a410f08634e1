import type { Call, Message } from "../api/types";
import { line } from "../lib/format";
import { Code } from "../ui/Code";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Parts } from "../ui/Parts";
import { Status } from "../ui/Status";

/** A call and its result. Either can be missing at the edge of a page. The status is the run's. */
export function ToolCall({ call, result, status }: { call?: Call; result?: Message; status?: string }) {
  const state = result ? (result.isError ? "failed" : "completed") : status;
  return (
    <Fold
      class="boxed tool-call"
      summary={
        <>
          <Icon name="tool" />
          <b class="mono">{call?.name ?? "result"}</b>
          <span class="cut muted mono grow">{line(JSON.stringify(call?.input))}</span>
          {state && <Status status={state} />}
        </>
      }
    >
      {call && <small>Input</small>}
      {call && <Code what="the input" value={call.input} />}
      {result && <small>{result.isError ? "Error" : "Result"}</small>}
      {result && <Parts content={result.content} as="code" />}
    </Fold>
  );
}
