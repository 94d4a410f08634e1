//! What can be tested natively. host/internal/sdktests runs the SDK in the real host.

mod host;
mod http;
mod manifest;
mod schema;
mod webhook;

use foundry::{Plugin, testing::Host};

fn empty_host() -> Host {
    Host::new(Plugin::new("test"))
}
