import { useAgents } from "../api/routes";
import type { Plugin, Tool } from "../api/types";
import { Section } from "../ui/Section";
import { Permissions } from "./Permissions";
import { ToolList } from "./ToolList";

/** What an agent or an instance can do: its tools, and what each of its plugins may reach. */
export function Abilities({ tools, plugins }: { tools: Tool[]; plugins: Plugin[] }) {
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
    </>
  );
}
