//! Neighbouring swings on which price and an oscillator disagree.

use pineforge_runtime::ta::{Macd, Rsi};
use serde::Serialize;

use super::closed_bars::{Tape, rounded};
use super::side::Side;
use crate::reply::time_as_text;

const REACH: usize = 2;
const CLOSEST: usize = 3;
const FURTHEST: usize = 40;
/// The oscillators start afresh this long before each pair of swings, so that no later bar moves their
/// start. That is long enough for them to agree with a run over the whole chart to twelve digits.
const WARM_UP: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    /// `regular` or `hidden`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub direction: Side,
    pub indicator: &'static str,
    pub from: Point,
    pub to: Point,
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    pub price: f64,
    pub value: f64,
}

/// Those that became known from the bar `from` on, the latest first.
fn latest_first<'a>(tape: &'a Tape, from: usize) -> impl Iterator<Item = Divergence> + 'a {
    let swings =
        (from.saturating_sub(REACH)..tape.bars.len()).rev().flat_map(|at| Side::BOTH.map(|side| (at, side)));
    let pairs =
        swings.filter(|&(at, side)| side.is_swing(tape.bars, at, REACH)).filter_map(|(later, side)| {
            let mut before = later.saturating_sub(FURTHEST)..(later + 1).saturating_sub(CLOSEST);
            Some((side, [before.rfind(|&at| side.is_swing(tape.bars, at, REACH))?, later]))
        });
    pairs.flat_map(|(side, pair)| between(tape, side, pair))
}

fn between(tape: &Tape, side: Side, pair: [usize; 2]) -> Vec<Divergence> {
    let judge = |(indicator, values, shown): (&'static str, [f64; 2], [f64; 2])| {
        let [from, to] = [0, 1].map(|end| {
            let bar = &tape.bars[pair[end]];
            Point { time: bar.time, price: side.extreme(bar), value: shown[end] }
        });
        let kind = match side.is_beyond(values[1], values[0]) {
            _ if values[0].is_nan() => return None,
            false if side.is_beyond(to.price, from.price) => "regular",
            true if side.is_beyond(from.price, to.price) => "hidden",
            _ => return None,
        };
        let known_at = tape.close_time(pair[1] + REACH);
        Some(Divergence { kind, direction: side.opposite(), indicator, from, to, known_at })
    };
    let (macd, rsi) = oscillators(tape, pair);
    let both =
        [("MACD", macd, macd.map(|line| tape.price(line))), ("RSI", rsi, rsi.map(|rsi| rounded(rsi, 2)))];
    both.into_iter().filter_map(judge).collect()
}

/// MACD and RSI on both bars.
fn oscillators(tape: &Tape, [earlier, later]: [usize; 2]) -> ([f64; 2], [f64; 2]) {
    let (mut rsi, mut macd, unit) = (Rsi::default(), Macd::default(), tape.unit());
    let ends = [earlier.saturating_sub(WARM_UP)..=earlier, earlier + 1..=later].map(|stretch| {
        tape.bars[stretch].iter().fold((f64::NAN, f64::NAN), |_, bar| {
            (rsi.next(bar.close / unit, 14.0), macd.next(bar.close, 12.0, 26.0, 9.0).0)
        })
    });
    (ends.map(|(_, macd)| macd), ends.map(|(rsi, _)| rsi))
}

/// The last `count` that became known from the bar `from` on, oldest first.
pub fn last(tape: &Tape, from: usize, count: usize) -> Vec<Divergence> {
    let mut found: Vec<_> = latest_first(tape, from).take(count).collect();
    found.reverse();
    found
}
