//! A tree-structured Parzen estimator: one density for the good trials, and one for the rest.
//!
//! Each density has a bounded number of kernels, so a trial costs the same however many came before.
//! The kernels are Cauchy's, whose long tails keep reaching past what has been tried.

use std::f64::consts::PI;

use fastrand::Rng;

use crate::sweep::{Kind, Point, Space};

const GOOD_SHARE: f64 = 0.15;
const GOOD_KERNELS: usize = 12;
const OTHER_KERNELS: usize = 24;
/// As a share of its axis. A wider kernel would blur separate peaks into one.
const WIDEST: f64 = 0.04;
/// The chance that a kernel forgets its choice among values that have no order.
const FORGETTING: f64 = 0.25;

pub struct Model {
    good: Density,
    others: Density,
}

struct Density {
    dimensions: Vec<Dimension>,
    kernels: usize,
}

struct Dimension {
    count: u64,
    /// Each kernel's position.
    centres: Vec<u64>,
    /// In positions. Values that have no order have none.
    width: Option<f64>,
}

impl Model {
    /// `results` are merits with their points, the best first.
    pub fn fit(space: &Space, results: &[(f64, Point)]) -> Option<Self> {
        let usable = results.partition_point(|(merit, _)| merit.is_finite());
        let (good, others) =
            results.split_at(usable.min((results.len() as f64 * GOOD_SHARE).ceil() as usize));
        (!good.is_empty() && !others.is_empty()).then(|| Self {
            good: Density::fit(space, &thin(good, GOOD_KERNELS, 3)),
            others: Density::fit(space, &thin(others, OTHER_KERNELS, 1)),
        })
    }

    pub fn draw(&self, rng: &mut Rng) -> Point {
        let kernel = rng.u64(..self.good.kernels as u64) as usize;
        self.good.dimensions.iter().map(|dimension| dimension.draw(kernel, rng)).collect()
    }

    /// How much likelier the point is among the good trials, up to a constant factor.
    pub fn promise(&self, point: &[u64]) -> f64 {
        self.good.at(point) / self.others.at(point).max(f64::MIN_POSITIVE)
    }
}

/// At most `most` of the points: evenly spaced at a `power` of 1, and above it crowded towards the first.
fn thin(results: &[(f64, Point)], most: usize, power: u32) -> Vec<&Point> {
    let kept = results.len().min(most);
    let skipped = |place: usize| (results.len() - kept) * place.pow(power) / kept.pow(power);
    (0..kept).map(|place| &results[place + skipped(place)].1).collect()
}

impl Density {
    fn fit(space: &Space, points: &[&Point]) -> Self {
        let dimensions = space.axes.iter().enumerate().map(|(place, axis)| {
            let (count, centres) =
                (axis.values.count(), points.iter().map(|point| point[place]).collect::<Vec<_>>());
            Dimension { width: (axis.kind == Kind::Number).then(|| width(&centres, count)), count, centres }
        });
        Self { dimensions: dimensions.collect(), kernels: points.len() }
    }

    fn at(&self, point: &[u64]) -> f64 {
        let mut weights = [1.0; OTHER_KERNELS];
        for (dimension, &position) in self.dimensions.iter().zip(point) {
            dimension.weigh(position, &mut weights);
        }
        weights[..self.kernels].iter().sum()
    }
}

/// A share of the centres' spread. A few centres say little about it, so they get a share of the axis.
fn width(centres: &[u64], count: u64) -> f64 {
    let kernels = centres.len() as f64;
    let mean = centres.iter().map(|&centre| centre as f64).sum::<f64>() / kernels;
    let spread = centres.iter().map(|&centre| (centre as f64 - mean).abs()).sum::<f64>() / kernels;
    (0.4 * spread).max(count as f64 / (kernels + 1.0) / (kernels + 1.0)).min(count as f64 * WIDEST).max(0.5)
}

impl Dimension {
    fn draw(&self, kernel: usize, rng: &mut Rng) -> u64 {
        let centre = self.centres[kernel];
        let Some(width) = self.width else {
            return if rng.f64() < FORGETTING { rng.u64(..self.count) } else { centre };
        };
        let shift = (width * libm::tan(PI * (rng.f64() - 0.5))).round() as i64;
        let position = centre.checked_add_signed(shift).filter(|&position| position < self.count);
        position.unwrap_or_else(|| self.draw(kernel, rng))
    }

    /// Multiplies each kernel's weight by its height at `position`.
    fn weigh(&self, position: u64, weights: &mut [f64]) {
        let elsewhere = FORGETTING / (FORGETTING + (1.0 - FORGETTING) * self.count as f64);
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
