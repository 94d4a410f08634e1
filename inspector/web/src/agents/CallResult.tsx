import { useRun } from "../api/routes";
import { href } from "../lib/router";
import { Approvals, usePending } from "../overview/Approvals";
import { Code } from "../ui/Code";
import { Elapsed } from "../ui/Elapsed";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { Status } from "../ui/Status";

export function CallResult({ runId }: { runId: string }) {
  const { data: run, error } = useRun(runId);
  const approvals = usePending({ runId });
  if (!run) return <Pending error={error} />;
  return (
    <div class="stack result">
      <div class="actions">
        <Status status={run.status} />
        <span class="muted grow">
          <Elapsed from={run.createdAt} to={run.finishedAt} />
        </span>
        <a href={href(["runs", runId])}>Open the run</a>
      </div>
      <Approvals approvals={approvals} />
      <Problem error={run.error} />
      {run.status === "completed" && <Code what="the result" text={run.output} />}
    </div>
  );
}
