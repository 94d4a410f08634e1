import { useState } from "preact/hooks";
import { can, send } from "../api/client";
import type { Approval, Decision } from "../api/types";
import { useAction } from "../api/useAction";
import { href } from "../lib/router";
import { CallInput } from "../scripts/CallInput";
import { Ago } from "../ui/Ago";
import { Icon } from "../ui/Icon";
import { Id } from "../ui/Id";
import { Problem } from "../ui/Problem";

export function ApprovalCard({ approval: a, linked }: { approval: Approval; linked?: boolean }) {
  const [reason, setReason] = useState("");
  const { act, busy, error } = useAction();
  const button = (decision: Decision["decision"], label: string, style: string, title?: string) => {
    const body: Decision = { decision, expectedVersion: a.version, reason: reason || undefined };
    return (
      <button
        type="button"
        class={`button ${style}`}
        title={title}
        disabled={busy}
        // The second click of a double click could land on the card that has moved up in place of this one.
        onClick={(e) => e.detail < 2 && act(() => send(href(["api", "approvals", a.id]), body))}
      >
        {label}
      </button>
    );
  };
  return (
    <article class="approval" aria-label={`Approval of ${a.tool}`}>
      <header>
        <Icon name="shield" />
        <strong>
          {a.kind === "request" ? "Allow this request from" : "Allow this call of"} <code>{a.tool}</code>?
        </strong>
        <span class="muted">
          {a.plugin} · <Ago time={a.createdAt} />
        </span>
        {linked && <Id value={a.runId} to={href(["runs", a.runId])} />}
      </header>
      <p class="muted">
        {a.why} {a.expiresAt && `It expires at ${new Date(a.expiresAt).toLocaleString()}.`}
      </p>
      <CallInput tool={a.tool} input={a.input} />
      <Problem error={error} />
      {can("approve") ? (
        <footer>
          {button("allow_once", "Allow once", "primary")}
          {a.canAllowAlways && button("allow_always", "Allow always", "", "This tool, of this build, in this conversation")}
          {button("deny", "Deny", "danger")}
          <input
            aria-label="Reason"
            placeholder="Reason, which the model is told with a denial"
            maxLength={1000}
            value={reason}
            onInput={(e) => setReason(e.currentTarget.value)}
          />
        </footer>
      ) : (
        <p class="muted">Deciding needs a token with the role approve.</p>
      )}
    </article>
  );
}
