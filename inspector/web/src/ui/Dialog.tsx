import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./IconButton";

type Props = { title: string; onClose: () => void; bare?: boolean; wide?: boolean; children: ComponentChildren };

/** A modal dialog. The browser traps the focus, and gives it back. */
export function Dialog({ title, onClose, bare, wide, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("[data-focus]")?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      class={wide ? "roomy" : undefined}
      aria-label={title}
      onCancel={onClose}
      onMouseDown={(e) => e.target === ref.current && onClose()}
    >
      {!bare && (
        <header>
          <h2>{title}</h2>
          <IconButton icon="close" label="Close" onClick={onClose} />
        </header>
      )}
      {children}
    </dialog>
  );
}
