//! The tools for the app's own bar replay.

use pineforge_base::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::arguments::TimeArgument;
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::replay::ReplayStepArgs;
use crate::mcp::chart::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        ChartTool::new("replay_start", "Start a replay", Risk::View, start),
        ChartTool::new("replay_step", "Show the next bar", Risk::View, step)
            .described("Shows the next bar of the replay."),
        ChartTool::in_page::<TradeArgs>("replay_trade", "Trade in the replay", Risk::View, "tradeInReplay"),
        ChartTool::in_page::<AutoplayArgs>(
            "replay_autoplay",
            "Play or pause the replay",
            Risk::View,
            "autoplayReplay",
        ),
        without_arguments("replay_status", "Get the replay's position", Risk::Read, "replayStatus")
            .described("Gives the replay's time, position and realised profit."),
        without_arguments("replay_stop", "End the replay", Risk::View, "stopReplay")
            .described("Ends the replay, and gives its last position and realised profit."),
    ])
}

/// Turns the chart back to a date, in the app's bar replay.
#[derive(Deserialize, JsonSchema)]
struct StartArgs {
    /// An ISO date or time, in UTC by default. If absent, the first that the app offers.
    date: Option<TimeArgument>,
}

fn start(cx: &mut ChartToolContext, args: StartArgs) -> Result<Value> {
    cx.in_page("startReplay", json!([args.date.map(|date| date.0)]))
}

fn step(cx: &mut ChartToolContext, args: ReplayStepArgs) -> Result<Value> {
    cx.in_page("stepReplay", json!([args.count()?]))
}

/// Buys, sells or closes at the market in a replay, in the size that is set in the app. It is never a real order.
#[derive(Serialize, Deserialize, JsonSchema)]
struct TradeArgs {
    action: TradeAction,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TradeAction {
    Buy,
    Sell,
    Close,
}

/// Starts or pauses the replay's playing by itself.
#[derive(Serialize, Deserialize, JsonSchema)]
struct AutoplayArgs {
    /// Milliseconds for each bar: 100, 143, 200, 300, 1000, 2000, 3000, 5000 or 10000.
    speed: Option<u32>,
    /// Whether it should play. By default, the opposite of what it does now.
    active: Option<bool>,
}
