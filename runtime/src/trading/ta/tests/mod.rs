//! Tests of `ta`: worked examples, comparisons with plain definitions on synthetic inputs, and rollback.

mod definitions;
mod examples;
mod rollback;

use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::base::market::{Bar, Feed, Frame, Instrument, Timeframe};

/// A frame over bars of `[open, high, low, close, volume]`.
fn chart(prices: &[[f64; 5]]) -> Frame {
    let bar = |(&[open, high, low, close, volume], time): (&[f64; 5], _)| Bar {
        time,
        open,
        high,
        low,
        close,
        volume,
    };
    let bars = prices.iter().zip((0..).step_by(60_000)).map(bar).collect();
    Frame::new(Arc::new(Feed { instrument: Instrument::default(), timeframe: Timeframe::Minutes(1), bars }))
}

/// One call of an indicator.
#[derive(Clone, Copy, Debug)]
struct IndicatorCall {
    bar: usize,
    source: f64,
    length: Length,
}

/// The results of one call site's `calls`.
fn run<T: Default>(
    calls: &[IndicatorCall],
    mut next: impl FnMut(&mut T, f64, Length, &Frame) -> f64,
) -> Vec<f64> {
    let (mut state, mut frame) = (T::default(), chart(&[]));
    let result = |call: &IndicatorCall| {
        frame.index = call.bar;
        next(&mut state, call.source, call.length, &frame)
    };
    calls.iter().map(result).collect()
}

/// Calls on a seeded random walk. The seed's low four bits turn on ties, na inputs, skipped bars (with a late
/// start) and changes of length. Its higher bits set the first length.
fn synthetic_calls(seed: u64) -> Vec<IndicatorCall> {
    let mut random = Rng::with_seed(seed);
    let [ties, has_na, skips, varies] = [1, 2, 4, 8].map(|bit| seed & bit != 0);
    let first_bar = if skips { seed as usize % 3 * 9 } else { 0 };
    let (mut bar, mut level, mut length) = (first_bar, 0.0, 1 + seed as usize / 16 * 3);
    let call = |_| {
        level += random.f64() * 2.0 - 1.0;
        bar += if skips && random.u8(..30) == 0 { random.usize(2..40) } else { 1 };
        if varies && random.u8(..25) == 0 {
            length = random.usize(1..24);
        }
        let number = if ties { level.round() + 0.0 } else { level };
        let source = if has_na && random.u8(..40) == 0 { NA } else { number };
        IndicatorCall { bar: bar - 1, source, length: if varies { Varying } else { Fixed }(length as f64) }
    };
    (0..400).map(call).collect()
}

const SEEDS: std::ops::Range<u64> = 0..112;

/// Asserts that the numbers are exactly equal, treating all NaNs as equal.
#[track_caller]
fn assert_same(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    for (call, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            actual == expected || actual.is_nan() && expected.is_nan(),
            "call {call}: {actual}, not {expected}"
        );
    }
}
