//! The arithmetic of indicators, apart from their state. A call on one bar and a kernel over many both use it, so
//! the two round alike.

// A choice that computes both sides can be vectorised.
use std::hint::select_unpredictable as choose;

use crate::base::math;
use crate::base::ops::{EPSILON, gt, le};
use crate::base::value::NA;

/// The weights 1, 2, 3 and so on.
#[inline]
pub fn linear_weight(position: usize) -> f64 {
    f64::from(position as u32 + 1)
}

#[inline]
pub fn total_linear_weight(count: f64) -> f64 {
    count * (count + 1.0) / 2.0
}

/// The lengths of the Hull average's three weighted averages.
pub fn hull_lengths(bars: usize) -> [f64; 3] {
    let whole = bars as f64;
    [(whole / 2.0).max(1.0), whole, whole.sqrt()]
}

/// Gaussian weights that add up to 1.
#[cold]
pub fn gaussian_weights(bars: usize, (offset, sigma, floor): (f64, f64, bool)) -> Vec<f64> {
    let (centre, width) = (offset * (bars as f64 - 1.0), bars as f64 / sigma);
    let centre = if floor { centre.floor() } else { centre };
    let height = |position| {
        let distance = position as f64 - centre;
        libm::exp(-(distance * distance) / (2.0 * width * width))
    };
    let heights: Vec<f64> = (0..bars).map(height).collect();
    let total: f64 = heights.iter().sum();
    heights.iter().map(|height| height / total).collect()
}

/// The slope of the least-squares line through `n` values at the times `t` from 1, and its value at the first.
#[inline]
pub fn regression_line(sum_y: f64, sum_ty: f64, n: f64) -> (f64, f64) {
    let sum_t = total_linear_weight(n);
    let sum_tt = sum_t * (2.0 * n + 1.0) / 3.0;
    let slope = (n * sum_ty - sum_t * sum_y) / (n * sum_tt - sum_t * sum_t);
    (slope, sum_y / n - slope * sum_t / n + slope)
}

#[inline]
pub fn point_on_line(slope: f64, intercept: f64, n: f64, offset: f64) -> f64 {
    intercept + slope * (n - 1.0 - offset.trunc())
}

/// The textbook one-pass formula: the mean of the squares less the square of the mean. TradingView uses it, so its
/// loss of precision by cancellation is kept.
#[inline]
pub fn variance(sum: f64, mean: f64, squares: f64, n: f64, biased: bool) -> f64 {
    math::max(
        0.0,
        if biased { squares / n - mean * mean } else { squares / (n - 1.0) - sum * mean / (n - 1.0) },
    )
}

#[inline]
pub fn correlation(covariance: f64, variance_x: f64, variance_y: f64) -> f64 {
    choose(covariance.abs() <= EPSILON, 0.0, covariance / (variance_x * variance_y).sqrt())
}

/// Lambert's Commodity Channel Index. The factor 0.015 is part of its definition.
#[inline]
pub fn cci(source: f64, mean: f64, deviation: f64) -> f64 {
    choose(deviation == 0.0, 0.0, (source - mean) / (0.015 * deviation))
}

#[inline]
pub fn rsi(gains: f64, losses: f64) -> f64 {
    choose(losses <= EPSILON, 100.0, choose(gains <= EPSILON, 0.0, 100.0 - 100.0 / (1.0 + gains / losses)))
}

/// The money that flowed in on a bar whose price rose by `change`. The first change is na, so the first bar counts
/// on both sides.
#[inline]
pub fn money_flow(source: f64, volume: f64, change: f64) -> f64 {
    volume * if le(change, 0.0) { 0.0 } else { source }
}

#[inline]
pub fn mfi(inflow: f64, outflow: f64) -> f64 {
    let inflow = if inflow.abs() <= EPSILON { 0.0 } else { inflow };
    choose(outflow.abs() <= EPSILON, 100.0, 100.0 - 100.0 / (1.0 + inflow / outflow))
}

/// The stochastic for a `position` that is na. An na input, or a source that lies on a flat channel, repeats the
/// `last` result.
#[inline]
pub fn stochastic_for_na(position: f64, last: f64) -> f64 {
    if position.is_nan() { last } else { NA }
}

/// The bar's range, widened to the `previous` close if there is one.
#[inline]
pub fn true_range(high: f64, low: f64, previous: f64) -> f64 {
    let top = if previous > high { previous } else { high };
    let bottom = if previous < low { previous } else { low };
    top - bottom
}

#[inline]
pub fn directional_movement(own: f64, opposite: f64) -> f64 {
    if own.is_nan() | gt(own, opposite) & gt(own, 0.0) { own } else { 0.0 }
}

#[inline]
pub fn directional_index(plus: f64, minus: f64) -> f64 {
    (plus - minus).abs() / if plus + minus == 0.0 { 1.0 } else { plus + minus }
}
