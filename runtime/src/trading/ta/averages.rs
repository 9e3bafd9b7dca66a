//! Weighted moving averages and linear regression.

use std::rc::Rc;

use super::formulas::{self, linear_weight};
use super::length::CachedLength;
use super::weighted::WeightedSum;
use super::window::BarWindow;
use super::{Fixed, LastValue, Length, cold_path, finite, is_na};
use crate::base::market::Frame;
use crate::base::value::NA;

/// `ta.wma`, the linearly weighted moving average.
#[derive(Clone, Default)]
pub struct Wma {
    window: BarWindow,
    length: CachedLength,
    sum: WeightedSum,
    total_weight: f64,
}

impl Wma {
    /// The next average. An na input gives na, and later windows use the input before it in its place.
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        self.step(source, length, frame.index)
    }

    #[inline(always)]
    fn step(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        if self.length.is_unchanged(length) && !is_na(source) && self.window.try_push(source, bar) {
            return self.average(Some(source));
        }
        cold_path();
        self.step_slow(source, length, bar)
    }

    #[inline(never)]
    fn step_slow(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        self.length.update(length);
        self.total_weight = formulas::total_linear_weight(self.length.count);
        let Some(input) = (if is_na(source) { self.window.inputs.ago(0) } else { Some(source) }) else {
            return NA;
        };
        let slid = self.window.push(input, self.length.depth, bar);
        let average = self.average(slid.then_some(input));
        if is_na(source) { NA } else { average }
    }

    /// The window's average. `slid` is as in [`WeightedSum::of`].
    #[inline(always)]
    fn average(&mut self, slid: Option<f64>) -> f64 {
        self.sum.of(&self.window.inputs, self.length.bars, slid, linear_weight) / self.total_weight
    }
}

/// `ta.hma`, the Hull moving average: `wma(2 * wma(x, n / 2) - wma(x, n), sqrt(n))`.
#[derive(Clone, Default)]
pub struct Hma {
    half: Wma,
    whole: Wma,
    root: Wma,
    /// The lengths of `half`, `whole` and `root`, which the first call fixes.
    lengths: Option<[f64; 3]>,
}

impl Hma {
    pub fn next(&mut self, source: f64, length: f64, frame: &Frame) -> f64 {
        let [half, whole, root] =
            *self.lengths.get_or_insert_with(|| formulas::hull_lengths(Fixed(length).bars()));
        let bar = frame.index;
        let (half, whole) =
            (self.half.step(source, Fixed(half), bar), self.whole.step(source, Fixed(whole), bar));
        self.root.step(2.0 * half - whole, Fixed(root), bar)
    }
}

/// `ta.swma`, the symmetrically weighted moving average of four bars, with weights 1, 2, 2 and 1.
#[derive(Clone, Default)]
pub struct Swma {
    /// The inputs of the three bars before `next_bar`, oldest first.
    inputs: [LastValue; 3],
    next_bar: usize,
}

impl Swma {
    #[inline]
    pub fn next(&mut self, source: f64, frame: &Frame) -> f64 {
        let bar = frame.index;
        if bar > self.next_bar {
            self.repeat_last(bar - self.next_bar);
        }
        let [LastValue(oldest), LastValue(older), LastValue(old)] = self.inputs;
        *self = Self { inputs: [LastValue(older), LastValue(old), LastValue(source)], next_bar: bar + 1 };
        (source + 2.0 * old + 2.0 * older + oldest) / 6.0
    }

    #[cold]
    fn repeat_last(&mut self, skipped: usize) {
        let [_, older, old] = self.inputs;
        self.inputs = [if skipped == 1 { older } else { old }, old, old];
    }
}

/// `ta.alma`, the Arnaud Legoux moving average, whose weights follow a Gaussian curve.
#[derive(Clone, Default)]
pub struct Alma {
    window: BarWindow,
    length: CachedLength,
    sum: WeightedSum,
    weights: Rc<[f64]>,
    /// The `offset`, `sigma` and `floor` that `weights` was computed from.
    shape: (f64, f64, bool),
}

impl Alma {
    pub fn next(
        &mut self,
        source: f64,
        length: Length,
        offset: f64,
        sigma: f64,
        floor: bool,
        frame: &Frame,
    ) -> f64 {
        let (shape, bar) = ((offset, sigma, floor), frame.index);
        if self.length.is_unchanged(length)
            && shape == self.shape
            && !is_na(source)
            && self.window.try_push(source, bar)
        {
            return self.average(Some(source));
        }
        self.next_slow(finite(source), length, shape, bar)
    }

    #[cold]
    fn next_slow(&mut self, input: f64, length: Length, shape: (f64, f64, bool), bar: usize) -> f64 {
        let bars = self.length.update(length);
        let unchanged = shape == self.shape && bars == self.weights.len();
        if !unchanged {
            (self.shape, self.weights) = (shape, formulas::gaussian_weights(bars, shape).into());
        }
        let slid = self.window.push(input, self.length.depth, bar) && unchanged;
        self.average(slid.then_some(input))
    }

    #[inline(always)]
    fn average(&mut self, slid: Option<f64>) -> f64 {
        self.sum.of(&self.window.inputs, self.length.bars, slid, |position| self.weights[position])
    }
}

/// `ta.linreg`: the ordinary least-squares line through the window, with times `t` from 1 to the length.
#[derive(Clone, Default)]
pub struct Linreg {
    window: BarWindow,
    length: CachedLength,
    sum_y: WeightedSum,
    sum_ty: WeightedSum,
    /// The intercept of the last line fitted. One bar defines no line, so that line is kept when the length
    /// falls to 1.
    intercept: LastValue,
    slope: f64,
}

impl Linreg {
    pub fn next(&mut self, source: f64, length: Length, offset: f64, frame: &Frame) -> f64 {
        let (bars, bar, input) = (self.length.update(length), frame.index, finite(source));
        let slid = (bar == self.window.next_bar).then_some(source);
        if !self.window.try_push(input, bar) {
            self.window.record_in_ring(input, length, bar);
        }
        let sum_y = self.sum_y.of(&self.window.inputs, bars, slid, |_| 1.0);
        let sum_ty = self.sum_ty.of(&self.window.inputs, bars, slid, linear_weight);
        if bar + 1 < bars {
            return NA;
        }
        if bars > 1 {
            (self.slope, self.intercept.0) = formulas::regression_line(sum_y, sum_ty, self.length.count);
        }
        formulas::point_on_line(self.slope, self.intercept.0, self.length.count, offset)
    }
}
