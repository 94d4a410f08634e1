use serde::Deserialize;
use serde_json::json;

use crate::plugin::{List, Listing, part};
use crate::{Call, Output, Result};

part! {
    /// Supplies fresh text before every model request. The text is never stored in the
    /// conversation. A provider is read-only.
    ContextProvider
}

/// What a [`ContextProvider`] is asked with.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ContextRequest {
    /// The user's message that began the run.
    pub message: String,
    /// Counts the run's model requests, from 1.
    pub turn: u32,
}

impl ContextProvider {
    /// Makes a provider of a function, whose empty string adds nothing.
    pub fn new(name: &str, provide: impl Fn(&Call, ContextRequest) -> Result<String> + 'static) -> Self {
        Self(Listing::new(List::ContextProviders, json!({"name": name})).on("context", move |call, request| {
            let text = provide(call, request)?;
            Ok(if text.is_empty() { Output::new() } else { Output::new().text(text) }.to_wire())
        }))
    }

    /// Tells people what it supplies.
    pub fn description(self, description: &str) -> Self {
        Self(self.0.set("description", description))
    }

    /// Fails the run when the provider fails. Otherwise it is skipped.
    pub fn required(self) -> Self {
        Self(self.0.set("required", true))
    }
}
