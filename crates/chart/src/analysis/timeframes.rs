//! The trend on several timeframes, and how far they agree.

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::{Timeframe, aggregate};
use serde::Serialize;

use super::closed_bars::{ClosedBars, DEFAULT_WINDOW, MarketAnalysis, rounded};
use super::indicators::{self, AtrAndDmi};
use super::regime::{Regime, RegimeMetrics};
use super::side::MarketSide;
use super::structure::{self, StructureBreak, Trend};
use crate::reply::time_as_text;

const MAX_TIMEFRAMES: usize = 12;
/// Unless the caller names timeframes, the chart's is compared with the next three of these that it divides.
const DEFAULT_TIMEFRAMES: [Timeframe; 7] = [
    Timeframe::Minutes(5),
    Timeframe::Minutes(15),
    Timeframe::Minutes(60),
    Timeframe::Minutes(240),
    Timeframe::Days(1),
    Timeframe::Weeks(1),
    Timeframe::Months(1),
];

#[derive(Debug, Serialize)]
pub struct TimeframeComparison {
    pub timeframes: Vec<TimeframeTrend>,
    /// `None` unless two timeframes have a trend.
    pub alignment: Option<Alignment>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeframeTrend {
    pub timeframe: String,
    #[serde(serialize_with = "time_as_text")]
    pub as_of: i64,
    pub close: f64,
    pub trend: Trend,
    pub regime: Option<Regime>,
    pub last_event: Option<StructureBreak>,
}

#[derive(Debug, Serialize)]
pub struct Alignment {
    pub verdict: &'static str,
    pub percent: f64,
    pub bullish: usize,
    pub bearish: usize,
    pub neutral: usize,
}

/// Returns `wanted` from shortest to longest, or the default timeframes if it is empty.
fn timeframes_to_compare(own: Timeframe, wanted: &[Timeframe]) -> Vec<Timeframe> {
    let mut chosen = wanted.to_vec();
    if chosen.is_empty() {
        chosen.push(own);
        chosen.extend(
            DEFAULT_TIMEFRAMES.into_iter().filter(|&other| other != own && own.divides(other)).take(3),
        );
    }
    chosen.sort_by_key(|timeframe| timeframe.seconds());
    chosen.dedup();
    chosen
}

/// Returns how many of the chart's latest bars a comparison reads.
pub fn bars_needed(own: Timeframe, wanted: &[Timeframe]) -> usize {
    timeframes_to_compare(own, wanted)
        .into_iter()
        .map(|timeframe| bars_to_aggregate(own, timeframe))
        .max()
        .unwrap_or_default()
}

/// Returns how many of the chart's bars warm up the indicators on `timeframe`. Two extra bars of that timeframe are
/// allowed for, since the first and the last may be partial.
fn bars_to_aggregate(own: Timeframe, timeframe: Timeframe) -> usize {
    (timeframe.seconds() as usize).div_ceil(own.seconds() as usize).saturating_mul(indicators::WARM_UP + 2)
}

pub fn compare_timeframes(
    chart: &ClosedBars,
    wanted: &[Timeframe],
) -> Result<MarketAnalysis<TimeframeComparison>> {
    if wanted.len() > MAX_TIMEFRAMES {
        let message = format!("up to {MAX_TIMEFRAMES} timeframes can be compared, not {}", wanted.len());
        return Err(Error::input("run_request_invalid", message));
    }
    let (mut timeframes, mut warnings) = (Vec::new(), Vec::new());
    for timeframe in timeframes_to_compare(chart.timeframe, wanted) {
        match on_timeframe(chart, timeframe, timeframe_trend) {
            Ok(entry) => timeframes.push(entry),
            Err(cause) => warnings.push(format!("timeframe {timeframe} is left out: {cause}")),
        }
    }
    let alignment = alignment(&timeframes);
    Ok(chart.analysis(TimeframeComparison { timeframes, alignment }, warnings))
}

/// Returns the usual timeframes, up to a day, into which the chart's bars can be joined.
pub fn higher_timeframes(own: Timeframe) -> Vec<Timeframe> {
    let is_higher = |other: &Timeframe| {
        *other != own && own.divides(*other) && other.seconds() <= Timeframe::Days(1).seconds()
    };
    DEFAULT_TIMEFRAMES.into_iter().filter(is_higher).collect()
}

/// Runs `analysis` on the chart's bars, joined into those of `timeframe`.
pub(super) fn on_timeframe<T>(
    chart: &ClosedBars,
    timeframe: Timeframe,
    analysis: impl FnOnce(&ClosedBars) -> Result<T, String>,
) -> Result<T, String> {
    if timeframe == chart.timeframe {
        return analysis(chart);
    }
    if timeframe.seconds() < chart.timeframe.seconds() {
        return Err(format!("it is finer than the chart's {}", chart.timeframe));
    }
    let fine = chart.feed(chart.tail(bars_to_aggregate(chart.timeframe, timeframe)).to_vec());
    let aggregated = aggregate(&fine, timeframe)?.bars;
    let start = chart.calendar.bar_open(fine.bars[0].time, chart.timeframe);
    // The first aggregated bar is dropped if it opens before the chart's bars do.
    let whole = &aggregated[aggregated.first().is_some_and(|first| first.time < start).into()..];
    let is_forming =
        whole.last().is_some_and(|last| chart.calendar.bucket(last.time, timeframe).close > chart.as_of());
    let coarse = ClosedBars::new(chart.instrument, timeframe, whole, is_forming);
    analysis(&coarse.map_err(|_| "the chart's bars fill none of its bars")?)
}

fn timeframe_trend(chart: &ClosedBars) -> Result<TimeframeTrend, String> {
    let scan = structure::scan(chart, chart.tail_start(DEFAULT_WINDOW));
    let no_trend = || format!("its {} closed bars have too few swings to show a trend", chart.bars.len());
    Ok(TimeframeTrend {
        timeframe: chart.timeframe.to_string(),
        as_of: chart.as_of(),
        close: chart.last().close,
        trend: scan.trend.ok_or_else(no_trend)?,
        regime: RegimeMetrics::new(chart, &AtrAndDmi::new(chart)).ok().map(RegimeMetrics::regime),
        last_event: scan.breaks.last().copied(),
    })
}

fn alignment(trends: &[TimeframeTrend]) -> Option<Alignment> {
    let count = |side| trends.iter().filter(|entry| entry.trend.side() == side).count();
    let [bullish, bearish, neutral] = [Some(MarketSide::Bullish), Some(MarketSide::Bearish), None].map(count);
    let side = if bullish > bearish { MarketSide::Bullish } else { MarketSide::Bearish };
    let percent = rounded(100.0 * bullish.max(bearish) as f64 / trends.len() as f64, 1);
    let verdict = match percent {
        75.0.. => side.pick("strong_bullish", "strong_bearish"),
        55.0.. => side.pick("moderate_bullish", "moderate_bearish"),
        _ => "mixed",
    };
    (trends.len() > 1).then_some(Alignment { verdict, percent, bullish, bearish, neutral })
}
