import { useRef } from "preact/hooks";
import { BuildErrors } from "../agents/BuildErrors";
import { can, send } from "../api/client";
import type { Instance, MessagePage, NewRun, Run, RunPage, Said, Screenshots } from "../api/types";
import { changesRuns, useQuery } from "../api/useQuery";
import { ChatGuidance } from "../guidance/ChatGuidance";
import { isOver } from "../lib/format";
import { href, navigate, useRoute, withParams } from "../lib/router";
import { Approvals, usePending } from "../overview/Approvals";
import { Standing } from "../overview/Standing";
import { Empty } from "../ui/Empty";
import { Pending } from "../ui/Pending";
import { Composer } from "./Composer";
import { History } from "./History";
import { LiveReply } from "./LiveReply";
import { ThreadBar } from "./ThreadBar";
import { useStickToEnd } from "./useStickToEnd";

const pageSize = 100;

export function Thread({ instance, id, onMenu }: { instance: Instance; id?: string; onMenu: () => void }) {
  const before = Number(useRoute().param("before"));
  const options = { on: (e: Parameters<typeof changesRuns>[0]) => e.conversationId === id && changesRuns(e) };
  const page = useQuery<MessagePage>(
    id && href(["api", "conversations", id, "messages"], { cursor: before, limit: pageSize }),
    options,
  );
  const runs = useQuery<RunPage>(id && href(["api", "runs"], { conversationId: id, limit: pageSize }), options).data?.runs ?? [];
  const shots =
    useQuery<Screenshots>(id && href(["api", "conversations", id, "screenshots"]), {
      on: (e) => e.conversationId === id && e.category === "operation" && "image" in (e.data as object),
    }).data?.screenshots ?? [];
  const approvals = usePending(id ? { conversationId: id } : undefined);
  const { scroller, content, toEnd } = useStickToEnd();
  const messages = page.data?.messages ?? [];
  const active = runs.findLast((run) => !isOver(run));
  // A run is followed past its end, so that its streamed text stays until the stored message has come.
  const followed = useRef<string>();
  followed.current = active?.id ?? followed.current;
  const latest = !before;
  const tail = useQuery<MessagePage>(
    id && before ? href(["api", "conversations", id, "messages"], { limit: 1 }) : undefined,
    options,
  );
  const newer = before + pageSize > (tail.data?.messages[0]?.position ?? 0) ? "" : before + pageSize;

  async function say(said: Said) {
    const body: NewRun = { ...said, instanceId: instance.id, conversationId: id };
    const run = await (active
      ? send<Run>(href(["api", "runs", active.id, "steer"]), said)
      : send<Run>(href(["api", "runs"]), body));
    if (!id || before) navigate(href(["chat", instance.id, run.conversationId]));
    toEnd();
  }

  return (
    <div class="thread">
      <ThreadBar id={id} onMenu={onMenu} />
      <div class="beside">
        {id && <ChatGuidance conversationId={id} />}
        <div class="talk">
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
          <section class="scroller" aria-label="Messages" tabIndex={0} ref={scroller}>
            <div class="messages" ref={content}>
              {id && !page.data && <Pending error={page.error} />}
              {(!id || (page.data && messages.length + runs.length === 0)) && (
                <Empty icon="chat" title={`Chat with ${instance.name}`}>
                  <p>The conversation is stored, and each message starts a run that you can look into.</p>
                </Empty>
              )}
              {page.data?.next && (
                <a class="button centred" href={withParams({ before: page.data.next })} onClick={toEnd}>
                  Earlier
                </a>
              )}
              {page.data && <History shots={shots} messages={messages} runs={runs} latest={latest} />}
              {!latest && (
                <a class="button centred" href={withParams({ before: newer })}>
                  Newer
                </a>
              )}
              {latest && followed.current && (
                <LiveReply runId={followed.current} active={active} stored={messages.findLast((m) => m.role === "assistant")} />
              )}
              <Approvals approvals={approvals} />
              {id && <Standing conversationId={id} />}
              <BuildErrors />
            </div>
          </section>
          {can("run") && !page.error && (
            <Composer
              draftKey={id ?? instance.id}
              name={instance.name}
              onSend={say}
              onStop={active && (() => send(href(["api", "runs", active.id, "cancel"])))}
            />
          )}
        </div>
      </div>
    </div>
  );
}
