import { eventOf } from "../api/feed";
import type { ModelData, OperationData, ToolData } from "../api/types";
import { line } from "../lib/format";
import { inputLine, scriptOf } from "../scripts/CallInput";
import type { IconName } from "../ui/Icon";
import type { Span } from "./spans";
import { isFault, summary } from "./summary";

/** What a span's events say of it. Until they have been read, it has only what the outline gives. */
export type Description = {
  icon: IconName;
  label: string;
  detail: string;
  failed: boolean;
  start: number;
  end?: number;
  model?: ModelData;
  tool?: ToolData;
  operation?: OperationData;
};

export function describe(span: Span): Description {
  const { first, last, step, start, end } = span;
  const told = last ?? first;
  const failed = Boolean(span.broken || (told && isFault(told)));
  const plain = { icon: span.kind, label: "", detail: told?.event ? summary(told.event) : "", failed, start, end };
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
      const icon = scriptOf(tool?.tool, tool?.input) === undefined ? span.kind : "script";
      return { ...plain, icon, label: tool?.tool ?? "call", detail: inputLine(tool?.tool, tool?.input), tool };
    }
    case "script": {
      const begun = eventOf(first, "operation.started")?.data;
      const operation = begun && { ...begun, ...eventOf(last, "operation.completed", "operation.failed")?.data };
      const label = operation?.name ?? "operation";
      const icon = last?.ties.image ? "image" : label.startsWith("sandbox.") ? "sandbox" : "browser";
      return { ...plain, icon, label, detail: argumentLine(operation?.input), operation };
    }
    case "shield": {
      const status = eventOf(last, "approval.resolved")?.data.status;
      const detail = plain.detail + (span.revoked ? ", since revoked" : "");
      return { ...plain, label: "approval", detail, failed: Boolean(status) && status !== "allowed" };
    }
    case "wait":
      return { ...plain, label: "queue" };
    default:
      return { ...plain, label: last ? "assemble" : "start" };
  }
}

/** An operation's input in one line, less the id of the session or sandbox, which would begin every row. */
function argumentLine(input: unknown): string {
  if (!input || typeof input !== "object") return line(String(input ?? ""));
  const given = Object.entries(input).filter(([name]) => name !== "sessionId" && name !== "id");
  return line(given.map(([, value]) => (typeof value === "string" ? value : JSON.stringify(value))).join(" "));
}

function describeMoment({ kind, first, start }: Span, plain: Description): Description {
  const { category = "", type = "", event } = first ?? {};
  const fields = category === "plugin" ? undefined : event?.data;
  const { durationMs = 0, level, error } = (fields ?? {}) as { durationMs?: number; level?: string; error?: string };
  return {
    icon: kind,
    label: level ?? { http: "request", grant: "refused", log: "log" }[category] ?? type.replace(/^(plugin|run|model)\./, ""),
    detail: plain.detail,
    failed: plain.failed || level === "error" || (category === "http" && Boolean(error)),
    start: category === "run" ? start : start - durationMs,
    end: start + (eventOf(first, "model.retry")?.data.delayMs ?? 0),
  };
}
