use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::ErrorKind::{Conflict, Invalid, Limit};
use crate::{Entry, Result, Run, Scope};

const MAX_KEY: usize = 512;
const MAX_VALUE: usize = 1 << 20;
const MAX_KEYS: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;
const PAGE_SIZE: usize = 100;

/// Key-value state in memory, by scope and the id within it.
#[derive(Default)]
pub struct Store(BTreeMap<(Scope, String), Table>);

#[derive(Default)]
struct Table {
    entries: BTreeMap<String, Entry<Value>>,
    bytes: usize,
    /// These outlive their entries, so that a key's version grows across a delete.
    versions: BTreeMap<String, u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Operation {
    op: String,
    scope: Option<Scope>,
    key: String,
    value: Value,
    if_version: Option<u64>,
    prefix: String,
    after: String,
}

impl Store {
    pub fn perform(&mut self, run: &Run, request: Value) -> Result<Value> {
        let operation = Operation::deserialize(request).map_err(|error| Invalid.because(error.to_string()))?;
        let scope = operation.scope.ok_or_else(|| Invalid.because("the operation has no scope"))?;
        let id = match scope {
            Scope::Conversation => run.conversation_id.clone(),
            Scope::Instance => run.instance_id.clone(),
            Scope::Plugin => String::new(),
        };
        let table = self.0.entry((scope, id)).or_default();
        if operation.op == "state.list" { Ok(table.list(&operation.prefix, &operation.after)) } else { table.access(operation) }
    }
}

impl Table {
    fn access(&mut self, Operation { op, key, value, if_version, .. }: Operation) -> Result<Value> {
        if key.is_empty() {
            return Err(Invalid.because("a state key cannot be empty"));
        }
        if key.len() > MAX_KEY {
            return Err(Limit.because(format!("a state key may have {MAX_KEY} bytes, not {}", key.len())));
        }
        let current = self.entries.get(&key);
        if op == "state.get" {
            return Ok(current.map_or(json!({"key": key, "version": 0}), |entry| json!(entry)));
        }
        let version = current.map_or(0, |entry| entry.version);
        if let Some(expected) = if_version.filter(|expected| *expected != version) {
            return Err(Conflict.because(format!("the key {key:?} is at version {version}, not {expected}")));
        }
        let others = self.bytes - current.map_or(0, |entry| entry.value.to_string().len());
        if op == "state.delete" {
            self.entries.remove(&key);
            self.bytes = others;
            return Ok(Value::Null);
        }
        let size = value.to_string().len();
        if size > MAX_VALUE {
            return Err(Limit.because(format!("a state value may have {MAX_VALUE} bytes, not {size}")));
        }
        if current.is_none() && self.entries.len() == MAX_KEYS || others + size > MAX_BYTES {
            return Err(Limit.because(format!("a state scope may hold {MAX_KEYS} keys and {MAX_BYTES} bytes")));
        }
        let version = *self.versions.entry(key.clone()).and_modify(|version| *version += 1).or_insert(1);
        self.bytes = others + size;
        self.entries.insert(key.clone(), Entry { key: key.clone(), value, version });
        Ok(json!({"key": key, "version": version}))
    }

    fn list(&self, prefix: &str, after: &str) -> Value {
        let mut matching = self.entries.values().filter(|entry| entry.key.starts_with(prefix) && entry.key.as_str() > after);
        let entries: Vec<_> = matching.by_ref().take(PAGE_SIZE).collect();
        match matching.next() {
            Some(_) => json!({"entries": entries, "next": entries[PAGE_SIZE - 1].key}),
            None => json!({"entries": entries}),
        }
    }
}
