//! The tools that change how the chart looks: its type, and the stretch of time that it shows.

use pineforge_base::error::{Result, invalid};
use pineforge_chart::reply::time;
use pineforge_chart::source::TimeRange;
use pineforge_chart::style::ChartStyle;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::TimeArgument;
use super::context::ChartToolContext;
use super::{ChartTool, Risk};

const BARS_ON_EACH_SIDE: usize = 25;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("chart_set_type", "Change the chart's type", Risk::View, set_type),
        ChartTool::new("chart_get_visible_range", "Say which times are in view", Risk::Read, get_range)
            .described("Gives the ends of the time axis, and the times of the first and last bars in view."),
        ChartTool::new("chart_set_visible_range", "Show a stretch of time", Risk::View, set_range),
        ChartTool::new("chart_scroll_to_date", "Show the bars around a date", Risk::View, scroll),
    ]
}

/// Changes how the bars are drawn. On Heikin Ashi, scripts see those bars too.
#[derive(Deserialize, JsonSchema)]
struct TypeArgs {
    /// Bars, Candles, Line, Area, HeikinAshi or HollowCandles. Desktop also has Renko, Kagi, PointAndFigure and
    /// LineBreak.
    chart_type: String,
}

fn set_type(cx: &mut ChartToolContext, args: TypeArgs) -> Result<Value> {
    let style = ChartStyle::parse(&args.chart_type)?;
    cx.source.set_style(cx.call, style)?;
    Ok(json!({"chart_type": style.name(), "type_num": style}))
}

fn get_range(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let range = cx.source.visible_range(cx.call)?;
    Ok(json!({"visible_range": range_json(range.axis), "bars_range": range.bars.map(range_json)}))
}

/// Shows the bars between two times, which screenshots then show too. `actual` says what is in view.
#[derive(Deserialize, JsonSchema)]
struct RangeArgs {
    /// An ISO date or time, or Unix seconds.
    from: TimeArgument,
    /// The same. A bar that opens then is shown.
    to: TimeArgument,
}

fn set_range(cx: &mut ChartToolContext, args: RangeArgs) -> Result<Value> {
    let range = TimeRange { from: args.from.0, to: args.to.0 };
    if range.from >= range.to {
        return Err(invalid("from", "`from` must be before `to`"));
    }
    cx.source.show_range(cx.call, range)?;
    Ok(json!({"requested": range_json(range), "actual": range_json(cx.source.visible_range(cx.call)?.axis)}))
}

/// Shows the bar at a date, with 25 bars on each side.
#[derive(Deserialize, JsonSchema)]
struct ScrollArgs {
    /// An ISO date or time, or Unix seconds.
    date: TimeArgument,
}

fn scroll(cx: &mut ChartToolContext, args: ScrollArgs) -> Result<Value> {
    cx.source.show_around(cx.call, args.date.0, BARS_ON_EACH_SIDE)?;
    let (state, window) = (cx.source.state(cx.call)?, cx.source.visible_range(cx.call)?.axis);
    let centre = args.date.0.min(window.to);
    Ok(json!({"centered_on": time(centre), "resolution": state.timeframe, "window": range_json(window)}))
}

fn range_json(range: TimeRange) -> Value {
    json!({"from": time(range.from), "to": time(range.to)})
}
