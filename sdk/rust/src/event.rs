use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plugin::{List, Listing, part};
use crate::{Call, Result};

/// One entry of the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// The same when the event is delivered again.
    pub id: String,
    /// Store-wide, in the order of commits. It may have gaps.
    pub sequence: u64,
    /// In the format of RFC 3339.
    pub timestamp: String,
    /// The event's type, such as `tool.completed`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The first word of its type.
    pub category: String,
    /// The agent's name.
    pub agent: String,
    /// The conversation's id.
    pub conversation_id: String,
    /// The run's id.
    pub run_id: String,
    /// Its shape depends on the type.
    pub data: Value,
}

part! {
    /// Receives an agent's events, in order and at least once. It runs outside the run, and
    /// can neither slow nor change it.
    Subscriber
}

impl Subscriber {
    /// Subscribes to whole types, or to prefixes with a star such as `tool.*`. None means every event.
    pub fn new(name: &str, events: &[&str], handle: impl Fn(&Call, Event) -> Result<()> + 'static) -> Self {
        Self(Listing::new(List::Subscribers, json!({"name": name, "events": events})).on("event", handle))
    }

    /// Tells people what it does.
    pub fn description(self, description: &str) -> Self {
        Self(self.0.set("description", description))
    }
}

impl Call<'_> {
    /// Adds the event `plugin.NAME.KIND` to the journal. The kind is lower-case words joined by
    /// dots. For no data, give `()`.
    pub fn emit(&self, kind: &str, data: impl Serialize) -> Result<()> {
        let request = match serde_json::to_value(data)? {
            Value::Null => json!({"type": kind}),
            data => json!({"type": kind, "data": data}),
        };
        self.host("emit", request).map(drop)
    }
}
