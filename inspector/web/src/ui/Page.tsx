import type { ComponentChildren } from "preact";
import { useTitle } from "../lib/theme";

type Props = {
  title: string;
  /** The view above this one. */
  up?: { label: string; to: string };
  badge?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
};

export function Page({ title, up, badge, actions, children }: Props) {
  useTitle(title.slice(0, 60));
  return (
    <>
      <header class="bar">
        <div class="bar-title">
          {up && (
            <a class="up" href={up.to} data-up>
              {up.label}
            </a>
          )}
          <h1 title={title}>{title}</h1>
          {badge}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="page" tabIndex={0}>
        {children}
      </div>
    </>
  );
}
