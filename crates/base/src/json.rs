//! Helpers for JSON that arrives as arguments or leaves as a result.

use serde_json::{Map, Value};

use crate::error::{Result, invalid};

pub type Object = Map<String, Value>;

/// Merges the fields of several objects into one. A later field replaces an earlier one of the same name.
pub fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = |object| if let Value::Object(fields) = object { fields } else { Map::new() };
    Value::Object(objects.into_iter().flat_map(fields).collect())
}

/// Converts a string, number or boolean to the text that would be typed on the command line.
pub fn argument_text(argument: &str, key: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) if number.is_f64() => Ok(number.as_f64().unwrap_or_default().to_string()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => {
            Err(invalid(argument, format!("`{key}` in `{argument}` must be a string, a number or a boolean")))
        }
    }
}

/// The names and values of an object such as `inputs` or `overrides`.
pub fn pairs(argument: &str, object: &Map<String, Value>) -> Result<Vec<(String, String)>> {
    object.iter().map(|(key, value)| Ok((key.clone(), argument_text(argument, key, value)?))).collect()
}
