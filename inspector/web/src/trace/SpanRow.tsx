import { bytes, duration } from "../lib/format";
import { Icon } from "../ui/Icon";
import type { Span } from "./spans";

export type Row = { span: Span; depth: number; open: boolean };

/** The track shows the time from start to end. A span that goes on reaches to latest. */
type Props = { row: Row; latest: number; start: number; end: number; attributes: object; onToggle: () => void };

export const peakMemory = (span: Span) => Math.max(0, ...(span.guest ?? []).map((call) => call.memoryBytes ?? 0));

export function SpanRow({ row: { span, depth, open }, latest, start, end, attributes, onToggle }: Props) {
  const length = (span.end ?? latest) - span.start;
  const [from, to] = [Math.max(start, span.start), Math.min(end, span.start + length)];
  const percent = (part: number, whole: number) => `${Math.max(0, Math.min(100, (100 * part) / whole))}%`;
  const opens = span.children.length > 0 || (span.kind === "tool" && !span.guest && !open);
  const firstToken = span.model?.firstTokenMs;
  const memory = peakMemory(span);
  const toggle = (e: Event) => {
    e.stopPropagation();
    onToggle();
  };
  return (
    <div
      class={`row span-row kind-${span.kind} ${span.failed ? "fault" : ""}`}
      role="treeitem"
      tabIndex={-1}
      aria-level={depth + 1}
      aria-expanded={opens ? open : undefined}
      {...attributes}
    >
      <span class="span-name" style={{ "--depth": depth }}>
        <span class="twisty" aria-hidden="true" onClick={opens ? toggle : undefined}>
          {opens && <Icon name="chevron" />}
        </span>
        <Icon name={span.kind} />
        <b>{span.label}</b>
        <span class="cut">{span.detail}</span>
        {memory > 0 && <small title="Peak memory">{bytes(memory)}</small>}
      </span>
      <span class="span-time">{length > 0 && duration(length)}</span>
      <span class="track">
        {to >= from && (
          <span
            class={`span-bar ${span.end === undefined ? "open" : ""}`}
            style={{ left: percent(from - start, end - start), width: percent(to - from, end - start) }}
          >
            {firstToken && (
              <span
                title={`First token after ${duration(firstToken)}`}
                style={{ width: percent(span.start + firstToken - from, to - from) }}
              />
            )}
          </span>
        )}
      </span>
    </div>
  );
}
