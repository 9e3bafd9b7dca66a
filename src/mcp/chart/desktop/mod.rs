//! The tools that only TradingView Desktop has, or that differ there. Most are one function of the page's script,
//! in `crates/chart/src/desktop/page`.

pub mod alerts;
pub mod app;
pub mod editor;
pub mod indicators;
pub mod interface;
pub mod layouts;
pub mod replay;
pub mod snapshots;
pub mod streams;

use pineforge_mcp::NoArguments;
use serde_json::json;

use super::{ChartKind, ChartTool, Risk};

/// Defines a tool that has no arguments, and is one `function` of the page's script.
fn without_arguments(
    name: &'static str,
    title: &'static str,
    risk: Risk,
    function: &'static str,
) -> ChartTool {
    ChartTool::new(name, title, risk, move |cx, _: NoArguments| cx.in_page(function, json!([])))
}

fn on_desktop(rows: impl IntoIterator<Item = ChartTool>) -> Vec<ChartTool> {
    rows.into_iter().map(|row| row.only_on(ChartKind::Desktop)).collect()
}
