use serde_json::Value;

use super::strings;

/// Checks a value against the commonest keywords of a schema, and says what is wrong.
pub fn check(schema: &Value, value: &Value, path: &str) -> Result<(), String> {
    if *schema == false {
        return Err(format!("{path} is not allowed"));
    }
    if let Some(kind) = schema["type"].as_str().filter(|kind| !has_type(value, kind)) {
        return Err(format!("{path} is not of type {kind}"));
    }
    let equal = |choice: &Value| choice == value || value.is_f64() && choice.as_f64() == value.as_f64();
    if schema["enum"].as_array().is_some_and(|choices| !choices.iter().any(equal)) {
        return Err(format!("{path} is not one of {}", schema["enum"]));
    }
    if value.as_f64().zip(schema["minimum"].as_f64()).is_some_and(|(n, least)| n < least) {
        return Err(format!("{path} is less than {}", schema["minimum"]));
    }
    if value.as_f64().zip(schema["maximum"].as_f64()).is_some_and(|(n, most)| n > most) {
        return Err(format!("{path} is more than {}", schema["maximum"]));
    }
    match value {
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(i, item)| check(&schema["items"], item, &format!("{path}[{i}]")))
        }
        Value::Object(fields) => {
            if let Some(missing) = strings(&schema["required"]).find(|name| !fields.contains_key(*name)) {
                return Err(format!("{path}.{missing} is required"));
            }
            let others = if schema["patternProperties"].is_null() { &schema["additionalProperties"] } else { &Value::Null };
            fields.iter().try_for_each(|(name, field)| {
                check(schema["properties"].get(name).unwrap_or(others), field, &format!("{path}.{name}"))
            })
        }
        _ => Ok(()),
    }
}

fn has_type(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(n) => kind == "number" || kind == "integer" && n.as_f64().is_some_and(|n| n.fract() == 0.0),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}
