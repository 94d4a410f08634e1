use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::plugin::{List, Listing, part, push};
use crate::{Call, ContextProvider, Hook, Part, Result, Skill, Subscriber, Tool, schema_of};

part! {
    /// A prompt, and the parts that it works with.
    Agent
}

/// A part that an [`Agent`] can have. Another agent becomes its subagent: a tool,
/// each call of which has a conversation of its own.
pub trait AgentPart: Part {}

impl AgentPart for Agent {}
impl AgentPart for Tool {}
impl AgentPart for ContextProvider {}
impl AgentPart for Subscriber {}
impl AgentPart for Hook {}
impl AgentPart for Skill {}

impl Agent {
    /// Starts an agent.
    pub fn new(name: &str) -> Self {
        Self(Listing::new(List::Agents, json!({"name": name})))
    }

    /// Says what the agent is for: to people, and to a model that has it as a subagent.
    pub fn description(self, description: &str) -> Self {
        Self(self.0.set("description", description))
    }

    /// Sets the system prompt.
    pub fn prompt(self, prompt: &str) -> Self {
        Self(self.0.set("prompt", prompt))
    }

    /// Names the key of a configured model to prefer over the default.
    pub fn model(self, key: &str) -> Self {
        Self(self.0.set("model", key))
    }

    /// Lowers the host's limit on model requests in one run.
    pub fn max_turns(self, turns: u32) -> Self {
        Self(self.0.set("maxTurns", turns))
    }

    /// Makes the answer JSON that fits the schema of `T`.
    pub fn output<T: JsonSchema>(self) -> Self {
        Self(self.0.set("outputSchema", schema_of::<T>()))
    }

    /// Instructs the model that summarises a long conversation.
    pub fn compaction_prompt(self, prompt: &str) -> Self {
        Self(self.0.set("compactionPrompt", prompt))
    }

    /// Gives the agent a part. Clone one to give it to several.
    pub fn with(mut self, part: impl AgentPart) -> Self {
        let part: Listing = part.into();
        let key = if part.list == List::Agents { "subagents" } else { part.list.key() };
        if !self.0.parts.contains(&part) {
            push(&mut self.0.spec[key], part.name().into());
            self.0.parts.push(part);
        }
        self
    }

    /// Adjusts the agent at the start of each run. It is read-only, and its error fails the run.
    pub fn assemble(self, adjust: impl Fn(&Call, &mut Assembly) -> Result<()> + 'static) -> Self {
        let assemble = move |call: &Call, mut assembly: Assembly| adjust(call, &mut assembly).map(|()| assembly);
        Self(self.0.set("assemble", true).on("assemble", assemble))
    }
}

/// What an agent will use for one run. It arrives with the defaults. Names may be
/// taken out of its lists, but none added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Assembly {
    /// The system prompt.
    pub prompt: String,
    /// The key of a configured model. Empty means the default.
    pub model: String,
    /// The names of tools and subagents, those of other attached plugins included.
    #[serde(deserialize_with = "crate::json::or_default")]
    pub tools: Vec<String>,
    /// The names of context providers.
    #[serde(deserialize_with = "crate::json::or_default")]
    pub context_providers: Vec<String>,
    /// The names of the parts of its guidance. Take them out with [`Assembly::drop_guidance`].
    #[serde(deserialize_with = "crate::json::or_default")]
    pub guidance: Vec<String>,
}

impl Assembly {
    /// Leaves a tool or a subagent out of the run.
    pub fn drop_tool(&mut self, name: &str) {
        self.tools.retain(|tool| tool != name);
    }

    /// Leaves a context provider out of the run.
    pub fn drop_provider(&mut self, name: &str) {
        self.context_providers.retain(|provider| provider != name);
    }
}
