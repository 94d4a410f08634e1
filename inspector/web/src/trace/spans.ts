import type { Known } from "../api/live";
import type { AssembledData, GuestCall, HostStep, ModelData, ToolData } from "../api/types";
import { instant, line } from "../lib/format";
import type { IconName } from "../ui/Icon";
import { isFault, summary } from "./summary";

/** A row of the waterfall. Times are in milliseconds since 1970. */
export type Span = {
  id: string;
  kind: IconName;
  label: string;
  detail: string;
  runId: string;
  start: number;
  /** Absent while it goes on. */
  end?: number;
  failed?: boolean;
  children: Span[];
  /** The event that began it, and the one that ended it. */
  first?: Known;
  last?: Known;
  model?: ModelData;
  tool?: ToolData;
  step?: HostStep;
  /** What went on inside a tool, once that has been read. */
  guest?: GuestCall[];
};

type Progress = { assembled?: AssembledData; stack?: string; requests: number; calls: number; assembly?: Span; request?: Span };

const kinds: Record<string, IconName> = { http: "globe", grant: "denied", log: "log", plugin: "plugin" };

/** The spans of a run and its subagents, built an event at a time. */
export class Trace {
  readonly roots: Span[] = [];
  /** The tool calls, by their id. */
  readonly calls = new Map<string, Span>();
  /** The time of the latest event that is drawn. */
  latest = 0;
  /** How many records of calls have been added. */
  records = 0;
  private runs = new Map<string, Progress>();
  private approvals = new Map<string, Span>();
  /** The call that each subagent's run is inside. */
  private parents = new Map<string, Span>();
  /** The call that each run is in, since a plugin's own events do not name theirs. */
  private open = new Map<string, Span>();

  static start = () => new Trace();
  static add = (trace: Trace, e: Known) => trace.add(e);

  progress(runId: string): Progress {
    const known = this.runs.get(runId) ?? { requests: 0, calls: 0 };
    this.runs.set(runId, known);
    return known;
  }

  private begin(e: Known, kind: IconName, label: string, detail: string, inside?: Span): Span {
    const start = instant(e.timestamp);
    const span: Span = { id: String(e.sequence), kind, label, detail, runId: e.runId, start, children: [], first: e };
    ((inside ?? this.parents.get(e.runId))?.children ?? this.roots).push(span);
    this.latest = Math.max(this.latest, start);
    return span;
  }

  private finish(span: Span | undefined, e: Known, failed: boolean) {
    if (!span || span.end !== undefined) return;
    Object.assign(span, { end: instant(e.timestamp), last: e, failed });
    this.latest = Math.max(this.latest, span.end ?? 0);
  }

  private add(e: Known) {
    const run = this.progress(e.runId);
    switch (e.type) {
      case "run.queued":
      case "run.waiting":
        return;
      case "approval.revoked": {
        // It may come days after the run, and a row of its own would stretch the time axis that far.
        const span = this.approvals.get(e.data.approvalId);
        if (span) span.detail += ", since revoked";
        return;
      }
      case "model.delta":
        if (run.request?.model) run.request.model.text = (run.request.model.text ?? "") + (e.data.text ?? "");
        return;
      case "run.started":
        run.assembly = this.begin(e, "dot", "start", line(e.data.message));
        return;
      case "run.assembled":
        run.assembled = e.data;
        if (run.assembly) Object.assign(run.assembly, { label: "assemble", detail: summary(e) });
        return this.finish(run.assembly, e, false);
      case "model.started":
        this.finish(run.request, e, true);
        run.requests++;
        run.request = this.begin(e, "model", e.data.purpose ?? `turn ${e.data.turn}`, e.data.model ?? "");
        run.request.model = { ...e.data };
        return;
      case "model.completed":
      case "model.failed":
        // The request's record is kept, and not the reply's.
        if (run.request) run.request.model = { ...e.data, record: run.request.model?.record };
        return this.finish(run.request, e, e.type === "model.failed");
      case "tool.started":
      case "tool.completed":
      case "tool.failed":
        this.finish(run.assembly, e, false);
        return this.addCall(e, run);
      case "approval.requested": {
        this.finish(run.assembly, e, false);
        // A subagent's approval is an event of the root run.
        const inside = this.calls.get(e.data.callId) ?? this.parents.get(e.data.subagentRunId ?? "");
        this.approvals.set(e.data.approvalId, this.begin(e, "shield", "approval", summary(e), inside));
        return;
      }
      case "approval.resolved": {
        const span = this.approvals.get(e.data.approvalId);
        if (span) span.detail = summary(e);
        return this.finish(span, e, e.data.status !== "allowed");
      }
      case "run.completed":
      case "run.failed":
      case "run.cancelled":
        run.stack = e.data.stack;
        this.finish(run.assembly, e, e.type === "run.failed");
        this.finish(run.request, e, e.type === "run.failed");
        return this.addMoment(e, run);
      case "run.resumed":
        this.finish(run.request, e, true);
        return this.addMoment(e, run);
      default:
        return this.addMoment(e, run);
    }
  }

  private addCall(e: Known & { data: ToolData }, run: Progress) {
    const { callId, tool, input, subagentRunId } = e.data;
    let span = this.calls.get(callId);
    if (!span) {
      span = this.begin(e, subagentRunId ? "agent" : "tool", tool, line(JSON.stringify(input)));
      this.calls.set(callId, span);
      run.calls++;
    }
    span.tool = { ...span.tool, ...e.data };
    if (subagentRunId) this.parents.set(subagentRunId, span);
    if (e.type === "tool.started") {
      this.open.set(e.runId, span);
    } else {
      this.open.delete(e.runId);
      this.finish(span, e, e.type === "tool.failed");
    }
  }

  /** Adds an event that has no later one to end it. */
  private addMoment(e: Known, run: Progress) {
    const own = e.category === "plugin";
    const {
      callId = "",
      durationMs = 0,
      level,
      error,
    } = own ? {} : (e.data as { callId?: string; durationMs?: number; level?: string; error?: string });
    // A fallback comes between two requests.
    const inRequest = e.category === "model" && e.type !== "model.fallback";
    const inside = inRequest ? run.request : own ? this.open.get(e.runId) : this.calls.get(callId);
    if (e.type === "model.retry" && inside?.model) inside.model.text = "";
    const label = level ?? { http: "request", grant: "refused" }[e.category] ?? e.type.replace(/^(plugin|run|model)\./, "");
    const span = this.begin(e, kinds[e.category] ?? "dot", label, summary(e), inside);
    span.end = span.start + (e.type === "model.retry" ? (e.data.delayMs ?? 0) : 0);
    span.failed = isFault(e) || level === "error" || (e.category === "http" && Boolean(error));
    if (e.category !== "run") span.start -= durationMs;
  }
}

/**
 * Adds a tool's host calls to its span. A record has the time at which each ended, so
 * each is drawn from the end of the one before. One that has an event joins that event's row.
 */
export function addGuestCalls(span: Span, calls: GuestCall[]) {
  span.guest = calls;
  const told = span.children.filter((child) => ["globe", "denied", "plugin"].includes(child.kind));
  for (const [n, call] of calls.entries()) {
    let start = instant(call.startedAt);
    for (const [i, step] of call.steps.entries()) {
      const end = instant(step.endedAt);
      const same = told.findLast((child) => !child.step && child.end !== undefined && child.end >= start && child.end <= end);
      if (same) {
        same.step = step;
      } else {
        const row = { label: step.op, detail: line(step.subject), failed: Boolean(step.error), step, start, end };
        span.children.push({ ...row, id: `${span.id}.${n}.${i}`, kind: "host", runId: span.runId, children: [] });
      }
      start = end;
    }
  }
  span.children.sort((a, b) => (a.end ?? a.start) - (b.end ?? b.start));
}
