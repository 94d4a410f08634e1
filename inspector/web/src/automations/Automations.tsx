import { isOwner } from "../api/client";
import { Page } from "../ui/Page";
import { Deliveries } from "./Deliveries";
import { Schedules } from "./Schedules";
import { Webhooks } from "./Webhooks";

export function Automations() {
  return (
    <Page title="Automations">
      <Schedules />
      {!isOwner() && <Webhooks />}
      {!isOwner() && <Deliveries />}
    </Page>
  );
}
