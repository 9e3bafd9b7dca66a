//! The tool that screens many symbols with one script.

use pineforge_backtest::RunSpec;
use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded};
use pineforge_data::market::arguments::UniverseCallArgs;
use pineforge_mcp::{Hints, Tool, ToolReply, page_of_items};
use pineforge_research::screen::{ScreenRequest, screen};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::mcp::arguments::{OverrideArgs, RunArgs, ScriptArgs};

const MAX_TOP: usize = 500;
/// The findings count the other failures.
const MAX_FAILURES: usize = 20;

pub fn tools() -> Vec<Tool> {
    vec![Tool::new("screen_pine", "Screen symbols with a script", Hints::WORK, screen_pine)]
}

/// Gives a script's last plots, alerts, position and orders on many symbols.
#[derive(Deserialize, JsonSchema)]
struct ScreenArgs {
    #[serde(flatten)]
    script: ScriptArgs,
    #[serde(flatten)]
    universe: UniverseCallArgs,
    #[serde(flatten)]
    overrides: OverrideArgs,
    #[serde(flatten)]
    run: RunArgs,
    /// Conditions on plots by title, close, volume, change_pct, stale, alerts, position, orders: ["RSI < 30"].
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
    /// A formula of the same, highest first unless it ends in :asc.
    rank: Option<String>,
    /// Rows to list, 20 by default.
    top: Option<usize>,
}

fn screen_pine(call: &Call, args: ScreenArgs) -> Result<ToolReply> {
    let top = bounded("top", args.top, 20, MAX_TOP)?;
    let spec = RunSpec::new(args.script.load(call)?, args.overrides.read()?, args.run.options(call)?)?;
    let (mut market, symbols) = args.universe.list(call)?;
    args.run.runtime.apply_to_market(&mut market)?;
    let (program, conditions, rank) =
        (spec.script.compile(&call.work())?, &args.conditions, args.rank.as_deref());
    let request = ScreenRequest { spec: &spec, program, market, symbols, conditions, rank, threads: None };
    let mut result = screen(&request, &call.work())?;
    result.failures.truncate(MAX_FAILURES);
    let rows = std::mem::take(&mut result.rows);
    let mut reply = json!(result);
    reply["rows"] = page_of_items(call, &mut rows.iter().take(top).map(|row| json!(row))).into();
    ToolReply::json(&reply)
}
