//! The chart's MCP tools, with one file for each subject. `tool` has the types that they are built from.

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
use pineforge_chart::{SharedChart, during_replay};
use pineforge_mcp::Tool;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::chart::tool::ChartTool;

pub fn all(chart: &Arc<SharedChart>) -> Vec<Tool> {
    let groups = [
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
    groups.into_iter().flat_map(|group| group()).map(|tool: ChartTool| tool.bind(chart.clone())).collect()
}

/// Makes one of the server's other tools fail during a replay, if that tool could read later bars.
pub fn guard(chart: &Arc<SharedChart>, tool: Tool) -> Tool {
    let (chart, name) = (chart.clone(), tool.name);
    let reads_bars = (tool.hints.queued && !name.ends_with("_symbols")) || name == "get_backtest_trades";
    tool.guarded(move || match reads_bars && chart.is_replaying() {
        true => Err(during_replay(&format!("{name} is refused: it could show later bars"))),
        false => Ok(()),
    })
}

/// Returns the last `count` of `items`.
fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

/// Adds the list `name` to a reply, unless the list is empty.
fn with_list<T: serde::Serialize>(mut reply: Value, name: &str, items: &[T]) -> Value {
    if !items.is_empty() {
        reply[name] = serde_json::json!(items);
    }
    reply
}

/// Reads an object, or a string that holds its JSON. Other MCP bridges to TradingView take the string form.
fn object_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    }
    .map_err(serde::de::Error::custom)
}
