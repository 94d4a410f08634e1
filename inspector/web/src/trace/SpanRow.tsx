import { bytes, duration } from "../lib/format";
import { Icon } from "../ui/Icon";
import type { Axis } from "./axis";
import { describe } from "./describe";
import type { Span } from "./spans";

export type Row = { span: Span; depth: number; open: boolean };

/** A span that goes on reaches to latest. */
type Props = { row: Row; latest: number; axis: Axis; attributes: object; onToggle: () => void };

export const peakMemory = (span: Span) => Math.max(0, ...(span.guest ?? []).map((call) => call.memoryBytes ?? 0));

export function SpanRow({ row: { span, depth, open }, latest, axis, attributes, onToggle }: Props) {
  const told = describe(span);
  const length = (told.end ?? latest) - told.start;
  const [from, to] = [axis.place(told.start), axis.place(told.start + length)];
  const shown = told.start <= axis.end && told.start + length >= axis.start;
  const percent = (share: number) => `${Math.max(0, Math.min(100, 100 * share))}%`;
  const opens = span.children.length > 0 || (span.kind === "tool" && !span.guest && !open);
  const firstToken = told.model?.firstTokenMs;
  const memory = peakMemory(span);
  const toggle = (e: Event) => {
    e.stopPropagation();
    onToggle();
  };
  return (
    <div
      class={`row span-row kind-${span.kind} ${told.failed ? "fault" : ""}`}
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
        <Icon name={told.icon} />
        <b>{told.label}</b>
        <span class="cut">{told.detail}</span>
        {memory > 0 && <small title="Peak memory">{bytes(memory)}</small>}
      </span>
      <span class="span-time">{length > 0 && duration(length)}</span>
      <span class="track">
        {shown && (
          <span
            class={`span-bar ${span.end === undefined ? "open" : ""} ${axis.squeezed && (span.kind === "shield" || span.kind === "wait") ? "squeezed" : ""}`}
            style={{ left: percent(from), width: percent(to - from) }}
          >
            {firstToken && (
              <span
                title={`First token after ${duration(firstToken)}`}
                style={{ width: percent((axis.place(span.start + firstToken) - from) / (to - from)) }}
              />
            )}
          </span>
        )}
      </span>
    </div>
  );
}
