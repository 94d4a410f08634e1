//! Write Foundry agents and tools in Rust.
//!
//! A plugin is a `cdylib` for `wasm32-unknown-unknown` that
//! gives [`export!`] a function which returns a [`Plugin`].
//!
//! ```
//! use foundry::{Agent, Call, Plugin, Result, Tool, json, testing::Host};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct CountInput {
//!     /// the text to count
//!     text: String,
//! }
//!
//! fn count(_: &Call, input: CountInput) -> Result<usize> {
//!     Ok(input.text.split_whitespace().count())
//! }
//!
//! fn plugin() -> Plugin {
//!     let count = Tool::new("count_words", "Count words.", count).read_only();
//!     Plugin::new("editor").with(Agent::new("editor").prompt("Help to shorten text.").with(count))
//! }
//!
//! foundry::export!(plugin);
//!
//! let words = Host::new(plugin()).call("count_words", json!({"text": "one two three"}))?;
//! assert_eq!(words.to_string(), "3");
//! # Ok::<(), foundry::Error>(())
//! ```
//!
//! The host is reached through the [`Call`] that each function is given. Memory lasts
//! for one run at most: keep what must last in [`State`].

#![warn(missing_docs)]

mod agent;
mod call;
mod error;
mod event;
pub mod fs;
pub mod guide;
mod hook;
mod http;
mod json;
mod output;
mod permission;
mod plugin;
mod provider;
mod schema;
mod script;
mod state;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod tool;
#[cfg(target_family = "wasm")]
mod wasm;
mod webhook;

pub use agent::{Agent, AgentPart, Assembly};
pub use call::{Call, Level, Run};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Subscriber};
pub use hook::{Hook, HookRequest, HookResult, Policy, PolicyCall, Ruling, Skill};
pub use http::{Request, Response};
pub use output::{Content, IntoOutput, Output};
pub use permission::{Folder, Net, Payloads, Secret, Setting};
pub use plugin::{Part, Plugin};
pub use provider::{ContextProvider, ContextRequest};
pub use schema::schema_of;
pub use script::{Browser, Sandbox};
pub use serde_json::{Value, json};
pub use state::{Entry, Scope, State};
pub use tool::Tool;
pub use webhook::{Delivery, DeliveryPayload, DeliveryPlan, Webhook, WebhookRequest, WebhookRoute};

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub use wasm::{export_call, export_manifest};

/// Makes the crate a plugin. Give it, once, a `fn() -> Plugin`.
///
/// The function runs once in each instance. Natively this exports nothing, so the
/// same crate builds under `cargo test`.
#[macro_export]
macro_rules! export {
    ($plugin:expr) => {
        const _: fn() -> $crate::Plugin = $plugin;

        #[cfg(target_family = "wasm")]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn foundry_manifest() -> i32 {
                $crate::export_manifest($plugin)
            }

            #[unsafe(no_mangle)]
            extern "C" fn foundry_call() -> i32 {
                $crate::export_call($plugin)
            }
        };
    };
}
