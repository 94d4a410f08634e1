//! Schemas from types, in the plain form that every model's provider takes.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{ErrorKind, Result};

type Object = Map<String, Value>;

/// Returns the JSON Schema of a type, as a tool or an agent's answer uses it.
///
/// A doc comment describes its field. An `Option`, or a field with a default, may be left out.
/// Unknown fields are refused, and `()` is an object with none.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    if schema["type"] == "null" {
        schema = json!({"type": "object", "properties": {}});
    }
    if let Value::Object(root) = &mut schema {
        // These name and describe the Rust type, which the model has no use for.
        root.shift_remove("title");
        root.shift_remove("description");
    }
    simplify(&mut schema, true);
    schema
}

/// `whole` is false for a schema that gives only some of an object's fields.
fn simplify(schema: &mut Value, whole: bool) {
    let Value::Object(schema) = schema else { return };
    merge_names(schema);
    // Formats such as "uint32" are schemars's own, and some providers refuse them.
    let numeric = |format: &str| ["int", "uint", "float", "double"].iter().any(|prefix| format.starts_with(prefix));
    if schema.get("format").and_then(Value::as_str).is_some_and(numeric) {
        schema.shift_remove("format");
    }

    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for key in ["properties", "patternProperties", "$defs"] {
        for (name, inner) in schema.get_mut(key).and_then(Value::as_object_mut).into_iter().flatten() {
            if key == "properties" && !required.iter().any(|required| required == name) {
                drop_null(inner);
            }
            simplify(inner, true);
        }
    }
    for key in ["items", "additionalProperties"] {
        schema.get_mut(key).into_iter().for_each(|inner| simplify(inner, true));
    }
    let alternatives_are_whole = whole && !schema.contains_key("properties");
    for (key, whole) in
        [("prefixItems", true), ("oneOf", alternatives_are_whole), ("anyOf", alternatives_are_whole), ("allOf", false)]
    {
        schema.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().for_each(|inner| simplify(inner, whole));
    }

    let open = ["oneOf", "anyOf", "allOf", "$ref", "additionalProperties", "unevaluatedProperties"];
    if whole && schema.get("type").is_some_and(|kind| kind == "object") && !open.iter().any(|key| schema.contains_key(*key)) {
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Leaves an optional field one way to be absent, since some providers refuse a list of types.
fn drop_null(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if schema.get("default").is_some_and(Value::is_null) {
        schema.shift_remove("default");
    }
    for (key, null) in [("enum", Value::Null), ("type", json!("null")), ("anyOf", json!({"type": "null"}))] {
        let Some(Value::Array(choices)) = schema.get_mut(key) else { continue };
        choices.retain(|choice| *choice != null);
        match (key, choices.as_slice()) {
            ("type", [only]) => schema[key] = only.clone(),
            ("anyOf", [Value::Object(only)]) => {
                for (key, value) in only.clone() {
                    schema.entry(key).or_insert(value);
                }
                schema.shift_remove(key);
            }
            _ => {}
        }
    }
}

/// An enum of names becomes a `oneOf` once a variant has a doc comment. This makes it an `enum`
/// again, with the comments in its description.
fn merge_names(schema: &mut Object) -> Option<()> {
    let mut names = Vec::new();
    let mut lines: Vec<_> = schema.get("description").and_then(Value::as_str).map(String::from).into_iter().collect();
    for branch in schema.get("oneOf")?.as_array()? {
        if branch["type"] != "string" {
            return None;
        }
        match branch["const"].as_str() {
            Some(name) => {
                names.push(name.into());
                lines.extend(branch["description"].as_str().map(|about| format!("{name}: {about}")));
            }
            None => names.extend_from_slice(branch["enum"].as_array()?),
        }
    }
    schema.shift_remove("oneOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.into());
    if !lines.is_empty() {
        schema.insert("description".into(), lines.join("\n").into());
    }
    Some(())
}

/// Reads an input that fits the schema of `T`.
pub(crate) fn decode<T: DeserializeOwned>(mut input: Value) -> Result<T> {
    crate::json::whole_numbers(&mut input);
    let empty = input.as_object().is_some_and(Object::is_empty);
    serde_json::from_value(input)
        // A unit reads from null, where its schema has an empty object.
        .or_else(|error| if empty { serde_json::from_value(Value::Null).or(Err(error)) } else { Err(error) })
        .map_err(|error| ErrorKind::Invalid.because(format!("invalid input: {error}")))
}
