import type { DeliveryPage } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href, useRoute, withParams } from "../lib/router";
import { Empty } from "../ui/Empty";
import { Pending } from "../ui/Pending";
import { Section } from "../ui/Section";
import { DeliveryRow } from "./DeliveryRow";
import { Pager } from "./Pager";

const statuses = ["", "pending", "failed", "delivered"];

export function Deliveries() {
  const { param } = useRoute();
  const chosen = param("status");
  const url = href(["api", "deliveries"], { status: chosen, cursor: param("deliveries"), limit: 25 });
  const { data, error } = useQuery<DeliveryPage>(url, { on: (e) => e.category === "delivery", every: 3000, keep: true });
  const filter = (
    <nav class="pills" aria-label="Which deliveries">
      {statuses.map((status) => (
        <a key={status} href={withParams({ status, deliveries: "" })} aria-current={status === chosen}>
          {status || "all"}
        </a>
      ))}
    </nav>
  );
  return (
    <Section title="Deliveries" aside={filter}>
      {!data ? (
        <Pending error={error} />
      ) : data.deliveries.length > 0 ? (
        <ul class="automations">
          {data.deliveries.map((delivery) => (
            <DeliveryRow key={delivery.id} delivery={delivery} />
          ))}
        </ul>
      ) : (
        <Empty icon="send" title={chosen ? `No ${chosen} deliveries` : "No deliveries"}>
          <p>
            A table under <code>[deliveries]</code> posts results and approvals to a URL.
          </p>
        </Empty>
      )}
      <Pager name="deliveries" next={data?.next} />
    </Section>
  );
}
