import type { ModelRequest, SentMessage } from "../api/types";
import { useQuery } from "../api/useQuery";
import { line } from "../lib/format";
import { href } from "../lib/router";
import { Code } from "../ui/Code";
import { Fold } from "../ui/Fold";
import { Parts } from "../ui/Parts";
import { Pending } from "../ui/Pending";

const named = (name: string, preview: string | undefined) => (
  <>
    <b>{name}</b> <span class="cut muted">{line(preview)}</span>
  </>
);

function preview({ content, calls }: SentMessage): string | undefined {
  return content?.[0]?.text || JSON.stringify(content?.[0]?.json) || calls?.map((call) => call.name).join(", ");
}

/** All that a model was sent. */
export function RequestDetail({ runId, record }: { runId: string; record: string }) {
  const { data, error } = useQuery<ModelRequest>(href(["api", "runs", runId, "requests", record]), { fixed: true });
  if (!data) return <Pending error={error} />;
  return (
    <>
      <Fold summary="Prompt" open>
        {data.system ? <Code what="the prompt" text={data.system} verbatim /> : <p class="muted">There was none.</p>}
      </Fold>
      <Fold summary={`Messages (${data.messages.length})`} open>
        {data.messages.map((m) => (
          <Fold class="boxed" summary={named(m.role, preview(m))}>
            {m.thinking && <p class="verbatim muted">{m.thinking}</p>}
            <Parts content={m.content} as="code" />
            {m.calls && <Code what="the calls" value={m.calls} />}
          </Fold>
        ))}
      </Fold>
      {data.context && (
        <Fold summary="Context" open>
          <Parts content={data.context} as="code" />
        </Fold>
      )}
      <Fold summary={`Tools (${data.tools.length})`}>
        {data.tools.map((tool) => (
          <Fold key={tool.name} class="boxed" summary={named(tool.name, tool.description)}>
            <Code what="the tool" value={tool} />
          </Fold>
        ))}
      </Fold>
      <Fold summary="The request as JSON">
        <Code what="the request" value={data} />
      </Fold>
    </>
  );
}
