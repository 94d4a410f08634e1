import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Every row has this height, so that the place of any row is known without drawing those before it. */
const rowHeight = 26;
const spare = 6;

type Props = {
  label: string;
  role: "listbox" | "tree";
  length: number;
  /** The index of the selected row, or -1. */
  selected: number;
  /** Names that row. It is scrolled to when it is chosen, and not when new rows move it. */
  selectedId: string | number;
  onSelect: (index: number) => void;
  onKey?: (key: string) => void;
  /** Stay at the end as rows are added, unless the reader has scrolled away from it. */
  follow: boolean;
  row: (index: number, attributes: { id: string; "aria-selected": boolean; onClick: () => void }) => ComponentChildren;
};

/** A list that draws only the rows in view. Rows have no keys, so that scrolling reuses their elements. */
export function Windowed({ label, role, length, selected, selectedId, onSelect, onKey, follow, row }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const [top, setTop] = useState(0);
  const [height, setHeight] = useState(innerHeight);
  const first = Math.max(0, Math.min(top, length) - spare);
  const last = Math.min(length, top + Math.ceil(height / rowHeight) + spare);

  useLayoutEffect(() => {
    const list = ref.current as HTMLElement;
    const observer = new ResizeObserver(() => setHeight(list.clientHeight));
    observer.observe(list);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const list = ref.current;
    if (!list || selected < 0) return;
    const y = selected * rowHeight;
    list.scrollTop = Math.min(y, Math.max(list.scrollTop, y + rowHeight - list.clientHeight));
  }, [selectedId, selected < 0]);

  useLayoutEffect(() => {
    if (follow && atEnd.current && selected < 0) ref.current?.scrollTo(0, length * rowHeight);
  }, [follow, length, selected]);

  function onKeyDown(e: KeyboardEvent) {
    const from = selected < 0 ? top - 1 : selected;
    const to = { ArrowDown: from + 1, j: from + 1, ArrowUp: from - 1, k: from - 1, Home: 0, End: length - 1 }[e.key];
    if (e.ctrlKey || e.metaKey || e.altKey) return;
    if (to === undefined) return onKey?.(e.key);
    e.preventDefault();
    onSelect(Math.max(0, Math.min(length - 1, to)));
  }

  function onScroll({ currentTarget: list }: { currentTarget: HTMLElement }) {
    atEnd.current = list.scrollHeight - list.scrollTop - list.clientHeight < rowHeight;
    setTop(Math.floor(list.scrollTop / rowHeight));
  }

  const rows = [];
  for (let i = first; i < last; i++) {
    rows.push(row(i, { id: `row-${i}`, "aria-selected": i === selected, onClick: () => onSelect(i) }));
  }
  const attributes = {
    role,
    "aria-label": label,
    "aria-activedescendant": selected >= first && selected < last ? `row-${selected}` : undefined,
    tabIndex: 0,
    onKeyDown,
    onScroll,
  };
  return (
    <div ref={ref} class="windowed" {...attributes}>
      <div style={{ height: length * rowHeight, paddingTop: first * rowHeight, "--row": `${rowHeight}px` }}>{rows}</div>
    </div>
  );
}
