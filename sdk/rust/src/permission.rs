//! What a plugin asks of its user. Asking grants nothing: the user reads the reason, and decides.

use serde_json::json;

use crate::Call;
use crate::plugin::{List, Listing, part};

/// A value that the user gives the plugin, with `--set` or in foundry.toml.
///
/// ```
/// const REGION: foundry::Setting = foundry::Setting::new("region", "Where the shop is.").default("eu");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    name: &'static str,
    description: &'static str,
    default: &'static str,
    required: bool,
}

impl Setting {
    /// Declares a setting, which is then to be given to the plugin.
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Setting { name, description, default: "", required: false }
    }

    /// Sets the value to use when the user gives none.
    pub const fn default(self, default: &'static str) -> Self {
        Setting { default, ..self }
    }

    /// Keeps the plugin from running until the user gives a value.
    pub const fn required(self) -> Self {
        Setting { required: true, ..self }
    }

    /// Returns the value, which is empty if there is none.
    pub fn get(&self, call: &Call) -> String {
        call.backend.config(self.name).unwrap_or_default()
    }
}

impl From<Setting> for Listing {
    fn from(Setting { name, description, default, required }: Setting) -> Self {
        Listing::new(List::Settings, json!({"name": name, "description": description, "default": default, "required": required}))
    }
}

/// Asks for a credential. The plugin gets a placeholder, and the host puts the value in its
/// place in requests to the secret's hosts.
#[derive(Clone, Copy, Debug)]
pub struct Secret {
    name: &'static str,
    hosts: &'static [&'static str],
    reason: &'static str,
    raw: bool,
}

impl Secret {
    /// Declares a secret, which is then to be given to the plugin.
    pub const fn new(name: &'static str, hosts: &'static [&'static str], reason: &'static str) -> Self {
        Secret { name, hosts, reason, raw: false }
    }

    /// Asks for the value itself, for a plugin that must sign with it.
    pub const fn raw(self) -> Self {
        Secret { raw: true, ..self }
    }

    /// Returns the placeholder, or the value if it is raw, or `None` if it is not granted.
    pub fn get(&self, call: &Call) -> Option<String> {
        call.backend.config(self.name)
    }
}

impl From<Secret> for Listing {
    fn from(Secret { name, hosts, reason, raw }: Secret) -> Self {
        Listing::new(List::Secrets, json!({"name": name, "hosts": hosts, "reason": reason, "raw": raw}))
    }
}

part! {
    /// Asks for HTTP access.
    Net
}

impl Net {
    /// The rule is `[METHOD,... ]HOST[:PORT][/PATH]`, such as `GET api.example.com`.
    pub fn new(rule: &str, reason: &str) -> Self {
        Self(Listing::new(List::Net, json!({"rule": rule, "reason": reason})))
    }
}

part! {
    /// Asks for a folder of the user's choice, which [`fs`](crate::fs) then finds at an absolute path.
    Folder
}

impl Folder {
    /// Asks to read it.
    pub fn read(path: &str, reason: &str) -> Self {
        Self(Listing::new(List::Files, json!({"path": path, "reason": reason})))
    }

    /// Asks to read and change it.
    pub fn write(path: &str, reason: &str) -> Self {
        Self(Self::read(path, reason).0.set("write", true))
    }
}

part! {
    /// Asks that the plugin's subscribers and policies see the messages, inputs and outputs
    /// that belong to other plugins.
    Payloads
}

impl Payloads {
    /// Asks for them.
    pub fn new(reason: &str) -> Self {
        Self(Listing::new(List::Payloads, json!({"reason": reason})))
    }
}
