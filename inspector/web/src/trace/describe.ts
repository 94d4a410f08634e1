import { eventOf } from "../api/feed";
import type { ModelData, ToolData } from "../api/types";
import { line } from "../lib/format";
import type { Span } from "./spans";
import { isFault, summary } from "./summary";

/** What a span's events say of it. Until they have been read, it has only what the outline gives. */
export type Description = {
  label: string;
  detail: string;
  failed: boolean;
  start: number;
  end?: number;
  model?: ModelData;
  tool?: ToolData;
};

export function describe(span: Span): Description {
  const { first, last, step, start, end } = span;
  const told = last ?? first;
  const failed = Boolean(span.broken || (told && isFault(told)));
  const plain = { label: "", detail: told?.event ? summary(told.event) : "", failed, start, end };
  if (!first) return { ...plain, label: step?.op ?? "", detail: line(step?.subject), failed: Boolean(step?.error) };
  if (span.moment) return describeMoment(span, plain);
  switch (span.kind) {
    case "model": {
      const asked = eventOf(first, "model.started")?.data;
      if (!asked) return { ...plain, label: "turn", detail: "" };
      // The request's record is kept, and not the reply's.
      const model = { ...asked, ...eventOf(last, "model.completed", "model.failed")?.data, record: asked.record };
      return { ...plain, label: asked.purpose ?? `turn ${asked.turn}`, detail: asked.model ?? "", model };
    }
    case "tool":
    case "agent": {
      const [begun, ended] = [first, last].map((e) => eventOf(e, "tool.started", "tool.completed", "tool.failed")?.data);
      const tool = begun && { ...begun, ...ended };
      return { ...plain, label: tool?.tool ?? "call", detail: line(JSON.stringify(tool?.input)), tool };
    }
    case "shield": {
      const status = eventOf(last, "approval.resolved")?.data.status;
      const detail = plain.detail + (span.revoked ? ", since revoked" : "");
      return { ...plain, label: "approval", detail, failed: Boolean(status) && status !== "allowed" };
    }
    default:
      return { ...plain, label: last ? "assemble" : "start" };
  }
}

function describeMoment({ first, start }: Span, plain: Description): Description {
  const { category = "", type = "", event } = first ?? {};
  const fields = category === "plugin" ? undefined : event?.data;
  const { durationMs = 0, level, error } = (fields ?? {}) as { durationMs?: number; level?: string; error?: string };
  return {
    label: level ?? { http: "request", grant: "refused", log: "log" }[category] ?? type.replace(/^(plugin|run|model)\./, ""),
    detail: plain.detail,
    failed: plain.failed || level === "error" || (category === "http" && Boolean(error)),
    start: category === "run" ? start : start - durationMs,
    end: start + (eventOf(first, "model.retry")?.data.delayMs ?? 0),
  };
}
