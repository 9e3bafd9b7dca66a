//! Formats times, numbers and errors for tool replies.

use jiff::Timestamp;
use pineforge_base::error::Error;
use serde::Serializer;
use serde_json::{Value, json};

/// Reports the failure of one part of a reply, with the `error` and `message` fields of a failed call.
pub fn error_json(error: &Error) -> Value {
    json!({"error": error.code, "message": error.message})
}

/// Formats Unix milliseconds in UTC, such as `2025-01-31T09:30:00Z`.
pub fn time(ms: i64) -> String {
    Timestamp::from_millisecond(ms).map_or_else(|_| ms.to_string(), |time| time.to_string())
}

/// Rounds a fraction to twelve significant digits, which keeps any price and removes float error. A whole number is
/// written without a decimal point, and na becomes null.
pub fn number(value: f64) -> Value {
    let rounded = if value.fract() == 0.0 { value } else { format!("{value:.11e}").parse().unwrap_or(value) };
    if rounded.fract() == 0.0 && rounded.abs() < 1e15 { json!(rounded as i64) } else { json!(rounded) }
}

/// Passes every float in `value` through [`number`].
pub fn round_floats(value: &mut Value) {
    match value {
        Value::Number(float) if float.is_f64() => *value = number(float.as_f64().unwrap_or_default()),
        Value::Array(items) => items.iter_mut().for_each(round_floats),
        Value::Object(fields) => fields.values_mut().for_each(round_floats),
        _ => {}
    }
}

pub fn time_as_text<S: Serializer>(ms: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&time(*ms))
}

pub fn optional_time_as_text<S: Serializer>(ms: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    match ms {
        Some(ms) => time_as_text(ms, serializer),
        None => serializer.serialize_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_removes_only_float_error() {
        let mut value = json!([0.1 + 0.2, 3.0, 0.000_012_345_678, 104_321.75, 1_735_689_600_001.0, f64::NAN]);
        round_floats(&mut value);
        assert_eq!(value.to_string(), "[0.3,3,0.000012345678,104321.75,1735689600001,null]");
    }
}
