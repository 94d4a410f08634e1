import { useLayoutEffect, useState } from "preact/hooks";
import { useInstances, useUsualInstance } from "../api/routes";
import { href, navigate } from "../lib/router";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Rail } from "./Rail";
import { Thread } from "./Thread";

export function Chat({ instanceId, conversationId }: { instanceId?: string; conversationId?: string }) {
  const { data, error } = useInstances();
  const [railOpen, setRailOpen] = useState(false);
  const first = useUsualInstance()?.id;
  useLayoutEffect(() => {
    if (!instanceId && first) navigate(href(["chat", first]), true);
  }, [instanceId, first]);
  const instance = data?.instances.find((i) => i.id === (instanceId ?? first));
  if (!data || !instance) {
    return (
      <Page title="Chat">
        <Pending error={data && (instanceId || data.instances.length === 0) ? new Error("There is no such instance.") : error} />
      </Page>
    );
  }
  return (
    <div class={`chat ${railOpen ? "rail-open" : ""}`}>
      <Rail instances={data.instances} instance={instance} conversationId={conversationId} onLeave={() => setRailOpen(false)} />
      <Thread key={`${instance.id}/${conversationId}`} instance={instance} id={conversationId} onMenu={() => setRailOpen(true)} />
    </div>
  );
}
