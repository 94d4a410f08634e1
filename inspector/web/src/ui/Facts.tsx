import type { ComponentChildren } from "preact";

/** Named values. Those that are absent are left out. */
export function Facts({ items, layout = "rows" }: { items: Record<string, ComponentChildren>; layout?: "rows" | "strip" }) {
  return (
    <dl class={`facts ${layout}`}>
      {Object.entries(items).map(
        ([name, value]) =>
          (value || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
