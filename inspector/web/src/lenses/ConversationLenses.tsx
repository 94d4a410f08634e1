import type { CueLedger, Overview } from "../api/types";
import { useQuery } from "../api/useQuery";
import { count } from "../lib/format";
import { href } from "../lib/router";
import { Ago } from "../ui/Ago";
import { Facts } from "../ui/Facts";
import { Id } from "../ui/Id";

/** How a conversation stands, and who acts next. */
export function ConversationLenses({ id }: { id: string }) {
  // A retry falls due, and a lease lapses, with no event.
  const fresh = { on: (e: { type: string }) => e.type !== "model.delta" && e.type !== "log.written", every: 2000 };
  const overview = useQuery<Overview>(href(["api", "conversations", id, "observability"]), fresh).data;
  const cues = useQuery<CueLedger>(href(["api", "conversations", id, "cues"]), fresh).data?.cues;
  if (!overview || !cues) return null;
  const { counts, progress, latestRun } = overview;
  return (
    <section class="card padded lens-cues" aria-label="The conversation">
      <Facts
        layout="strip"
        items={{
          "Recent runs": count(counts.recent),
          Active: count(counts.active),
          Completed: count(counts.completed),
          Failed: counts.failed > 0 && count(counts.failed),
          Cancelled: counts.cancelled > 0 && count(counts.cancelled),
          "Of subagents": counts.subagents > 0 && count(counts.subagents),
          Latest: latestRun && <Id value={latestRun.runId} to={href(["runs", latestRun.runId])} />,
          "Waits for": [progress.owner, progress.tool ?? progress.model].filter(Boolean).join(": "),
          Since: progress.since && <Ago time={progress.since} />,
        }}
      />
      <ul>
        {cues.map((cue, i) => (
          <li key={cue.progress.runId}>
            <span class={cue.blocked ? "tag warn" : "tag"}>{cue.blocked ? "blocked" : i === 0 ? "next" : "also"}</span>
            <div>
              <b>{cue.actor}</b>: {cue.action}{" "}
              {cue.progress.runId && <a href={href(["runs", cue.progress.runId])}>Open the run of {cue.agent}</a>}
              <p class="muted">
                Shown by {cue.evidence?.join(" or ")}. Controls: {cue.controls?.map((control) => control.name).join(", ")}.
              </p>
            </div>
          </li>
        ))}
      </ul>
    </section>
  );
}
