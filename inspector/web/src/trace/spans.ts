import type { Entry } from "../api/feed";
import type { GuestCall, HostStep } from "../api/types";
import { instant } from "../lib/format";
import type { IconName } from "../ui/Icon";

/** A row of the waterfall. It is placed by the outline alone. Times are in milliseconds since 1970. */
export type Span = {
  /** That of its call, or else the sequence of its first event. */
  id: string;
  kind: IconName;
  runId: string;
  start: number;
  /** Absent while it goes on. */
  end?: number;
  children: Span[];
  /** The event that began it, and the one that ended it. */
  first?: Entry;
  last?: Entry;
  /** Set when something else ended it, as a crash does a request. */
  broken?: boolean;
  /** Set when one event tells of all of it. */
  moment?: boolean;
  revoked?: boolean;
  /** What a request has streamed since it last started over. */
  deltas?: Entry[];
  step?: HostStep;
  /** What went on inside a tool, once that has been read. */
  guest?: GuestCall[];
};

type Progress = {
  requests: number;
  calls: number;
  /** The latest event of each of these kinds. */
  assembled?: Entry;
  guidance?: Entry;
  outcome?: Entry;
  /** The latest span of each of these kinds. */
  queue?: Span;
  assembly?: Span;
  request?: Span;
  /** The calls that it is in, the innermost last, since some events do not name theirs. */
  open: Span[];
};

const kinds: Record<string, IconName> = { http: "globe", grant: "denied", log: "log", plugin: "plugin", guidance: "goal" };

/** A call, or the operation that its script is in. */
function innermost(call: Span | undefined): Span | undefined {
  const last = call?.children.at(-1);
  return last?.kind === "script" && last.end === undefined ? last : call;
}

/** The spans of a run and its subagents, built an event at a time. */
export class Trace {
  readonly roots: Span[] = [];
  /** The time in the queue and the approvals, in order. */
  readonly waits: Span[] = [];
  /** The operations that took a screenshot, in order. */
  readonly pictured: Span[] = [];
  /** The time of the latest event that is drawn. */
  latest = 0;
  /** How many records of calls have been added. */
  records = 0;
  private runs = new Map<string, Progress>();
  /** The tool calls, operations and approvals, by their ids. */
  private named = new Map<string | undefined, Span>();
  /** The call that each subagent's run is inside. */
  private parents = new Map<string | undefined, Span>();

  static start = () => new Trace();
  static add = (trace: Trace, e: Entry) => trace.add(e);

  progress(runId: string): Progress {
    const known = this.runs.get(runId) ?? { requests: 0, calls: 0, open: [] };
    this.runs.set(runId, known);
    return known;
  }

  private begin(e: Entry, kind: IconName, inside?: Span): Span {
    const span: Span = { id: String(e.sequence), kind, runId: e.runId, start: e.time, children: [], first: e };
    ((inside ?? this.parents.get(e.runId))?.children ?? this.roots).push(span);
    this.latest = Math.max(this.latest, e.time);
    return span;
  }

  /** Ends a span with an event of its own, or else says whether the event that ends it broke it. */
  private finish(span: Span | undefined, e: Entry, how: "own" | "broken" | "passed" = "own") {
    if (!span || span.end !== undefined) return;
    span.end = e.time;
    if (how === "own") span.last = e;
    else span.broken = how === "broken";
    this.latest = Math.max(this.latest, e.time);
  }

  private add(e: Entry) {
    const run = this.progress(e.runId);
    const { callId, approvalId, subagentRunId, operationId } = e.ties;
    if (e.category === "guidance") run.guidance = e;
    switch (e.type) {
      case "run.queued":
        if (this.parents.has(e.runId)) return;
        run.queue = this.begin(e, "wait");
        this.waits.push(run.queue);
        return;
      case "run.waiting":
        return;
      case "delivery.completed":
      case "delivery.failed":
        // A retry may come a day after the run, and its row would stretch the time axis that far.
        return;
      case "approval.revoked": {
        // It may come days after the run, and a row of its own would stretch the time axis that far.
        const span = this.named.get(approvalId);
        if (span) span.revoked = true;
        return;
      }
      case "model.delta":
        run.request?.deltas?.push(e);
        return;
      case "run.started":
        this.finish(run.queue, e, "passed");
        run.assembly = this.begin(e, "dot");
        return;
      case "run.assembled":
        run.assembled = e;
        return this.finish(run.assembly, e);
      case "model.started":
        this.finish(run.request, e, "broken");
        run.requests++;
        run.request = this.begin(e, "model");
        run.request.deltas = [];
        return;
      case "model.completed":
      case "model.failed":
        if (run.request) run.request.deltas = undefined;
        return this.finish(run.request, e);
      case "tool.started":
      case "tool.completed":
      case "tool.failed":
        this.finish(run.assembly, e, "passed");
        return this.addCall(e, run);
      case "operation.started":
        this.named.set(operationId, this.begin(e, "script", this.named.get(callId)));
        return;
      case "operation.completed":
      case "operation.failed": {
        const span = this.named.get(operationId);
        if (span && e.ties.image) this.pictured.push(span);
        return this.finish(span, e);
      }
      case "approval.requested": {
        this.finish(run.assembly, e, "passed");
        // A subagent's approval is an event of the root run.
        const around = this.progress(subagentRunId ?? e.runId).open.at(-1) ?? this.parents.get(subagentRunId);
        const span = this.begin(e, "shield", innermost(this.named.get(callId)) ?? around);
        this.named.set(approvalId, span);
        this.waits.push(span);
        return;
      }
      case "approval.resolved":
        return this.finish(this.named.get(approvalId), e);
      case "run.completed":
      case "run.failed":
      case "run.cancelled":
        run.outcome = e;
        for (const span of [run.queue, run.assembly, run.request])
          this.finish(span, e, e.type === "run.failed" ? "broken" : "passed");
        return this.addMoment(e, run);
      case "run.resumed":
        this.finish(run.request, e, "broken");
        return this.addMoment(e, run);
      default:
        return this.addMoment(e, run);
    }
  }

  private addCall(e: Entry, run: Progress) {
    const { callId, parentCallId, subagentRunId } = e.ties;
    let span = this.named.get(callId);
    if (!span) {
      span = this.begin(e, subagentRunId ? "agent" : "tool", this.named.get(parentCallId));
      span.id = callId ?? span.id;
      this.named.set(callId, span);
      run.calls++;
    }
    if (subagentRunId) this.parents.set(subagentRunId, span);
    if (e.type === "tool.started") {
      if (!subagentRunId && !run.open.includes(span)) run.open.push(span);
      return;
    }
    this.finish(span, e);
    // After a crash only the outermost call gets a result.
    for (const child of span.children) if (child.kind === "script" || child.kind === "tool") this.finish(child, e, "broken");
    run.open = run.open.filter((call) => call.end === undefined);
  }

  /** Adds an event that has no later one to end it. */
  private addMoment(e: Entry, run: Progress) {
    // A fallback comes between two requests.
    const inRequest = e.category === "model" && e.type !== "model.fallback";
    const inCall = e.category === "plugin" || e.category === "guidance";
    const inside = inRequest ? run.request : inCall ? run.open.at(-1) : innermost(this.named.get(e.ties.callId));
    if (e.type === "model.retry" && inside) inside.deltas = [];
    const span = this.begin(e, kinds[e.category] ?? "dot", inside);
    span.end = span.start;
    span.moment = true;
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
      if (same) same.step = step;
      else span.children.push({ id: `${span.id}.${n}.${i}`, kind: "host", runId: span.runId, step, start, end, children: [] });
      start = end;
    }
  }
  span.children.sort((a, b) => (a.end ?? a.start) - (b.end ?? b.start));
}
