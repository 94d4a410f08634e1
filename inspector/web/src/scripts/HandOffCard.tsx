import { can, send } from "../api/client";
import type { Approval } from "../api/types";
import { useAction } from "../api/useAction";
import { href, useRoute } from "../lib/router";
import { Ago } from "../ui/Ago";
import { Icon } from "../ui/Icon";
import { Id } from "../ui/Id";
import { Problem } from "../ui/Problem";
import { reasonOf } from "./HandOff";

export function HandOffCard({ approval: a, linked }: { approval: Approval; linked?: boolean }) {
  const { act, busy, error } = useAction();
  const [view, instance] = useRoute().segments;
  const decline = () => send(href(["api", "approvals", a.id]), { decision: "deny", expectedVersion: a.version });
  return (
    <article class="approval" aria-label="Hand-off">
      <header>
        <Icon name="pointer" />
        <strong>The agent needs you in its browser</strong>
        <span class="muted">
          <Ago time={a.createdAt} />
        </span>
        {linked && <Id value={a.runId} to={href(["runs", a.runId])} />}
      </header>
      <p class="verbatim">{reasonOf(a)}</p>
      <Problem error={error} />
      {can("approve") ? (
        <footer>
          <a class="button primary" href={href(["handoff", a.id], { chat: view === "chat" ? instance : undefined })}>
            Take over
          </a>
          <button type="button" class="button danger" disabled={busy} onClick={(e) => e.detail < 2 && act(decline)}>
            Decline
          </button>
        </footer>
      ) : (
        <p class="muted">Taking over needs a token with the role approve.</p>
      )}
    </article>
  );
}
