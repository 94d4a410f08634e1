//! Goals, facts and forms. The plugin declares them and reacts to them; the host keeps their state,
//! and gives the model its tools.
//!
//! ```
//! use foundry::guide::{Field, Form, Goal, Guidance, Item, Program, Step, Verdict};
//!
//! const GREET: Item = Item::new("greet", "Greet the caller");
//! const AMOUNT: Field<f64> = Field::new("amount");
//!
//! let claim = Form::new("claim", 1).step(Step::new("loss").ask(AMOUNT.question("What is it worth?"))).on_complete(|call, event| {
//!     call.emit("claim.filed", AMOUNT.get(&event.answers))?;
//!     Ok(Verdict::default())
//! });
//! let intake = Program::new("intake", [Goal::new("open", "Open the call", [GREET])]);
//! let agent = foundry::Agent::new("claims").guidance(Guidance::new().program(intake).form(claim));
//! ```
//!
//! [`Call::goals`], [`Call::facts`] and [`Call::form`] work in any call of a run of that agent, and
//! not in a subscriber. Every write names the version that it read, and fails with
//! [`Conflict`](crate::ErrorKind::Conflict) if that is stale. The hooks that a write sets off are called
//! after the present call has returned, at least once.

mod facts;
mod field;
mod forms;
mod goals;

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::plugin::push;
use crate::{Agent, Assembly, Call, Result};

pub use facts::{Attestation, Author, Claim, Evidence, EvidenceKind, Fact, FactRef, Facts, Finding};
pub use field::{Answer, Answers, Condition, Field, Question};
pub use forms::{Checkpoint, FieldState, Form, FormEvent, FormHandle, FormState, FormStatus, Step, Verdict};
pub use goals::{
    Change, Goal, GoalEvent, GoalState, GoalStatus, Goals, Item, ItemState, ItemStatus, Program, Progress, ToolChanges,
};

/// A hook's kind, the name of its program or form, and its target in a form.
type HookId = (String, String, String);
type Hook = Rc<dyn Fn(&Call, Value) -> Result<Value>>;

/// A piece of the manifest, with the code of the hooks in it.
#[derive(Clone, Default)]
struct Declaration {
    spec: Value,
    hooks: BTreeMap<HookId, Hook>,
}

impl Declaration {
    fn new(spec: Value) -> Self {
        Declaration { spec, hooks: BTreeMap::new() }
    }

    fn set(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.spec[key] = json!(value);
        self
    }

    /// Adds a hook whose target is the value of a key of the spec, or none for "".
    fn on<In, Out>(mut self, kind: &str, target: &str, hook: impl Fn(&Call, In) -> Result<Out> + 'static) -> Self
    where
        In: serde::de::DeserializeOwned,
        Out: serde::Serialize,
    {
        let id = (kind.into(), String::new(), self.spec[target].as_str().unwrap_or_default().into());
        self.hooks.insert(id, Rc::new(move |call, input| Ok(serde_json::to_value(hook(call, serde_json::from_value(input)?)?)?)));
        self
    }

    /// Adds a declaration to a list of this one. Its hooks get the owner, if one is given.
    fn nest(mut self, list: &str, owner: &str, inner: Declaration) -> Self {
        let owner = inner.spec[owner].as_str().unwrap_or_default();
        self.hooks.extend(inner.hooks.into_iter().map(|((kind, _, target), hook)| ((kind, owner.into(), target), hook)));
        push(&mut self.spec[list], inner.spec);
        self
    }
}

/// An agent's goals, facts and forms, for [`Agent::guidance`].
#[derive(Clone)]
#[must_use]
pub struct Guidance(Declaration);

/// What the agent's other plugins may do with its guidance. By default, nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Sharing {
    Read,
    Write,
}

impl Default for Guidance {
    fn default() -> Self {
        Self::new()
    }
}

impl Guidance {
    /// Starts guidance with nothing in it, whose state belongs to each conversation.
    pub fn new() -> Self {
        Self(Declaration::new(json!({})))
    }

    /// Shares the state among all conversations of an instance, whoever owns them.
    pub fn per_instance(self) -> Self {
        Self(self.0.set("scope", "instance"))
    }

    /// Adds a program. They are alternatives: the first that assembly keeps starts, where none is saved.
    pub fn program(self, program: Program) -> Self {
        Self(self.0.nest("programs", "name", program.0))
    }

    /// Lets the model record facts.
    pub fn facts(self) -> Self {
        Self(self.0.set("facts", true))
    }

    /// Adds a form.
    pub fn form(self, form: Form) -> Self {
        Self(self.0.nest("forms", "name", form.0))
    }

    /// Has an agent settle items and answer fields from the facts, as their [`Evidence`] allows. The
    /// prompt is added to the host's, and the model is the key of one to prefer over the run's.
    pub fn preparer(self, prompt: &str, model: Option<&str>) -> Self {
        Self(self.0.set("preparer", json!({"prompt": prompt, "model": model})))
    }

    /// Lets in the agent's other plugins.
    pub fn sharing(self, sharing: Sharing) -> Self {
        Self(self.0.set("sharing", sharing))
    }
}

impl Agent {
    /// Gives the agent goals, facts and forms.
    pub fn guidance(self, guidance: Guidance) -> Self {
        let Declaration { spec, hooks } = guidance.0;
        Self(self.0.set("guidance", spec).on("guidance", move |call, input: Value| {
            let text = |key: &str| input[key].as_str().unwrap_or_default().to_owned();
            let (kind, form) = (text("hook"), text("form"));
            let id = if form.is_empty() { (kind, text("program"), String::new()) } else { (kind, form, text("target")) };
            let (kind, owner, target) = &id;
            let missing =
                || format!("this build has no hook {kind} for {owner} {target}, which an earlier one left to be called");
            hooks.get(&id).ok_or_else(missing)?(call, input)
        }))
    }
}

/// Guidance that a run can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Surface<'a> {
    Program(&'a str),
    Form(&'a str),
    AllGoals,
    AllFacts,
    AllForms,
    Preparation,
}

impl Assembly {
    /// Keeps guidance from the model for one run. Its state stays, and so does plugin code's reach.
    pub fn drop_guidance(&mut self, surface: Surface) {
        self.guidance.retain(|part| match surface {
            Surface::Program(name) => part.strip_prefix("goals:") != Some(name),
            Surface::Form(name) => part.strip_prefix("form:") != Some(name),
            Surface::AllGoals => !part.starts_with("goals:"),
            Surface::AllFacts => part != "facts",
            Surface::AllForms => !part.starts_with("form:"),
            Surface::Preparation => part != "preparer",
        });
    }
}
