use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plugin::{List, Listing, part};
use crate::{Call, Result};

part! {
    /// Is called by `/NAME` in a user's message, before the model is asked.
    Hook
}

/// What a [`Hook`] is called with.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct HookRequest {
    /// The whole message, as the hooks before this one left it.
    pub message: String,
    /// What the user wrote after `/NAME`.
    pub arguments: String,
}

/// What a [`Hook`] makes of a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HookResult {
    /// Takes the place of the user's text.
    Message(String),
    /// Ends the run, and no model is asked.
    Answer(String),
    /// Lets the message go on as it is.
    #[serde(untagged)]
    Unchanged,
}

impl Hook {
    /// Makes a hook of a function, whose error fails the run.
    pub fn new(name: &str, description: &str, handle: impl Fn(&Call, HookRequest) -> Result<HookResult> + 'static) -> Self {
        Self(Listing::new(List::Hooks, json!({"name": name, "description": description})).on("hook", handle))
    }
}

part! {
    /// Instructions that are loaded on demand: by the user with `/NAME`, or by the model,
    /// which goes by the description. They survive compaction.
    Skill
}

impl Skill {
    /// Makes a skill. `include_str!` suits its instructions.
    pub fn new(name: &str, description: &str, instructions: &str) -> Self {
        Self(Listing::new(List::Skills, json!({"name": name, "description": description, "instructions": instructions})))
    }
}

part! {
    /// Rules on each tool call before it runs, for every agent that the plugin is attached
    /// to and for their subagents. It is read-only.
    Policy
}

/// A tool call that is about to run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyCall {
    /// The tool's name.
    pub tool: String,
    /// Empty for a subagent, and for the host's own tools.
    pub plugin: String,
    /// Whether the tool promises no effects.
    pub read_only: bool,
    /// Absent for another plugin's tool, unless [`Payloads`](crate::Payloads) is granted.
    pub input: Option<Value>,
}

/// What a [`Policy`] says to a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "decision", content = "reason", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ruling {
    /// Lets it go on, but waives no approval that the tool itself needs.
    Allow,
    /// Refuses it, and tells the model why.
    Deny(String),
    /// Sends it for approval, and tells the approver why.
    Ask(String),
}

impl Policy {
    /// Makes a policy of a function, whose error denies the call.
    pub fn new(name: &str, check: impl Fn(&Call, PolicyCall) -> Result<Ruling> + 'static) -> Self {
        Self(Listing::new(List::Policies, json!({"name": name})).on("policy", check))
    }

    /// Tells people what it rules on.
    pub fn description(self, description: &str) -> Self {
        Self(self.0.set("description", description))
    }
}
