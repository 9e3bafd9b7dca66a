//! The chart's MCP tools. Each file has the rows of one subject, and `desktop` has those that need the app.
//!
//! `tool` defines a row, `risk` says which the user must allow, and `context` is what a handler is given.

mod analysis;
mod arguments;
mod batch;
mod brief;
mod context;
mod desktop;
mod drawings;
mod editor;
mod indicators;
mod prices;
mod replay;
mod risk;
mod screenshot;
mod sessions;
mod strategy;
mod studies;
mod symbol;
mod tool;
mod view;
mod watchlist;

use std::sync::Arc;

use pineforge_chart::{SharedChart, during_replay};
use pineforge_mcp::Tool;
use serde_json::Value;

pub use desktop::streams::{StreamKind, stream};
pub use risk::Risk;
pub use tool::{ChartAccess, ChartKind, ChartTool};

use super::groups::ToolGroup;

type Subject = fn() -> Vec<ChartTool>;

const SUBJECTS: [(ToolGroup, &[Subject]); 12] = [
    (ToolGroup::View, &[symbol::tools, view::tools, screenshot::tools, sessions::tools]),
    (
        ToolGroup::Data,
        &[prices::tools, studies::tools, strategy::tools, batch::tools, desktop::snapshots::tools],
    ),
    (ToolGroup::Indicators, &[indicators::tools, desktop::indicators::tools]),
    (ToolGroup::Editor, &[editor::tools, desktop::editor::tools]),
    (ToolGroup::Drawings, &[drawings::tools]),
    (ToolGroup::Replay, &[replay::tools, desktop::replay::tools]),
    (ToolGroup::Market, &[analysis::tools, brief::tools]),
    (ToolGroup::Watchlist, &[watchlist::tools]),
    (ToolGroup::Alerts, &[desktop::alerts::tools]),
    (ToolGroup::Layouts, &[desktop::layouts::tools]),
    (ToolGroup::App, &[desktop::app::tools]),
    (ToolGroup::Ui, &[desktop::interface::tools]),
];

/// Returns the whole table. A tool that differs between the two kinds of chart has a row for each.
pub fn rows() -> impl Iterator<Item = (ToolGroup, ChartTool)> {
    let rows_of = |(group, subjects): (_, &'static [Subject])| {
        subjects.iter().flat_map(|rows| rows()).map(move |row| (group, row))
    };
    SUBJECTS.into_iter().flat_map(rows_of)
}

/// Returns the tools of `groups` that the chart has and the user allows.
pub fn tools(access: &ChartAccess, groups: &[ToolGroup]) -> Vec<Tool> {
    let is_offered = |(group, row): &(ToolGroup, ChartTool)| {
        groups.contains(group) && row.is_on(access.kind) && row.risk.missing_word(&access.allowed).is_none()
    };
    rows().filter(is_offered).map(|(_, row)| row.bind(access)).collect()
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
