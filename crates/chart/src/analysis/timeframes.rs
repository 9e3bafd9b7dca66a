//! The trend on several timeframes, and how far they agree.

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::{Timeframe, aggregate};
use serde::Serialize;

use super::closed_bars::{DEFAULT_WINDOW, Findings, Tape, rounded};
use super::indicators::{self, Movement};
use super::regime::{Metrics, Regime};
use super::side::Side;
use super::structure::{self, Break, Trend};
use crate::reply::time_as_text;

const MOST_TIMEFRAMES: usize = 12;
/// Those that the chart's own is compared with, unless others are named: the next three that it divides.
const USUAL: [Timeframe; 7] = [
    Timeframe::Minutes(5),
    Timeframe::Minutes(15),
    Timeframe::Minutes(60),
    Timeframe::Minutes(240),
    Timeframe::Days(1),
    Timeframe::Weeks(1),
    Timeframe::Months(1),
];

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub timeframes: Vec<Reading>,
    /// `None` unless two timeframes have a trend.
    pub alignment: Option<Alignment>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    pub timeframe: String,
    #[serde(serialize_with = "time_as_text")]
    pub as_of: i64,
    pub close: f64,
    pub trend: Trend,
    pub regime: Option<Regime>,
    pub last_event: Option<Break>,
}

#[derive(Debug, Serialize)]
pub struct Alignment {
    pub verdict: &'static str,
    pub percent: f64,
    pub bullish: usize,
    pub bearish: usize,
    pub neutral: usize,
}

/// `wanted` in order, or the usual ones if it is empty.
fn chosen(own: Timeframe, wanted: &[Timeframe]) -> Vec<Timeframe> {
    let mut chosen = wanted.to_vec();
    if chosen.is_empty() {
        chosen.push(own);
        chosen.extend(USUAL.into_iter().filter(|&other| other != own && own.divides(other)).take(3));
    }
    chosen.sort_by_key(|timeframe| timeframe.seconds());
    chosen.dedup();
    chosen
}

/// How many of the chart's last bars a comparison reads.
pub fn bars_needed(own: Timeframe, wanted: &[Timeframe]) -> usize {
    chosen(own, wanted).into_iter().map(|timeframe| bars_to_join(own, timeframe)).max().unwrap_or_default()
}

/// The first and the last joined bar may be partial.
fn bars_to_join(own: Timeframe, timeframe: Timeframe) -> usize {
    (timeframe.seconds() as usize).div_ceil(own.seconds() as usize).saturating_mul(indicators::WARM_UP + 2)
}

pub fn compare_timeframes(tape: &Tape, wanted: &[Timeframe]) -> Result<Findings<Comparison>> {
    if wanted.len() > MOST_TIMEFRAMES {
        let message = format!("up to {MOST_TIMEFRAMES} timeframes can be compared, not {}", wanted.len());
        return Err(Error::input("run_request_invalid", message));
    }
    let (mut timeframes, mut warnings) = (Vec::new(), Vec::new());
    for timeframe in chosen(tape.timeframe, wanted) {
        match if timeframe == tape.timeframe { read(tape) } else { read_joined(tape, timeframe) } {
            Ok(reading) => timeframes.push(reading),
            Err(cause) => warnings.push(format!("timeframe {timeframe} is left out: {cause}")),
        }
    }
    let alignment = alignment(&timeframes);
    Ok(tape.findings(Comparison { timeframes, alignment }, warnings))
}

fn read_joined(tape: &Tape, timeframe: Timeframe) -> Result<Reading, String> {
    if timeframe.seconds() < tape.timeframe.seconds() {
        return Err(format!("it is finer than the chart's {}", tape.timeframe));
    }
    let fine = tape.feed(tape.tail(bars_to_join(tape.timeframe, timeframe)).to_vec());
    let joined = aggregate(&fine, timeframe)?.bars;
    let start = tape.calendar.bar_open(fine.bars[0].time, tape.timeframe);
    let whole = &joined[joined.first().is_some_and(|first| first.time < start).into()..];
    let is_forming =
        whole.last().is_some_and(|last| tape.calendar.bucket(last.time, timeframe).close > tape.as_of());
    let coarse = Tape::new(tape.instrument, timeframe, whole, is_forming);
    read(&coarse.map_err(|_| "the chart's bars fill none of its bars")?)
}

fn read(tape: &Tape) -> Result<Reading, String> {
    let scan = structure::scan(tape, tape.start_of_last(DEFAULT_WINDOW));
    let no_trend = || format!("its {} closed bars have too few swings to show a trend", tape.bars.len());
    Ok(Reading {
        timeframe: tape.timeframe.to_string(),
        as_of: tape.as_of(),
        close: tape.last().close,
        trend: scan.trend.ok_or_else(no_trend)?,
        regime: Metrics::new(tape, &Movement::new(tape)).ok().map(Metrics::regime),
        last_event: scan.breaks.last().copied(),
    })
}

fn alignment(readings: &[Reading]) -> Option<Alignment> {
    let count = |side| readings.iter().filter(|reading| reading.trend.side() == side).count();
    let [bullish, bearish, neutral] = [Some(Side::Bullish), Some(Side::Bearish), None].map(count);
    let side = if bullish > bearish { Side::Bullish } else { Side::Bearish };
    let percent = rounded(100.0 * bullish.max(bearish) as f64 / readings.len() as f64, 1);
    let verdict = match percent {
        75.0.. => side.pick("strong_bullish", "strong_bearish"),
        55.0.. => side.pick("moderate_bullish", "moderate_bearish"),
        _ => "mixed",
    };
    (readings.len() > 1).then_some(Alignment { verdict, percent, bullish, bearish, neutral })
}
