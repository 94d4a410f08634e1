use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Declaration, Evidence, Fact, FactRef, FormEvent, Verdict};
use crate::{Call, Result, schema, schema_of};

/// Names a field whose answer is a `T`, and suits a constant. Its id is unique in its form.
///
/// Its methods panic if they are given a value that JSON cannot hold.
#[derive(Debug)]
pub struct Field<T> {
    id: &'static str,
    answer: PhantomData<fn() -> T>,
}

impl<T> Field<T> {
    /// Names a field.
    pub const fn new(id: &'static str) -> Self {
        Field { id, answer: PhantomData }
    }

    /// Returns its id, for a checkpoint or a retraction.
    pub const fn id(&self) -> &'static str {
        self.id
    }

    /// Declares the field, with the schema of `T`.
    pub fn question(&self, question: &str) -> Question
    where
        T: JsonSchema,
    {
        Question(Declaration::new(json!({"id": self.id, "question": question, "schema": schema_of::<T>()})))
    }

    /// Returns the field's answer, if it has one that applies and that a `T` can hold.
    pub fn get(&self, answers: &Answers) -> Option<T>
    where
        T: DeserializeOwned,
    {
        schema::decode(answers.0.get(self.id)?.clone()).ok()
    }

    /// Returns the retraction of the field's answer, for [`Verdict::patch`].
    pub fn clear(&self) -> Answer {
        Answer { field: self.id.into(), value: None, fact: None }
    }

    /// Holds when the field has any answer.
    pub fn is_answered(&self) -> Condition {
        Condition(json!({"field": self.id}))
    }

    /// Holds when the answer is a number above this one.
    pub fn above(&self, number: f64) -> Condition {
        Condition(json!({"field": self.id, "above": number}))
    }

    /// Holds when the answer is a number below this one.
    pub fn below(&self, number: f64) -> Condition {
        Condition(json!({"field": self.id, "below": number}))
    }
}

impl<T: Serialize> Field<T> {
    /// Returns an answer to the field.
    pub fn set(&self, value: T) -> Answer {
        Answer { value: Some(json!(value)), ..self.clear() }
    }

    /// Returns an answer that claims a fact for the field.
    pub fn set_by(&self, value: T, fact: &Fact) -> Answer {
        Answer { fact: Some(fact.into()), ..self.set(value) }
    }

    /// Holds when the field has one of these answers.
    pub fn is(&self, values: &[T]) -> Condition {
        Condition(json!({"field": self.id, "in": values}))
    }
}

/// A [`Field`] as a step declares it.
#[derive(Clone)]
#[must_use]
pub struct Question(pub(super) Declaration);

impl Question {
    /// Puts a JSON Schema of your own in place of the type's.
    pub fn schema(self, schema: Value) -> Self {
        Self(self.0.set("schema", schema))
    }

    /// Lets the form complete without an answer.
    pub fn optional(self) -> Self {
        Self(self.0.set("optional", true))
    }

    /// Makes the field apply only under a condition, which may name only earlier fields.
    pub fn when(self, condition: Condition) -> Self {
        Self(self.0.set("when", condition.0))
    }

    /// Says which facts can answer the field.
    pub fn evidence(self, evidence: Evidence) -> Self {
        Self(self.0.set("evidence", evidence))
    }

    /// Calls a hook when the field comes to have an answer that applies.
    pub fn on_filled(self, hook: impl Fn(&Call, FormEvent) -> Result<Verdict> + 'static) -> Self {
        Self(self.0.set("onFilled", true).on("field.filled", "id", hook))
    }
}

/// A value for a field, or its retraction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub(crate) field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<Value>,
    fact: Option<FactRef>,
}

/// The answers of a form that apply. Read one with [`Field::get`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Answers(pub(super) Map<String, Value>);

/// A test of a form's answers. It sees only those that apply, and `!` reverses it.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition(pub(super) Value);

impl Condition {
    /// Holds when each of the conditions does.
    pub fn all(conditions: impl IntoIterator<Item = Condition>) -> Self {
        Self(json!({"all": Value::from_iter(conditions.into_iter().map(|condition| condition.0))}))
    }

    /// Holds when one of the conditions does.
    pub fn any(conditions: impl IntoIterator<Item = Condition>) -> Self {
        Self(json!({"any": Value::from_iter(conditions.into_iter().map(|condition| condition.0))}))
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self(json!({"not": self.0}))
    }
}
