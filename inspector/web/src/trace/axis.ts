/** A stretch of time, in milliseconds since 1970. With no end it goes on. */
export type Stretch = { start: number; end?: number };

/** The most of the axis that waits take together. */
const waitShare = 0.2;

/** Maps time to the width of the track. A person's wait can be a million times the work, so waits are drawn short. */
export class Axis {
  /** Where the scale changes, each with its place from 0 to 1. */
  private knots: { time: number; place: number }[];
  readonly squeezed: boolean;

  /** The waits must be in the order of their starts. */
  constructor(
    readonly start: number,
    readonly end: number,
    waits: Stretch[],
  ) {
    const times = [start];
    let waited = 0;
    for (const wait of waits) {
      const [from, to] = [Math.max(wait.start, times.at(-1) ?? start), Math.min(wait.end ?? end, end)];
      if (to <= from) continue;
      times.push(from, to);
      waited += to - from;
    }
    times.push(end);
    const worked = end - start - waited;
    this.squeezed = worked > 0 && waited > worked;
    const [perWork, perWait] = this.squeezed
      ? [(1 - waitShare) / worked, waitShare / waited]
      : [1 / (end - start), 1 / (end - start)];
    let place = 0;
    this.knots = times.map((time, i) => {
      place += (time - (times[i - 1] ?? start)) * (i % 2 ? perWork : perWait);
      return { time, place };
    });
  }

  place = (time: number) => this.between("time", "place", time);

  time = (place: number) => this.between("place", "time", place);

  private between(from: "time" | "place", to: "time" | "place", value: number): number {
    const [before, after] = [this.knots.findLast((k) => k[from] <= value), this.knots.find((k) => k[from] > value)];
    if (!before || !after) return (before ?? after)?.[to] ?? 0;
    return before[to] + ((value - before[from]) / (after[from] - before[from])) * (after[to] - before[to]);
  }
}
