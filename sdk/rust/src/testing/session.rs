use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Host, http, text};
use crate::ErrorKind::{Denied, Invalid, Limit};
use crate::call::Backend;
use crate::{Level, Result};

const MAX_EVENT_DATA: usize = 64 << 10;
const MAX_EVENTS_PER_CALL: usize = 1000;

/// The host as one call sees it.
pub struct Session<'a> {
    host: &'a Host,
    read_only: bool,
    emitted: Cell<usize>,
}

impl<'a> Session<'a> {
    pub fn new(host: &'a Host, read_only: bool) -> Self {
        Session { host, read_only, emitted: Cell::new(0) }
    }

    fn perform(&self, request: &[u8]) -> Result<Value> {
        let mut request: Value = serde_json::from_slice(request)?;
        match text(&request["op"]) {
            "emit" => self.emit(text(&request["type"]), &request["data"]),
            "state.set" | "state.delete" if self.read_only => Err(Denied.because("a read-only call cannot write state")),
            "state.get" | "state.set" | "state.delete" | "state.list" => {
                self.host.state.borrow_mut().perform(&self.host.run, request)
            }
            "http" => Ok(json!(http::fetch(self.host, serde_json::from_value(request["request"].take())?, self.read_only)?)),
            op => self.delegate(op, request["data"].clone()),
        }
    }

    fn delegate(&self, op: &str, data: Value) -> Result<Value> {
        let asked = |permission: &str| self.host.plugin.manifest()["permissions"][permission].is_object();
        if self.read_only && !op.ends_with(".get") && !op.ends_with(".list") {
            return Err(Denied.because(format!("a read-only call cannot use {op}")));
        }
        if op == "script" && !asked("browser") && !asked("sandbox") {
            return Err(Denied.because("the plugin asks for neither a Browser nor a Sandbox"));
        }
        let answer = self.host.operations.get(op);
        answer.ok_or_else(|| Invalid.because(format!("the operation {op:?} is not simulated; answer it with Host::operation")))?(
            data,
        )
    }

    fn emit(&self, kind: &str, data: &Value) -> Result<Value> {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
        if !kind.split('.').all(is_word) {
            return Err(Invalid.because(format!("the event type {kind:?} is not words of a-z, 0-9, _ and -, joined by dots")));
        }
        let size = data.to_string().len();
        if size > MAX_EVENT_DATA {
            return Err(Limit.because(format!("an event's data may have {MAX_EVENT_DATA} bytes, not {size}")));
        }
        if self.emitted.replace(self.emitted.get() + 1) >= MAX_EVENTS_PER_CALL {
            return Err(Limit.because(format!("a call may emit {MAX_EVENTS_PER_CALL} events")));
        }
        let plugin = text(&self.host.plugin.manifest()["name"]);
        self.host.events.borrow_mut().push(self.host.event(&format!("plugin.{plugin}.{kind}"), data.clone()));
        Ok(Value::Null)
    }
}

impl Backend for Session<'_> {
    fn call(&self, request: &[u8]) -> Vec<u8> {
        crate::json::to_reply(self.perform(request))
    }

    fn config(&self, name: &str) -> Option<String> {
        self.host.config(name)
    }

    fn log(&self, level: Level, message: &str) {
        self.host.logs.borrow_mut().push((level, message.into()));
    }

    fn now(&self) -> SystemTime {
        self.host.clock.get()
    }

    fn sleep(&self, duration: Duration) {
        self.host.clock.set(self.now() + duration);
    }

    /// The bytes look random, and are the same each time that a test runs.
    fn random(&self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            let mut hasher = DefaultHasher::new();
            self.host.next().hash(&mut hasher);
            chunk.copy_from_slice(&hasher.finish().to_le_bytes()[..chunk.len()]);
        }
    }
}
