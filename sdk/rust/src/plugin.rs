use std::any::TypeId;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::call::Backend;
use crate::{Call, ErrorKind, Result, Run};

/// Something that a [`Plugin`] lists: an agent, a tool, a setting, a request for a permission and so on.
pub trait Part: Into<Listing> {}

impl<T: Into<Listing>> Part for T {}

/// A manifest and the code behind it.
pub struct Plugin {
    manifest: Value,
    listings: Vec<Listing>,
}

impl Plugin {
    /// Starts a plugin. The name is for display: grants and state do not depend on it.
    pub fn new(name: &str) -> Self {
        Plugin { manifest: json!({"abi": 1, "name": name}), listings: Vec::new() }
    }

    /// Sets the version, for display.
    pub fn version(mut self, version: &str) -> Self {
        self.manifest["version"] = version.into();
        self
    }

    /// Tells people what the plugin is for.
    pub fn description(mut self, description: &str) -> Self {
        self.manifest["description"] = description.into();
        self
    }

    /// Adds a part. An agent brings the parts that it has, and any other part is attached to every agent.
    ///
    /// # Panics
    ///
    /// If two different parts of one kind have the same name.
    #[track_caller]
    pub fn with(mut self, part: impl Part) -> Self {
        self.add(part.into());
        self
    }

    #[track_caller]
    fn add(&mut self, mut listing: Listing) {
        for part in std::mem::take(&mut listing.parts) {
            self.add(part);
        }
        // Agents share parts, so the same one may come again.
        if self.listings.contains(&listing) {
            return;
        }
        let (noun, name) = (listing.list.noun(), listing.name());
        if listing.spec.get("name").is_some() {
            assert!(!name.is_empty(), "every {noun} needs a name");
            assert!(
                !self.listings.iter().any(|other| other.list.noun() == noun && other.name() == name),
                "the {noun} {name:?} is added twice, with different definitions; rename or remove one"
            );
        }
        let owner = match listing.list {
            List::Net | List::Files | List::Secrets | List::Payloads | List::Browser | List::Sandbox => {
                &mut self.manifest["permissions"]
            }
            _ => &mut self.manifest,
        };
        match (listing.list, &mut owner[listing.list.key()]) {
            (List::Payloads | List::Browser | List::Sandbox, slot) => *slot = listing.spec.clone(),
            (_, list) => push(list, listing.spec.clone()),
        }
        self.listings.push(listing);
    }

    /// Returns what the plugin tells the host about itself.
    pub fn manifest(&self) -> &Value {
        &self.manifest
    }

    /// Answers the input of the export `foundry_call`.
    pub(crate) fn serve(&self, backend: &dyn Backend, request: &[u8]) -> Vec<u8> {
        crate::json::to_reply(self.answer(backend, request))
    }

    fn answer(&self, backend: &dyn Backend, request: &[u8]) -> Result<Value> {
        #[derive(Deserialize)]
        struct Request {
            kind: String,
            name: String,
            #[serde(default)]
            input: Value,
            run: Run,
        }
        let Request { kind, name, input, run } = serde_json::from_slice(request)
            .map_err(|error| ErrorKind::Invalid.because(format!("the call is malformed: {error}")))?;
        let (listing, handler) = (self.listings.iter())
            .filter(|listing| listing.name() == name)
            .find_map(|listing| Some((listing, listing.handlers.get(kind.as_str())?)))
            .ok_or_else(|| ErrorKind::Invalid.because(format!("the plugin has nothing of kind {kind:?} named {name:?}")))?;
        let mut output = (handler.function)(&Call::new(backend, run), input)?;
        if listing.pinned && kind == "tool" {
            output["pin"] = true.into();
        }
        Ok(output)
    }
}

/// Adds an item to a list, which is null until its first.
pub(crate) fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = Value::Array(vec![item]),
    }
}

/// A part as the manifest lists it. The crate does not export it, which seals [`Part`].
#[derive(Clone, PartialEq)]
pub struct Listing {
    pub(crate) list: List,
    pub(crate) spec: Value,
    /// By the kind of call.
    pub(crate) handlers: BTreeMap<&'static str, Handler>,
    /// What an agent brings with it.
    pub(crate) parts: Vec<Listing>,
    pub(crate) pinned: bool,
}

impl Listing {
    pub(crate) fn new(list: List, spec: Value) -> Self {
        Listing { list, spec, handlers: BTreeMap::new(), parts: Vec::new(), pinned: false }
    }

    pub(crate) fn name(&self) -> &str {
        self.spec["name"].as_str().unwrap_or_default()
    }

    pub(crate) fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.spec[key] = value.into();
        self
    }

    /// Answers the calls of one kind with a function over the ABI's types.
    pub(crate) fn on<In, Out, F>(mut self, kind: &'static str, function: F) -> Self
    where
        In: DeserializeOwned,
        Out: Serialize,
        F: Fn(&Call, In) -> Result<Out> + 'static,
    {
        let handler = Handler {
            stateless: (size_of::<F>() == 0).then(TypeId::of::<F>),
            function: Rc::new(move |call, input| Ok(serde_json::to_value(function(call, serde_json::from_value(input)?)?)?)),
        };
        self.handlers.insert(kind, handler);
        self
    }
}

type Function = dyn Fn(&Call, Value) -> Result<Value>;

#[derive(Clone)]
pub(crate) struct Handler {
    function: Rc<Function>,
    /// The type of a function that captures nothing, and so is the same however often it is wrapped.
    stateless: Option<TypeId>,
}

impl PartialEq for Handler {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.function, &other.function) || self.stateless.is_some() && self.stateless == other.stateless
    }
}

/// A list of the manifest.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum List {
    Agents,
    Tools,
    ContextProviders,
    Subscribers,
    Hooks,
    Skills,
    Policies,
    Webhooks,
    Deliveries,
    Settings,
    Net,
    Files,
    Secrets,
    Payloads,
    Browser,
    Sandbox,
}

impl List {
    pub(crate) fn key(self) -> &'static str {
        self.words().0
    }

    /// Lists with the same noun share their names.
    fn noun(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            List::Agents => ("agents", "agent"),
            List::Tools => ("tools", "tool"),
            List::ContextProviders => ("contextProviders", "context provider"),
            List::Subscribers => ("subscribers", "subscriber"),
            List::Hooks => ("hooks", "hook or skill"),
            List::Skills => ("skills", "hook or skill"),
            List::Policies => ("policies", "policy"),
            List::Webhooks => ("webhooks", "webhook"),
            List::Deliveries => ("deliveries", "delivery"),
            List::Settings => ("settings", "setting or secret"),
            List::Secrets => ("secrets", "setting or secret"),
            List::Net => ("net", "permission"),
            List::Files => ("files", "permission"),
            List::Payloads => ("payloads", "permission"),
            List::Browser => ("browser", "permission"),
            List::Sandbox => ("sandbox", "permission"),
        }
    }
}

/// Declares a public part that is a [`Listing`] underneath.
macro_rules! part {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone)]
        #[must_use = "a part does nothing until it is given to an agent or a plugin"]
        pub struct $name(pub(crate) $crate::plugin::Listing);

        impl From<$name> for $crate::plugin::Listing {
            fn from(part: $name) -> Self {
                part.0
            }
        }
    };
}
pub(crate) use part;
