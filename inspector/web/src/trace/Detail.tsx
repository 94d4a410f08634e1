import type { ComponentChildren } from "preact";
import { useCell } from "../lib/cell";
import { setParams } from "../lib/router";
import { IconButton } from "../ui/IconButton";
import { detailShare, Splitter } from "./Splitter";

/** In a narrow window the pane is under the list, and may be out of view. */
const reveal = (pane: HTMLElement | null) => void requestAnimationFrame(() => pane?.scrollIntoView({ block: "nearest" }));

/** The pane beside a list, for its selected row. */
export function Detail({ title, aside, children }: { title: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <>
      <Splitter />
      <section class="detail" aria-label="Details" ref={reveal} style={{ "--share": `${useCell(detailShare)}%` }}>
        <header class="list-head" data-dismiss>
          <h2 class="cut grow">{title}</h2>
          {aside}
          <IconButton icon="close" label="Close the details" onClick={() => setParams({ row: "" })} />
        </header>
        <div class="detail-body">{children}</div>
      </section>
    </>
  );
}
