use serde_json::{Map, Value, json};

use super::Host;
use crate::{DeliveryPlan, Event, Result, Run, WebhookRoute};

impl Host {
    /// Gives a webhook a request that has passed the host's check. As in the host, the call is in no run.
    pub fn webhook(&self, name: &str, headers: &[(&str, &str)], body: &str) -> Result<WebhookRoute> {
        let headers: Map<String, Value> = headers.iter().map(|&(header, value)| (header.to_lowercase(), value.into())).collect();
        let request = json!({"id": format!("event-{}", self.next()), "headers": headers, "body": body});
        self.dispatch(Run::default(), "webhook", name, request, true)
    }

    /// Has a delivery prepare an event of the host's run, such as one from [`Host::event`].
    pub fn delivery(&self, name: &str, event: &Event) -> Result<DeliveryPlan> {
        let id = format!("delivery-of-{}", event.id);
        let payload = json!({"id": id, "type": event.kind, "timestamp": event.timestamp, "data": event.data});
        self.dispatch(self.wire_run(), "delivery", name, payload, true)
    }
}
