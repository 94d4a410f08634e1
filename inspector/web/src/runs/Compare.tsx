import { useRun } from "../api/routes";
import type { Run } from "../api/types";
import { count, duration, instant, line, money } from "../lib/format";
import { href, useRoute } from "../lib/router";
import { Id } from "../ui/Id";
import { Markdown } from "../ui/Markdown";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { Status } from "../ui/Status";

const measures: [string, (run: Run) => number | undefined, (n: number) => string][] = [
  ["Took", (r) => (r.finishedAt ? instant(r.finishedAt) - instant(r.createdAt) : undefined), duration],
  ["Turns", (r) => r.turns, count],
  ["Input tokens", (r) => r.usage?.inputTokens, count],
  ["Output tokens", (r) => r.usage?.outputTokens, count],
  ["Cost", (r) => r.cost, money],
];

export function Compare() {
  const { param } = useRoute();
  const left = useRun(param("left"));
  const right = useRun(param("right"));
  const runs = left.data && right.data ? [left.data, right.data] : [];
  // A run that did not complete cannot win by having done less.
  const comparable = runs.every((run) => run.status === "completed");
  const row = (name: string, cell: (run: Run, i: number) => preact.ComponentChildren) => (
    <tr key={name}>
      <th scope="row">{name}</th>
      {runs.map((run, i) => (
        <td>{cell(run, i)}</td>
      ))}
    </tr>
  );
  const unnamed = !param("left") || !param("right") ? new Error("Name two runs, as ?left=RUN&right=RUN.") : undefined;
  return (
    <Page title="Compare" up={{ label: "Runs", to: href(["runs"]) }}>
      {runs.length === 0 ? (
        <Pending error={unnamed ?? left.error ?? right.error} />
      ) : (
        <table class="table compare">
          <tbody>
            {row("Run", (run) => (
              <Id value={run.id} to={href(["runs", run.id])} />
            ))}
            {row("Status", (run) => (
              <Status status={run.status} />
            ))}
            {row("Agent", (run) => run.agent)}
            {row("Message", (run) => line(run.message))}
            {measures.map(([name, measure, format]) =>
              row(name, (run, i) => {
                const [own, other] = [measure(run), measure(runs[1 - i] as Run)];
                if (own === undefined) return <span class="muted">not measured</span>;
                return [format(own), " ", comparable && other !== undefined && own < other && <span class="tag good">less</span>];
              }),
            )}
            {row("Outcome", (run) => (run.error ? <Problem error={run.error} /> : <Markdown text={run.output} />))}
          </tbody>
        </table>
      )}
    </Page>
  );
}
