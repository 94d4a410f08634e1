import { useLayoutEffect, useMemo } from "preact/hooks";
import { useCell, useRedraw } from "../lib/cell";
import { href } from "../lib/router";
import { get, staleness } from "./client";
import { type Known, onEvent, resyncs } from "./live";
import type { Event, Page } from "./types";

/** The events of a run, in order. The list only grows, and does so in place. */
export type Feed = { events: Event[]; loaded: boolean; error?: Error };

/** The first page is small so that rows show soon. The rest are large, since round trips cost more than parsing. */
const [firstPage, laterPages] = [200, 10_000];

/** Reads a run's stored events a page at a time, and then follows the stream. Renders at most once a frame. */
export function useEvents(runId: string | undefined, withSubagents: boolean): Feed {
  const key = `${runId} ${withSubagents} ${useCell(resyncs)}`;
  const feed = useMemo<Feed>(() => ({ events: [], loaded: !key }), [key]);
  const redraw = useRedraw();

  useLayoutEffect(() => {
    if (!runId) return;
    const runs = new Set([runId]);
    let early: Event[] = [];
    let after = 0;
    let frame = 0;
    let ended = false;

    const draw = () => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        redraw();
      });
    };
    const add = (e: Event) => {
      if (e.sequence <= after || !runs.has(e.runId)) return;
      const known = e as Known;
      if (withSubagents && known.type === "tool.started" && known.data.subagentRunId) runs.add(known.data.subagentRunId);
      after = e.sequence;
      feed.events.push(e);
      if (feed.loaded) draw();
    };
    const load = async () => {
      feed.error = undefined;
      try {
        for (let drawn = 0; !ended && !feed.loaded; ) {
          const page = await get<Page>(
            href(["api", "events"], {
              [withSubagents ? "rootRunId" : "runId"]: runId,
              after,
              limit: after ? laterPages : firstPage,
            }),
          );
          for (const e of page.events) {
            runs.add(e.runId);
            add(e);
          }
          feed.loaded = page.events.length === 0;
          // Drawing costs in step with all that has come, so it is done each time that has doubled.
          if (feed.events.length >= 2 * drawn) {
            drawn = feed.events.length;
            draw();
          }
        }
        early.forEach(add);
        early = [];
      } catch (error) {
        feed.error = error as Error;
      }
      draw();
    };

    const stops = [onEvent((e) => (feed.loaded ? add(e) : early.push(e))), staleness.watch(() => feed.error && load())];
    void load();
    return () => {
      ended = true;
      cancelAnimationFrame(frame);
      for (const stop of stops) stop();
    };
  }, [feed, runId, withSubagents, redraw]);

  return feed;
}

/** Folds a feed into a state, passing over each event once. The functions must not change. */
export function useFold<S>(feed: Feed, start: () => S, step: (state: S, e: Known) => void): S {
  const fold = useMemo(() => ({ feed, state: start(), seen: 0 }), [feed, start]);
  while (fold.seen < feed.events.length) step(fold.state, feed.events[fold.seen++] as Known);
  return fold.state;
}
