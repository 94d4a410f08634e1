import { useState } from "preact/hooks";
import { can, request, send } from "../api/client";
import type { Conversation, Totals } from "../api/types";
import { useAction } from "../api/useAction";
import { changesRuns, useQuery } from "../api/useQuery";
import { money, plural, tokens } from "../lib/format";
import { href } from "../lib/router";
import { useTitle } from "../lib/theme";
import { Icon } from "../ui/Icon";
import { IconButton } from "../ui/IconButton";
import { Id } from "../ui/Id";
import { Problem } from "../ui/Problem";

async function download(id: string) {
  const url = URL.createObjectURL(await (await request(href(["api", "conversations", id, "export"]))).blob());
  Object.assign(document.createElement("a"), { href: url, download: `${id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

const select = (input: HTMLInputElement | null) => void queueMicrotask(() => input?.select());

export function ThreadBar({ id, onMenu }: { id?: string; onMenu: () => void }) {
  const url = id && href(["api", "conversations", id]);
  const conversation = useQuery<Conversation>(url, { on: (e) => e.conversationId === id && e.type === "run.queued" }).data;
  const totals = useQuery<Totals>(url && `${url}/totals`, { on: (e) => e.conversationId === id && changesRuns(e) }).data;
  const [draft, setDraft] = useState<string>();
  const { act, error } = useAction();
  const title = id ? conversation?.title || "Conversation" : "New conversation";
  useTitle(title);

  async function rename() {
    if (url && draft?.trim()) await send(url, { title: draft.trim() }, "PATCH");
    setDraft(undefined);
  }
  return (
    <>
      <header class="bar">
        <div class="bar-title">
          <span class="narrow">
            <IconButton icon="menu" label="Conversations" onClick={onMenu} />
          </span>
          {draft === undefined ? (
            <h1 title={title}>{title}</h1>
          ) : (
            <input
              ref={select}
              aria-label="Title"
              maxLength={200}
              value={draft}
              onInput={(e) => setDraft(e.currentTarget.value)}
              onKeyDown={(e) => (e.key === "Escape" ? setDraft(undefined) : e.key === "Enter" && !e.isComposing && act(rename))}
            />
          )}
          {conversation &&
            can("run") &&
            (draft === undefined ? (
              <IconButton icon="edit" label="Rename" onClick={() => setDraft(title)} />
            ) : (
              <IconButton icon="check" label="Save the title" onClick={() => act(rename)} />
            ))}
        </div>
        {conversation && (
          <div class="actions">
            {totals && (
              <span class="muted totals">
                {[
                  plural(totals.turns, "turn"),
                  totals.usage && tokens(totals.usage),
                  totals.cost !== undefined && `cost ${money(totals.cost)}`,
                ]
                  .filter(Boolean)
                  .join(" · ")}
              </span>
            )}
            <span class="wider">
              <Id value={conversation.id} />
            </span>
            <a class="icon-button" href={href(["runs"], { conversationId: id })} aria-label="Its runs" title="Its runs">
              <Icon name="runs" />
            </a>
            <IconButton icon="download" label="Export" onClick={() => act(() => download(conversation.id))} />
          </div>
        )}
      </header>
      <Problem error={error} />
    </>
  );
}
