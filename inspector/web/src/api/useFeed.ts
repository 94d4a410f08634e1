import { useLayoutEffect, useMemo } from "preact/hooks";
import { useCell, useRedraw } from "../lib/cell";
import { type Entry, Feed } from "./feed";
import { resyncs } from "./live";

/** Follows a run's events, and renders at most once a frame. */
export function useFeed(runId: string, root: boolean): Feed {
  const feed = useMemo(() => new Feed(runId, root), [runId, root, useCell(resyncs)]);
  const redraw = useRedraw();
  useLayoutEffect(() => {
    let frame = 0;
    const stop = feed.follow(() => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        redraw();
      });
    });
    return () => {
      cancelAnimationFrame(frame);
      stop();
    };
  }, [feed, redraw]);
  return feed;
}

/** Folds a feed into a state, passing over each entry once. The functions must not change. */
export function useFold<S>(feed: Feed, start: () => S, step: (state: S, e: Entry) => void): S {
  const fold = useMemo(() => ({ feed, state: start(), seen: 0 }), [feed, start]);
  while (fold.seen < feed.entries.length) step(fold.state, feed.entries[fold.seen++] as Entry);
  return fold.state;
}
