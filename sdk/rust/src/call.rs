use std::fmt::Display;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{ErrorKind, Result, json};

/// The other side of the boundary: Foundry in wasm, and its stand-in in tests.
pub(crate) trait Backend {
    fn call(&self, request: &[u8]) -> Vec<u8>;
    fn config(&self, name: &str) -> Option<String>;
    fn log(&self, level: Level, message: &str);
    fn now(&self) -> SystemTime;
    fn sleep(&self, duration: Duration);
    fn random(&self, bytes: &mut [u8]);
}

/// One call into the plugin, and the way to the host while it lasts.
pub struct Call<'a> {
    pub(crate) backend: &'a dyn Backend,
    pub(crate) run: Run,
}

/// On whose behalf a call is made. The model can set none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Run {
    /// The run's id.
    pub id: String,
    /// The conversation's id.
    pub conversation_id: String,
    /// The id of the agent's instance.
    pub instance_id: String,
    /// The agent's name.
    pub agent: String,
    /// The end user whom the conversation belongs to.
    pub owner: Option<String>,
    /// The same when a call is repeated, so it serves as an idempotency key.
    pub call_id: String,
    /// The instance's context, overlaid key by key with the run's.
    #[serde(deserialize_with = "json::or_default")]
    pub context: Map<String, Value>,
    /// The instance's context alone, which a run cannot override.
    #[serde(deserialize_with = "json::or_default")]
    pub instance_context: Map<String, Value>,
}

/// The severity of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl<'a> Call<'a> {
    pub(crate) fn new(backend: &'a dyn Backend, mut run: Run) -> Self {
        let own = std::mem::replace(&mut run.context, run.instance_context.clone());
        run.context.extend(own);
        Call { backend, run }
    }

    /// Returns the run that the call belongs to.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Writes a line to the journal. The model does not see it.
    pub fn log(&self, level: Level, message: impl Display) {
        self.backend.log(level, &message.to_string());
    }

    /// Returns the time, which `SystemTime::now` cannot on `wasm32-unknown-unknown`.
    /// It moves only at calls, host operations and sleeps.
    pub fn now(&self) -> SystemTime {
        self.backend.now()
    }

    /// Waits. The time counts against the call's limit.
    pub fn sleep(&self, duration: Duration) {
        self.backend.sleep(duration);
    }

    /// Fills a buffer with random bytes. Whoever can read the run's record can recompute them.
    pub fn random(&self, bytes: &mut [u8]) {
        self.backend.random(bytes);
    }

    /// Asks for any operation of the ABI, with an object of its fields, and returns its output.
    pub fn host(&self, op: &str, fields: Value) -> Result<Value> {
        let Value::Object(mut request) = fields else {
            return Err(ErrorKind::Invalid.because(format!("the fields of {op} are not a JSON object")));
        };
        request.insert("op".into(), op.into());
        json::from_reply(&self.backend.call(&serde_json::to_vec(&request)?))
    }

    /// Makes an operation whose request is in the field `data`.
    pub(crate) fn ask<T: DeserializeOwned>(&self, op: &str, data: Value) -> Result<T> {
        serde_json::from_value(self.host(op, Value::from_iter([("data", data)]))?)
            .map_err(|error| format!("the output of {op} is not of the expected type: {error}").into())
    }
}
