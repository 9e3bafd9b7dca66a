//! A tree-structured Parzen estimator: one density for the good trials, and one for the rest.
//!
//! Each density has a bounded number of kernels, so a trial costs the same however many came before.
//! The kernels are Cauchy's, whose long tails keep reaching past what has been tried.

use std::f64::consts::PI;

use fastrand::Rng;

use crate::sweep::{AxisKind, GridPoint, Space};

/// The share of the trials, from the best down, that count as good.
const GOOD_SHARE: f64 = 0.15;
const MAX_GOOD_KERNELS: usize = 12;
const MAX_OTHER_KERNELS: usize = 24;
/// The widest kernel, as a share of its axis. A wider kernel would blur separate peaks into one.
const MAX_KERNEL_WIDTH: f64 = 0.04;
/// On an unordered axis, the probability that a draw is uniformly random instead of the kernel's own value.
const RANDOM_CHOICE_PROBABILITY: f64 = 0.25;

pub struct ParzenModel {
    good: Density,
    others: Density,
}

struct Density {
    dimensions: Vec<AxisKernels>,
    kernels: usize,
}

/// The kernels of a density along one axis.
struct AxisKernels {
    count: u64,
    /// Each kernel's position.
    centres: Vec<u64>,
    /// The kernels' width in positions, or `None` on an unordered axis.
    width: Option<f64>,
}

impl ParzenModel {
    /// Fits both densities, unless either would be empty. `results` are merits with their points, best first.
    pub fn fit(space: &Space, results: &[(f64, GridPoint)]) -> Option<Self> {
        let usable = results.partition_point(|(merit, _)| merit.is_finite());
        let (good, others) =
            results.split_at(usable.min((results.len() as f64 * GOOD_SHARE).ceil() as usize));
        (!good.is_empty() && !others.is_empty()).then(|| Self {
            good: Density::fit(space, &subsample(good, MAX_GOOD_KERNELS, 3)),
            others: Density::fit(space, &subsample(others, MAX_OTHER_KERNELS, 1)),
        })
    }

    pub fn draw(&self, rng: &mut Rng) -> GridPoint {
        let kernel = rng.u64(..self.good.kernels as u64) as usize;
        self.good.dimensions.iter().map(|dimension| dimension.draw(kernel, rng)).collect()
    }

    /// Returns how much likelier the point is among the good trials than among the others, up to a constant factor.
    pub fn likelihood_ratio(&self, point: &[u64]) -> f64 {
        self.good.density_at(point) / self.others.density_at(point).max(f64::MIN_POSITIVE)
    }
}

/// Picks at most `limit` points. They are evenly spaced at a `power` of 1, and crowd towards the first above that.
fn subsample(results: &[(f64, GridPoint)], limit: usize, power: u32) -> Vec<&GridPoint> {
    let kept = results.len().min(limit);
    let skipped = |index: usize| (results.len() - kept) * index.pow(power) / kept.pow(power);
    (0..kept).map(|index| &results[index + skipped(index)].1).collect()
}

impl Density {
    fn fit(space: &Space, points: &[&GridPoint]) -> Self {
        let dimensions = space.axes.iter().enumerate().map(|(index, axis)| {
            let (count, centres) =
                (axis.values.count(), points.iter().map(|point| point[index]).collect::<Vec<_>>());
            AxisKernels {
                width: (axis.kind == AxisKind::Number).then(|| width(&centres, count)),
                count,
                centres,
            }
        });
        Self { dimensions: dimensions.collect(), kernels: points.len() }
    }

    fn density_at(&self, point: &[u64]) -> f64 {
        let mut weights = [1.0; MAX_OTHER_KERNELS];
        for (dimension, &position) in self.dimensions.iter().zip(point) {
            dimension.apply_kernels(position, &mut weights);
        }
        weights[..self.kernels].iter().sum()
    }
}

/// Returns the kernel width in positions: 0.4 of the centres' mean absolute deviation. A few centres say little
/// about the spread, so there is a floor that shrinks as their number grows. The result is capped by
/// `MAX_KERNEL_WIDTH`, but is never under half a position.
fn width(centres: &[u64], count: u64) -> f64 {
    let kernels = centres.len() as f64;
    let mean = centres.iter().map(|&centre| centre as f64).sum::<f64>() / kernels;
    let spread = centres.iter().map(|&centre| (centre as f64 - mean).abs()).sum::<f64>() / kernels;
    (0.4 * spread)
        .max(count as f64 / (kernels + 1.0) / (kernels + 1.0))
        .min(count as f64 * MAX_KERNEL_WIDTH)
        .max(0.5)
}

impl AxisKernels {
    fn draw(&self, kernel: usize, rng: &mut Rng) -> u64 {
        let centre = self.centres[kernel];
        let Some(width) = self.width else {
            return if rng.f64() < RANDOM_CHOICE_PROBABILITY { rng.u64(..self.count) } else { centre };
        };
        // This is the inverse of the Cauchy distribution function. A draw that falls off the axis is repeated.
        let shift = (width * libm::tan(PI * (rng.f64() - 0.5))).round() as i64;
        let position = centre.checked_add_signed(shift).filter(|&position| position < self.count);
        position.unwrap_or_else(|| self.draw(kernel, rng))
    }

    /// Multiplies each kernel's weight by its height at `position`.
    fn apply_kernels(&self, position: u64, weights: &mut [f64]) {
        let elsewhere = RANDOM_CHOICE_PROBABILITY
            / (RANDOM_CHOICE_PROBABILITY + (1.0 - RANDOM_CHOICE_PROBABILITY) * self.count as f64);
        for (weight, &centre) in weights.iter_mut().zip(&self.centres) {
            match self.width {
                Some(width) => {
                    let distance = (position as f64 - centre as f64) / width;
                    *weight /= 1.0 + distance * distance;
                }
                None if position != centre => *weight *= elsewhere,
                None => {}
            }
        }
    }
}
