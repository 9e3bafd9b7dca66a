//! `ta.pivothigh` and `ta.pivotlow`: swing highs and lows.

use std::cell::Cell;

use super::length::CachedLength;
use super::window::BarWindow;
use super::{Length, finite};
use crate::base::market::Frame;
use crate::base::value::NA;

#[derive(Clone, Default)]
pub struct Pivot {
    window: BarWindow,
    left: CachedLength,
    right: CachedLength,
}

impl Pivot {
    /// The input `right` bars ago, if none of the `left` before it is higher and all since are lower.
    #[inline]
    pub fn high(&mut self, source: f64, left: Length, right: Length, frame: &Frame) -> f64 {
        let bar = frame.index;
        if self.left.is_unchanged(left)
            && self.right.is_unchanged(right)
            && let Some(window) = self.window.try_slide(source, self.left.bars + self.right.bars, bar)
        {
            return pivot_high(window, self.left.bars);
        }
        self.high_slow(source, left, right, bar)
    }

    #[inline]
    pub fn low(&mut self, source: f64, left: Length, right: Length, frame: &Frame) -> f64 {
        -self.high(-source, left, right, frame)
    }

    #[cold]
    fn high_slow(&mut self, source: f64, left: Length, right: Length, bar: usize) -> f64 {
        self.left.convert(left, 0);
        self.right.convert(right, 0);
        self.window.record(source, self.left.depth + self.right.depth, bar);
        let window = self.window.inputs.last(self.left.bars + 1 + self.right.bars);
        window.map_or(NA, |window| pivot_high(window, self.left.bars))
    }
}

/// The input at index `left` if it is a pivot high, or else na. The search goes outwards from that input,
/// since its neighbours are the likeliest to rule it out.
#[inline(always)]
fn pivot_high(window: &[Cell<f64>], left: usize) -> f64 {
    let Some((before, [candidate, after @ ..])) = window.split_at_checked(left) else { return NA };
    let candidate = candidate.get();
    let is_pivot = all_up_to_na(after.iter(), |input| input < candidate)
        && all_up_to_na(before.iter().rev(), |input| input <= candidate);
    if is_pivot { finite(candidate) } else { NA }
}

/// Whether every input before the first na passes `test`. `test` must be false for na.
#[inline(always)]
fn all_up_to_na<'a>(inputs: impl Iterator<Item = &'a Cell<f64>>, test: impl Fn(f64) -> bool) -> bool {
    inputs.map(Cell::get).find(|&input| !test(input)).is_none_or(f64::is_nan)
}
