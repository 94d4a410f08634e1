import { useRun } from "../api/routes";
import type { Comparison, Contest, Run } from "../api/types";
import { changesRuns, useQuery } from "../api/useQuery";
import { figure } from "../lenses/figures";
import { StepDiff } from "../lenses/StepDiff";
import { count, duration, line, money, plural, tokens } from "../lib/format";
import { href, useRoute } from "../lib/router";
import { Id } from "../ui/Id";
import { Markdown } from "../ui/Markdown";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { Status } from "../ui/Status";

const sides = ["left", "right"] as const;

type Side = (typeof sides)[number];

export function Compare() {
  const { param } = useRoute();
  const left = useRun(param("left"));
  const right = useRun(param("right"));
  const unnamed = !param("left") || !param("right") ? new Error("Name two runs, as ?left=RUN&right=RUN.") : undefined;
  // The view takes the route's parameters, so that a link can carry invariants and scores.
  const { data, error } = useQuery<Comparison>(unnamed ? undefined : href(["api", "compare"]) + location.search, {
    on: changesRuns,
  });
  return (
    <Page title="Compare" up={{ label: "Runs", to: href(["runs"]) }}>
      {data && left.data && right.data ? (
        <>
          <Figures comparison={data} runs={{ left: left.data, right: right.data }} />
          <StepDiff diff={data.steps} />
        </>
      ) : (
        <Pending error={unnamed ?? error ?? left.error ?? right.error} />
      )}
    </Page>
  );
}

function Figures({ comparison, runs }: { comparison: Comparison; runs: Record<Side, Run> }) {
  const row = (name: string, cell: (side: Side) => preact.ComponentChildren) => (
    <tr key={name}>
      <th scope="row">{name}</th>
      {sides.map((side) => (
        <td>{cell(side)}</td>
      ))}
    </tr>
  );
  const contest = (name: string, c: Contest, format: (n: number) => string) =>
    row(name, (side) => (
      <>
        {figure(c[side], format)} {c.winner === side && <span class="tag good">wins</span>}
        {c.winner === "tie" && <span class="tag">tie</span>}
        {c.winner === "none" && side === "left" && <p class="muted">No winner: {c.why}.</p>}
      </>
    ));
  const { quality, cost, latency } = comparison;
  return (
    <table class="table compare">
      <tbody>
        {row("Run", (side) => (
          <Id value={runs[side].id} to={href(["runs", runs[side].id])} />
        ))}
        {row("Status", (side) => (
          <Status status={runs[side].status} />
        ))}
        {row("Agent", (side) => [runs[side].agent, comparison[side].summary.model].filter(Boolean).join(" on "))}
        {row("Message", (side) => line(runs[side].message))}
        {row("Invariants", (side) => {
          const broken = comparison[side].invariants?.filter((invariant) => !invariant.holds) ?? [];
          return broken.length ? `Not met: ${broken.map((invariant) => invariant.name).join("; ")}` : "All are met";
        })}
        {contest("Quality", quality, (n) => (quality.measure === "score" ? `score ${n}` : plural(n, "fault")))}
        {contest("Cost", cost, money)}
        {contest("Latency", latency, duration)}
        {row("Turns", (side) => count(comparison[side].summary.turns))}
        {row("Tokens", (side) => figure(comparison[side].summary.usage, tokens))}
        {row("Outcome", (side) =>
          runs[side].error ? <Problem error={runs[side].error} /> : <Markdown text={runs[side].output} />,
        )}
      </tbody>
    </table>
  );
}
