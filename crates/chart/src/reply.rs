//! How times, numbers and failures are written in replies.

use jiff::Timestamp;
use pineforge_base::error::Error;
use serde::Serializer;
use serde_json::{Value, json};

/// Why one part of a reply is missing, in the fields of a failed call.
pub fn failure(error: &Error) -> Value {
    json!({"error": error.code, "message": error.message})
}

/// `2025-01-31T09:30:00Z`
pub fn time(ms: i64) -> String {
    Timestamp::from_millisecond(ms).map_or_else(|_| ms.to_string(), |time| time.to_string())
}

/// To twelve significant digits, which keeps any price and drops the residue of float arithmetic. Null for na.
pub fn number(value: f64) -> Value {
    let rounded = if value.fract() == 0.0 { value } else { format!("{value:.11e}").parse().unwrap_or(value) };
    if rounded.fract() == 0.0 && rounded.abs() < 1e15 { json!(rounded as i64) } else { json!(rounded) }
}

/// Passes every fraction in `value` through [`number`].
pub fn tidy(value: &mut Value) {
    match value {
        Value::Number(found) if found.is_f64() => *value = number(found.as_f64().unwrap_or_default()),
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => fields.values_mut().for_each(tidy),
        _ => {}
    }
}

pub fn time_as_text<S: Serializer>(ms: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&time(*ms))
}

pub fn optional_time<S: Serializer>(ms: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    match ms {
        Some(ms) => time_as_text(ms, serializer),
        None => serializer.serialize_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_lose_only_their_residue() {
        let mut value = json!([0.1 + 0.2, 3.0, 0.000_012_345_678, 104_321.75, 1_735_689_600_001.0, f64::NAN]);
        tidy(&mut value);
        assert_eq!(value.to_string(), "[0.3,3,0.000012345678,104321.75,1735689600001,null]");
    }
}
