import type { Run } from "../api/types";
import { duration, instant } from "../lib/format";
import { withParams } from "../lib/router";
import type { Span } from "../trace/spans";
import { Screenshot } from "./Screenshot";

/** The screenshots of some operations in order, each with a link to its row. */
export function Filmstrip({ run, spans }: { run: Run; spans: Span[] }) {
  return (
    <div class="filmstrip">
      {spans.map(({ id, runId, start, last }) => (
        <figure key={id}>
          <Screenshot runId={runId} hash={last?.ties.image ?? ""} />
          <figcaption>
            <a href={withParams({ tab: "", row: id })} title="Show in the waterfall">
              +{duration(start - instant(run.createdAt))}
            </a>
          </figcaption>
        </figure>
      ))}
    </div>
  );
}
