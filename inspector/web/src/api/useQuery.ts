import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { parse } from "../lib/json";
import { ApiError, request, staleness } from "./client";
import { onEvent } from "./live";
import type { Event } from "./types";

export type Query<T> = { data?: T; error?: Error };

type Options = {
  /** The events after which to read again. */
  on?: (e: Event) => boolean;
  /** Read again every so many milliseconds while the page is in view, for what changes with no event. */
  every?: number;
  /** The answer never changes, so it is read once. */
  fixed?: boolean;
  /** Keep the answer to the last address until this one's arrives. */
  keep?: boolean;
};

/** The least time between two reads, so that a burst of events costs one. */
const pause = 120;

/** Whether an event can change what is stored about a run, its messages or its approvals. */
export const changesRuns = (e: Event) =>
  e.category === "run" || e.category === "approval" || e.category === "tool" || e.type === "model.completed";

/** Reads a route, and keeps the answer fresh. While the server is away the last answer stays. */
export function useQuery<T>(url: string | undefined, options: Options = {}): Query<T> {
  const [state, setState] = useState<Query<T> & { url?: string }>({});
  const latest = useRef(options);
  latest.current = options;

  useLayoutEffect(() => {
    if (!url) return;
    let text: string | undefined;
    let phase: "idle" | "reading" | "again" | "ended" = "idle";

    const read = async () => {
      if (phase === "ended" || (latest.current.fixed && text)) return;
      if (phase !== "idle") {
        phase = "again";
        return;
      }
      phase = "reading";
      const answer = await request(url)
        .then((response) => response.text())
        .catch((error: Error) => error);
      if ((phase as string) === "ended") return;
      if (typeof answer === "string") {
        if (answer !== text) setState({ url, data: parse<T>(answer) });
        text = answer;
      } else if (!text || (answer instanceof ApiError && answer.status >= 400 && answer.status < 500)) {
        text = undefined;
        setState({ url, error: answer });
      }
      setTimeout(() => {
        const again = phase === "again";
        if (phase !== "ended") phase = "idle";
        if (again) void read();
      }, pause);
    };

    void read();
    const stops = [staleness.watch(read), onEvent((e) => latest.current.on?.(e) && read())];
    const poll = options.every && setInterval(() => document.hidden || read(), options.every);
    return () => {
      clearInterval(poll);
      phase = "ended";
      for (const stop of stops) stop();
    };
  }, [url]);

  return state.url === url || options.keep ? state : {};
}
