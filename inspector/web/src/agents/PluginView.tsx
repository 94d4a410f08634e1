import { usePlugins } from "../api/routes";
import type { Plugin, Tool } from "../api/types";
import { href } from "../lib/router";
import { Code } from "../ui/Code";
import { CopyButton } from "../ui/CopyButton";
import { Facts } from "../ui/Facts";
import { Fold } from "../ui/Fold";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { BuildErrors } from "./BuildErrors";
import { Permissions } from "./Permissions";
import { ToolList } from "./ToolList";

export function toolsOf({ name, manifest }: Plugin): Tool[] {
  return (manifest.tools ?? []).map((t) => ({
    ...t,
    plugin: name,
    readOnly: Boolean(t.readOnly),
    idempotent: Boolean(t.idempotent),
    needsApproval: t.needsApproval ? "always" : t.approvalCheck ? "sometimes" : "never",
  }));
}

const names = (parts?: { name: string }[]) => parts?.map((part) => part.name).join(", ");

export function PluginView({ name }: { name: string }) {
  const { data, error } = usePlugins();
  const plugin = data?.plugins.find((p) => p.name === name);
  return (
    <Page title={name} up={{ label: "Agents", to: href(["agents"]) }} badge={<span class="tag">plugin</span>}>
      {plugin ? (
        <>
          <BuildErrors only={[name]} />
          <div class="card padded">
            <Facts
              items={{
                Description: plugin.manifest.description,
                Version: plugin.manifest.version,
                Source: <span class="mono">{plugin.source}</span>,
                "SHA-256": (
                  <span class="mono">
                    {plugin.sha256} <CopyButton text={plugin.sha256} what="the hash" />
                  </span>
                ),
                Format: plugin.format,
                Agents: names(plugin.manifest.agents),
                Context: names(plugin.manifest.contextProviders),
                Subscribers: names(plugin.manifest.subscribers),
                Hooks: names(plugin.manifest.hooks),
                Skills: names(plugin.manifest.skills),
                Policies: names(plugin.manifest.policies),
                Webhooks: names(plugin.manifest.webhooks),
                Deliveries: names(plugin.manifest.deliveries),
                Settings: names(plugin.manifest.settings),
              }}
            />
          </div>
          <Section title="Permissions">
            <Permissions plugin={plugin} />
          </Section>
          <ToolList tools={toolsOf(plugin)} callable={[name]} />
          <Fold summary="The whole manifest">
            <Code what="the manifest" value={plugin.manifest} />
          </Fold>
        </>
      ) : (
        <Pending error={data ? new Error(`There is no plugin "${name}".`) : error} />
      )}
    </Page>
  );
}
