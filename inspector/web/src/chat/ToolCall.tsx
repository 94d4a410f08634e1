import type { Call, Message, Screenshot as Shot } from "../api/types";
import { line } from "../lib/format";
import { href } from "../lib/router";
import { CallInput, inputLine, scriptOf } from "../scripts/CallInput";
import { Screenshot } from "../scripts/Screenshot";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Parts } from "../ui/Parts";
import { Status } from "../ui/Status";

type Props = { runId: string; call?: Call; result?: Message; status?: string; shots?: Shot[] };

/** A call and its result. Either can be missing at the edge of a page. The status is the run's. */
export function ToolCall({ runId, call, result, status, shots = [] }: Props) {
  const state = result ? (result.isError ? "failed" : "completed") : status;
  const error = result?.isError ? result.content?.[0]?.text : undefined;
  const scripted = scriptOf(call?.name, call?.input) !== undefined;
  return (
    <>
      <Fold
        class="boxed tool-call"
        summary={
          <>
            <Icon name={scripted ? "script" : "tool"} />
            <b class="mono">{call?.name ?? "result"}</b>
            <span class="cut muted mono grow">{line(error) || inputLine(call?.name, call?.input)}</span>
            {state && <Status status={state} />}
          </>
        }
      >
        {call && <small>{scripted ? "Script" : "Input"}</small>}
        {call && <CallInput tool={call.name} input={call.input} error={error} />}
        {result && <small>{result.isError ? "Error" : "Result"}</small>}
        {result && <Parts content={result.content} as="code" />}
        <a href={href(["runs", runId], { row: call?.id ?? result?.callId })}>Show in the waterfall</a>
      </Fold>
      {shots.length > 0 && (
        <div class="filmstrip">
          {shots.map((shot) => (
            <Screenshot key={shot.sequence} runId={runId} hash={shot.image} />
          ))}
        </div>
      )}
    </>
  );
}
