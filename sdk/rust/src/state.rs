use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Call, ErrorKind, Result};

/// How widely a [`State`] is shared. No other plugin sees any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// By the runs of one conversation.
    Conversation,
    /// By all conversations of an agent instance, whoever owns them.
    Instance,
    /// By every agent that uses the plugin.
    Plugin,
}

/// A durable store of JSON values by key.
#[derive(Clone, Copy)]
pub struct State<'a> {
    call: &'a Call<'a>,
    scope: Scope,
}

/// One key of a [`State`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry<T> {
    /// The key.
    pub key: String,
    /// Its value.
    pub value: T,
    /// It only grows, also across a delete.
    pub version: u64,
}

impl Call<'_> {
    /// Returns one of the plugin's stores.
    pub fn state(&self, scope: Scope) -> State<'_> {
        State { call: self, scope }
    }
}

impl<'a> State<'a> {
    /// Returns the value of a key.
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        Ok(self.entry(key)?.map(|entry| entry.value))
    }

    /// Returns the value of a key with its version.
    pub fn entry<T: DeserializeOwned>(self, key: &str) -> Result<Option<Entry<T>>> {
        let entry = self.call.host("state.get", json!({"scope": self.scope, "key": key}))?;
        (entry["version"] != 0).then(|| decode(&entry)).transpose()
    }

    /// Stores a value.
    pub fn set(self, key: &str, value: impl Serialize) -> Result<()> {
        self.write(key, serde_json::to_value(value)?, None)
    }

    /// Stores a value if the key is still at a version, and otherwise fails with
    /// [`ErrorKind::Conflict`]. Version 0 means that the key must not exist.
    pub fn compare_and_set(self, key: &str, value: impl Serialize, version: u64) -> Result<()> {
        self.write(key, serde_json::to_value(value)?, Some(version))
    }

    fn write(self, key: &str, value: Value, version: Option<u64>) -> Result<()> {
        self.call.host("state.set", json!({"scope": self.scope, "key": key, "value": value, "ifVersion": version})).map(drop)
    }

    /// Removes a key, if it exists.
    pub fn delete(self, key: &str) -> Result<()> {
        self.call.host("state.delete", json!({"scope": self.scope, "key": key})).map(drop)
    }

    /// Yields the entries whose keys begin with a prefix, in the byte order of the keys,
    /// fetching a page at a time.
    pub fn list<T: DeserializeOwned>(self, prefix: &str) -> impl Iterator<Item = Result<Entry<T>>> + use<'a, T> {
        let prefix = prefix.to_owned();
        let fetch = move |after| self.call.host("state.list", json!({"scope": self.scope, "prefix": prefix, "after": after}));
        crate::json::paged("entries", fetch).map(|entry| decode(&entry?))
    }

    /// Changes a value without losing another run's write, and returns what it stored. An absent
    /// key starts as the default. If `change` fails, nothing is stored.
    ///
    /// After a conflict `change` is called again, so it should have no other effects. After 100
    /// this gives up with [`ErrorKind::Conflict`].
    pub fn update<T>(self, key: &str, mut change: impl FnMut(&mut T) -> Result<()>) -> Result<T>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        const ATTEMPTS: usize = 100;
        for _ in 0..ATTEMPTS {
            let (mut value, version) = self.entry(key)?.map(|entry| (entry.value, entry.version)).unwrap_or_default();
            change(&mut value)?;
            match self.compare_and_set(key, &value, version) {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                outcome => return outcome.map(|()| value),
            }
        }
        Err(ErrorKind::Conflict.because(format!("the state {key:?} changed under each of {ATTEMPTS} attempts to update it")))
    }
}

fn decode<T: DeserializeOwned>(entry: &Value) -> Result<Entry<T>> {
    Entry::deserialize(entry).map_err(|error| format!("the state {}: {error}", entry["key"]).into())
}
