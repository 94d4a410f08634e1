import { useEffect, useRef } from "preact/hooks";
import { get, isOwner } from "../api/client";
import type { GuestCalls } from "../api/types";
import { useRedraw } from "../lib/cell";
import { href } from "../lib/router";
import { addGuestCalls, type Span, type Trace } from "./spans";

/** The most calls that the server takes at once. */
const batch = 50;

/** Reads the records of finished tool calls into their spans, each once. */
export function useGuestCalls(trace: Trace, spans: Span[]) {
  const asked = useRef(new WeakSet<Span>());
  const redraw = useRedraw();
  useEffect(() => {
    const due = spans.filter((span) => span.kind === "tool" && span.end !== undefined && !asked.current.has(span));
    const runId = due[0]?.runId;
    if (!runId || isOwner()) return;
    // Those of other runs follow, when these have been drawn.
    const some = due.filter((span) => span.runId === runId).slice(0, batch);
    for (const span of some) asked.current.add(span);
    get<GuestCalls>(href(["api", "runs", runId, "calls", some.map((span) => span.id).join()])).then(
      ({ calls }) => {
        const of = (span: Span) => calls.filter((call) => call.callId === span.id);
        for (const span of some) addGuestCalls(span, of(span));
        trace.records++;
        redraw();
      },
      () => {
        for (const span of some) asked.current.delete(span);
      },
    );
  });
}
