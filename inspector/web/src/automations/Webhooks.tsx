import type { WebhookList } from "../api/types";
import { useQuery } from "../api/useQuery";
import { plural } from "../lib/format";
import { href } from "../lib/router";
import { Ago } from "../ui/Ago";
import { CopyButton } from "../ui/CopyButton";
import { Empty } from "../ui/Empty";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";

export function Webhooks() {
  const { data, error } = useQuery<WebhookList>(href(["api", "webhooks"]), { on: (e) => e.category === "webhook" });
  return (
    <Section title="Webhooks">
      {!data ? (
        <Pending error={error} />
      ) : data.webhooks.length > 0 ? (
        <ul class="automations">
          {data.webhooks.map((hook) => (
            <li key={hook.name} class="automation webhook">
              <div class="automation-what">
                <p>
                  <strong class="cut">{hook.name}</strong> <span class="tag">{hook.scheme}</span>
                </p>
                <p>
                  <small class="cut mono">POST {hook.path}</small>
                  <CopyButton text={location.origin + hook.path} what={`the address of ${hook.name}`} />
                </p>
              </div>
              <dl>
                <dt>Agent</dt>
                <dd class="cut" title={hook.plugin && `Routed by the plugin ${hook.plugin}`}>
                  {hook.agent}
                </dd>
              </dl>
              <dl>
                <dt>Last</dt>
                <dd>
                  {hook.lastAt && hook.lastRunId ? (
                    <>
                      <a href={href(["runs", hook.lastRunId])}>
                        <Ago time={hook.lastAt} />
                      </a>
                      <small>of {plural(hook.runs, "run")}</small>
                    </>
                  ) : (
                    "never"
                  )}
                </dd>
              </dl>
            </li>
          ))}
        </ul>
      ) : (
        <Empty icon="globe" title="No webhooks">
          <p>
            A table under <code>[webhooks]</code> lets another system start runs.
          </p>
        </Empty>
      )}
    </Section>
  );
}
