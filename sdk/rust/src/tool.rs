use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::plugin::{List, Listing, part};
use crate::{Call, IntoOutput, Result, schema, schema_of};

part! {
    /// A function that the model may call. The model sees its error, and the run goes on.
    Tool
}

impl Tool {
    /// Makes a tool of a function, with the schema that [`schema_of`] derives from its input.
    ///
    /// # Panics
    ///
    /// If models would refuse the name, or the input is not a struct, a map or `()`.
    #[track_caller]
    pub fn new<In, Out>(name: &str, description: &str, run: impl Fn(&Call, In) -> Result<Out> + 'static) -> Self
    where
        In: DeserializeOwned + JsonSchema,
        Out: IntoOutput,
    {
        Self::raw(name, description, schema_of::<In>(), move |call, input| run(call, schema::decode(input)?))
    }

    /// Makes a tool from a JSON Schema of your own, which the host checks each input against.
    ///
    /// # Panics
    ///
    /// If models would refuse the name, or the schema is not that of an object.
    #[track_caller]
    pub fn raw<Out: IntoOutput>(
        name: &str,
        description: &str,
        schema: Value,
        run: impl Fn(&Call, Value) -> Result<Out> + 'static,
    ) -> Self {
        assert!(
            (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b)),
            "tool {name:?}: models accept only names of 1 to 64 letters, digits, _ and -"
        );
        assert!(
            schema.is_object() && schema.get("type").is_none_or(|kind| kind == "object"),
            "tool {name:?}: its input must be an object, such as a struct with named fields, but its schema is {schema}"
        );
        let spec = json!({"name": name, "description": description, "inputSchema": schema});
        Self(Listing::new(List::Tools, spec).on("tool", move |call, input: Option<Value>| {
            Ok(run(call, input.unwrap_or_else(|| json!({})))?.into_output()?.to_wire())
        }))
    }

    /// Promises no effects, so the host may run the tool again after a crash. The host refuses
    /// its writes to state and files, and HTTP methods other than GET, HEAD and OPTIONS.
    pub fn read_only(self) -> Self {
        Self(self.0.set("readOnly", true))
    }

    /// Promises that a repeat with the same [`call_id`](crate::Run::call_id) does no harm, so the
    /// host may run the tool again after a crash.
    pub fn idempotent(self) -> Self {
        Self(self.0.set("idempotent", true))
    }

    /// Makes a person agree to each call before it runs.
    pub fn needs_approval(self) -> Self {
        Self(self.0.set("needsApproval", true))
    }

    /// Makes a person agree to the calls that the function picks. It is read-only, and if it
    /// panics the call needs approval.
    pub fn needs_approval_if<In: DeserializeOwned>(self, needed: impl Fn(&Call, In) -> bool + 'static) -> Self {
        let check = move |call: &Call, input| Ok(json!({"needed": needed(call, schema::decode(input)?)}));
        Self(self.0.set("approvalCheck", true).on("approval", check))
    }

    /// Forbids a person to approve all later calls at once.
    pub fn always_ask(self) -> Self {
        Self(self.0.set("alwaysAsk", true))
    }

    /// Keeps the tool's results word for word when the conversation is compacted.
    pub fn pinned(mut self) -> Self {
        self.0.pinned = true;
        self
    }
}
