//! `tv_health_check`.

use serde_json::{Value, json};

use crate::chart::desktop::Desktop;
use crate::chart::row::{Context, Row};
use crate::error::Result;
use crate::mcp::NoArguments;

pub fn tools() -> Vec<Row> {
    let description = "Says which chart the tools work on. For TradingView Desktop it connects, and lists in \
        `faults` whatever of the app's page cannot be read.";
    vec![Row::reads("tv_health_check", "Check the connection", health).described(description)]
}

fn health(cx: &mut Context, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    match cx.source_as::<Desktop>() {
        Some(desktop) => desktop.health(call),
        None => Ok(json!({ "source": "local", "healthy": true })),
    }
}
