import { can } from "../api/client";
import { reloadable, useInstances, usePlugins } from "../api/routes";
import type { Agent } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { overlay } from "../shell/overlay";
import { Code } from "../ui/Code";
import { Facts } from "../ui/Facts";
import { Icon } from "../ui/Icon";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { Abilities } from "./Abilities";
import { BuildErrors } from "./BuildErrors";
import { InstanceTable } from "./InstanceTable";
import { PluginLinks } from "./PluginLinks";

export function AgentView({ name }: { name: string }) {
  const { data: agent, error } = useQuery<Agent>(href(["api", "agents", name]), reloadable);
  const instances = useInstances().data?.instances.filter((i) => i.agent === name) ?? [];
  const plugins = usePlugins().data?.plugins.filter((p) => agent?.plugins?.includes(p.name)) ?? [];
  const actions = agent && (
    <>
      <a class="button" href={href(["runs"], { agent: name })}>
        <Icon name="runs" /> Runs
      </a>
      <a class="button" href={href(["chat", name])}>
        <Icon name="chat" /> Chat
      </a>
      {can("run") && (
        <button type="button" class="button" onClick={() => overlay.set({ kind: "run", agent: name })}>
          <Icon name="plus" /> New run
        </button>
      )}
    </>
  );
  return (
    <Page title={name} up={{ label: "Agents", to: href(["agents"]) }} actions={actions}>
      {agent ? (
        <>
          <BuildErrors only={agent.plugins ?? []} />
          <div class="card padded">
            <Facts
              items={{
                Description: agent.description ?? "None",
                Model: agent.model,
                Plugins: plugins.length > 0 && <PluginLinks names={plugins.map((p) => p.name)} />,
                "MCP servers": agent.mcp?.map((server) => server.name).join(", "),
              }}
            />
          </div>
          {agent.prompt && (
            <Section title="Prompt" aside={<span class="muted">Before assembly. A run shows what was sent.</span>}>
              <Code what="the prompt" text={agent.prompt} verbatim />
            </Section>
          )}
          <Abilities agent={agent} tools={agent.tools ?? []} plugins={plugins} />
          <Section title="Instances">
            <InstanceTable instances={instances} />
          </Section>
        </>
      ) : (
        <Pending error={error} />
      )}
    </Page>
  );
}
