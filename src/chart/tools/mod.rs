//! The chart's own tools, one file to a subject.

mod batch;
mod editor;
mod layout;
mod prices;
mod replay;
mod screenshot;
mod sessions;
mod strategy;
mod studies;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Row;
use crate::json::Object;

pub fn all() -> Vec<Row> {
    let tables = [
        layout::tools,
        prices::tools,
        studies::tools,
        strategy::tools,
        editor::tools,
        screenshot::tools,
        batch::tools,
        sessions::tools,
        replay::tools,
    ];
    tables.into_iter().flat_map(|table| table()).collect()
}

/// The last `count` of `items`.
fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

/// Adds a list that is left out when empty, such as warnings.
fn with_list<T: serde::Serialize>(mut reply: Value, name: &str, items: &[T]) -> Value {
    if !items.is_empty() {
        reply[name] = serde_json::json!(items);
    }
    reply
}

/// The fields of two objects.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}

/// An object, or its JSON as text, which is how the bridges take one.
fn object_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    }
    .map_err(serde::de::Error::custom)
}
