import { useAgents, useRuns } from "../api/routes";
import { ConversationLenses } from "../lenses/ConversationLenses";
import { href, setParams, useRoute, withParams } from "../lib/router";
import { Empty } from "../ui/Empty";
import { Id } from "../ui/Id";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { RunTable } from "./RunTable";

const statuses = ["", "running", "queued", "waiting", "completed", "failed", "cancelled"];

const toTop = () => document.querySelector(".page")?.scrollTo(0, 0);

export function RunList() {
  const { param } = useRoute();
  const filter = Object.fromEntries(
    ["q", "status", "agent", "instanceId", "conversationId", "owner"].map((key) => [key, param(key)]),
  );
  const { data, error } = useRuns({ ...filter, cursor: param("cursor"), limit: 50 }, true);
  const agents = useAgents().data?.agents ?? [];
  const filtered = Object.values(filter).some(Boolean);
  const scope = filter.conversationId || filter.instanceId || filter.owner;
  const [right, left] = data?.runs ?? [];
  const compare = left && right && (
    <a class="button" href={href(["compare"], { left: left.id, right: right.id })}>
      Compare last two
    </a>
  );
  return (
    <Page title="Runs" actions={compare}>
      <div class="filters">
        <input
          type="search"
          aria-label="Search runs"
          placeholder="Search texts, errors and ids"
          maxLength={200}
          value={filter.q}
          onInput={(e) => setParams({ q: e.currentTarget.value, cursor: "" })}
        />
        <select aria-label="Agent" value={filter.agent} onChange={(e) => setParams({ agent: e.currentTarget.value, cursor: "" })}>
          <option value="">All agents</option>
          {agents.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <nav class="pills" aria-label="Status">
          {statuses.map((status) => (
            <a key={status} href={withParams({ status, cursor: "" })} aria-current={status === filter.status}>
              {status || "all"}
            </a>
          ))}
        </nav>
        {scope && (
          <span class="muted">
            Only of <Id value={scope} />{" "}
            <a href={withParams({ conversationId: "", instanceId: "", owner: "", cursor: "" })}>Show all</a>
          </span>
        )}
      </div>
      {filter.conversationId && <ConversationLenses id={filter.conversationId} />}
      {!data ? (
        <Pending error={error} />
      ) : data.runs.length > 0 ? (
        <RunTable runs={data.runs} />
      ) : filtered ? (
        <Empty icon="search" title="No run matches">
          <a href={href(["runs"])}>Clear the filters</a>
        </Empty>
      ) : (
        <Empty icon="runs" title="No runs yet">
          <p>
            Press <kbd>n</kbd> to start one, or <a href={href(["chat"])}>open the chat</a>.
          </p>
        </Empty>
      )}
      <div class="pager">
        {param("cursor") && (
          <a class="button" href={withParams({ cursor: "" })} onClick={toTop}>
            Newest
          </a>
        )}
        {data?.next && (
          <a class="button" href={withParams({ cursor: data.next })} onClick={toTop}>
            Older
          </a>
        )}
      </div>
    </Page>
  );
}
