import { can, send } from "../api/client";
import { useSetup } from "../api/routes";
import type { Run } from "../api/types";
import type { useAction } from "../api/useAction";
import { isOver } from "../lib/format";
import { href, navigate } from "../lib/router";
import { ReplayActions } from "../replay/ReplayActions";
import { overlay } from "../shell/overlay";
import { Icon } from "../ui/Icon";

type Props = { run: Run; served: boolean; action: ReturnType<typeof useAction> };

export function RunActions({ run, served, action: { act, busy } }: Props) {
  const setup = useSetup(run).data;
  const call = setup?.call;

  async function again() {
    if (!call) return overlay.set({ kind: "run", again: run });
    const body = { plugin: setup.plugin, tool: call.name, input: call.input };
    navigate(href(["runs", (await send<Run>(href(["api", "calls"]), body)).id]));
  }

  const spoken = served && !call && !run.parentRunId;
  return (
    <>
      {spoken && (
        <a class="button" href={href(["chat", run.instanceId, run.conversationId])}>
          <Icon name="chat" /> Open chat
        </a>
      )}
      {(call ? setup.plugin && can("admin") : spoken && !setup?.errand && can("run")) && (
        <button type="button" class="button" disabled={busy} onClick={() => act(again)}>
          <Icon name="again" /> Run again
        </button>
      )}
      <ReplayActions run={run} />
      {can("run") && !isOver(run) && (
        <button
          type="button"
          class="button danger"
          disabled={busy}
          onClick={() => act(() => send(href(["api", "runs", run.id, "cancel"])))}
        >
          <Icon name="stop" /> Stop
        </button>
      )}
    </>
  );
}
