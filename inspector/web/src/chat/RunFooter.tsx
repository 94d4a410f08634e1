import type { Run } from "../api/types";
import { isOver, money, tokens } from "../lib/format";
import { href } from "../lib/router";
import { Elapsed } from "../ui/Elapsed";
import { Problem } from "../ui/Problem";
import { Status } from "../ui/Status";

/** How a run ended. Of one that is too old to be at hand, only the link. */
export function RunFooter({ id, run }: { id: string; run?: Run }) {
  if (run && !isOver(run)) return null;
  return (
    <>
      <Problem error={run?.status === "failed" ? run.error : undefined} />
      <div class="run-footer">
        {run && run.status !== "completed" && <Status status={run.status} />}
        {run && (
          <span>
            <Elapsed from={run.createdAt} to={run.finishedAt} />
          </span>
        )}
        {run?.usage && <span>{tokens(run.usage)}</span>}
        {run?.cost !== undefined && <span>cost {money(run.cost)}</span>}
        <a href={href(["runs", id])}>Open the run</a>
      </div>
    </>
  );
}
