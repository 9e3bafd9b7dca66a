//! The tools that read the instrument and its bars.

use pineforge_base::error::{Error, Result, bounded};
use pineforge_base::json::joined;
use pineforge_chart::reply::time;
use pineforge_chart::source::{ChartBars, SymbolTimeframe};
use pineforge_data::instrument::InstrumentSpec;
use pineforge_mcp::NoArguments;
use pineforge_runtime::market::Bar;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::last;
use crate::mcp::chart::tool::{ChartTool, ChartToolContext, ExpectedChart};

const MAX_BARS: usize = 5000;
const COLUMNS: [&str; 6] = ["time", "open", "high", "low", "close", "volume"];

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::reads("symbol_info", "Describe the chart's instrument", symbol_info)
            .described("Gives the instrument's tick size, lot step, currency, time zone and trading hours."),
        ChartTool::reads("quote_get", "Get the latest price", quote),
        ChartTool::reads("data_get_ohlcv", "Get the chart's bars", ohlcv),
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
    let (first, latest) = (&bars.feed.bars[0], &bars.feed.bars[bars.feed.bars.len() - 1]);
    let before = if bars.feed.bars.len() > 1 { first.close } else { f64::NAN };
    let price = json!({"last": latest.close, "forming": bars.is_forming});
    Ok(joined([heading(&bars), price, bar_json(latest), price_change(&bars, before, latest.close)]))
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
    let rows = |bars: &[Bar]| -> Value {
        bars.iter()
            .map(|bar| json!([time(bar.time), bar.open, bar.high, bar.low, bar.close, bar.volume]))
            .collect()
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
    Ok(joined([reply, range, price_change(&chart_bars, first.open, latest.close), recent]))
}

pub fn bar_json(bar: &Bar) -> Value {
    let Bar { open, high, low, close, volume, .. } = *bar;
    json!({"time": time(bar.time), "open": open, "high": high, "low": low, "close": close, "volume": volume})
}

/// Returns the `symbol` and `timeframe` fields that begin a reply.
pub fn heading(bars: &ChartBars) -> Value {
    json!({"symbol": bars.symbol, "timeframe": bars.feed.timeframe.to_string()})
}

fn price_change(bars: &ChartBars, from: f64, to: f64) -> Value {
    // Rounding to four decimals finer than the tick keeps adjusted prices, and removes float error.
    let scale = bars.feed.instrument.pricescale() * 1e4;
    let percent = (to - from) / from.abs() * 100.0;
    json!({"change": ((to - from) * scale).round() / scale, "change_pct": (percent * 1e4).round() / 1e4})
}
