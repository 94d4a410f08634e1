use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Call, Result};

/// One revision of something that has been learnt.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Fact {
    pub id: String,
    pub revision: u64,
    pub text: String,
    pub value: Value,
    /// Where it was learnt.
    pub source: String,
    pub by: Author,
    pub verified: bool,
    pub attestation: Option<Attestation>,
}

/// Who made a change. The host sets it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Author {
    /// `model`, `preparer`, `plugin`, `api` or `host`.
    pub kind: String,
    /// That of the plugin, or of the API's caller.
    pub name: String,
    /// In the format of RFC 3339.
    pub at: String,
}

/// Names one exact revision of a fact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct FactRef {
    pub id: String,
    pub revision: u64,
}

impl From<&Fact> for FactRef {
    fn from(fact: &Fact) -> Self {
        FactRef { id: fact.id.clone(), revision: fact.revision }
    }
}

/// Ties a revision of a fact to an item or a field.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Claim {
    /// The revision.
    pub fact: FactRef,
    /// `valid`, or `review` once the fact has been corrected.
    pub status: String,
}

/// What a fact must show. All but information need an [`Attestation`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EvidenceKind {
    #[default]
    Information,
    Action,
    Outcome,
    Approval,
}

/// Vouches for an action, an outcome or an approval.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attestation {
    /// Which of those it is.
    pub kind: EvidenceKind,
    /// What was done or approved.
    pub subject: String,
    /// Whether it succeeded.
    pub success: bool,
    /// Who did or approved it.
    pub actor: String,
}

/// Says which facts can settle an item or answer a field. An action, an outcome or an approval
/// binds the model as well as the preparer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Evidence {
    /// What the fact must show.
    pub kind: EvidenceKind,
    /// For information only.
    pub allow_unverified: bool,
    /// Unless it is empty, the attestation's must be the same.
    pub subject: String,
    /// Those whose approval counts.
    pub actors: Vec<String>,
}

/// What [`Facts::record`] and [`Facts::correct`] store.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// What was learnt, in words.
    pub text: String,
    /// The same as data.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub value: Value,
    /// Where it was learnt.
    pub source: String,
    /// An attestation implies it.
    pub verified: bool,
    /// For an action, an outcome or an approval.
    pub attestation: Option<Attestation>,
    /// Makes a repeat with the same finding return the first result. The run's
    /// [`call_id`](crate::Run::call_id) serves, for one fact in a call.
    pub operation_id: String,
}

/// The facts of the run's agent.
#[derive(Clone, Copy)]
pub struct Facts<'a>(&'a Call<'a>);

impl Call<'_> {
    /// Returns the facts of the run's agent.
    pub fn facts(&self) -> Facts<'_> {
        Facts(self)
    }
}

impl<'a> Facts<'a> {
    /// Stores a new fact.
    pub fn record(self, finding: Finding) -> Result<Fact> {
        self.0.ask("facts.record", json!(finding))
    }

    /// Adds a revision to a fact, if the given one is still its latest. The claims on it go to review.
    pub fn correct(self, fact: &Fact, finding: Finding) -> Result<Fact> {
        let mut request = json!(finding);
        (request["id"], request["revision"]) = (json!(fact.id), json!(fact.revision));
        self.0.ask("facts.record", request)
    }

    /// Adds a revision that says the same and is verified.
    pub fn verify(self, fact: &Fact, attestation: Option<Attestation>) -> Result<Fact> {
        self.0.ask("facts.verify", json!({"id": fact.id, "revision": fact.revision, "attestation": attestation}))
    }

    /// Reads a revision of a fact, or with none the latest.
    pub fn get(self, id: &str, revision: Option<u64>) -> Result<Fact> {
        self.0.ask("facts.get", json!({"id": id, "revision": revision}))
    }

    /// Yields the latest revision of each fact whose text holds `search`, in any case, oldest first.
    pub fn list(self, search: &str) -> impl Iterator<Item = Result<Fact>> + use<'a> {
        let search = search.to_owned();
        let facts = crate::json::paged("facts", move |after| self.0.ask("facts.list", json!({"search": search, "after": after})));
        facts.map(|fact| Ok(serde_json::from_value(fact?)?))
    }
}
