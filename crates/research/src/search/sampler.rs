//! Chooses the combinations to try, never the same one twice.

use std::collections::HashSet;

use fastrand::Rng;

use super::Method;
use super::parzen::ParzenModel;
use crate::sweep::{AxisKind, Criteria, GridPoint, Space};

/// How many random trials run before the first model is fitted.
const STARTUP_TRIALS: usize = 16;
/// Backtests have many peaks, and the first one found is seldom the highest. So up to this many trials, every third
/// is placed far from all the others. After that, every tenth is random.
const EXPLORATION_TRIALS: usize = 512;
/// How many draws compete for each trial.
const CANDIDATES: usize = 8;
const MAX_BATCH_SIZE: usize = 512;
/// A space up to this size is scanned for untried points once random draws stop finding any.
const MAX_SCANNED_SIZE: f64 = 4e6;

pub struct Sampler<'a> {
    space: &'a Space,
    criteria: &'a Criteria,
    method: Method,
    rng: Rng,
    proposed: HashSet<GridPoint>,
    /// For each axis, the positions of the first `EXPLORATION_TRIALS` proposed points.
    explored: Vec<Vec<f64>>,
    /// How many points the scan has passed.
    scanned: u64,
    results: Vec<(f64, GridPoint)>,
}

impl<'a> Sampler<'a> {
    pub fn new(space: &'a Space, criteria: &'a Criteria, method: Method, seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let explored = vec![Vec::new(); space.axes.len()];
        Self {
            space,
            criteria,
            method,
            rng,
            proposed: HashSet::new(),
            explored,
            scanned: 0,
            results: Vec::new(),
        }
    }

    /// Returns the next batch, which is empty once no untried point can be found. The model's batches grow with the
    /// number of results, so that early ones learn fast and later ones keep every thread busy.
    pub fn next_batch(&mut self) -> Vec<GridPoint> {
        let (size, model) = match (self.method, self.results.len()) {
            (Method::Random, _) => (MAX_BATCH_SIZE, None),
            (Method::Tpe, 0) => (STARTUP_TRIALS, None),
            (Method::Tpe, result_count) => {
                self.results.sort_by(|a, b| b.0.total_cmp(&a.0));
                ((result_count / 8).clamp(4, MAX_BATCH_SIZE), ParzenModel::fit(self.space, &self.results))
            }
        };
        let next = |_| {
            let chosen = model.as_ref().and_then(|model| match self.proposed.len() {
                tried @ ..EXPLORATION_TRIALS if tried.is_multiple_of(3) => self.pick_far_from_tried(),
                tried @ EXPLORATION_TRIALS.. if tried.is_multiple_of(10) => None,
                _ => self.pick_by_model(model),
            });
            chosen.or_else(|| self.random())
        };
        (0..size).map_while(next).collect()
    }

    /// Records a trial. A higher `merit` is better, and negative infinity means that it gave no result.
    pub fn record_result(&mut self, point: GridPoint, merit: f64) {
        self.results.push((merit, point));
    }

    /// Picks a random untried point that meets the conditions on parameters.
    pub fn random(&mut self) -> Option<GridPoint> {
        let size = self.space.size();
        let (draws, scanned_size) =
            if size <= MAX_SCANNED_SIZE { (1_000, size as u64) } else { (100_000, 0) };
        // Once the scan has begun, so few points are left that random draws would fail again.
        for _ in 0..if self.scanned == 0 { draws } else { 0 } {
            let point = self.draw();
            if self.try_reserve(&point) {
                return Some(point);
            }
        }
        while self.scanned < scanned_size {
            // A prime stride visits every point once, without favouring the grid's first corner.
            let point = self.space.point(self.scanned * 2_654_435_761 % scanned_size);
            self.scanned += 1;
            if self.try_reserve(&point) {
                return Some(point);
            }
        }
        None
    }

    fn pick_by_model(&mut self, model: &ParzenModel) -> Option<GridPoint> {
        let draws = (0..2 * CANDIDATES).map(|_| model.draw(&mut self.rng));
        let untried = draws.filter(|point| !self.proposed.contains(point)).take(CANDIDATES);
        let candidates = untried.map(|point| (model.likelihood_ratio(&point), point)).collect();
        self.reserve_best(candidates)
    }

    fn pick_far_from_tried(&mut self) -> Option<GridPoint> {
        let candidate = |_| {
            let point = self.draw();
            (self.distance_to_nearest(&point), point)
        };
        let candidates = (0..CANDIDATES).map(candidate).collect();
        self.reserve_best(candidates)
    }

    /// Returns the squared distance to the nearest proposed point, with each axis scaled to a length of 1. Different
    /// unordered values are 0.5 apart.
    fn distance_to_nearest(&self, point: &[u64]) -> f64 {
        let mut distances = vec![0.0; self.proposed.len()];
        for ((axis, &position), others) in self.space.axes.iter().zip(point).zip(&self.explored) {
            let (position, count) = (position as f64, axis.values.count() as f64);
            let pairs = distances.iter_mut().zip(others);
            match axis.kind {
                AxisKind::Number => pairs.for_each(|(distance, &other)| {
                    let gap = (position - other) / count;
                    *distance += gap * gap;
                }),
                AxisKind::Bool | AxisKind::Text => {
                    pairs.for_each(|(distance, &other)| {
                        *distance += if position == other { 0.0 } else { 0.25 }
                    });
                }
            }
        }
        // No distance is negative, so their bits are in the same order, and integers are compared many at a time.
        distances.iter().map(|distance| distance.to_bits()).min().map_or(f64::INFINITY, f64::from_bits)
    }

    fn draw(&mut self) -> GridPoint {
        self.space.axes.iter().map(|axis| self.rng.u64(..axis.values.count())).collect()
    }

    fn reserve_best(&mut self, mut candidates: Vec<(f64, GridPoint)>) -> Option<GridPoint> {
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        candidates.into_iter().map(|(_, point)| point).find(|point| self.try_reserve(point))
    }

    /// Marks the point as proposed. Returns false if it already was, or if it breaks a condition on parameters.
    fn try_reserve(&mut self, point: &GridPoint) -> bool {
        if self.proposed.contains(point) || !self.criteria.allows_point(self.space, point) {
            return false;
        }
        if self.proposed.len() < EXPLORATION_TRIALS {
            self.explored
                .iter_mut()
                .zip(point)
                .for_each(|(positions, &position)| positions.push(position as f64));
        }
        self.proposed.insert(point.clone())
    }
}
