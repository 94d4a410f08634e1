import type { ComponentChildren } from "preact";
import { setParams } from "../lib/router";
import { IconButton } from "../ui/IconButton";

/** The pane beside a list, for its selected row. */
export function Detail({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="detail" aria-label="Details">
      <header class="list-head" data-dismiss>
        <h2 class="cut">{title}</h2>
        <IconButton icon="close" label="Close the details" onClick={() => setParams({ row: "" })} />
      </header>
      <div class="detail-body">{children}</div>
    </section>
  );
}
