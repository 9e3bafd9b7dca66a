//! The `market_*` tools and `morning_brief`.

use pineforge_base::error::{Result, invalid};
use pineforge_chart::analysis::closed_bars::{ClosedBars, DEFAULT_WINDOW, check_window};
use pineforge_chart::analysis::context::ContextParts;
use pineforge_chart::analysis::zones::Clustering;
use pineforge_chart::analysis::{
    brief, changes, context, indicators, smart_volume, structure, timeframes, zones,
};
use pineforge_chart::desktop;
use pineforge_chart::reply::error_json;
use pineforge_chart::source::SymbolTimeframe;
use pineforge_data::market::{parse_instant, parse_timeframe};
use pineforge_runtime::market::Timeframe;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::mcp::chart::tool::{ChartTool, ChartToolContext, ExpectedChart};

const MAX_SYMBOLS: usize = 50;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::reads("market_get_context", "Describe the market", get_context),
        ChartTool::reads("market_detect_structure", "Find swings and breaks", detect_structure),
        ChartTool::reads("market_detect_zones", "Find support and resistance", detect_zones),
        ChartTool::reads("market_compare_timeframes", "Compare timeframes", compare_timeframes),
        ChartTool::reads("market_get_recent_changes", "List what is new", get_recent_changes),
        ChartTool::reads("market_get_smart_volume", "Judge the last bar's volume", get_smart_volume),
        ChartTool::reads("morning_brief", "Survey several symbols", morning_brief),
    ]
}

/// Runs `analysis` on the chart's last bars. `count` gives their number for the chart's timeframe. Enough earlier
/// bars are read too for the result to equal that of the whole chart.
fn analyse<T: Serialize>(
    cx: &mut ChartToolContext,
    expected: &ExpectedChart,
    count: impl Fn(Timeframe) -> usize,
    analysis: impl FnOnce(&ClosedBars) -> Result<T>,
) -> Result<Value> {
    let last = cx.source.bars(cx.call, 1)?;
    expected.check(&last)?;
    // VWAP reads a whole day, which may last 25 hours, and the last bar may be forming.
    let day = (25 * 3600 / last.feed.timeframe.seconds()) as usize;
    let bars = cx
        .source
        .bars(cx.call, count(last.feed.timeframe).saturating_add(indicators::WARM_UP).max(day) + 1)?;
    expected.check(&bars)?;
    // The symbol is named as in the chart's other replies, so that the caller can pass the name back.
    let mut feed = bars.feed;
    feed.instrument.tickerid = bars.symbol;
    Ok(json!(analysis(&ClosedBars::new(&feed.instrument, feed.timeframe, &feed.bars, bars.is_forming)?)?))
}

fn window_or_default(count: Option<usize>) -> Result<usize> {
    check_window(count.unwrap_or(DEFAULT_WINDOW))
}

/// The market as of its last closed bar: regime, trend, volume, divergences, structure, zones and the usual
/// indicators. What the bars cannot show is null, and `warnings` says why.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ContextArgs {
    /// How many closed bars to look at, from 20 to 5000. Default 100.
    candle_count: Option<usize>,
    /// Default true.
    include_zones: Option<bool>,
    /// Default true.
    include_indicators: Option<bool>,
    /// Default true.
    include_structure: Option<bool>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn get_context(cx: &mut ChartToolContext, args: ContextArgs) -> Result<Value> {
    let count = window_or_default(args.candle_count)?;
    let parts = ContextParts {
        structure: args.include_structure.unwrap_or(true),
        zones: args.include_zones.unwrap_or(true),
        indicators: args.include_indicators.unwrap_or(true),
    };
    analyse(cx, &args.expected, |_| count, |chart| context::context(chart, count, parts))
}

/// The trend, the last six swings (HH, LH, HL, LL), the last five breaks of structure (BOS, CHoCH) and the
/// 50-bar range. `time` is an event's bar, and `knownAt` the close that confirmed it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StructureArgs {
    /// How many closed bars to look at, from 20 to 5000. Default 100.
    candle_count: Option<usize>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn detect_structure(cx: &mut ChartToolContext, args: StructureArgs) -> Result<Value> {
    let count = window_or_default(args.candle_count)?;
    analyse(cx, &args.expected, |_| count, |chart| structure::detect_structure(chart, count))
}

/// Support and resistance, highest first: prices at which several swings turned.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ZonesArgs {
    /// How many closed bars to look at, from 20 to 5000. Default 100.
    candle_count: Option<usize>,
    /// The fewest swings that make a zone. Default 2.
    min_touches: Option<usize>,
    /// How far from a zone's mean a swing may be, in percent. Default 0.5; use less on quiet markets.
    tolerance_pct: Option<f64>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn detect_zones(cx: &mut ChartToolContext, args: ZonesArgs) -> Result<Value> {
    let (count, default) = (window_or_default(args.candle_count)?, Clustering::default());
    let clustering = Clustering {
        min_touches: args.min_touches.unwrap_or(default.min_touches),
        tolerance_pct: args.tolerance_pct.unwrap_or(default.tolerance_pct),
    };
    analyse(cx, &args.expected, |_| count, |chart| zones::detect_zones(chart, count, clustering))
}

/// The trend on the chart's timeframe and on coarser ones, which are joined from its bars, and how far they agree.
#[derive(Deserialize, JsonSchema)]
struct CompareArgs {
    /// Another symbol than the chart's, as chart_set_symbol takes it. The chart is left as it was.
    symbol: Option<String>,
    /// Such as ["1h", "4h", "1D"]. Default: the chart's and the next three usual ones.
    timeframes: Option<Vec<String>>,
}

fn compare_timeframes(cx: &mut ChartToolContext, args: CompareArgs) -> Result<Value> {
    let wanted =
        args.timeframes.iter().flatten().map(|text| parse_timeframe(text)).collect::<Result<Vec<_>>>()?;
    let count = |own| timeframes::bars_needed(own, &wanted);
    let compare = |cx: &mut ChartToolContext| {
        analyse(cx, &ExpectedChart::default(), count, |chart| timeframes::compare_timeframes(chart, &wanted))
    };
    match args.symbol.as_deref() {
        None => compare(cx),
        symbol => cx.visit(SymbolTimeframe { symbol, timeframe: None }, compare),
    }
}

/// The swings, breaks and divergences that became known after a time, and any unusual volume on the last
/// bar. Pass each reply's `market.asOf` to the next call to see every event once.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ChangesArgs {
    /// An ISO time, or Unix seconds or milliseconds. Default: 20 bars ago.
    #[schemars(with = "Option<String>")]
    since_timestamp: Option<Value>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn get_recent_changes(cx: &mut ChartToolContext, args: ChangesArgs) -> Result<Value> {
    let since = args.since_timestamp.as_ref().map(parse_timestamp).transpose()?;
    analyse(cx, &args.expected, |_| changes::MAX_BARS, |chart| Ok(changes::recent_changes(chart, since)))
}

fn parse_timestamp(given: &Value) -> Result<i64> {
    let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
    match text.trim().parse::<f64>().ok().filter(|number| number.is_finite()) {
        // As milliseconds, a smaller number would be before March 1973.
        Some(number) => Ok(if number.abs() < 1e11 { number * 1000.0 } else { number } as i64),
        None => parse_instant(&text),
    }
}

/// The last closed bar's pattern (sweep, breakout, absorption, initiative, exhaustion, accumulation), and a
/// score from 0 to 100, with its parts, of how much the bar stands out. It is not a probability.
#[derive(Deserialize, JsonSchema)]
struct VolumeArgs {
    /// How many closed bars to compare it with and to find levels in, from 20 to 5000. Default 100.
    lookback: Option<usize>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn get_smart_volume(cx: &mut ChartToolContext, args: VolumeArgs) -> Result<Value> {
    let count = window_or_default(args.lookback)?;
    analyse(cx, &args.expected, |_| count, |chart| smart_volume::smart_volume(chart, count))
}

/// For each symbol: the last closed bar, trend, regime, RSI, ATR, relative volume, last break and nearest
/// zones. One that fails gets an `error`, and the chart is left as it was.
#[derive(Deserialize, JsonSchema)]
struct BriefArgs {
    /// Up to 50, as chart_set_symbol takes them.
    symbols: Vec<String>,
    /// Such as 4h or 1D. Default: the chart's.
    timeframe: Option<String>,
}

fn morning_brief(cx: &mut ChartToolContext, args: BriefArgs) -> Result<Value> {
    if !(1..=MAX_SYMBOLS).contains(&args.symbols.len()) {
        return Err(invalid("symbols", format!("`symbols` must name from 1 to {MAX_SYMBOLS} symbols")));
    }
    let timeframe = args.timeframe.as_deref().map(parse_timeframe).transpose()?;
    let summarise =
        |cx: &mut ChartToolContext| analyse(cx, &ExpectedChart::default(), |_| DEFAULT_WINDOW, brief::brief);
    let mut briefs = Vec::new();
    for symbol in &args.symbols {
        cx.call.check_cancelled()?;
        let summary = match cx.visit(SymbolTimeframe { symbol: Some(symbol), timeframe }, summarise) {
            Err(error) if desktop::is_app_failure(&error) => return Err(error),
            summary => summary.unwrap_or_else(|error| error_json(&error)),
        };
        let fields = summary.as_object().cloned().unwrap_or_default();
        briefs.push([("symbol".to_owned(), json!(symbol))].into_iter().chain(fields).collect::<Value>());
    }
    Ok(json!({ "symbols": briefs }))
}
