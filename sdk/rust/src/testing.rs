//! Runs a plugin natively, under plain `cargo test`.
//!
//! Calls go through the same JSON dispatch as in wasm, to a stand-in that keeps the host's rules
//! and limits for state, events, HTTP and read-only calls. It does not simulate models, subagents,
//! files, approvals, time and memory limits, address ranges in net rules, or the removal of
//! secrets and payloads. Scripts and the state of guidance are for a test to supply, with
//! [`Host::operation`].

mod guidance;
mod http;
mod session;
mod state;
mod validate;
mod webhook;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Assembly, Call, ErrorKind, Event, HookResult, Level, Output, Plugin, Request, Response, Result, Ruling, Run};
use session::Session;

/// Stands in for Foundry. Each has its own state, so tests may run in parallel.
pub struct Host {
    /// What [`Call::run`] reports. Its conversation and instance select the state, so change it to
    /// be a second user. While its call id is empty, each call gets a new one.
    pub run: Run,
    plugin: Plugin,
    settings: BTreeMap<String, String>,
    secrets: BTreeMap<String, String>,
    server: Option<Box<dyn Fn(Request) -> Response>>,
    operations: BTreeMap<String, Box<Operation>>,
    state: RefCell<state::Store>,
    events: RefCell<Vec<Event>>,
    logs: RefCell<Vec<(Level, String)>>,
    clock: Cell<SystemTime>,
    serial: Cell<u64>,
}

type Operation = dyn Fn(Value) -> Result<Value>;

/// The time at which a host's clock starts, and with which it stamps its events.
const START: (u64, &str) = (1_767_225_600, "2026-01-01T00:00:00Z");

impl Host {
    /// Returns a host with empty state, no grants, and a clock that stands at the start of 2026.
    pub fn new(plugin: Plugin) -> Self {
        let run = Run {
            id: "run-1".into(),
            conversation_id: "conversation-1".into(),
            instance_id: "instance-1".into(),
            agent: first_agent(plugin.manifest()).unwrap_or("default").into(),
            ..Run::default()
        };
        Host {
            run,
            plugin,
            settings: BTreeMap::new(),
            secrets: BTreeMap::new(),
            server: None,
            operations: BTreeMap::new(),
            state: RefCell::default(),
            events: RefCell::default(),
            logs: RefCell::default(),
            clock: Cell::new(SystemTime::UNIX_EPOCH + Duration::from_secs(START.0)),
            serial: Cell::new(0),
        }
    }

    /// Gives a setting.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Grants a secret. Unless it is raw, the plugin sees a placeholder and [`Host::http`] the value.
    pub fn secret(mut self, name: &str, value: &str) -> Self {
        self.secrets.insert(name.into(), value.into());
        self
    }

    /// Answers the requests that the manifest asks for. Others are refused, and without this all are.
    pub fn http(mut self, server: impl Fn(Request) -> Response + 'static) -> Self {
        self.server = Some(Box::new(server));
        self
    }

    /// Answers an operation that is not simulated, such as `script` or `goals.update`. The function
    /// gets the request's `data`, and returns the output.
    pub fn operation(mut self, op: &str, answer: impl Fn(Value) -> Result<Value> + 'static) -> Self {
        self.operations.insert(op.into(), Box::new(answer));
        self
    }

    /// Sets the clock. Otherwise only [`Call::sleep`] moves it, without waiting.
    pub fn set_time(&self, time: SystemTime) {
        self.clock.set(time);
    }

    /// Calls a tool as the model would, and returns its output or the error that the model would
    /// see. No approval is asked for.
    ///
    /// The input is first checked against the schema's `type`, `enum`, `minimum`, `maximum`, `items`,
    /// `properties`, `required` and `additionalProperties`.
    pub fn call(&self, tool: &str, input: Value) -> Result<Output> {
        let read_only = self.checked(tool, &input)?["readOnly"] == true;
        self.dispatch(self.wire_run(), "tool", tool, input, read_only)
    }

    /// Reports whether a person would have to agree to a call with this input.
    pub fn needs_approval(&self, tool: &str, input: Value) -> Result<bool> {
        let spec = self.checked(tool, &input)?;
        if spec["needsApproval"] == true || spec["approvalCheck"] != true {
            return Ok(spec["needsApproval"] == true);
        }
        Ok(self.dispatch::<Value>(self.wire_run(), "approval", tool, input, true)?["needed"] == true)
    }

    /// Reads a context provider, as the given turn of a run for a message would.
    pub fn provide(&self, provider: &str, message: &str, turn: u32) -> Result<String> {
        let request = json!({"message": message, "turn": turn});
        Ok(self.dispatch::<Output>(self.wire_run(), "context", provider, request, true)?.to_string())
    }

    /// Returns what an agent would use for the host's run. It does not limit [`Host::call`].
    pub fn assemble(&self, agent: &str) -> Result<Assembly> {
        let spec = self.find("agents", agent)?;
        // An agent gets the parts that it names, and those that no agent does.
        let attached = |list: &str| -> Vec<String> {
            let named_by = |agent: &Value, name: &str| strings(&agent[list]).any(|listed| listed == name);
            let names = self.listed(list).filter_map(|part| part["name"].as_str());
            let names = names.filter(|name| named_by(spec, name) || !self.listed("agents").any(|agent| named_by(agent, name)));
            names.map(String::from).collect()
        };
        let offered = Assembly {
            prompt: text(&spec["prompt"]).into(),
            model: text(&spec["model"]).into(),
            tools: attached("tools").into_iter().chain(strings(&spec["subagents"]).map(String::from)).collect(),
            context_providers: attached("contextProviders"),
            guidance: guidance::parts(&spec["guidance"]),
        };
        if spec["assemble"] != true {
            return Ok(offered);
        }
        let run = Run { agent: agent.into(), ..self.wire_run() };
        let chosen: Assembly = self.dispatch(run, "assemble", agent, json!(offered), true)?;
        for (chosen, offered) in [
            (&chosen.tools, &offered.tools),
            (&chosen.context_providers, &offered.context_providers),
            (&chosen.guidance, &offered.guidance),
        ] {
            if let Some(added) = chosen.iter().find(|name| !offered.contains(name)) {
                return Err(format!("the agent {agent:?} added {added:?}, but its assembly may only leave names out").into());
            }
        }
        Ok(chosen)
    }

    /// Calls a hook as the message `/NAME ARGUMENTS` would.
    pub fn hook(&self, name: &str, arguments: &str) -> Result<HookResult> {
        let request = json!({"message": format!("/{name} {arguments}"), "arguments": arguments});
        self.dispatch(self.wire_run(), "hook", name, request, false)
    }

    /// Asks a policy about a call of a tool, which need not be the plugin's own.
    pub fn rule(&self, policy: &str, tool: &str, input: Value) -> Result<Ruling> {
        let read_only = self.find("tools", tool).is_ok_and(|spec| spec["readOnly"] == true);
        self.dispatch(self.wire_run(), "policy", policy, json!({"tool": tool, "readOnly": read_only, "input": input}), true)
    }

    /// Makes the next event of the host's run, for [`Host::deliver`].
    pub fn event(&self, kind: &str, data: Value) -> Event {
        let sequence = self.next();
        Event {
            id: format!("event-{sequence}"),
            sequence,
            timestamp: START.1.into(),
            kind: kind.into(),
            category: kind.split('.').next().unwrap_or_default().into(),
            agent: self.run.agent.clone(),
            conversation_id: self.run.conversation_id.clone(),
            run_id: self.run.id.clone(),
            data,
        }
    }

    /// Gives an event to each subscriber that asks for its type, and stops at the first error.
    /// The host may deliver an event twice: try that.
    pub fn deliver(&self, event: &Event) -> Result<()> {
        let matches =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == event.kind, |start| event.kind.starts_with(start));
        for subscriber in self.listed("subscribers") {
            if strings(&subscriber["events"]).next().is_none() || strings(&subscriber["events"]).any(matches) {
                self.dispatch::<()>(self.wire_run(), "event", text(&subscriber["name"]), json!(event), false)?;
            }
        }
        Ok(())
    }

    /// Returns what the plugin has emitted. Each type begins with `plugin.NAME.`.
    pub fn events(&self) -> Vec<Event> {
        self.events.borrow().clone()
    }

    /// Returns what the plugin has logged.
    pub fn logs(&self) -> Vec<(Level, String)> {
        self.logs.borrow().clone()
    }

    /// Runs a function in a call that may write: to set up or check state, or to call one of the
    /// plugin's functions directly.
    pub fn enter<T>(&self, function: impl FnOnce(&Call) -> T) -> T {
        function(&Call::new(&Session::new(self, false), self.wire_run()))
    }

    fn dispatch<T: DeserializeOwned>(&self, run: Run, kind: &str, name: &str, input: Value, read_only: bool) -> Result<T> {
        for name in self.listed("settings").filter(|setting| setting["required"] == true).map(|setting| text(&setting["name"])) {
            if self.config(name).is_none() {
                return Err(format!("the setting {name:?} is required; give it with Host::setting").into());
            }
        }
        let request = json!({"kind": kind, "name": name, "input": input, "run": run}).to_string();
        let reply = self.plugin.serve(&Session::new(self, read_only), request.as_bytes());
        Ok(serde_json::from_value(crate::json::from_reply(&reply)?)?)
    }

    fn config(&self, name: &str) -> Option<String> {
        let value = if let Ok(setting) = self.find("settings", name) {
            self.settings.get(name).map_or(text(&setting["default"]), String::as_str).into()
        } else if let Some(secret) = self.asked("secrets").find(|secret| secret["name"] == name) {
            let value = self.secrets.get(name)?;
            if secret["raw"] == true { value.clone() } else { http::placeholder(name) }
        } else {
            panic!("the plugin reads the setting or secret {name:?}, but does not give it to Plugin::with");
        };
        Some(value).filter(|value| !value.is_empty())
    }

    /// Finds a tool, and checks an input against its schema.
    fn checked(&self, tool: &str, input: &Value) -> Result<&Value> {
        let spec = self.find("tools", tool)?;
        validate::check(&spec["inputSchema"], input, "input")
            .map_err(|problem| ErrorKind::Invalid.because(format!("invalid input: {problem}")))?;
        Ok(spec)
    }

    fn find(&self, list: &str, name: &str) -> Result<&Value> {
        let found = self.listed(list).find(|part| part["name"] == name);
        found.ok_or_else(|| ErrorKind::Invalid.because(format!("none of the plugin's {list} is named {name:?}")))
    }

    fn listed(&self, list: &str) -> impl Iterator<Item = &Value> + use<'_> {
        items(&self.plugin.manifest()[list])
    }

    fn asked(&self, permission: &str) -> impl Iterator<Item = &Value> + use<'_> {
        items(&self.plugin.manifest()["permissions"][permission])
    }

    fn wire_run(&self) -> Run {
        let call_id = if self.run.call_id.is_empty() { format!("call-{}", self.next()) } else { self.run.call_id.clone() };
        Run { call_id, ..self.run.clone() }
    }

    fn next(&self) -> u64 {
        self.serial.set(self.serial.get() + 1);
        self.serial.get()
    }
}

/// Returns the first agent that is not another's subagent.
fn first_agent(manifest: &Value) -> Option<&str> {
    let agents = || items(&manifest["agents"]);
    agents()
        .map(|agent| text(&agent["name"]))
        .find(|name| !agents().flat_map(|a| strings(&a["subagents"])).any(|sub| sub == *name))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).map(text)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
