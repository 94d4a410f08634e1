use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plugin::{List, Listing, part};
use crate::{Call, Result};

part! {
    /// Turns a request from outside into a message to an agent. The host calls it for each table
    /// under `[webhooks]` that names it, once it has checked the sender. It is read-only, and is in no run.
    Webhook
}

/// A request whose signature or token the host has checked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WebhookRequest {
    /// The event's id, or empty if the scheme gives none.
    pub id: String,
    /// By lower-case name. Those that could hold a credential are left out.
    #[serde(deserialize_with = "crate::json::or_default")]
    pub headers: BTreeMap<String, String>,
    /// The body, as it was sent.
    pub body: String,
}

/// Says which run a request starts. The host refuses an instance, an owner or a conversation
/// that the webhook's table does not list. A text that is empty is not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebhookRoute {
    /// What the agent is told. With none, the request is ignored.
    pub message: String,
    /// Any key. Requests with the same one share a conversation of the webhook's own.
    pub thread: String,
    /// An existing conversation, in place of a thread. With neither, the run has a new one.
    pub conversation_id: String,
    /// An instance of the webhook's agent.
    pub instance_id: String,
    /// The end user whom the run belongs to.
    pub owner: String,
    /// Takes the place of the request's id, for a sender that puts it in the body.
    pub event_id: String,
    /// Becomes `webhook` in the run's context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl WebhookRoute {
    /// Starts a run with this message. Set the fields to say more.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Starts no run.
    pub fn ignore() -> Self {
        Self::default()
    }
}

impl Webhook {
    /// Makes a webhook of a function. If that fails, the sender gets 500.
    pub fn new(name: &str, description: &str, route: impl Fn(&Call, WebhookRequest) -> Result<WebhookRoute> + 'static) -> Self {
        Self(Listing::new(List::Webhooks, json!({"name": name, "description": description})).on("webhook", route))
    }
}

part! {
    /// Prepares what is sent out about a run. The host calls it for each table under `[deliveries]`
    /// that names it, and signs, sends and retries what it returns. It is read-only.
    Delivery
}

/// A run's last event, or its request for approval. [`Call::run`] has the run's ids.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DeliveryPayload {
    /// The delivery's id, which is the same at every attempt.
    pub id: String,
    /// The event's type, such as `run.completed`.
    #[serde(rename = "type")]
    pub kind: String,
    /// In the format of RFC 3339.
    pub timestamp: String,
    /// The event's data.
    pub data: Value,
}

/// What a [`Delivery`] makes of a payload. The default sends it as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DeliveryPlan {
    /// Has nothing sent.
    pub skip: bool,
    /// Is posted in place of the payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// What the delivery's events show. Put nothing private in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection: Option<Value>,
}

impl DeliveryPlan {
    /// Sends nothing.
    pub fn skipped() -> Self {
        Self { skip: true, ..Self::default() }
    }

    /// Posts this in place of the payload.
    pub fn with_body(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// Shows this in the delivery's events.
    pub fn with_projection(self, projection: Value) -> Self {
        Self { projection: Some(projection), ..self }
    }
}

impl Delivery {
    /// Makes a delivery of a function, whose error counts as a failed attempt.
    pub fn new(
        name: &str,
        description: &str,
        prepare: impl Fn(&Call, DeliveryPayload) -> Result<DeliveryPlan> + 'static,
    ) -> Self {
        Self(Listing::new(List::Deliveries, json!({"name": name, "description": description})).on("delivery", prepare))
    }
}
