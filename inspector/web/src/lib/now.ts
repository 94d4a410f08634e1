import { Cell, useCell } from "./cell";

const ticks = new Cell(0);
const still = new Cell(0);
setInterval(() => ticks.set(ticks.value + 1), 1000);

/** The time, with a new render each second for as long as ticking is true. */
export function useNow(ticking = true): number {
  useCell(ticking ? ticks : still);
  return Date.now();
}
