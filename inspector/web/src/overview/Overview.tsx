import { BuildErrors } from "../agents/BuildErrors";
import { useRuns } from "../api/routes";
import type { RunPage } from "../api/types";
import { href } from "../lib/router";
import { RunTable } from "../runs/RunTable";
import { Page } from "../ui/Page";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { Approvals, usePending } from "./Approvals";
import { FirstSteps } from "./FirstSteps";

const shown = 6;

function counter(label: string, status: string, page?: RunPage) {
  return (
    <a class={`card counter ${page?.runs.length ? status : ""}`} href={href(["runs"], { status })}>
      <span>{label}</span>
      <strong>{page ? `${page.runs.length}${page.next ? "+" : ""}` : "–"}</strong>
    </a>
  );
}

export function Overview() {
  const recent = useRuns({ limit: 10 });
  const running = useRuns({ status: "running", limit: 50 }).data;
  const queued = useRuns({ status: "queued", limit: 50 }).data;
  const waiting = useRuns({ status: "waiting", limit: 50 }).data;
  const failed = useRuns({ status: "failed", limit: 50 }).data;
  const approvals = usePending({});
  const list = (title: string, page: RunPage | undefined, status?: string) =>
    Boolean(page?.runs.length) && (
      <Section title={title} aside={<a href={href(["runs"], { status })}>See all</a>}>
        <RunTable runs={page?.runs.slice(0, status ? shown : undefined) ?? []} />
      </Section>
    );
  return (
    <Page title="Overview">
      <BuildErrors />
      <div class="counters">
        {counter("Running", "running", running)}
        {counter("Queued", "queued", queued)}
        {counter("Waiting", "waiting", waiting)}
        {counter("Failed", "failed", failed)}
      </div>
      {recent.data ? recent.data.runs.length === 0 && <FirstSteps /> : <Pending error={recent.error} />}
      {approvals.length > 0 && (
        <Section title="Waiting for approval">
          <Approvals approvals={approvals} linked />
        </Section>
      )}
      {list("Running", running, "running")}
      {list("Failed", failed, "failed")}
      {list("Latest", recent.data)}
    </Page>
  );
}
