import type { MCPServer, MCPTool } from "../api/types";
import { Facts } from "../ui/Facts";
import { Section } from "../ui/Section";

function names(server: MCPServer, treatment: MCPTool["treatment"]) {
  const tools = server.tools.filter((tool) => tool.treatment === treatment);
  return (
    tools.length > 0 && (
      <span class="tags">
        {tools.map((tool) => (
          <code key={tool.name} title={tool.description}>
            {tool.name}
          </code>
        ))}
      </span>
    )
  );
}

/** The MCP servers that an agent mounts, with every tool that each lists and how it is treated. */
export function MCPServers({ servers }: { servers: MCPServer[] }) {
  return (
    <>
      {servers.map((server) => (
        <Section key={server.name} title={`MCP server ${server.name}`} aside={<span class="tag warn">not sandboxed</span>}>
          <div class="card padded mcp">
            <Facts
              items={{
                [server.transport === "stdio" ? "Program" : "Host"]: <span class="mono">{server.target}</span>,
                Prefix: server.prefix && <span class="mono">{server.prefix}</span>,
                Tools: server.tools.length === 0 && "It lists none.",
                "Run unasked": names(server, "allow"),
                "Need approval": names(server, "ask"),
                Hidden: names(server, "hide"),
              }}
            />
          </div>
        </Section>
      ))}
    </>
  );
}
