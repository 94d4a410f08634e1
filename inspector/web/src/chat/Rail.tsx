import { useRuns } from "../api/routes";
import type { ConversationPage, Instance } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href, useRoute, withParams } from "../lib/router";
import { newConversation } from "../shell/keys";
import { Ago } from "../ui/Ago";
import { Icon } from "../ui/Icon";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/Problem";
import { Status } from "../ui/Status";

type Props = { instances: Instance[]; instance: Instance; conversationId?: string; onLeave: () => void };

export function Rail({ instances, instance, conversationId, onLeave }: Props) {
  const cursor = useRoute().param("cursor");
  const url = href(["api", "conversations"], { instanceId: instance.id, cursor, limit: 50 });
  const { data, error } = useQuery<ConversationPage>(url, { on: (e) => e.type === "run.queued" });
  const running = useRuns({ instanceId: instance.id, status: "running" }).data?.runs ?? [];
  const waiting = useRuns({ instanceId: instance.id, status: "waiting" }).data?.runs ?? [];
  const busy = new Map([...running, ...waiting].map((run) => [run.conversationId, run.status]));
  const turn = (label: string, to?: string) => (
    <a class="button" href={withParams({ cursor: to })}>
      {label}
    </a>
  );
  const begin = () => {
    newConversation();
    onLeave();
  };
  return (
    <nav class="rail" aria-label="Conversations">
      <header>
        <h2>Instances</h2>
        <span class="narrow" data-dismiss>
          <IconButton icon="close" label="Close the list" onClick={onLeave} />
        </span>
      </header>
      <div class="rail-instances">
        {instances.map((i) => (
          <a key={i.id} href={href(["chat", i.id])} aria-current={i === instance}>
            <Icon name="agent" />
            <span class="cut grow">{i.name}</span>
            {i.name !== i.agent && <small>{i.agent}</small>}
          </a>
        ))}
      </div>
      <header>
        <h2>Conversations</h2>
        <IconButton icon="plus" label="New conversation" onClick={begin} />
      </header>
      <div class="rail-conversations">
        <Problem error={error} />
        {data?.conversations.length === 0 && <p class="note">None yet.</p>}
        {data?.conversations.map((c) => (
          <a
            key={c.id}
            href={href(["chat", instance.id, c.id], { cursor })}
            aria-current={c.id === conversationId}
            onClick={onLeave}
            data-item
          >
            <span class="cut">{c.title || "Untitled"}</span>
            <small>
              <span class="cut grow">
                <Ago time={c.updatedAt} /> {c.owner && `· ${c.owner}`}
              </span>
              {busy.has(c.id) && <Status status={busy.get(c.id) ?? ""} />}
            </small>
          </a>
        ))}
        <div class="pager">
          {cursor && turn("Newest")}
          {data?.next && turn("Older", data.next)}
        </div>
      </div>
    </nav>
  );
}
