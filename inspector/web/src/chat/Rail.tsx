import { useState } from "preact/hooks";
import type { ConversationPage, Instance } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { newConversation } from "../shell/keys";
import { Ago } from "../ui/Ago";
import { Icon } from "../ui/Icon";
import { IconButton } from "../ui/IconButton";

type Props = { instances: Instance[]; instance: Instance; conversationId?: string; onLeave: () => void };

export function Rail({ instances, instance, conversationId, onLeave }: Props) {
  const [older, setOlder] = useState<{ instance?: string; cursor?: string }>({});
  const cursor = older.instance === instance.id ? older.cursor : undefined;
  const url = href(["api", "conversations"], { instanceId: instance.id, cursor, limit: 50 });
  const { data } = useQuery<ConversationPage>(url, { on: (e) => e.type === "run.queued" });
  const turn = (label: string, to?: string) => (
    <button type="button" class="button" onClick={() => setOlder({ instance: instance.id, cursor: to })}>
      {label}
    </button>
  );
  const begin = () => {
    newConversation();
    onLeave();
  };
  return (
    <nav class="rail" aria-label="Conversations">
      <header>
        <h2>Instances</h2>
        <span class="narrow">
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
        {data?.conversations.length === 0 && <p class="note">None yet.</p>}
        {data?.conversations.map((c) => (
          <a
            key={c.id}
            href={href(["chat", instance.id, c.id])}
            aria-current={c.id === conversationId}
            onClick={onLeave}
            data-item
          >
            <span class="cut">{c.title || "Untitled"}</span>
            <small>
              <Ago time={c.updatedAt} /> {c.owner && `· ${c.owner}`}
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
