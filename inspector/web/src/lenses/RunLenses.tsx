import type { RunSummary } from "../api/types";
import { changesRuns, useQuery } from "../api/useQuery";
import { count, duration, money, tokens } from "../lib/format";
import { href } from "../lib/router";
import { Facts } from "../ui/Facts";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { CallTrace } from "./CallTrace";
import { breakdown, figure } from "./figures";

/** A run's summary, its receipt and its trace. */
export function RunLenses({ id }: { id: string }) {
  const { data, error } = useQuery<RunSummary>(href(["api", "runs", id, "summary"]), { on: changesRuns });
  if (!data) return <Pending error={error} />;
  const { latency, notMeasured, requests, calls, enforcement } = data;
  const time = (name: keyof typeof latency) => figure(latency[name], duration, notMeasured[name]);
  const total = (n: number, parts: string) => `${count(n)}${parts && ` (${parts})`}`;
  const { total: asked, ...faults } = requests;
  const denied = Object.values(enforcement.denied).reduce((a, b) => a + b, 0);
  return (
    <div class="reading">
      {data.partial && <p class="muted">The run is too long to be counted whole, so the counts are lower bounds.</p>}
      <div class="lens-columns">
        <Section title="Latency">
          <Facts
            items={{
              Total: time("totalMs"),
              Queued: time("queuedMs"),
              "First token": time("firstTokenMs"),
              Models: time("modelMs"),
              Tools: time("toolsMs"),
              Approvals: time("approvalsMs"),
            }}
          />
        </Section>
        <Section title="Usage">
          <Facts
            items={{
              Tokens: figure(data.usage, tokens, notMeasured.usage),
              Cost: figure(data.cost, money, notMeasured.cost),
              Requests: total(asked, breakdown(Object.fromEntries(Object.entries(faults).filter(([, n]) => n)))),
              Calls: total(calls.total, breakdown(calls.byOutcome)),
              Subagents: data.subagents > 0 && `${count(data.subagents)}, included`,
            }}
          />
        </Section>
        <Section title="Enforcement">
          <Facts
            items={{
              Allowed: count(enforcement.allowed),
              Denied: total(denied, breakdown(enforcement.denied)),
              "Sent for approval": count(enforcement.sentForApproval),
              Unclassified: count(enforcement.unclassified),
            }}
          />
        </Section>
      </div>
      <CallTrace id={id} />
    </div>
  );
}
