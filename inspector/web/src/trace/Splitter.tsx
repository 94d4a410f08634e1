import { Cell, useCell } from "../lib/cell";

/** The share of the panel that the details take, in percent. */
export const detailShare = new Cell(38);

const [least, most, step] = [20, 75, 5];

const resize = (share: number) => detailShare.set(Math.round(Math.max(least, Math.min(most, share)) * 10) / 10);

/** The edge of the details, which is dragged, or moved with the arrows. */
export function Splitter() {
  function onPointerMove(e: PointerEvent) {
    const edge = e.currentTarget as HTMLElement;
    const panel = edge.parentElement?.getBoundingClientRect();
    if (panel && edge.hasPointerCapture(e.pointerId)) resize((100 * (panel.right - e.clientX)) / panel.width);
  }
  return (
    <hr
      class="splitter wide"
      aria-label="Width of the details"
      aria-orientation="vertical"
      aria-valuenow={useCell(detailShare)}
      aria-valuemin={least}
      aria-valuemax={most}
      tabIndex={0}
      onPointerDown={(e) => {
        e.preventDefault();
        e.currentTarget.setPointerCapture(e.pointerId);
      }}
      onPointerMove={onPointerMove}
      onKeyDown={(e) => resize(detailShare.value + ({ ArrowLeft: step, ArrowRight: -step }[e.key] ?? 0))}
    />
  );
}
