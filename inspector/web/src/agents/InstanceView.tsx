import { can } from "../api/client";
import { useAgents, usePlugins, useRuns } from "../api/routes";
import type { Instance } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { RunTable } from "../runs/RunTable";
import { overlay } from "../shell/overlay";
import { Ago } from "../ui/Ago";
import { Code } from "../ui/Code";
import { Empty } from "../ui/Empty";
import { Facts } from "../ui/Facts";
import { Icon } from "../ui/Icon";
import { Id } from "../ui/Id";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { Abilities } from "./Abilities";
import { PluginLinks } from "./PluginLinks";
import { toolsOf } from "./PluginView";

export function InstanceView({ id }: { id: string }) {
  const { data: instance, error } = useQuery<Instance>(href(["api", "instances", id]));
  const runs = useRuns({ instanceId: id, limit: 10 }).data?.runs;
  const agent = useAgents().data?.agents.find((a) => a.name === instance?.agent);
  const loaded = usePlugins().data?.plugins ?? [];
  const own = loaded.filter((p) => agent?.plugins?.includes(p.name));
  const installed = loaded.filter((p) => instance?.plugins.includes(p.name) && !own.includes(p));
  const actions = instance && (
    <>
      <a class="button" href={href(["chat", id])}>
        <Icon name="chat" /> Chat
      </a>
      {can("run") && (
        <button type="button" class="button" onClick={() => overlay.set({ kind: "run", agent: instance.agent, instance: id })}>
          <Icon name="plus" /> New run
        </button>
      )}
    </>
  );
  return (
    <Page
      title={instance?.name ?? "Instance"}
      up={{ label: "Agents", to: href(["agents"]) }}
      badge={<span class="tag">instance</span>}
      actions={actions}
    >
      {instance ? (
        <>
          <div class="card padded">
            <Facts
              items={{
                Id: <Id value={id} />,
                Agent: <a href={href(["agents", instance.agent])}>{instance.agent}</a>,
                Owner: instance.owner,
                Installed: instance.plugins.length ? <PluginLinks names={instance.plugins} /> : "Only its agent's plugins",
                Made: instance.createdAt && <Ago time={instance.createdAt} />,
              }}
            />
          </div>
          {instance.context !== undefined && (
            <Section title="Context">
              <Code what="the context" value={instance.context} />
            </Section>
          )}
          <Section title="Latest runs" aside={<a href={href(["runs"], { instanceId: id })}>See all</a>}>
            {runs && (runs.length ? <RunTable runs={runs} /> : <Empty icon="runs" title="No runs yet" />)}
          </Section>
          <Abilities
            agent={agent}
            tools={[...(agent?.tools ?? []), ...installed.flatMap(toolsOf)]}
            plugins={[...own, ...installed]}
          />
        </>
      ) : (
        <Pending error={error} />
      )}
    </Page>
  );
}
