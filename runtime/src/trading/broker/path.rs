//! The path that price is assumed to take inside a bar.

use super::settings::{Distribution, Sampling};
use super::units::PriceSpan;
use crate::base::market::Bar;

/// A price on the path at which market orders fill and margin is checked.
#[derive(Clone, Copy, Debug)]
pub struct PathPoint {
    pub price: f64,
    /// Whether price jumps here, as it does to an open. Otherwise it passes through every price on the way.
    pub jumps: bool,
    /// Whether this is the last point of the chart's bar.
    pub closes: bool,
    /// The range of the bar, or the finer bar, that the point belongs to.
    pub span: PriceSpan,
}

impl PathPoint {
    #[inline]
    pub fn open(bar: &Bar) -> Self {
        Self { price: bar.open, jumps: true, closes: false, span: PriceSpan::of(bar) }
    }
}

/// Returns the three points that follow the open of a bar that is not magnified.
#[inline]
pub fn after_open(bar: &Bar) -> [PathPoint; 3] {
    let [_, nearer, farther, close] = corners(bar);
    let point = |price, closes| PathPoint { price, jumps: false, closes, span: PriceSpan::of(bar) };
    [point(nearer, false), point(farther, false), point(close, true)]
}

/// Replaces `path` by the points of `bar`, which are those of its `finer` bars if it has any.
/// If the finer bars begin or end at other prices than `bar`, price jumps from its open or to its close.
#[inline]
pub fn lay_out(path: &mut Vec<PathPoint>, bar: &Bar, finer: &[Bar], sampling: Option<Sampling>) {
    path.clear();
    if finer.first().is_some_and(|first| first.open != bar.open || first.time < bar.time) {
        path.push(PathPoint::open(bar));
    }
    for bar in if finer.is_empty() { std::slice::from_ref(bar) } else { finer } {
        let corners = corners(bar);
        let point = |price| PathPoint { price, jumps: false, closes: false, span: PriceSpan::of(bar) };
        path.push(PathPoint::open(bar));
        match sampling {
            None => path.extend([corners[1], corners[2], corners[3]].map(point)),
            Some(sampling) => path.extend(sampling.after_open(corners).map(point)),
        }
    }
    if finer.last().is_some_and(|last| last.close != bar.close) {
        path.push(PathPoint { price: bar.close, ..PathPoint::open(bar) });
    }
    if let Some(last) = path.last_mut() {
        last.closes = true;
    }
}

/// The open, the nearer extreme, the farther one and the close.
///
/// TradingView compares the two distances as floats, so rounding decides when they are equal in ticks.
#[inline]
fn corners(bar: &Bar) -> [f64; 4] {
    if bar.high - bar.open < bar.open - bar.low {
        [bar.open, bar.high, bar.low, bar.close]
    } else {
        [bar.open, bar.low, bar.high, bar.close]
    }
}

impl Sampling {
    /// Returns the number of points in a bar. `Endpoints` needs four, to keep all of the bar's prices.
    pub(super) fn count(self) -> u32 {
        let min_samples = if self.distribution == Distribution::Endpoints { 4 } else { 2 };
        self.samples.clamp(min_samples, Self::MAX_SAMPLES)
    }

    fn after_open(self, corners: [f64; 4]) -> impl Iterator<Item = f64> {
        let steps = self.count() - 1;
        (1..steps).map(move |step| self.price(corners, step, steps)).chain([corners[3]])
    }

    /// Returns the price of sample `step` out of `steps`. The path has three legs, which join its four corners.
    fn price(self, corners: [f64; 4], step: u32, steps: u32) -> f64 {
        let share = f64::from(step) / f64::from(steps);
        let leg = (3 * step / steps) as usize;
        let within_leg = f64::from(3 * step % steps) / f64::from(steps);
        let on_leg = |part: f64| corners[leg] + (corners[leg + 1] - corners[leg]) * part;
        match self.distribution {
            Distribution::Uniform => by_distance(corners, share),
            Distribution::FrontLoaded => by_distance(corners, share * share),
            Distribution::BackLoaded => by_distance(corners, 1.0 - (1.0 - share) * (1.0 - share)),
            Distribution::Cosine => on_leg((1.0 - libm::cos(std::f64::consts::PI * within_leg)) / 2.0),
            Distribution::Triangle if within_leg < 0.5 => on_leg((within_leg / 2.0).sqrt()),
            Distribution::Triangle => on_leg(1.0 - ((1.0 - within_leg) / 2.0).sqrt()),
            // The first sample on each leg moves back onto its corner.
            Distribution::Endpoints if 3 * step % steps < 3 => corners[leg],
            Distribution::Endpoints => on_leg(within_leg),
        }
    }
}

/// The price after `share` of the whole distance that the path covers.
fn by_distance(corners: [f64; 4], share: f64) -> f64 {
    let mut distance = share * corners.windows(2).map(|leg| (leg[1] - leg[0]).abs()).sum::<f64>();
    for leg in corners.windows(2) {
        let change = leg[1] - leg[0];
        if distance < change.abs() {
            return leg[0] + distance.copysign(change);
        }
        distance -= change.abs();
    }
    corners[3]
}
