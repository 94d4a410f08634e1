import { useLayoutEffect, useReducer } from "preact/hooks";

/** A value that lives outside the tree of components, and tells them when it changes. */
export class Cell<T> {
  private listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T) {
    if (value === this.value) return;
    this.value = value;
    for (const listener of [...this.listeners]) listener();
  }

  watch(listener: () => void) {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

/** Returns a function that renders the component again. */
export function useRedraw(): () => void {
  return useReducer<number, void>((n) => n + 1, 0)[1];
}

export function useCell<T>(cell: Cell<T>): T {
  const redraw = useRedraw();
  useLayoutEffect(() => cell.watch(redraw), [cell, redraw]);
  return cell.value;
}

/** A cell that outlives the page. Where the browser refuses storage, it lasts as long as the page. */
export function storedCell(key: string): Cell<string> {
  const cell = new Cell("");
  try {
    cell.value = localStorage.getItem(key) ?? "";
    cell.watch(() => (cell.value ? localStorage.setItem(key, cell.value) : localStorage.removeItem(key)));
  } catch {}
  return cell;
}
