//! The `market_*` tools.

use pineforge_base::error::{Result, invalid};
use pineforge_chart::analysis::closed_bars::{ClosedBars, DEFAULT_WINDOW, check_window};
use pineforge_chart::analysis::context::ContextParts;
use pineforge_chart::analysis::zones::Clustering;
use pineforge_chart::analysis::{changes, context, indicators, smart_volume, structure, timeframes, zones};
use pineforge_chart::source::SymbolTimeframe;
use pineforge_data::market::parse_timeframe;
use pineforge_runtime::market::Timeframe;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::arguments::{ExpectedChart, TimeArgument, with_ignored};
use super::context::ChartToolContext;
use super::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("market_get_context", "Describe the market", Risk::Read, get_context),
        ChartTool::new("market_detect_structure", "Find swings and breaks", Risk::Read, detect_structure),
        ChartTool::new("market_detect_zones", "Find support and resistance", Risk::Read, detect_zones),
        ChartTool::new("market_compare_timeframes", "Compare timeframes", Risk::Read, compare_timeframes),
        ChartTool::new("market_get_recent_changes", "List what is new", Risk::Read, get_recent_changes),
        ChartTool::new(
            "market_get_smart_volume",
            "Judge the last bar's volume",
            Risk::Read,
            get_smart_volume,
        ),
    ]
}

/// Runs `analysis` on the chart's last bars. `count` gives their number for the chart's timeframe. Enough earlier
/// bars are read too for the result to equal that of the whole chart.
pub fn analyse<T: Serialize>(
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
    /// The same as minTouches.
    #[schemars(extend("deprecated" = true))]
    touch_threshold: Option<usize>,
    /// How far from a zone's mean a swing may be, in percent. Default 0.5; use less on quiet markets.
    tolerance_percent: Option<f64>,
    /// Refused, since it has had two units. Give tolerancePercent.
    #[schemars(extend("deprecated" = true))]
    tolerance_pct: Option<f64>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn detect_zones(cx: &mut ChartToolContext, args: ZonesArgs) -> Result<Value> {
    if args.tolerance_pct.is_some() {
        let message = "`tolerancePct` is refused: the bridges read it as a fraction, and pineforge 0.1.0 as a percentage";
        return Err(invalid("tolerancePct", message).hint("give `tolerancePercent`, where 0.5 means 0.5%"));
    }
    if args.min_touches.zip(args.touch_threshold).is_some_and(|(one, other)| one != other) {
        return Err(invalid(
            "touchThreshold",
            "`minTouches` and `touchThreshold` are one setting, so give one",
        ));
    }
    let (count, default) = (window_or_default(args.candle_count)?, Clustering::default());
    let clustering = Clustering {
        min_touches: args.min_touches.or(args.touch_threshold).unwrap_or(default.min_touches),
        tolerance_pct: args.tolerance_percent.unwrap_or(default.tolerance_pct),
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
    /// Has no effect.
    #[schemars(extend("deprecated" = true))]
    #[serde(rename = "candleCount")]
    candle_count: Option<usize>,
}

fn compare_timeframes(cx: &mut ChartToolContext, args: CompareArgs) -> Result<Value> {
    let wanted =
        args.timeframes.iter().flatten().map(|text| parse_timeframe(text)).collect::<Result<Vec<_>>>()?;
    let count = |own| timeframes::bars_needed(own, &wanted);
    let compare = |cx: &mut ChartToolContext| {
        analyse(cx, &ExpectedChart::default(), count, |chart| timeframes::compare_timeframes(chart, &wanted))
    };
    let reply = match args.symbol.as_deref() {
        None => compare(cx)?,
        symbol => cx.visit(SymbolTimeframe { symbol, timeframe: None }, compare)?,
    };
    Ok(with_ignored(
        reply,
        &[("candleCount", args.candle_count.is_some(), "each timeframe gets the bars that it needs")],
    ))
}

/// The swings, breaks and divergences that became known after a time, and any unusual volume on the last
/// bar. Pass each reply's `market.asOf` to the next call to see every event once.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ChangesArgs {
    /// An ISO time, or Unix seconds or milliseconds. Default: 20 bars ago.
    since_timestamp: Option<TimeArgument>,
    /// Has no effect.
    #[schemars(extend("deprecated" = true))]
    since_generation: Option<u64>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn get_recent_changes(cx: &mut ChartToolContext, args: ChangesArgs) -> Result<Value> {
    let since = args.since_timestamp.map(|time| time.0);
    let reply = analyse(
        cx,
        &args.expected,
        |_| changes::MAX_BARS,
        |chart| Ok(changes::recent_changes(chart, since)),
    )?;
    let why = "pass the last reply's `market.asOf` as `sinceTimestamp`";
    Ok(with_ignored(reply, &[("sinceGeneration", args.since_generation.is_some(), why)]))
}

/// The last closed bar's pattern (sweep, breakout, absorption, initiative, exhaustion, accumulation), and a
/// score from 0 to 100, with its parts, of how much the bar stands out. It is not a probability.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct VolumeArgs {
    /// How many closed bars to compare it with and to find levels in, from 20 to 5000. Default 100.
    lookback: Option<usize>,
    /// Add the same for each of 5m, 15m, 1h, 4h and 1D that is above the chart's timeframe.
    #[serde(default)]
    include_multi_timeframe: bool,
    /// Has no effect.
    #[schemars(extend("deprecated" = true))]
    sensitivity: Option<String>,
    /// Has no effect.
    #[schemars(extend("deprecated" = true))]
    session: Option<String>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

fn get_smart_volume(cx: &mut ChartToolContext, args: VolumeArgs) -> Result<Value> {
    let count = window_or_default(args.lookback)?;
    let needed = |own| match args.include_multi_timeframe {
        true => {
            count.max(timeframes::bars_needed(own, &[timeframes::higher_timeframes(own), vec![own]].concat()))
        }
        false => count,
    };
    let reply = analyse(cx, &args.expected, needed, |chart| {
        let mut reply = json!(smart_volume::smart_volume(chart, count)?);
        if args.include_multi_timeframe {
            reply["multiTimeframe"] = smart_volume::on_higher_timeframes(chart, count).into();
        }
        Ok(reply)
    })?;
    let ignored = [
        ("sensitivity", args.sensitivity.is_some(), "the thresholds are fixed"),
        ("session", args.session.is_some(), "`metrics.session` is that of the bar"),
    ];
    Ok(with_ignored(reply, &ignored))
}
