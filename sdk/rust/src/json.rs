//! The ABI's conventions for JSON.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Error, Result};

/// Makes 3.0 into 3. JSON Schema counts it as an integer and serde does not, and a
/// model has no use for the zero.
pub fn whole_numbers(value: &mut Value) {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Number(number) => {
            if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < EXACT) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(fields) => fields.values_mut().for_each(whole_numbers),
        _ => {}
    }
}

/// Reads null as the default, since the host may send it for an empty list or map.
pub fn or_default<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// Wraps an outcome as `{"output"}` or `{"error"}`.
pub fn to_reply(outcome: Result<Value>) -> Vec<u8> {
    let reply = match outcome {
        Ok(Value::Null) => serde_json::json!({}),
        Ok(output) => Value::from_iter([("output", output)]),
        Err(error) => serde_json::json!({"error": error}),
    };
    reply.to_string().into_bytes()
}

pub fn from_reply(reply: &[u8]) -> Result<Value> {
    #[derive(Deserialize)]
    struct Reply {
        #[serde(default)]
        output: Value,
        error: Option<Error>,
    }
    let reply: Reply = serde_json::from_slice(reply)?;
    reply.error.map_or(Ok(reply.output), Err)
}

/// Yields the items of a list that comes in pages, each of which names the `next`. It ends after an error.
pub fn paged(list: &'static str, fetch: impl Fn(String) -> Result<Value>) -> impl Iterator<Item = Result<Value>> {
    let mut after = Some(String::new());
    let pages = std::iter::from_fn(move || {
        Some(match fetch(after.take()?) {
            Ok(mut page) => {
                after = page["next"].as_str().map(String::from);
                page[list].as_array_mut().into_iter().flatten().map(|item| Ok(item.take())).collect()
            }
            Err(error) => vec![Err(error)],
        })
    });
    pages.flatten()
}

/// For `#[serde(with)]`: bytes as base64.
pub mod bytes {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde::{Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(super::or_default::<String, D>(from)?).map_err(D::Error::custom)
    }
}
