use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Claim, Declaration, Evidence, Fact, FactRef};
use crate::json::or_default;
use crate::{Call, Result};

/// What a conversation is to achieve, in order. It starts only where no program is saved; after
/// that, it changes by [`Goals::revise`] alone.
#[derive(Clone)]
#[must_use]
pub struct Program(pub(super) Declaration);

impl Program {
    /// Makes a program of goals.
    pub fn new(name: &str, goals: impl Into<Vec<Goal>>) -> Self {
        Self(Declaration::new(json!({"name": name, "goals": goals.into()})))
    }

    /// Lets the model revise the program too.
    pub fn revisable(self) -> Self {
        Self(self.0.set("revisable", true))
    }

    /// Calls a hook when any goal becomes active. After an error it is called again.
    pub fn on_enter(self, hook: impl Fn(&Call, GoalEvent) -> Result<ToolChanges> + 'static) -> Self {
        Self(self.0.set("onEnter", true).on("goal.entered", "", hook))
    }

    /// Calls a hook when any goal is completed. After an error it is called again.
    pub fn on_complete(self, hook: impl Fn(&Call, GoalEvent) -> Result<ToolChanges> + 'static) -> Self {
        Self(self.0.set("onComplete", true).on("goal.completed", "", hook))
    }
}

/// A group of obligations.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Goal {
    pub key: String,
    pub title: String,
    pub items: Vec<Item>,
    pub locked: bool,
}

impl Goal {
    /// Makes a goal of items.
    pub fn new(key: &str, title: &str, items: impl Into<Vec<Item>>) -> Self {
        Goal { key: key.into(), title: title.into(), items: items.into(), locked: false }
    }

    /// Keeps every revision from changing or removing the goal and its items.
    pub fn locked(self) -> Self {
        Goal { locked: true, ..self }
    }
}

/// One obligation. Its key is unique in the program, and its progress follows that key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Item {
    pub key: Cow<'static, str>,
    pub title: Cow<'static, str>,
    #[serde(default)]
    pub locked: bool,
    pub evidence: Option<Evidence>,
}

impl Item {
    /// Makes an item, which suits a constant.
    pub const fn new(key: &'static str, title: &'static str) -> Self {
        Item { key: Cow::Borrowed(key), title: Cow::Borrowed(title), locked: false, evidence: None }
    }

    /// Makes an item whose words are known only at run time, for [`Goals::revise`].
    pub fn owned(key: String, title: String) -> Self {
        Item { key: key.into(), title: title.into(), locked: false, evidence: None }
    }

    /// Keeps every revision from changing or removing the item.
    pub fn locked(self) -> Self {
        Item { locked: true, ..self }
    }

    /// Says which facts can settle the item.
    pub fn evidence(self, evidence: Evidence) -> Self {
        Item { evidence: Some(evidence), ..self }
    }

    /// Returns the change that gives the item a status.
    pub fn set(&self, status: ItemStatus, note: &str) -> Change {
        Change { key: self.key.to_string(), status, note: note.into(), fact: None }
    }

    /// Returns the change that makes the item done, and claims the fact for it.
    pub fn done_by(&self, fact: &Fact) -> Change {
        Change { fact: Some(fact.into()), ..self.set(ItemStatus::Done, "") }
    }
}

/// The new status of one [`Item`], for [`Goals::update`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    key: String,
    status: ItemStatus,
    note: String,
    fact: Option<FactRef>,
}

/// How an item stands. All but pending settle it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ItemStatus {
    Pending,
    Done,
    Deferred,
    Declined,
}

/// How a goal stands, by its items and its place. One that a revision leaves out is retired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum GoalStatus {
    Pending,
    Active,
    Completed,
    Retired,
}

/// The saved program.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// The program's name.
    pub program: String,
    /// What the next write must name. It is 0 until a run has started a program.
    pub version: u64,
    /// The goals, retired ones too.
    #[serde(deserialize_with = "or_default")]
    pub goals: Vec<GoalState>,
    /// The keys of the deferred items, retired ones too.
    pub deferred: Vec<String>,
}

/// A goal and its progress.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct GoalState {
    pub key: String,
    pub title: String,
    #[serde(default)]
    pub locked: bool,
    pub status: GoalStatus,
    #[serde(deserialize_with = "or_default")]
    pub items: Vec<ItemState>,
}

/// An item and its progress.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ItemState {
    #[serde(flatten)]
    pub item: Item,
    pub status: ItemStatus,
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    pub retired: bool,
    pub claim: Option<Claim>,
}

impl Progress {
    /// Returns how an item stands, if the program has ever had it.
    pub fn of(&self, item: &Item) -> Option<ItemStatus> {
        self.goals.iter().flat_map(|goal| &goal.items).find(|state| state.item.key == item.key).map(|state| state.status)
    }

    /// Returns the goals and items that are not retired, as a start for [`Goals::revise`].
    pub fn live(&self) -> Vec<Goal> {
        let declare = |goal: &GoalState| Goal {
            key: goal.key.clone(),
            title: goal.title.clone(),
            items: goal.items.iter().filter(|state| !state.retired).map(|state| state.item.clone()).collect(),
            locked: goal.locked,
        };
        self.goals.iter().filter(|goal| goal.status != GoalStatus::Retired).map(declare).collect()
    }
}

/// Tells a hook of a goal.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct GoalEvent {
    /// The same at every attempt, so it serves as an idempotency key.
    pub key: String,
    /// The goal's key.
    #[serde(rename = "target")]
    pub goal: String,
    /// The program as it stood.
    #[serde(rename = "goals")]
    pub progress: Progress,
}

/// What a hook of goals does to the model's tools. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct ToolChanges {
    hide_tools: Vec<String>,
    show_tools: Vec<String>,
}

impl ToolChanges {
    /// Takes a tool away from the model, in this run and later ones, until a hook shows it.
    pub fn hide(mut self, tool: &str) -> Self {
        self.hide_tools.push(tool.into());
        self
    }

    /// Undoes [`ToolChanges::hide`]. It brings back no tool that assembly has left out.
    pub fn show(mut self, tool: &str) -> Self {
        self.show_tools.push(tool.into());
        self
    }
}

/// The goals of the run's agent.
#[derive(Clone, Copy)]
pub struct Goals<'a>(&'a Call<'a>);

impl Call<'_> {
    /// Returns the goals of the run's agent.
    pub fn goals(&self) -> Goals<'_> {
        Goals(self)
    }
}

impl Goals<'_> {
    /// Reads the saved program.
    pub fn get(self) -> Result<Progress> {
        self.0.ask("goals.get", json!({}))
    }

    /// Makes all of the changes, or none.
    pub fn update(self, version: u64, changes: &[Change]) -> Result<Progress> {
        self.0.ask("goals.update", json!({"version": version, "items": changes}))
    }

    /// Replaces the goals. Progress is kept by key, and what is left out is retired.
    pub fn revise(self, version: u64, reason: &str, goals: &[Goal]) -> Result<Progress> {
        self.0.ask("goals.revise", json!({"version": version, "reason": reason, "goals": goals}))
    }
}
