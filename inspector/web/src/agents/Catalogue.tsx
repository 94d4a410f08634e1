import { useAgents, useInstances, usePlugins } from "../api/routes";
import { plural } from "../lib/format";
import { href } from "../lib/router";
import { Icon } from "../ui/Icon";
import { Id } from "../ui/Id";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { BuildErrors } from "./BuildErrors";
import { InstanceTable } from "./InstanceTable";

export function Catalogue() {
  const agents = useAgents();
  const instances = useInstances().data?.instances;
  const plugins = usePlugins().data?.plugins ?? [];
  return (
    <Page title="Agents">
      <BuildErrors />
      <Section title="Definitions">
        {!agents.data && <Pending error={agents.error} />}
        <div class="cards">
          {agents.data?.agents.map((agent) => (
            <a key={agent.name} class="card tile" href={href(["agents", agent.name])} data-item>
              <Icon name="agent" />
              <strong>{agent.name}</strong>
              <span class="muted">{agent.description ?? "No description."}</span>
              <span class="tags">
                {agent.model && <span class="tag">{agent.model}</span>}
                {agent.tools && <span class="tag">{plural(agent.tools.length, "tool")}</span>}
              </span>
            </a>
          ))}
        </div>
      </Section>
      {instances && (
        <Section title="Instances">
          <InstanceTable instances={instances} />
        </Section>
      )}
      {plugins.length > 0 && (
        <Section title="Plugins">
          <table class="table">
            <thead>
              <tr>
                <th class="col-id">Name</th>
                <th>Description</th>
                <th class="col-agent wide">Tools</th>
                <th class="col-agent wide">Asks for</th>
                <th class="col-id wide">Module</th>
              </tr>
            </thead>
            <tbody>
              {plugins.map((p) => (
                <tr key={p.name}>
                  <td>
                    <a class="row-link" href={href(["plugins", p.name])} data-item>
                      {p.name}
                    </a>
                  </td>
                  <td class="muted">
                    {p.lacking.length > 0 && <span class="tag warn">{p.lacking.length} not granted</span>}{" "}
                    {p.manifest.description}
                  </td>
                  <td class="wide muted">{p.manifest.tools?.length ?? 0}</td>
                  <td class="wide muted">{p.asked.length ? plural(p.asked.length, "permission") : "nothing"}</td>
                  <td class="wide">
                    <Id value={p.sha256} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </Section>
      )}
    </Page>
  );
}
