import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "./Icon";

type Props = {
  summary: ComponentChildren;
  children: ComponentChildren;
  /** Opens it. Only the reader closes it. */
  open?: boolean;
  class?: string;
  /** Makes it a stop for j and k, which is scrolled into view when it is opened from outside. */
  onToggle?: (open: boolean) => void;
};

/** A part that opens. Its content is not rendered until then. */
export function Fold(props: Props) {
  const [open, setOpen] = useState(props.open ?? false);
  const ref = useRef<HTMLDetailsElement>(null);
  const item = Boolean(props.onToggle);
  useLayoutEffect(() => {
    if (!props.open) return;
    setOpen(true);
    if (item) ref.current?.scrollIntoView({ block: "nearest" });
  }, [props.open, item]);
  const onToggle = ({ currentTarget }: { currentTarget: HTMLDetailsElement }) => {
    setOpen(currentTarget.open);
    props.onToggle?.(currentTarget.open);
  };
  return (
    <details ref={ref} class={`fold ${props.class ?? ""}`} open={open} onToggle={onToggle}>
      <summary data-item={item || undefined}>
        <Icon name="chevron" />
        {props.summary}
      </summary>
      {open && <div class="fold-body">{props.children}</div>}
    </details>
  );
}
