//! The tools that read the instrument and its bars.

use pineforge_base::error::{Error, Result, bounded, invalid};
use pineforge_base::json::joined;
use pineforge_chart::reply::time;
use pineforge_chart::source::{ChartBars, SymbolTimeframe};
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::parse_timeframe;
use pineforge_mcp::NoArguments;
use pineforge_runtime::market::Bar;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::ExpectedChart;
use super::context::ChartToolContext;
use super::last;
use super::{ChartTool, Risk};

const MAX_BARS: usize = 5000;
const MAX_BARS_A_TIMEFRAME: usize = 500;
const MAX_TIMEFRAMES: usize = 12;
const DEFAULT_TIMEFRAMES: [&str; 5] = ["D", "240", "60", "15", "5"];
pub const COLUMNS: [&str; 6] = ["time", "open", "high", "low", "close", "volume"];

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("symbol_info", "Describe the chart's instrument", Risk::Read, symbol_info)
            .described("Gives the instrument's tick size, lot step, currency, time zone and trading hours."),
        ChartTool::new("quote_get", "Get the latest price", Risk::Read, quote),
        ChartTool::new("data_get_ohlcv", "Get the chart's bars", Risk::Read, ohlcv),
        ChartTool::new(
            "chart_get_multi_timeframe",
            "Get bars of several timeframes",
            Risk::Read,
            multi_timeframe,
        ),
    ]
}

fn symbol_info(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let bars = cx.source.bars(cx.call, 1)?;
    Ok(joined([heading(&bars), json!(InstrumentSpec::from(&bars.feed.instrument))]))
}

/// Gives the last bar, and its change from the close before. It is as recent as the chart's bars are.
#[derive(Default, Deserialize, JsonSchema)]
pub struct QuoteArgs {
    /// The chart's own if absent.
    symbol: Option<String>,
    #[serde(flatten)]
    expected: ExpectedChart,
}

pub fn quote(cx: &mut ChartToolContext, args: QuoteArgs) -> Result<Value> {
    let call = cx.call;
    if let Some(symbol) = &args.symbol {
        if args.expected != ExpectedChart::default() {
            args.expected.check(&cx.source.bars(call, 1)?)?;
        }
        let target = SymbolTimeframe { symbol: Some(symbol), timeframe: None };
        return cx.visit(target, |cx| quote(cx, QuoteArgs::default()));
    }
    let bars = cx.source.bars(call, 2)?;
    args.expected.check(&bars)?;
    let latest = &bars.feed.bars[bars.feed.bars.len() - 1];
    let price = json!({"last": latest.close, "forming": bars.is_forming});
    Ok(joined([heading(&bars), price, bar_json(latest), change_json(bars.last_change())]))
}

/// Gives the last bars, oldest first, as rows of time (UTC), open, high, low, close and volume.
#[derive(Default, Deserialize, JsonSchema)]
pub struct OhlcvArgs {
    /// 100 by default.
    #[schemars(range(min = 1, max = MAX_BARS))]
    pub count: Option<usize>,
    /// Give only their range, change, mean volume and last five. Prefer this.
    #[serde(default)]
    pub summary: bool,
    /// Leave out a last bar that is still forming.
    #[serde(default, rename = "closedOnly")]
    pub closed_only: bool,
    #[serde(flatten)]
    pub expected: ExpectedChart,
}

pub fn ohlcv(cx: &mut ChartToolContext, args: OhlcvArgs) -> Result<Value> {
    let count = bounded("count", args.count, 100, MAX_BARS)?;
    let chart_bars = cx.source.bars(cx.call, count + usize::from(args.closed_only))?;
    args.expected.check(&chart_bars)?;
    let chart_bars = if args.closed_only { chart_bars.without_forming_bar() } else { chart_bars };
    let bars = last(&chart_bars.feed.bars, count);
    let (Some(first), Some(latest)) = (bars.first(), bars.last()) else {
        return Err(Error::input("chart_empty", "no bar has closed yet"));
    };
    let reply = joined([
        heading(&chart_bars),
        json!({"bar_count": bars.len(), "last_bar_forming": chart_bars.is_forming}),
    ]);
    if !args.summary {
        return Ok(joined([reply, json!({"columns": COLUMNS, "bars": rows(bars)})]));
    }
    let volumes = bars.iter().map(|bar| bar.volume).filter(|volume| !volume.is_nan());
    let range = json!({
        "from": time(first.time),
        "to": time(latest.time),
        "open": first.open,
        "high": bars.iter().map(|bar| bar.high).fold(f64::NAN, f64::max),
        "low": bars.iter().map(|bar| bar.low).fold(f64::NAN, f64::min),
        "close": latest.close,
        "avg_volume": volumes.clone().sum::<f64>() / volumes.count() as f64,
    });
    let recent = json!({"columns": COLUMNS, "last_bars": rows(last(bars, 5))});
    Ok(joined([reply, range, change_json(chart_bars.change(first.open, latest.close)), recent]))
}

/// Gives the last bars of one symbol on several timeframes, and leaves the chart as it was. A timeframe that fails
/// has an `error`.
#[derive(Deserialize, JsonSchema)]
struct MultiTimeframeArgs {
    /// The chart's own if absent.
    symbol: Option<String>,
    /// Up to 12. Default: D, 240, 60, 15 and 5.
    timeframes: Option<Vec<String>>,
    /// How many bars of each. 100 by default.
    #[schemars(range(min = 1, max = MAX_BARS_A_TIMEFRAME))]
    count: Option<usize>,
}

fn multi_timeframe(cx: &mut ChartToolContext, args: MultiTimeframeArgs) -> Result<Value> {
    let count = Some(bounded("count", args.count, 100, MAX_BARS_A_TIMEFRAME)?);
    let names = args.timeframes.unwrap_or_else(|| DEFAULT_TIMEFRAMES.map(Into::into).into());
    let timeframes = names.iter().map(|name| parse_timeframe(name)).collect::<Result<Vec<_>>>()?;
    if !(1..=MAX_TIMEFRAMES).contains(&timeframes.len()) {
        return Err(invalid("timeframes", format!("`timeframes` must name from 1 to {MAX_TIMEFRAMES}")));
    }
    let mut data = Vec::new();
    for timeframe in timeframes {
        let target = SymbolTimeframe { symbol: args.symbol.as_deref(), timeframe: Some(timeframe) };
        let bars = cx.visit(target, |cx| ohlcv(cx, OhlcvArgs { count, ..OhlcvArgs::default() }));
        data.push(joined([json!({"timeframe": timeframe.to_string()}), cx.entry(bars)?]));
    }
    Ok(json!({"data": data}))
}

/// Returns the bars as rows of [`COLUMNS`].
pub fn rows(bars: &[Bar]) -> Value {
    bars.iter()
        .map(|bar| json!([time(bar.time), bar.open, bar.high, bar.low, bar.close, bar.volume]))
        .collect()
}

pub fn bar_json(bar: &Bar) -> Value {
    let Bar { open, high, low, close, volume, .. } = *bar;
    json!({"time": time(bar.time), "open": open, "high": high, "low": low, "close": close, "volume": volume})
}

/// Returns the `symbol` and `timeframe` fields that begin a reply.
pub fn heading(bars: &ChartBars) -> Value {
    json!({"symbol": bars.symbol, "timeframe": bars.feed.timeframe.to_string()})
}

fn change_json((change, percent): (f64, f64)) -> Value {
    json!({"change": change, "change_pct": percent})
}
