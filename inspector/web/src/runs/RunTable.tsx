import type { Run } from "../api/types";
import { count, line } from "../lib/format";
import { href } from "../lib/router";
import { Ago } from "../ui/Ago";
import { Elapsed } from "../ui/Elapsed";
import { Id } from "../ui/Id";
import { Status } from "../ui/Status";

export function RunTable({ runs }: { runs: Run[] }) {
  return (
    <table class="table runs">
      <thead>
        <tr>
          <th class="col-status">Status</th>
          <th>Message</th>
          <th class="col-agent wide">Agent</th>
          <th class="col-id wider">Run</th>
          <th class="col-number wider">Tokens</th>
          <th class="col-number wide">Took</th>
          <th class="col-number">Began</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id}>
            <td>
              <Status status={run.status} />
            </td>
            <td>
              <a class="row-link" href={href(["runs", run.id])} title={line(run.error ?? run.message)} data-item>
                {line(run.message) || "(no text)"}
              </a>
              {run.status === "failed" && <span class="row-error wide">{line(run.error)}</span>}
            </td>
            <td class="wide muted">{run.agent}</td>
            <td class="wider">
              <Id value={run.id} />
            </td>
            <td class="col-number wider muted">{run.usage ? count(run.usage.inputTokens + run.usage.outputTokens) : "–"}</td>
            <td class="col-number wide muted">
              <Elapsed from={run.createdAt} to={run.finishedAt} />
            </td>
            <td class="col-number muted">
              <Ago time={run.createdAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
