import type { Inspection } from "../api/types";
import { useQuery } from "../api/useQuery";
import { bytes, count } from "../lib/format";
import { href } from "../lib/router";
import { Code } from "../ui/Code";
import { Facts } from "../ui/Facts";
import { Fold } from "../ui/Fold";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Problem } from "../ui/Problem";
import { Section } from "../ui/Section";

/** What the server is made of. It is told the names of credentials, and never their values. */
export function HostView() {
  const { data, error } = useQuery<Inspection>(href(["api", "inspect"]), { on: (e) => e.category === "run" });
  if (!data) {
    return (
      <Page title="Host">
        <Pending error={error} />
      </Page>
    );
  }
  const { store, models, credentials } = data;
  return (
    <Page title="Host">
      <Problem error={store.error && `The journal cannot be written: ${store.error}`} />
      <div class="card padded">
        <Facts
          items={{
            Foundry: data.version,
            "Plugin ABI": data.abi,
            Journal: `${store.database}, ${bytes(store.bytes)}`,
            "Last event": count(store.lastSequence),
            Runs: `${count(store.running)} running, ${count(store.queued)} queued, ${count(store.waiting)} waiting`,
          }}
        />
      </div>
      <Section title="Models">
        {models.length === 0 ? (
          <p class="card note">There is none. Set a provider's key, or add [models.default] to foundry.toml.</p>
        ) : (
          <table class="table">
            <thead>
              <tr>
                <th>Model</th>
                <th class="col-id wide">Name</th>
                <th class="wide">Server</th>
              </tr>
            </thead>
            <tbody>
              {models.map((m) => (
                <tr key={m.key}>
                  <td>
                    {[m.provider, m.model].filter(Boolean).join("/")} {m.default && <span class="tag">default</span>}
                  </td>
                  <td class="wide muted">{m.key ?? "–"}</td>
                  <td class="wide muted">{m.host ?? "–"}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Section>
      <Section title="Credentials" aside={<span class="muted">Values are never shown.</span>}>
        <div class="card padded">
          {credentials.length === 0 && <p class="muted">No key or secret is in use.</p>}
          {credentials.map((c) => (
            <p key={`${c.kind} ${c.name}`} class="permission">
              <span class="tag">{c.kind}</span> <span class="mono">{c.name}</span>{" "}
              <span class={`tag ${c.set ? "good" : "warn"}`}>{c.set ? "set" : "not set"}</span>
            </p>
          ))}
        </div>
      </Section>
      <Fold summary="The whole report">
        <Code what="the report" value={data} />
      </Fold>
    </Page>
  );
}
