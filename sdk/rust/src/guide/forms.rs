use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Answers, Claim, Condition, Declaration, Question};
use crate::json::or_default;
use crate::{Call, Result};

/// Collects answers. Declaring it does not start it: the model does, or [`FormHandle::start`].
///
/// Its hooks are called after the commit. After an error a hook is called again, with the same event.
#[derive(Clone)]
#[must_use]
pub struct Form(pub(super) Declaration);

impl Form {
    /// Starts a form. A change of version makes its unfinished copies stale.
    pub fn new(name: &str, version: u32) -> Self {
        Self(Declaration::new(json!({"name": name, "version": version})))
    }

    /// Names the form for people.
    pub fn title(self, title: &str) -> Self {
        Self(self.0.set("title", title))
    }

    /// Tells the model when to start the form.
    pub fn description(self, description: &str) -> Self {
        Self(self.0.set("description", description))
    }

    /// Adds a step.
    pub fn step(self, step: Step) -> Self {
        Self(self.0.nest("steps", "", step.0))
    }

    /// Adds a checkpoint.
    pub fn checkpoint(self, checkpoint: Checkpoint) -> Self {
        Self(self.0.nest("checkpoints", "", checkpoint.0))
    }

    /// Calls a hook once every required field that applies is answered, and the other hooks are through.
    pub fn on_complete(self, hook: impl Fn(&Call, FormEvent) -> Result<Verdict> + 'static) -> Self {
        Self(self.0.set("onComplete", true).on("form.completed", "", hook))
    }
}

/// Orders questions. Any field can be answered at any time.
#[derive(Clone)]
#[must_use]
pub struct Step(Declaration);

impl Step {
    /// Starts a step.
    pub fn new(id: &str) -> Self {
        Self(Declaration::new(json!({"id": id})))
    }

    /// Names the step for people.
    pub fn title(self, title: &str) -> Self {
        Self(self.0.set("title", title))
    }

    /// Adds a field.
    pub fn ask(self, question: Question) -> Self {
        Self(self.0.nest("fields", "", question.0))
    }

    /// Calls a hook once one of its fields is answered, and so is each that is required and applies.
    pub fn on_complete(self, hook: impl Fn(&Call, FormEvent) -> Result<Verdict> + 'static) -> Self {
        Self(self.0.set("onComplete", true).on("step.completed", "id", hook))
    }
}

/// A check on several answers.
#[derive(Clone)]
#[must_use]
pub struct Checkpoint(Declaration);

impl Checkpoint {
    /// Calls a hook once those of the fields that are required and apply are answered.
    pub fn new(name: &str, fields: &[&str], check: impl Fn(&Call, FormEvent) -> Result<Verdict> + 'static) -> Self {
        Self(Declaration::new(json!({"name": name, "fields": fields})).on("checkpoint", "name", check))
    }

    /// Calls it only under a condition.
    pub fn when(self, condition: Condition) -> Self {
        Self(self.0.set("when", condition.0))
    }

    /// Makes the form await the check, and keeps it from completing while that fails. The check is
    /// then called again whenever one of the answers changes.
    pub fn blocking(self) -> Self {
        Self(self.0.set("blocking", true))
    }
}

/// Tells a hook of its form.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FormEvent {
    /// The same at every attempt, so it serves as an idempotency key.
    pub key: String,
    /// The id of the hook's field or step, or the name of its checkpoint.
    pub target: String,
    /// Counts the starts of the form.
    pub round: u32,
    /// Counts the calls of this hook that have failed.
    pub attempts: u32,
    /// The answers as they stood.
    pub answers: Answers,
}

/// What a form's hook decides. The default lets the form go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Changes answers, but none that has changed since the event.
    pub patch: Vec<Answer>,
    /// A problem for the model to put right.
    pub fail: Option<String>,
    /// The id of the step whose questions come next.
    pub jump: Option<String>,
    /// Completes the form, whatever is unanswered.
    pub complete: bool,
    /// Abandons the form, for this reason.
    pub end: Option<String>,
}

impl Verdict {
    /// Returns a verdict with only a problem.
    pub fn fail(problem: impl Into<String>) -> Self {
        Verdict { fail: Some(problem.into()), ..Self::default() }
    }
}

/// How a form stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FormStatus {
    #[default]
    Unstarted,
    Active,
    Awaiting,
    Complete,
    Abandoned,
    Stale,
}

/// A form and its answers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct FormState {
    pub status: FormStatus,
    /// Counts the writes, and is what the next must name. It is 0 until the form starts.
    pub version: u64,
    /// Counts the starts.
    pub round: u32,
    /// The step whose questions come next.
    pub step: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub fields: Vec<FieldState>,
    /// The failures that hooks have reported.
    pub problems: Vec<String>,
    /// Why the form was abandoned.
    pub reason: Option<String>,
    pub can_undo: bool,
    pub can_redo: bool,
}

/// A field and its answer. An answer to a field that does not apply is held.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct FieldState {
    pub id: String,
    pub step: String,
    pub applies: bool,
    pub value: Option<Value>,
    pub claim: Option<Claim>,
}

impl FormState {
    /// Returns the answers that apply.
    pub fn answers(&self) -> Answers {
        let applying = self.fields.iter().filter(|field| field.applies);
        Answers(applying.filter_map(|field| Some((field.id.clone(), field.value.clone()?))).collect())
    }
}

/// One form of the run's agent.
#[derive(Clone, Copy)]
pub struct FormHandle<'a> {
    call: &'a Call<'a>,
    name: &'a str,
}

impl Call<'_> {
    /// Returns a form of the run's agent.
    pub fn form<'a>(&'a self, name: &'a str) -> FormHandle<'a> {
        FormHandle { call: self, name }
    }
}

impl FormHandle<'_> {
    /// Reads the form.
    pub fn get(self) -> Result<FormState> {
        self.call.ask("forms.get", json!({"form": self.name}))
    }

    /// Begins the form, at version 0 the first time, or begins it again.
    pub fn start(self, version: u64, answers: &[Answer]) -> Result<FormState> {
        self.update(version, json!({"action": "start", "answers": answers}))
    }

    /// Stores all of the answers, or none.
    pub fn answer(self, version: u64, answers: &[Answer]) -> Result<FormState> {
        self.update(version, json!({"action": "answer", "answers": answers}))
    }

    /// Clears the answers of the fields with these ids.
    pub fn retract(self, version: u64, fields: &[&str]) -> Result<FormState> {
        self.update(version, json!({"action": "retract", "fields": fields}))
    }

    /// Reverses the last change of answers, whoever made it.
    pub fn undo(self, version: u64) -> Result<FormState> {
        self.update(version, json!({"action": "undo"}))
    }

    /// Reverses the last [`FormHandle::undo`].
    pub fn redo(self, version: u64) -> Result<FormState> {
        self.update(version, json!({"action": "redo"}))
    }

    /// Gives the form up.
    pub fn abandon(self, version: u64, reason: &str) -> Result<FormState> {
        self.update(version, json!({"action": "abandon", "reason": reason}))
    }

    fn update(self, version: u64, mut request: Value) -> Result<FormState> {
        (request["form"], request["version"]) = (self.name.into(), version.into());
        self.call.ask("forms.update", request)
    }
}
