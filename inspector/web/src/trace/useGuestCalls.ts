import { useEffect, useRef } from "preact/hooks";
import { get, isOwner } from "../api/client";
import type { GuestCalls } from "../api/types";
import { useRedraw } from "../lib/cell";
import { href } from "../lib/router";
import { addGuestCalls, type Span, type Trace } from "./spans";

/** Reads the records of finished tool calls into their spans, each once. */
export function useGuestCalls(trace: Trace, spans: Span[]) {
  const asked = useRef(new WeakSet<Span>());
  const redraw = useRedraw();
  useEffect(() => {
    for (const span of spans) {
      if (span.kind !== "tool" || !span.tool || span.end === undefined || asked.current.has(span) || isOwner()) continue;
      asked.current.add(span);
      get<GuestCalls>(href(["api", "runs", span.runId, "calls", span.tool.callId])).then(
        ({ calls }) => {
          addGuestCalls(span, calls);
          trace.records++;
          redraw();
        },
        () => asked.current.delete(span),
      );
    }
  });
}
