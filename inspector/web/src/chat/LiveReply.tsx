import type { Known } from "../api/live";
import type { Message, Run } from "../api/types";
import { useEvents, useFold } from "../api/useEvents";
import { instant } from "../lib/format";
import { href } from "../lib/router";
import { Elapsed } from "../ui/Elapsed";
import { Markdown } from "../ui/Markdown";
import { Status } from "../ui/Status";

type Draft = { text: string; since: number; summarising: boolean; note?: string; fallback?: string };

const blank = (): Draft => ({ text: "", since: 0, summarising: false });

function advance(draft: Draft, e: Known) {
  switch (e.type) {
    case "model.started": {
      const summarising = e.data.purpose === "compaction";
      Object.assign(draft, {
        text: "",
        since: instant(e.timestamp),
        summarising,
        note: summarising ? "Summarising the conversation" : "",
      });
      break;
    }
    case "model.delta":
      if (!draft.summarising) Object.assign(draft, { text: draft.text + (e.data.text ?? ""), note: "" });
      break;
    case "model.retry":
      Object.assign(draft, { text: "", note: `Trying again after: ${e.data.error}` });
      break;
    case "model.fallback":
      Object.assign(draft, { text: "", fallback: `${e.data.model} took over after: ${e.data.error}` });
      break;
    case "model.failed":
    case "run.resumed":
    case "run.failed":
    case "run.cancelled":
      draft.text = "";
  }
}

/** The text that a run is streaming, until the last stored reply is the one that it became. */
export function LiveReply({ runId, active, stored }: { runId: string; active?: Run; stored?: Message }) {
  const draft = useFold(useEvents(runId, false), blank, advance);
  const replaced = stored && instant(stored.createdAt) > draft.since;
  const note = draft.note || draft.fallback;
  return (
    <>
      {draft.text && !replaced && (
        <div class="message assistant streaming" aria-busy="true">
          <Markdown text={draft.text} />
        </div>
      )}
      {active && (
        <div class="run-footer">
          <Status status={active.status} />
          <span>
            <Elapsed from={active.createdAt} />
          </span>
          {note && (
            <span class="cut" title={note}>
              {note}
            </span>
          )}
          <a href={href(["runs", active.id])}>Open the run</a>
        </div>
      )}
    </>
  );
}
