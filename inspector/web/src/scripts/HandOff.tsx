import { useMemo, useState } from "preact/hooks";
import { can, send } from "../api/client";
import type { Approval, Decision } from "../api/types";
import { useAction } from "../api/useAction";
import { useQuery } from "../api/useQuery";
import { href, navigate, useRoute } from "../lib/router";
import { Empty } from "../ui/Empty";
import { Icon } from "../ui/Icon";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { LiveView } from "./LiveView";
import { Remote, useFrame } from "./remote";

export const reasonOf = (a: Approval) => (a.input as { reason?: string } | undefined)?.reason ?? "";

/** The view of a browser that a script has handed to a person. */
export function HandOff({ id }: { id: string }) {
  const { data, error } = useQuery<Approval>(href(["api", "approvals", id]), { on: (e) => e.category === "approval" });
  if (data?.kind === "handoff" && data.status === "pending" && can("approve")) return <TakenOver approval={data} />;
  return (
    <Page title="Hand-off">
      {data?.kind !== "handoff" ? (
        <Pending error={data ? new Error("This approval is not a hand-off.") : error} />
      ) : (
        <Empty
          icon="browser"
          title={data.status === "pending" ? "Taking over needs a token with the role approve" : "The hand-off is over"}
        >
          <a href={href(["runs", data.runId])}>Open the run</a>
        </Empty>
      )}
    </Page>
  );
}

/** An address with its host in bold, since that is whom a password would go to. */
function address(url: string) {
  if (!URL.canParse(url) || !new URL(url).host) return url;
  const { protocol, host, pathname, search } = new URL(url);
  return (
    <>
      {`${protocol}//`}
      <b>{host}</b>
      <span class="cut">{pathname + search}</span>
    </>
  );
}

function TakenOver({ approval }: { approval: Approval }) {
  const { frame, error } = useFrame(approval.id);
  const [lost, setLost] = useState<Error>();
  const remote = useMemo(() => new Remote(approval.id, setLost), [approval.id]);
  const decision = useAction();
  const chat = useRoute().param("chat");
  const up = chat
    ? { label: "Chat", to: href(["chat", chat, approval.conversationId]) }
    : { label: "Run", to: href(["runs", approval.runId]) };
  const decide = (choice: Decision["decision"]) =>
    decision.act(async () => {
      await remote.idle;
      await send(href(["api", "approvals", approval.id]), { decision: choice, expectedVersion: approval.version });
      navigate(up.to, true);
    });
  const actions = (
    <>
      <button type="button" class="button danger" disabled={decision.busy} onClick={() => decide("deny")}>
        Give up
      </button>
      <button type="button" class="button primary" disabled={decision.busy} onClick={() => decide("allow_once")}>
        <Icon name="check" /> Hand back
      </button>
    </>
  );
  return (
    <Page title="Hand-off" up={up} actions={actions}>
      <p class="verbatim">
        <span class="muted">The agent asks:</span> {reasonOf(approval)}
      </p>
      <div class="card window">
        <header>
          <Icon name="globe" />
          <span class="address mono grow">{frame && address(frame.url)}</span>
        </header>
        <div class="stage">
          {frame ? <LiveView frame={frame} remote={remote} /> : !error && <Pending />}
          <Problem error={decision.error ?? error ?? (lost && `Your input did not arrive: ${lost.message}`)} />
        </div>
        <footer class="muted">
          Click the page to use it; <kbd>Shift</kbd> <kbd>Esc</kbd> leaves it. Your keys are not journalled, but the agent can
          read what the page shows afterwards.{" "}
          {approval.expiresAt && `It waits until ${new Date(approval.expiresAt).toLocaleTimeString()}.`}
        </footer>
      </div>
    </Page>
  );
}
