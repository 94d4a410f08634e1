import { useEffect } from "preact/hooks";
import { can, token } from "../api/client";
import { connection } from "../api/live";
import type { Identity } from "../api/types";
import { useCell } from "../lib/cell";
import { href, useRoute } from "../lib/router";
import { titleCount, toggleTheme } from "../lib/theme";
import { usePending } from "../overview/Approvals";
import { Icon } from "../ui/Icon";
import { IconButton } from "../ui/IconButton";
import { Brand } from "./Brand";
import { paletteKeys } from "./keys";
import { overlay } from "./overlay";
import { sections } from "./sections";

export function Sidebar({ who }: { who: Identity }) {
  const root = useRoute().segments[0] ?? "";
  const state = useCell(connection);
  const waiting = usePending({}).length;
  useEffect(() => titleCount.set(waiting), [waiting]);
  return (
    <aside class="sidebar" aria-label="Main">
      <Brand />
      <div class="sidebar-start">
        {can("run") && (
          <button type="button" class="button primary" aria-label="New run" onClick={() => overlay.set({ kind: "run" })}>
            <Icon name="plus" /> <span>New run</span>
          </button>
        )}
        <button type="button" class="button finder" title="Find" onClick={() => overlay.set({ kind: "palette" })}>
          <Icon name="search" /> <span>Find</span> <kbd>{paletteKeys}</kbd>
        </button>
      </div>
      <nav aria-label="Views">
        {sections().map((s) => (
          <a key={s.label} href={href(s.path)} aria-current={s.roots.includes(root) ? "page" : undefined}>
            <Icon name={s.icon} /> {s.label}
            {s.path.length === 0 && waiting > 0 && (
              <span class="count" title="Waiting for approval">
                {waiting}
              </span>
            )}
          </a>
        ))}
      </nav>
      <div class="sidebar-end">
        <span class={`link-state ${state}`} title={`Signed in as ${who.owner ?? who.name}. Foundry ${who.version}`}>
          {{ live: "Live", lost: "Offline", connecting: "Connecting" }[state]}
        </span>
        <IconButton icon="keys" label="Keyboard" onClick={() => overlay.set({ kind: "help" })} />
        <IconButton icon="theme" label="Switch theme" onClick={toggleTheme} />
        {token.value && <IconButton icon="leave" label="Sign out" onClick={() => token.set("")} />}
      </div>
    </aside>
  );
}
