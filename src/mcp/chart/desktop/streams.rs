//! The readings that `pineforge stream` repeats. They are not offered over MCP.

use pineforge_base::error::Result;
use pineforge_base::json::joined;
use pineforge_chart::desktop::PaneReading;
use pineforge_mcp::NoArguments;
use pineforge_runtime::market::Bar;
use serde_json::{Value, json};

use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::{ChartTool, Risk, studies, with_list};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum StreamKind {
    /// The last price, every 300 ms
    Quote,
    /// The last bar, which may be forming, every 500 ms
    Bars,
    /// Each script's values, every 500 ms
    Values,
    /// The scripts' lines, every second
    Lines,
    /// The scripts' labels, every second
    Labels,
    /// The scripts' tables, every 2 seconds
    Tables,
    /// The last bar of each pane, every 500 ms
    All,
}

/// Returns a stream's reading, and its usual interval in milliseconds.
pub fn stream(kind: StreamKind) -> (ChartTool, u64) {
    match kind {
        StreamKind::Quote => (ChartTool::new("quote", "", Risk::Read, quote), 300),
        StreamKind::Bars => (ChartTool::new("bars", "", Risk::Read, last_bar), 500),
        StreamKind::Values => (ChartTool::new("values", "", Risk::Read, studies::values), 500),
        StreamKind::Lines => (ChartTool::new("lines", "", Risk::Read, studies::lines), 1000),
        StreamKind::Labels => (ChartTool::new("labels", "", Risk::Read, studies::labels), 1000),
        StreamKind::Tables => (ChartTool::new("tables", "", Risk::Read, studies::tables), 2000),
        StreamKind::All => (ChartTool::new("all", "", Risk::Read, panes), 500),
    }
}

fn quote(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    let last = cx.desktop()?.last_bar(call)?;
    Ok(joined([json!({"symbol": last.symbol}), bar_fields(&last.bar)]))
}

fn last_bar(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    let last = cx.desktop()?.last_bar(call)?;
    let place = json!({"symbol": last.symbol, "resolution": last.resolution, "bar_time": last.bar.time / 1000, "bar_index": last.index});
    Ok(joined([place, bar_fields(&last.bar)]))
}

fn panes(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let describe = |pane: &PaneReading| {
        let reading = pane
            .bars()
            .last()
            .map_or_else(|| json!({"error": "chart_empty", "message": pane.problem}), bar_fields);
        let line = joined([
            json!({"index": pane.index, "symbol": pane.symbol, "resolution": pane.resolution}),
            reading,
        ]);
        with_list(line, "warnings", &pane.warnings())
    };
    let call = cx.call;
    Ok(json!({"panes": cx.desktop()?.read_panes(call)?.iter().map(describe).collect::<Value>()}))
}

/// The time is in Unix seconds, since programs read it that were written for the bridges' streams.
fn bar_fields(&Bar { time, open, high, low, close, volume }: &Bar) -> Value {
    json!({"time": time / 1000, "open": open, "high": high, "low": low, "close": close, "volume": volume})
}
