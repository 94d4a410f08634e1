import { useEffect, useState } from "preact/hooks";
import { type Feed, readOutline } from "../api/feed";

/** How long typing must pause before the server is asked, in milliseconds. */
const pause = 100;

type Found = { text: string; sequences?: Set<number>; error?: Error };

/** The sequences of the stored events that hold a text. The server is asked only if the page lacks some events. */
export function useSearch(feed: Feed, text: string): Found & { busy: boolean } {
  const [found, setFound] = useState<Found>({ text: "" });
  const needed = Boolean(text) && feed.outlined;
  useEffect(() => {
    if (!needed || !feed.loaded) return;
    let ended = false;
    const timer = setTimeout(async () => {
      const sequences = new Set<number>();
      try {
        for await (const entries of readOutline(feed.runId, 0, text)) for (const e of entries) sequences.add(e.sequence);
        if (!ended) setFound({ text, sequences });
      } catch (error) {
        if (!ended) setFound({ text, error: error as Error });
      }
    }, pause);
    return () => {
      ended = true;
      clearTimeout(timer);
    };
  }, [feed, feed.loaded, needed, text]);
  return needed && found.text === text ? { ...found, busy: false } : { text, busy: needed };
}
