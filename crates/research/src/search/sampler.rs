//! Chooses the combinations to try, never the same one twice.

use std::collections::HashSet;

use fastrand::Rng;

use super::Method;
use super::parzen::Model;
use crate::sweep::{Criteria, Kind, Point, Space};

/// The trials that are random before any model is fitted.
const STARTUP: usize = 16;
/// Backtests have many peaks, and the first one found is seldom the highest. So up to this many trials,
/// every third goes far from all the others. After them, every tenth is random.
const EXPLORING: usize = 512;
/// How many draws compete for each trial.
const CANDIDATES: usize = 8;
const LARGEST_BATCH: usize = 512;
/// A space up to this size is scanned for what random draws have missed.
const SCANNED_SIZE: f64 = 4e6;

pub struct Sampler<'a> {
    space: &'a Space,
    criteria: &'a Criteria,
    method: Method,
    rng: Rng,
    proposed: HashSet<Point>,
    /// The scan has passed this many points.
    scanned: u64,
    results: Vec<(f64, Point)>,
}

impl<'a> Sampler<'a> {
    pub fn new(space: &'a Space, criteria: &'a Criteria, method: Method, seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        Self { space, criteria, method, rng, proposed: HashSet::new(), scanned: 0, results: Vec::new() }
    }

    /// The next batch, which is empty once nothing untried can be found. Batches grow with what is
    /// known, so that early ones learn fast and later ones keep every thread busy.
    pub fn propose(&mut self) -> Vec<Point> {
        let (size, model) = match (self.method, self.results.len()) {
            (Method::Random, _) => (LARGEST_BATCH, None),
            (Method::Tpe, 0) => (STARTUP, None),
            (Method::Tpe, known) => {
                self.results.sort_by(|a, b| b.0.total_cmp(&a.0));
                ((known / 8).clamp(4, LARGEST_BATCH), Model::fit(self.space, &self.results))
            }
        };
        let next = |_| {
            let chosen = model.as_ref().and_then(|model| match self.proposed.len() {
                tried @ ..EXPLORING if tried.is_multiple_of(3) => self.remote(),
                tried @ EXPLORING.. if tried.is_multiple_of(10) => None,
                _ => self.promising(model),
            });
            chosen.or_else(|| self.random())
        };
        (0..size).map_while(next).collect()
    }

    /// Higher is better, and negative infinity stands for no result.
    pub fn learn(&mut self, point: Point, merit: f64) {
        self.results.push((merit, point));
    }

    /// Any untried point that is worth running.
    pub fn random(&mut self) -> Option<Point> {
        let size = self.space.size();
        let (draws, scanned_size) = if size <= SCANNED_SIZE { (1_000, size as u64) } else { (100_000, 0) };
        // Once draws have failed, so little is left that they would fail again.
        for _ in 0..if self.scanned == 0 { draws } else { 0 } {
            let point = self.draw();
            if self.claim(&point) {
                return Some(point);
            }
        }
        while self.scanned < scanned_size {
            // A prime stride visits every point once, without favouring the grid's first corner.
            let point = self.space.point(self.scanned * 2_654_435_761 % scanned_size);
            self.scanned += 1;
            if self.claim(&point) {
                return Some(point);
            }
        }
        None
    }

    fn promising(&mut self, model: &Model) -> Option<Point> {
        let draws = (0..2 * CANDIDATES).map(|_| model.draw(&mut self.rng));
        let untried = draws.filter(|point| !self.proposed.contains(point)).take(CANDIDATES);
        let candidates = untried.map(|point| (model.promise(&point), point)).collect();
        self.claim_best(candidates)
    }

    fn remote(&mut self) -> Option<Point> {
        let candidate = |_| {
            let point = self.draw();
            let distances = self.proposed.iter().map(|other| distance(self.space, &point, other));
            (distances.fold(f64::INFINITY, f64::min), point)
        };
        let candidates = (0..CANDIDATES).map(candidate).collect();
        self.claim_best(candidates)
    }

    fn draw(&mut self) -> Point {
        self.space.axes.iter().map(|axis| self.rng.u64(..axis.values.count())).collect()
    }

    fn claim_best(&mut self, mut candidates: Vec<(f64, Point)>) -> Option<Point> {
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        candidates.into_iter().map(|(_, point)| point).find(|point| self.claim(point))
    }

    fn claim(&mut self, point: &Point) -> bool {
        !self.proposed.contains(point)
            && self.criteria.admits(self.space, point)
            && self.proposed.insert(point.clone())
    }
}

/// Squared, with each axis one long. Two values that have no order are half of that apart.
fn distance(space: &Space, one: &[u64], other: &[u64]) -> f64 {
    let gaps = space.axes.iter().zip(one.iter().zip(other)).map(|(axis, (a, b))| match axis.kind {
        Kind::Number => a.abs_diff(*b) as f64 / axis.values.count() as f64,
        Kind::Bool | Kind::Text => f64::from(a != b) / 2.0,
    });
    gaps.map(|gap| gap * gap).sum()
}
