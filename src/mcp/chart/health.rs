//! `tv_health_check`, which reports whether the chart's source can be reached and read.

use pineforge_base::error::Result;
use pineforge_chart::desktop::Desktop;
use pineforge_mcp::NoArguments;
use serde_json::{Value, json};

use crate::mcp::chart::tool::{ChartTool, ChartToolContext};

pub fn tools() -> Vec<ChartTool> {
    let description = "Says which chart the tools work on. For TradingView Desktop it connects, and lists in \
        `faults` whatever of the app's page cannot be read.";
    vec![ChartTool::reads("tv_health_check", "Check the connection", health).described(description)]
}

fn health(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    match cx.source_as::<Desktop>() {
        Some(desktop) => desktop.health(call),
        None => Ok(json!({ "source": "local", "healthy": true })),
    }
}
