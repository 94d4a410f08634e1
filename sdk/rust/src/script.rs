use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::plugin::{List, Listing, part};
use crate::{Call, Result};

part! {
    /// Asks that the plugin's scripts may drive a browser. It reaches the hosts that the plugin
    /// is granted, and fills in its secrets on their hosts.
    Browser
}

impl Browser {
    /// Asks for it.
    pub fn new(reason: &str) -> Self {
        Self(Listing::new(List::Browser, json!({"reason": reason})))
    }

    /// Also asks to run JavaScript inside pages.
    pub fn evaluate(self) -> Self {
        Self(self.0.set("evaluate", true))
    }
}

part! {
    /// Asks that the plugin's scripts may run commands in a confined workspace.
    Sandbox
}

impl Sandbox {
    /// Asks for it.
    pub fn new(reason: &str) -> Self {
        Self(Listing::new(List::Sandbox, json!({"reason": reason})))
    }
}

impl Call<'_> {
    /// Has the host run JavaScript with the [`Browser`] and the [`Sandbox`] that the plugin is
    /// granted, and returns the value of its last expression. The script finds `args` in its
    /// variable of that name: pass data there, never in the source.
    ///
    /// Only a tool that is not read-only may call it. The error of a script that fails has its
    /// line, and the effects that it had by then.
    pub fn run_script<T: DeserializeOwned>(&self, source: &str, args: impl Serialize) -> Result<T> {
        self.ask("script", json!({"source": source, "args": serde_json::to_value(args)?}))
    }
}
