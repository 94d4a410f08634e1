import type { SchedulePage } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href, useRoute, withParams } from "../lib/router";
import { Empty } from "../ui/Empty";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { Pager } from "./Pager";
import { ScheduleRow } from "./ScheduleRow";

export function Schedules() {
  const { param } = useRoute();
  const all = param("ended") === "shown";
  const url = href(["api", "schedules"], { live: String(!all), cursor: param("schedules"), limit: 25 });
  // A skipped occurrence, or one whose run cannot start, is no event.
  const { data, error } = useQuery<SchedulePage>(url, { on: (e) => e.category === "run", every: 3000, keep: true });
  const filter = (
    <nav class="pills" aria-label="Which schedules">
      <a href={withParams({ ended: "", schedules: "" })} aria-current={!all}>
        to come
      </a>
      <a href={withParams({ ended: "shown", schedules: "" })} aria-current={all}>
        all
      </a>
    </nav>
  );
  return (
    <Section title="Schedules" aside={filter}>
      {!data ? (
        <Pending error={error} />
      ) : data.schedules.length > 0 ? (
        <ul class="automations">
          {data.schedules.map((schedule) => (
            <ScheduleRow key={schedule.id} schedule={schedule} />
          ))}
        </ul>
      ) : (
        <Empty icon="wait" title="Nothing is scheduled">
          <p>
            Schedules come from <code>[schedules]</code> in foundry.toml, from the API, and from agents that plan follow-ups.
          </p>
        </Empty>
      )}
      <Pager name="schedules" next={data?.next} />
    </Section>
  );
}
