//! The tools that say what is on the chart, and that find and change its symbol and timeframe.

use pineforge_base::error::{Result, invalid};
use pineforge_base::json::joined;
use pineforge_chart::local::ChartSymbol;
use pineforge_chart::reply::time;
use pineforge_chart::source::StudyInfo;
use pineforge_data::market::parse_timeframe;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::{ChartKind, ChartTool, Risk, with_list};

const MAX_FOUND_SYMBOLS: usize = 15;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("chart_get_state", "Say what is on the chart", Risk::Read, get_state),
        ChartTool::new("chart_set_symbol", "Put a symbol on the chart", Risk::View, set_local_symbol).only_on(ChartKind::Local),
        ChartTool::new("chart_set_symbol", "Put a symbol on the chart", Risk::View, set_desktop_symbol).only_on(ChartKind::Desktop),
        ChartTool::new("chart_set_timeframe", "Change the chart's timeframe", Risk::View, set_timeframe),
        ChartTool::new("symbol_search", "Search for a symbol", Risk::Read, search),
        ChartTool::new("tv_health_check", "Check the connection", Risk::Read, health).described(
            "Says which chart the tools work on. For TradingView Desktop it connects, and lists in `faults` and \
             `lacks` whatever of the app's page cannot be used.",
        ),
    ]
}

/// Gives the chart's symbol and timeframe, and the name and entity_id of each script on it.
#[derive(Default, Deserialize, JsonSchema)]
pub struct StateArgs {
    /// Add the values of each script's inputs.
    #[serde(default)]
    verbose: bool,
}

pub fn get_state(cx: &mut ChartToolContext, args: StateArgs) -> Result<Value> {
    if cx.local().is_ok_and(|chart| chart.is_blank()) {
        return Ok(json!({"symbol": null, "studies": [], "note": "chart_set_symbol puts bars on the chart"}));
    }
    let (call, state) = (cx.call, cx.source.state(cx.call)?);
    let study = |study: &StudyInfo| if args.verbose { with_inputs(study) } else { json!(study) };
    let mut reply =
        json!({"symbol": state.symbol, "timeframe": state.timeframe, "chart_type": state.chart_type});
    if let Ok(chart) = cx.local() {
        let ((bars, first), clock) = (chart.extent(call)?, chart.clock());
        let last = cx.source.bars(call, 1)?.feed.bars[0].time;
        reply = joined([reply, json!({"bars": bars, "first_bar": time(first), "last_bar": time(last)})]);
        clock.into_iter().for_each(|clock| reply["replay_time"] = json!(time(clock)));
    }
    reply["studies"] = state.studies.iter().map(study).collect();
    Ok(reply)
}

pub fn with_inputs(study: &StudyInfo) -> Value {
    joined([json!(study), json!({"inputs": study.inputs})])
}

fn set_local_symbol(cx: &mut ChartToolContext, symbol: ChartSymbol) -> Result<Value> {
    let call = cx.call;
    cx.local()?.open(call, symbol)?;
    state_with_warnings(cx)
}

/// Puts a symbol on the chart, and waits for its bars. Its scripts stay.
#[derive(Deserialize, JsonSchema)]
struct DesktopSymbolArgs {
    /// Such as NASDAQ:AAPL.
    symbol: String,
    /// Such as 15, 4h or 1D. The chart's own if absent.
    timeframe: Option<String>,
}

fn set_desktop_symbol(cx: &mut ChartToolContext, args: DesktopSymbolArgs) -> Result<Value> {
    let timeframe = args.timeframe.as_deref().map(parse_timeframe).transpose()?;
    cx.source.set_symbol(cx.call, &args.symbol)?;
    timeframe.into_iter().try_for_each(|timeframe| cx.source.set_timeframe(cx.call, timeframe))?;
    state_with_warnings(cx)
}

/// Changes the chart's timeframe. A file's bars can be joined into longer ones, but not split.
#[derive(Deserialize, JsonSchema)]
struct TimeframeArgs {
    /// Such as 15, 4h, 1D or 1W.
    timeframe: String,
}

fn set_timeframe(cx: &mut ChartToolContext, args: TimeframeArgs) -> Result<Value> {
    cx.source.set_timeframe(cx.call, parse_timeframe(&args.timeframe)?)?;
    state_with_warnings(cx)
}

fn state_with_warnings(cx: &mut ChartToolContext) -> Result<Value> {
    let call = cx.call;
    let warnings = cx.local().ok().map(|chart| chart.warnings(call)).transpose()?;
    Ok(with_list(get_state(cx, StateArgs::default())?, "warnings", &warnings.unwrap_or_default()))
}

/// Finds up to 15 symbols. A result's `full_name` is what chart_set_symbol takes. The local chart searches the
/// files here and four crypto exchanges.
#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// Part of a ticker or a name.
    query: String,
    /// Such as stock, futures, forex or crypto. The local chart has file, crypto, spot and swap.
    #[serde(rename = "type")]
    kind: Option<String>,
}

fn search(cx: &mut ChartToolContext, args: SearchArgs) -> Result<Value> {
    let query = args.query.trim();
    if query.is_empty() {
        return Err(invalid("query", "`query` is empty"));
    }
    let mut found =
        cx.source.search_symbols(cx.call, query, args.kind.as_deref().filter(|kind| !kind.is_empty()))?;
    found.results.truncate(MAX_FOUND_SYMBOLS);
    let reply = json!({"query": query, "count": found.results.len(), "results": found.results});
    Ok(with_list(reply, "warnings", &found.warnings))
}

fn health(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    match cx.desktop() {
        Ok(desktop) => Ok(joined([json!({"source": "desktop"}), json!(desktop.health(call)?)])),
        Err(_) => Ok(json!({"source": "local", "healthy": true})),
    }
}
