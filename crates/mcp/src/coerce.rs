//! Converts arguments to the types that their schema names, since models and clients often send `"5"` for 5.

use serde_json::{Number, Value};

/// From here on, an `f64` may not be the whole number that was sent.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// Converts `value` and all that it holds. What cannot be converted without loss is left for the tool to refuse.
pub fn coerce(value: &mut Value, schema: &Value) {
    if let Some(converted) = schema["type"].as_str().and_then(|wanted| convert(value, wanted)) {
        *value = converted;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) => {
            for (name, field) in fields {
                coerce(field, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
            }
        }
        _ => {}
    }
}

fn convert(value: &Value, wanted: &str) -> Option<Value> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    match (wanted, value) {
        ("integer", Value::Number(number)) => whole(number).map(Value::Number),
        ("integer", Value::String(text)) => whole(parse(text)?.as_number()?).map(Value::Number),
        ("number", Value::String(text)) => parse(text).filter(Value::is_number),
        ("boolean", Value::String(text)) => parse(&text.to_ascii_lowercase()).filter(Value::is_boolean),
        ("string", Value::Number(number)) => match whole(number) {
            Some(whole) => Some(whole.to_string().into()),
            None => {
                number.as_f64().filter(|float| float.abs() < MAX_EXACT).map(|float| float.to_string().into())
            }
        },
        ("object", Value::String(text)) => parse(text).filter(Value::is_object),
        ("array", Value::String(text)) if text.trim_start().starts_with('[') => parse(text),
        // One item stands for a list of one. Empty text could as well mean an empty list.
        ("array", item) if !item.is_array() && !item.is_null() && item != "" => {
            Some(vec![item.clone()].into())
        }
        _ => None,
    }
}

fn whole(number: &Number) -> Option<Number> {
    match number.as_f64() {
        Some(float) if number.is_f64() => {
            (float.fract() == 0.0 && float.abs() < MAX_EXACT).then(|| (float as i64).into())
        }
        _ => Some(number.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(mut value: Value, schema: &Value) -> Value {
        coerce(&mut value, schema);
        value
    }

    #[test]
    fn a_value_is_converted_only_if_nothing_is_lost() {
        for (wanted, given, expected) in [
            (
                "integer",
                json!(["5", 5.0, " -5.0", "9007199254740993"]),
                json!([5, 5, -5, 9_007_199_254_740_993_u64]),
            ),
            ("number", json!(["0.5", "1e3"]), json!([0.5, 1000.0])),
            ("boolean", json!(["true", "False"]), json!([true, false])),
            ("string", json!([15, 15.0, 0.25]), json!(["15", "15", "0.25"])),
            ("array", json!(["[1]", "a < b", {"a": 1}]), json!([[1], ["a < b"], [{"a": 1}]])),
        ] {
            assert_eq!(coerced(given, &json!({"items": {"type": wanted}})), expected);
        }
        for (wanted, given) in [
            ("integer", json!([5.5, "5.5", "5 bars", "", true, 1e300])),
            ("number", json!(["NaN", "1,5", "1e999"])),
            ("boolean", json!(["yes", "", 2])),
            ("string", json!([true, 1e300, [1], "[1]"])),
            ("object", json!(["[1]", "{", 1])),
            ("array", json!(["[1", "", null])),
        ] {
            assert_eq!(coerced(given.clone(), &json!({"items": {"type": wanted}})), given);
        }
    }

    #[test]
    fn values_are_converted_at_every_depth() {
        let counts = json!({"type": "object", "additionalProperties": {"type": "integer"}});
        let feed =
            json!({"type": "object", "properties": {"timeframe": {"type": "string"}, "counts": counts}});
        let given = json!(r#"[{"timeframe": 15, "counts": "{\"a\": \"1\"}", "other": "2"}]"#);
        let expected = json!([{"timeframe": "15", "counts": {"a": 1}, "other": "2"}]);
        assert_eq!(coerced(given, &json!({"type": "array", "items": feed})), expected);
    }
}
