import { instant } from "../lib/format";
import { href } from "../lib/router";
import { get, staleness } from "./client";
import { type Known, onEvent } from "./live";
import type { ChosenEvents, Event, EventTies, Outline, Page } from "./types";

/** An event's place in a run. The event itself is read only when something shows it. */
export type Entry = {
  sequence: number;
  type: Known["type"];
  category: string;
  runId: string;
  /** In milliseconds since 1970. */
  time: number;
  ties: EventTies;
  event?: Known;
};

/** So many events are read whole at the start, which for most runs is all of them. */
const firstPage = 200;

/** The most events that are asked for at once. */
const batch = 500;

function entryOf(e: Event): Entry {
  const { sequence, type, category, runId, timestamp, data } = e as Known;
  const ties = ["run", "model", "plugin"].includes(category) ? {} : (data as EventTies);
  return { sequence, type, category, runId, time: instant(timestamp), ties, event: e as Known };
}

/** Reads a run's outline page by page. With a text, it has only the events that hold it. */
export async function* readOutline(runId: string, after: number, q?: string): AsyncGenerator<Entry[]> {
  for (let more = true; more; ) {
    const page = await get<Outline>(href(["api", "runs", runId, "outline"], { after, q }));
    const categories = page.types.map((type) => type.split(".")[0]);
    let [sequence, micros] = [0, 0];
    yield page.type.map((type, i) => {
      sequence += page.sequence[i] as number;
      micros += page.micros[i] as number;
      const [runId, ties] = [page.runs[page.run[i] as number], page.ties[page.tie[i] as number]];
      return { sequence, type: page.types[type], category: categories[type], runId, time: micros / 1000, ties } as Entry;
    });
    [after, more] = [page.next, Boolean(page.more)];
  }
}

/** The events of a run in order, with those of its subagents if it is followed as a root. It only grows, and does so in place. */
export class Feed {
  readonly entries: Entry[] = [];
  /** Whether every stored event has its entry. */
  loaded = false;
  /** Whether some entries came without their events. */
  outlined = false;
  error?: Error;
  private runs: Set<string>;
  private wanted = new Set<Entry>();
  private reading = false;
  private changed?: () => void;

  constructor(
    readonly runId: string,
    private root: boolean,
  ) {
    this.runs = new Set([runId]);
  }

  /** Reads what is stored, and then follows the stream until the returned function is called. */
  follow(changed: () => void): () => void {
    const early: Event[] = [];
    const load = () =>
      this.attempt(async () => {
        if (!this.loaded) await this.readStored();
        for (const e of early.splice(0)) this.addLive(e);
      });
    this.changed = changed;
    const stops = [onEvent((e) => (this.loaded ? this.addLive(e) : early.push(e))), staleness.watch(() => this.error && load())];
    void load();
    return () => {
      this.changed = undefined;
      for (const stop of stops) stop();
    };
  }

  /** Has the events of these entries read. It is called as they are drawn. */
  need(entries: (Entry | undefined)[]) {
    for (const entry of entries) {
      if (entry && !entry.event) this.wanted.add(entry);
    }
    if (this.reading || this.error || this.wanted.size === 0) return;
    this.reading = true;
    queueMicrotask(() => this.attempt(() => this.readWanted()));
  }

  private async attempt(action: () => Promise<void>) {
    this.error = undefined;
    await action().catch((error: Error) => {
      this.error = error;
    });
    this.changed?.();
  }

  private get after() {
    return this.entries.at(-1)?.sequence ?? 0;
  }

  private add(entry: Entry) {
    // A root's outline has its subagents, whether or not they are wanted.
    if (entry.sequence <= this.after || !(this.root || entry.runId === this.runId)) return;
    if (this.root && entry.type === "tool.started" && entry.ties.subagentRunId) this.runs.add(entry.ties.subagentRunId);
    this.outlined ||= !entry.event;
    this.entries.push(entry);
  }

  private addLive(e: Event) {
    if (!this.runs.has(e.runId)) return;
    this.add(entryOf(e));
    this.changed?.();
  }

  private async readStored() {
    // The two are asked for together, so that the server makes the outline while the first rows are drawn.
    const outline = readOutline(this.runId, this.after);
    const head = outline.next();
    head.catch(() => {});
    if (this.entries.length === 0) {
      const page = await get<Page>(
        href(["api", "events"], { [this.root ? "rootRunId" : "runId"]: this.runId, limit: firstPage }),
      );
      for (const e of page.events) this.add(entryOf(e));
      this.changed?.();
    }
    for (let page = await head; !page.done; page = await outline.next()) {
      if (!this.changed) return;
      for (const entry of page.value) this.add(entry);
      this.changed();
    }
    this.loaded = true;
  }

  /** Whatever is still in view asks again when it is drawn, so the rest of a fast scroll is dropped. */
  private async readWanted() {
    const asked = new Map([...this.wanted].slice(-batch).map((entry) => [entry.sequence, entry]));
    try {
      const sequences = [...asked.keys()].join();
      const { events } = await get<ChosenEvents>(href(["api", "runs", this.runId, "events"], { sequences }));
      if (events.length === 0) throw new Error("Some of the run's events are no longer kept.");
      for (const e of events) (asked.get(e.sequence) as Entry).event = e as Known;
    } finally {
      this.wanted.clear();
      this.reading = false;
    }
  }
}

/** The event of an entry, if it has been read and is of one of these types. */
export function eventOf<T extends Known["type"]>(entry: Entry | undefined, ...types: T[]) {
  return types.includes(entry?.type as T) ? (entry?.event as Extract<Known, { type: T }> | undefined) : undefined;
}

/** The text of a request's deltas, once all of them have been read. */
export function streamed(deltas: Entry[]): string {
  return deltas.every((e) => e.event) ? deltas.map((e) => eventOf(e, "model.delta")?.data.text ?? "").join("") : "";
}
