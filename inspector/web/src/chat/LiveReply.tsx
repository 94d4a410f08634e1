import { type Entry, eventOf, streamed } from "../api/feed";
import type { Message, Run } from "../api/types";
import { useFeed, useFold } from "../api/useFeed";
import { instant } from "../lib/format";
import { href } from "../lib/router";
import { Elapsed } from "../ui/Elapsed";
import { Markdown } from "../ui/Markdown";
import { Status } from "../ui/Status";

/** The request that is under way, what it has streamed, and what went wrong on the way to it. */
type Draft = { request?: Entry; deltas: Entry[]; retry?: Entry; fallback?: Entry };

const blank = (): Draft => ({ deltas: [] });

function advance(draft: Draft, e: Entry) {
  switch (e.type) {
    case "model.started":
      return void Object.assign(draft, { request: e, deltas: [], retry: undefined });
    case "model.delta":
      draft.retry = undefined;
      return void draft.deltas.push(e);
    case "model.retry":
      return void Object.assign(draft, { deltas: [], retry: e });
    case "model.fallback":
      return void Object.assign(draft, { deltas: [], fallback: e });
    case "model.failed":
    case "run.resumed":
    case "run.failed":
    case "run.cancelled":
      draft.deltas = [];
  }
}

function noteOf(draft: Draft): string | undefined {
  const retry = eventOf(draft.retry, "model.retry")?.data;
  const fallback = eventOf(draft.fallback, "model.fallback")?.data;
  if (retry) return `Trying again after: ${retry.error}`;
  const purpose = eventOf(draft.request, "model.started")?.data.purpose;
  if (purpose) return purpose === "compaction" ? "Summarising the conversation" : "Weighing the facts";
  return fallback && `${fallback.model} took over after: ${fallback.error}`;
}

/** The text that a run is streaming, until the last stored reply is the one that it became. */
export function LiveReply({ runId, active, stored }: { runId: string; active?: Run; stored?: Message }) {
  const feed = useFeed(runId, false);
  const draft = useFold(feed, blank, advance);
  const replaced = stored && instant(stored.createdAt) > (draft.request?.time ?? 0);
  const deltas = replaced || !feed.loaded || eventOf(draft.request, "model.started")?.data.purpose ? [] : draft.deltas;
  feed.need([...deltas, draft.request, draft.retry, draft.fallback]);
  const [text, note] = [streamed(deltas), noteOf(draft)];
  return (
    <>
      {text && (
        <div class="message assistant streaming" aria-busy="true">
          <Markdown text={text} />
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
