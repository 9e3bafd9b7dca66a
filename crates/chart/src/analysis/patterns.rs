//! What the last closed bar did at the levels that were known before it.
//!
//! Each test is written for one side, and reads the chart upside down for the other.

use pineforge_runtime::market::Bar;
use serde::Serialize;

use super::side::Side;
use super::structure::Swing;
use super::volume::Volume;
use super::zones::Zone;

/// The bars that accumulation is judged over.
pub const BARS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Pattern {
    pub name: &'static str,
    /// The way it points: a sweep of a high is bearish.
    pub direction: Side,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<f64>,
}

/// Shares of a bar's range.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub body: f64,
    pub upper_wick: f64,
    pub lower_wick: f64,
    pub close_location: f64,
}

impl Shape {
    pub fn of(&Bar { open, high, low, close, .. }: &Bar) -> Self {
        let share = |part: f64, if_flat: f64| if high > low { part / (high - low) } else { if_flat };
        Self {
            body: share((close - open).abs(), 0.0),
            upper_wick: share(high - open.max(close), 0.0),
            lower_wick: share(open.min(close) - low, 0.0),
            close_location: share(close - low, 0.5),
        }
    }
}

pub struct Evidence<'a> {
    /// The last [`BARS`].
    pub bars: &'a [Bar],
    pub swings: &'a [Swing],
    pub zones: &'a [Zone],
    pub volume: Volume,
    pub range_in_atr: f64,
    pub body_in_atr: f64,
}

impl Evidence<'_> {
    /// The first pattern that fits.
    pub fn pattern(&self) -> Option<Pattern> {
        let tests = [
            Self::sweep,
            Self::breakout,
            Self::failed_breakout,
            Self::absorption,
            Self::initiative,
            Self::exhaustion,
            Self::accumulation,
        ];
        tests.into_iter().find_map(|test| Side::BOTH.into_iter().find_map(|side| test(self, side)))
    }

    fn bar(&self, side: Side, ago: usize) -> Bar {
        side.bar(&self.bars[self.bars.len() - 1 - ago])
    }

    fn is_busy(&self) -> bool {
        self.volume.rvol >= 1.4 || self.volume.z_score >= 1.3
    }

    /// Whether the bar came from under `level`, traded past it and closed under it again.
    fn is_turned_back(&self, side: Side, level: f64) -> bool {
        let (bar, level) = (self.bar(side, 0), side.price(level));
        self.bar(side, 1).close <= level && bar.high > level && bar.close < level
    }

    fn sweep(&self, side: Side) -> Option<Pattern> {
        let mut latest = self.swings.iter().rev().filter(|swing| swing.side == side).take(3);
        let swept = latest.find(|swing| self.is_turned_back(side, swing.price))?;
        Some(Pattern { name: "liquidity_sweep", direction: side.opposite(), level: Some(swept.price) })
    }

    fn breakout(&self, side: Side) -> Option<Pattern> {
        let [last, previous, before] = [0, 1, 2].map(|ago| self.bar(side, ago));
        let broken = self.zones.iter().filter(|zone| zone.side == side).find(|zone| {
            let (edge, mid) = (side.price(zone.far_edge()), side.price(zone.mid));
            before.close <= edge
                && previous.close > edge
                && last.close > edge
                && last.low >= mid - 0.001 * mid.abs()
        })?;
        Some(Pattern { name: "breakout", direction: side, level: Some(broken.far_edge()) })
    }

    fn failed_breakout(&self, side: Side) -> Option<Pattern> {
        let held =
            self.zones.iter().find(|zone| zone.side == side && self.is_turned_back(side, zone.far_edge()))?;
        Some(Pattern { name: "failed_breakout", direction: side.opposite(), level: Some(held.far_edge()) })
    }

    fn absorption(&self, side: Side) -> Option<Pattern> {
        let Shape { lower_wick, close_location, .. } = Shape::of(&self.bar(side, 0));
        let is_wasted = self.volume.rvol / self.body_in_atr.max(0.05) >= 1.4;
        named("absorption", side, self.is_busy() && lower_wick >= 0.35 && close_location >= 0.45 && is_wasted)
    }

    fn initiative(&self, side: Side) -> Option<Pattern> {
        let bar = self.bar(side, 0);
        let Shape { body, close_location, .. } = Shape::of(&bar);
        let is_decisive = bar.close > bar.open && body >= 0.55 && close_location >= 0.7;
        named("initiative", side, self.is_busy() && self.range_in_atr >= 1.2 && is_decisive)
    }

    fn exhaustion(&self, side: Side) -> Option<Pattern> {
        let Shape { upper_wick, close_location, .. } = Shape::of(&self.bar(side, 0));
        let Volume { rvol, z_score, percentile, .. } = self.volume;
        let is_climax = (rvol >= 2.0 || z_score >= 2.2 || percentile >= 92.0) && self.range_in_atr >= 1.3;
        named("exhaustion", side.opposite(), is_climax && upper_wick >= 0.35 && close_location <= 0.5)
    }

    fn accumulation(&self, side: Side) -> Option<Pattern> {
        let shapes = || self.bars.iter().map(|bar| Shape::of(&side.bar(bar)));
        let lower = shapes().map(|shape| shape.lower_wick).sum::<f64>() / BARS as f64;
        let upper = shapes().map(|shape| shape.upper_wick).sum::<f64>() / BARS as f64;
        let rising_pct = 100 * self.bars.iter().filter(|bar| bar.close > bar.open).count() / BARS;
        let fits = lower > 0.28 && lower > 1.3 * upper && side.pick(rising_pct >= 50, rising_pct <= 45);
        named(side.pick("accumulation", "distribution"), side, fits)
    }
}

fn named(name: &'static str, direction: Side, fits: bool) -> Option<Pattern> {
    fits.then_some(Pattern { name, direction, level: None })
}
