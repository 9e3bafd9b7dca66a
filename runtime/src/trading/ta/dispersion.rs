//! Variance and the indicators built on it, and the mean absolute deviation.

use std::cell::Cell;
use std::ops::Add;

use super::length::CachedLength;
use super::window::BarWindow;
use super::{Length, Sma, Sum, finite, formulas};
use crate::base::market::Frame;

/// `ta.variance` and `ta.stdev`.
#[derive(Clone, Default)]
pub struct Variance {
    sum: Sum,
    squares: Sum,
}

impl Variance {
    #[inline]
    pub fn next(&mut self, source: f64, length: Length, biased: bool) -> f64 {
        self.with_mean(source, length, biased).1
    }

    #[inline]
    pub fn stdev(&mut self, source: f64, length: Length, biased: bool) -> f64 {
        self.next(source, length, biased).sqrt()
    }

    #[inline(always)]
    fn with_mean(&mut self, source: f64, length: Length, biased: bool) -> (f64, f64) {
        let (sum, squares) = (self.sum.next(source, length), self.squares.next(source * source, length));
        let n = self.sum.length.count;
        let mean = sum / n;
        (mean, formulas::variance(sum, mean, squares, n, biased))
    }
}

/// `ta.bb` and `ta.bbw`: Bollinger Bands and their width.
#[derive(Clone, Default)]
pub struct Bollinger(Variance);

impl Bollinger {
    /// The basis, and the upper and lower bands.
    #[inline]
    pub fn bands(&mut self, source: f64, length: Length, mult: f64) -> (f64, f64, f64) {
        let (basis, variance) = self.0.with_mean(source, length, true);
        let distance = mult * variance.sqrt();
        (basis, basis + distance, basis - distance)
    }

    pub fn width(&mut self, source: f64, length: Length, mult: f64) -> f64 {
        let (basis, upper, lower) = self.bands(source, length, mult);
        (upper - lower) / basis * 100.0
    }
}

/// `ta.correlation`, Pearson's correlation coefficient.
#[derive(Clone, Default)]
pub struct Correlation {
    x: Variance,
    y: Variance,
    product: Sma,
}

impl Correlation {
    pub fn next(&mut self, x: f64, y: f64, length: Length) -> f64 {
        let (mean_x, variance_x) = self.x.with_mean(x, length, true);
        let (mean_y, variance_y) = self.y.with_mean(y, length, true);
        let covariance = self.product.next(x * y, length) - mean_x * mean_y;
        formulas::correlation(covariance, variance_x, variance_y)
    }
}

/// `ta.dev`, the mean absolute deviation, and `ta.cci`. Each term needs this bar's mean, so the sum is
/// recomputed on every bar.
///
/// The mean is over the last calls whose input was not na, but the distances are over the last bars.
#[derive(Clone, Default)]
pub struct Deviation {
    sum: Sum,
    window: BarWindow,
}

impl Deviation {
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        self.with_mean(source, length, frame).1
    }

    pub fn cci(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let (mean, deviation) = self.with_mean(source, length, frame);
        formulas::cci(source, mean, deviation)
    }

    #[inline(always)]
    fn with_mean(&mut self, source: f64, length: Length, frame: &Frame) -> (f64, f64) {
        let mean = self.sum.next(source, length) / self.sum.length.count;
        let CachedLength { bars, count, depth, .. } = self.sum.length;
        self.window.push(source, depth, frame.index);
        // Distances are computed four at a time, but added one by one, newest first, to keep the rounding.
        let (oldest, fours) = self.window.inputs.up_to(bars).as_rchunks::<4>();
        let distance = |input: &Cell<f64>| (input.get() - mean).abs();
        let add =
            |total, four: &[Cell<f64>; 4]| four.each_ref().map(distance).into_iter().rfold(total, f64::add);
        let total = oldest.iter().map(distance).rfold(fours.iter().rfold(0.0, add), f64::add);
        (mean, finite(total / count))
    }
}
