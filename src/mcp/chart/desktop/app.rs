//! The tools that start and end the app, and describe the connection to it.

use pineforge_base::error::Result;
use pineforge_base::json::joined;
use pineforge_chart::reply::error_json;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        ChartTool::new("tv_launch", "Start the app", Risk::View, launch),
        ChartTool::new("tv_close", "End the app", Risk::Loss, close),
        without_arguments("tv_discover", "List the page's objects", Risk::Read, "discoverApis")
            .described("Says which of the app's private objects are there, and lists their methods."),
        ChartTool::new("chart_get_state_diagnostics", "Describe the connection", Risk::Read, diagnostics)
            .described(
                "Says whether the app answers and its chart is ready, and how many calls wait for it.",
            ),
    ])
}

/// Starts TradingView Desktop with its debugging port, unless it answers already.
#[derive(Deserialize, JsonSchema)]
struct LaunchArgs {
    /// The server's own by default.
    port: Option<u16>,
    /// First end the app that is running, which loses its unsaved changes. It needs `--allow loss`.
    #[serde(default)]
    kill_existing: bool,
}

fn launch(cx: &mut ChartToolContext, args: LaunchArgs) -> Result<Value> {
    if args.kill_existing {
        cx.require(Risk::Loss, "ending the app")?;
    }
    let call = cx.call;
    cx.desktop()?.launch(call, args.port, args.kill_existing)
}

/// Ends the app, if this server's tv_launch started it.
#[derive(Deserialize, JsonSchema)]
struct CloseArgs {
    /// Go on even if a chart has unsaved changes, which are lost.
    #[serde(default)]
    discard_changes: bool,
}

fn close(cx: &mut ChartToolContext, args: CloseArgs) -> Result<Value> {
    let call = cx.call;
    cx.desktop()?.close(call, args.discard_changes)
}

fn diagnostics(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let own = json!({"port": cx.desktop()?.port(), "queue_depth": cx.access.chart.queue_depth()});
    Ok(match cx.in_page("readiness", json!([])) {
        Ok(readiness) => joined([json!({"connected": true}), own, readiness]),
        Err(error) => {
            let is_connected = error.code != "desktop_unreachable";
            joined([json!({"connected": is_connected, "ready": false}), own, error_json(&error)])
        }
    })
}
