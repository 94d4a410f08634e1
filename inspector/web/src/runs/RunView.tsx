import { eventOf } from "../api/feed";
import { useAgents, useRun } from "../api/routes";
import type { GuidanceData, Run } from "../api/types";
import { useAction } from "../api/useAction";
import { useFeed, useFold } from "../api/useFeed";
import { GuidanceCard } from "../guidance/GuidanceCard";
import { RunLenses } from "../lenses/RunLenses";
import { count, isOver, line, money, tokens } from "../lib/format";
import { href, useRoute, withParams } from "../lib/router";
import { Approvals, usePending } from "../overview/Approvals";
import { Standing } from "../overview/Standing";
import { Filmstrip } from "../scripts/Filmstrip";
import { EventTrace } from "../trace/EventTrace";
import { Trace } from "../trace/spans";
import { Waterfall } from "../trace/Waterfall";
import { Code } from "../ui/Code";
import { Facts } from "../ui/Facts";
import { Fold } from "../ui/Fold";
import { Id } from "../ui/Id";
import { Markdown } from "../ui/Markdown";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { Section } from "../ui/Section";
import { Status } from "../ui/Status";
import { RunActions } from "./RunActions";
import { Spine } from "./Spine";

const runLink = (id?: string) => id && <Id value={id} to={href(["runs", id])} />;

const up = { label: "Runs", to: href(["runs"]) };

export function RunView({ id }: { id: string }) {
  const { data: run, error } = useRun(id);
  if (run) return <RunPage run={run} />;
  return (
    <Page title="Run" up={up}>
      <Pending error={error} />
    </Page>
  );
}

function RunPage({ run }: { run: Run }) {
  const root = run.rootRunId || run.id;
  const feed = useFeed(run.id, root === run.id);
  const trace = useFold(feed, Trace.start, Trace.add);
  const approvals = usePending({ runId: root });
  // A run of the command line may be of an agent that this server does not have.
  const served = useAgents().data?.agents.some((agent) => agent.name === run.agent) ?? true;
  const action = useAction();
  const tab = useRoute().param("tab");
  const { assembled, guidance, outcome } = trace.progress(run.id);
  feed.need([assembled, guidance, outcome]);
  const stack = eventOf(outcome, "run.failed")?.data.stack;
  const guided = (guidance?.event?.data as GuidanceData | undefined)?.summary;
  const tabs = [
    ["", "Waterfall"],
    ["events", `Events ${count(feed.entries.length)}${feed.loaded ? "" : "…"}`],
    ["summary", "Summary"],
    ["text", "Message and answer"],
    ...(trace.pictured.length ? [["screenshots", `Screenshots ${count(trace.pictured.length)}`]] : []),
  ];
  return (
    <Page
      title={line(run.message) || "Run"}
      up={up}
      badge={<Status status={run.status} />}
      actions={<RunActions run={run} served={served} action={action} />}
    >
      <Problem error={action.error ?? feed.error} />
      <Problem error={run.status === "failed" ? run.error : undefined}>
        {stack && (
          <Fold summary="The plugin's stack">
            <Code what="the stack" text={stack} />
          </Fold>
        )}
      </Problem>
      <Problem
        error={
          run.orphaned
            ? `Its worker has died. ${run.oneShot ? "Go on with foundry resume." : "A server will take it up."}`
            : undefined
        }
      />
      <Approvals approvals={approvals} />
      <Standing conversationId={run.conversationId} />
      <div class="card summary">
        <Spine run={run} trace={trace} whole={feed.loaded} />
        <Facts
          layout="strip"
          items={{
            Agent: served ? <a href={href(["agents", run.agent])}>{run.agent}</a> : run.agent,
            Instance: run.instanceId !== run.agent && <Id value={run.instanceId} to={href(["instances", run.instanceId])} />,
            Owner: run.owner,
            Run: <Id value={run.id} />,
            Conversation: <Id value={run.conversationId} to={href(["runs"], { conversationId: run.conversationId })} />,
            Parent: runLink(run.parentRunId),
            Replaces: runLink(run.steeredFrom),
            Turns: run.turns,
            Tokens: run.usage && tokens(run.usage),
            Cached: run.usage?.cacheReadTokens && count(run.usage.cacheReadTokens),
            Reasoning: run.usage?.reasoningTokens && count(run.usage.reasoningTokens),
            Cost: run.cost !== undefined && money(run.cost),
          }}
        />
      </div>
      {guided && <GuidanceCard summary={guided} open />}
      <div class="card panel">
        <nav class="tabs" aria-label="Parts of the run">
          {tabs.map(([key, label]) => (
            <a key={key} href={withParams({ tab: key, row: "", zoom: "" })} aria-current={key === tab}>
              {label}
            </a>
          ))}
        </nav>
        {tab === "events" ? (
          <EventTrace run={run} feed={feed} />
        ) : tab === "summary" ? (
          <RunLenses id={run.id} />
        ) : tab === "screenshots" ? (
          <div class="reading">
            <Filmstrip run={run} spans={trace.pictured} />
          </div>
        ) : tab === "text" ? (
          <div class="reading">
            <Section title="Message">
              <Code what="the message" text={run.message} verbatim />
            </Section>
            <Section title="Answer">
              {run.output ? <Markdown text={run.output} /> : <p class="muted">{isOver(run) ? "There was none." : "None yet."}</p>}
            </Section>
          </div>
        ) : (
          <Waterfall run={run} feed={feed} trace={trace} />
        )}
      </div>
    </Page>
  );
}
