//! The chart's own tools, one file to a subject.

mod analysis;
mod batch;
mod editor;
mod health;
mod layout;
mod prices;
mod replay;
mod screenshot;
mod sessions;
mod strategy;
mod studies;
mod tool;

use std::sync::Arc;

use pineforge_base::json::Object;
use pineforge_chart::{Chart, during_replay};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::chart::tool::Row;
use crate::mcp::Tool;

pub fn all(chart: &Arc<Chart>) -> Vec<Tool> {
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
        analysis::tools,
        health::tools,
    ];
    tables.into_iter().flat_map(|table| table()).map(|row: Row| row.on(chart.clone())).collect()
}

/// Makes one of the server's other tools refuse during a replay, if it could read later bars.
pub fn guard(chart: &Arc<Chart>, tool: Tool) -> Tool {
    let (chart, name) = (chart.clone(), tool.name);
    let reads_bars = (tool.hints.queued && !name.ends_with("_symbols")) || name == "get_backtest_trades";
    tool.guarded(move || match reads_bars && chart.is_replaying() {
        true => Err(during_replay(&format!("{name} is refused: it could show later bars"))),
        false => Ok(()),
    })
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
