import { useAgents } from "../api/routes";
import type { Agent, Plugin, Tool } from "../api/types";
import { Section } from "../ui/Section";
import { MCPServers } from "./MCPServers";
import { Granted, Permissions } from "./Permissions";
import { ToolList } from "./ToolList";

/** What an agent or an instance can do: its tools, what its plugins and scripts may reach, and its MCP servers. */
export function Abilities({ agent, tools, plugins }: { agent?: Agent; tools: Tool[]; plugins: Plugin[] }) {
  const agents = useAgents().data?.agents ?? [];
  const source = (tool: Tool) => tool.plugin || (agents.some((a) => a.name === tool.name) ? "subagent" : "built in");
  return (
    <>
      <ToolList tools={tools} callable={plugins.map((p) => p.name)} source={source} />
      {plugins.map((plugin) => (
        <Section key={plugin.name} title={`Permissions of ${plugin.name}`}>
          <Permissions plugin={plugin} />
        </Section>
      ))}
      {agent?.scripts && (
        <Section title="Permissions of its scripts">
          <Granted grants={agent.scripts} />
        </Section>
      )}
      <MCPServers servers={agent?.mcp ?? []} />
    </>
  );
}
