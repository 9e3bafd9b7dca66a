//! Divergences: neighbouring swings on which price and an oscillator disagree.

use pineforge_runtime::ta::{Macd, Rsi};
use serde::Serialize;

use super::closed_bars::{ClosedBars, rounded};
use super::side::MarketSide;
use crate::reply::time_as_text;

/// A swing must pass this many bars on each side, so it is confirmed this many bars later.
const SWING_BARS: usize = 2;
/// The fewest bars between two swings that are compared.
const MIN_SWING_GAP: usize = 3;
const MAX_SWING_GAP: usize = 40;
/// The oscillators restart this many bars before each pair of swings, so that their values do not depend on how
/// many bars come later. That is long enough to agree with a run over the whole chart to twelve digits.
const WARM_UP: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    /// `regular` or `hidden`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub direction: MarketSide,
    pub indicator: &'static str,
    pub from: DivergencePoint,
    pub to: DivergencePoint,
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DivergencePoint {
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    pub price: f64,
    /// The oscillator's value.
    pub value: f64,
}

/// Yields the divergences confirmed on the bar `from` or later, latest first.
fn latest_first<'a>(chart: &'a ClosedBars, from: usize) -> impl Iterator<Item = Divergence> + 'a {
    let swings = (from.saturating_sub(SWING_BARS)..chart.bars.len())
        .rev()
        .flat_map(|at| MarketSide::BOTH.map(|side| (at, side)));
    let pairs =
        swings.filter(|&(at, side)| side.is_swing(chart.bars, at, SWING_BARS)).filter_map(|(later, side)| {
            let mut before = later.saturating_sub(MAX_SWING_GAP)..(later + 1).saturating_sub(MIN_SWING_GAP);
            Some((side, [before.rfind(|&at| side.is_swing(chart.bars, at, SWING_BARS))?, later]))
        });
    pairs.flat_map(|(side, pair)| divergences_between(chart, side, pair))
}

/// Compares price with MACD and RSI at the two swings whose bar indices are `pair`. A divergence is regular if only
/// price makes a new extreme, and hidden if only the oscillator does.
fn divergences_between(chart: &ClosedBars, side: MarketSide, pair: [usize; 2]) -> Vec<Divergence> {
    let classify = |(indicator, values, rounded_values): (&'static str, [f64; 2], [f64; 2])| {
        let [from, to] = [0, 1].map(|end| {
            let bar = &chart.bars[pair[end]];
            DivergencePoint { time: bar.time, price: side.extreme(bar), value: rounded_values[end] }
        });
        let kind = match side.is_beyond(values[1], values[0]) {
            _ if values[0].is_nan() => return None,
            false if side.is_beyond(to.price, from.price) => "regular",
            true if side.is_beyond(from.price, to.price) => "hidden",
            _ => return None,
        };
        let known_at = chart.close_time(pair[1] + SWING_BARS);
        Some(Divergence { kind, direction: side.opposite(), indicator, from, to, known_at })
    };
    let (macd, rsi) = oscillators(chart, pair);
    let both = [
        ("MACD", macd, macd.map(|line| chart.round_price(line))),
        ("RSI", rsi, rsi.map(|rsi| rounded(rsi, 2))),
    ];
    both.into_iter().filter_map(classify).collect()
}

/// Returns the MACD line on both bars, and then RSI on both bars.
fn oscillators(chart: &ClosedBars, [earlier, later]: [usize; 2]) -> ([f64; 2], [f64; 2]) {
    let (mut rsi, mut macd, unit) = (Rsi::default(), Macd::default(), chart.price_unit());
    let ends = [earlier.saturating_sub(WARM_UP)..=earlier, earlier + 1..=later].map(|stretch| {
        chart.bars[stretch].iter().fold((f64::NAN, f64::NAN), |_, bar| {
            (rsi.next(bar.close / unit, 14.0), macd.next(bar.close, 12.0, 26.0, 9.0).0)
        })
    });
    (ends.map(|(_, macd)| macd), ends.map(|(rsi, _)| rsi))
}

/// Returns the last `count` divergences confirmed on the bar `from` or later, oldest first.
pub fn most_recent(chart: &ClosedBars, from: usize, count: usize) -> Vec<Divergence> {
    let mut divergences: Vec<_> = latest_first(chart, from).take(count).collect();
    divergences.reverse();
    divergences
}
