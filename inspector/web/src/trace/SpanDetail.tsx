import { isOwner } from "../api/client";
import { eventOf, type Feed, streamed } from "../api/feed";
import type { Run } from "../api/types";
import { bytes, duration, instant, money, tokens } from "../lib/format";
import { href, withParams } from "../lib/router";
import { ForkButton } from "../replay/ForkButton";
import { CallInput, scriptOf } from "../scripts/CallInput";
import { Filmstrip } from "../scripts/Filmstrip";
import { Payload } from "../scripts/Payload";
import { Screenshot } from "../scripts/Screenshot";
import { Code } from "../ui/Code";
import { Facts } from "../ui/Facts";
import { Fold } from "../ui/Fold";
import { Id } from "../ui/Id";
import { Problem } from "../ui/Problem";
import { Detail } from "./Detail";
import { describe } from "./describe";
import { RequestDetail } from "./RequestDetail";
import { peakMemory } from "./SpanRow";
import type { Span } from "./spans";

function block(title: string, content: unknown, open = true) {
  if (content === undefined || content === "") return null;
  return (
    <Fold summary={title} open={open}>
      <Code what={title.toLowerCase()} {...(typeof content === "string" ? { text: content } : { value: content })} />
    </Fold>
  );
}

export function SpanDetail({ run, span, feed, zoomed }: { run: Run; span: Span; feed: Feed; zoomed: boolean }) {
  const { step, guest, first, last, deltas = [] } = span;
  const { label, start, end, model, tool, operation } = describe(span);
  feed.need([...deltas, first, last]);
  const entry = guest?.at(-1);
  const pictured = span.children.filter((child) => child.last?.ties.image);
  const memory = peakMemory(span);
  const refusal = eventOf(first, "grant.denied")?.data.message;
  return (
    <Detail
      title={label}
      aside={end !== start && <a href={withParams({ zoom: zoomed ? "" : span.id })}>{zoomed ? "Zoom out" : "Zoom in"}</a>}
    >
      <Problem error={model?.error ?? tool?.error ?? operation?.error ?? refusal ?? step?.error} />
      <Facts
        items={{
          Began: `+${duration(start - instant(run.createdAt))}`,
          Took: end === undefined ? "Still going" : end > start && duration(end - start),
          Model: model?.model,
          "First token": model?.firstTokenMs && duration(model.firstTokenMs),
          Tokens: model?.usage && tokens(model.usage),
          Cost: model?.cost !== undefined && money(model.cost),
          Called: model?.tools?.join(", "),
          Plugin: entry ? <a href={href(["plugins", entry.plugin])}>{entry.plugin}</a> : tool?.plugin,
          Call: tool && <Id value={tool.callId} />,
          Subagent: tool?.subagentRunId && <Id value={tool.subagentRunId} to={href(["runs", tool.subagentRunId])} />,
          Failure: tool?.reason?.replace("_", " "),
          Module: entry && <Id value={entry.module} />,
          Sandbox: entry && (guest?.some((call) => call.fresh) ? "Started for this call" : "Already started"),
          "Peak memory": memory > 0 && bytes(memory),
          "Host calls": entry && `${entry.cut ? "More than " : ""}${entry.steps.length}`,
          Subject: step?.subject,
        }}
      />
      <ForkButton run={run} spot={{ runId: span.runId, callId: tool?.callId, turn: model?.purpose ? undefined : model?.turn }} />
      {block("Reply", model?.text ?? streamed(deltas))}
      {block("Summary", eventOf(first, "context.compacted")?.data.text)}
      {model?.record && !isOwner() && <RequestDetail runId={span.runId} record={model.record} />}
      {operation?.image && <Screenshot runId={span.runId} hash={operation.image} />}
      {tool?.input !== undefined && (
        <Fold summary={scriptOf(tool.tool, tool.input) === undefined ? "Input" : "Script"} open>
          <CallInput tool={tool.tool} input={tool.input} error={tool.error} />
        </Fold>
      )}
      {block("Output", tool?.output)}
      {pictured.length > 0 && (
        <Fold summary={`Screenshots (${pictured.length})`} open>
          <Filmstrip run={run} spans={pictured} />
        </Fold>
      )}
      {Object.entries({ Input: operation?.input, Output: operation?.output }).map(
        ([title, content]) =>
          content !== undefined && (
            <Fold key={title} summary={title} open>
              <Payload what={title.toLowerCase()} content={content} />
            </Fold>
          ),
      )}
      {block("Stack", tool?.stack)}
      {block("Request", step?.request)}
      {block("Response", step?.response)}
      {!model && !tool && !operation && [first, last].map((e) => e?.event && block(e.type, e.event.data, !step))}
    </Detail>
  );
}
