import type { Known } from "../api/live";
import { count, duration, line, plural, tokens } from "../lib/format";
import { inputLine } from "../scripts/CallInput";

/** An event's data in one line. */
export function summary(e: Known): string {
  switch (e.type) {
    case "run.queued":
    case "run.started":
    case "run.resumed":
      return line(e.data.message);
    case "run.assembled":
      return `${e.data.model}, ${plural(e.data.tools?.length ?? 0, "tool")}`;
    case "run.completed":
    case "run.failed":
    case "run.cancelled":
      return line(e.data.error ?? e.data.output);
    case "model.started":
      return `${e.data.purpose ?? `turn ${e.data.turn}`}, ${e.data.model}`;
    case "model.delta":
      return line(e.data.text);
    case "model.completed":
      return [duration(e.data.durationMs ?? 0), e.data.usage && tokens(e.data.usage)].filter(Boolean).join(" · ");
    case "model.retry":
      return `in ${duration(e.data.delayMs ?? 0)}, after: ${line(e.data.error)}`;
    case "model.fallback":
      return `to ${e.data.model}, after: ${line(e.data.error)}`;
    case "model.warning":
    case "model.failed":
    case "output.rejected":
      return line(e.data.error ?? e.data.message);
    case "tool.started":
    case "approval.requested":
    case "run.waiting":
      return `${e.data.tool} ${inputLine(e.data.tool, e.data.input)}`;
    case "tool.completed":
    case "tool.failed":
      return `${e.data.tool} → ${line(e.data.error ?? e.data.output)}`;
    case "operation.started":
      return `${e.data.name} ${line(JSON.stringify(e.data.input))}`;
    case "operation.completed":
    case "operation.failed":
      return `${e.data.name} → ${line(e.data.error ?? e.data.output)}`;
    case "approval.resolved":
      return `${e.data.tool} ${e.data.status}${e.data.decision === "allow_always" ? " always" : ""}${e.data.decidedBy ? ` by ${e.data.decidedBy}` : ""}`;
    case "approval.revoked":
      return `${e.data.tool} is no longer always allowed`;
    case "context.compacted":
      return `${plural(e.data.messages, "message")}, from about ${count(e.data.tokensBefore)} tokens to ${count(e.data.tokensAfter)}`;
    case "guidance.loaded":
      return plural(e.data.summary.changes, "earlier change");
    case "guidance.changed":
      return [e.data.op, e.data.by].filter(Boolean).join(" by ");
    case "guidance.prepared":
      return `${e.data.accepted ?? 0} accepted, ${e.data.refused ?? 0} refused`;
    case "guidance.hook.completed":
    case "guidance.hook.failed":
      return [e.data.effect?.hook, e.data.effect?.form, e.data.effect?.target].filter(Boolean).join(" ");
    case "hook.completed":
    case "skill.loaded":
      return e.data.name;
    case "http.completed":
      return `${e.data.method} ${e.data.target} → ${e.data.status ?? line(e.data.error)}`;
    case "grant.denied":
      return `${e.data.kind} ${line(e.data.target)}`;
    case "schedule.fired":
      return `${e.data.scheduleId}, ${e.data.manual ? "by hand" : `due ${new Date(e.data.due).toLocaleString()}`}`;
    case "webhook.received":
      return `${e.data.name}: ${line(e.data.eventId)}`;
    case "delivery.completed":
    case "delivery.failed":
      return `${e.data.name}, attempt ${e.data.attempt} → ${e.data.status ?? "no answer"}`;
    case "log.written":
    case "resources.lost":
      return line(e.data.message);
    case "policy.failed":
    case "context.skipped":
    case "subscriber.failed":
      return `${e.data.name}: ${line(e.data.error)}`;
    default:
      return line(JSON.stringify((e as { data: unknown }).data));
  }
}

export const isFault = (e: { category: string; type: string }) =>
  e.category !== "plugin" && /\.(failed|denied|rejected|skipped|retry|fallback|lost)$/.test(e.type);
