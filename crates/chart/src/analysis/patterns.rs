//! Price and volume patterns on the last closed bar, at the levels that were known before it.
//!
//! Each test is written for the bullish side. For the bearish side it runs on bars that are turned upside down.

use pineforge_runtime::market::Bar;
use serde::Serialize;

use super::side::MarketSide;
use super::structure::Swing;
use super::volume::VolumeStats;
use super::zones::PriceZone;

/// The number of bars over which accumulation is measured.
pub const ACCUMULATION_BARS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct VolumePattern {
    pub name: &'static str,
    /// The direction that the pattern suggests. For example, a sweep of a high is bearish.
    pub direction: MarketSide,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<f64>,
}

/// The parts of a candle, as fractions of its range.
#[derive(Clone, Copy, Debug)]
pub struct CandleShape {
    pub body: f64,
    pub upper_wick: f64,
    pub lower_wick: f64,
    /// 0 for a close at the low, and 1 for a close at the high.
    pub close_location: f64,
}

impl CandleShape {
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

pub struct PatternInputs<'a> {
    /// The last [`ACCUMULATION_BARS`] closed bars.
    pub bars: &'a [Bar],
    pub swings: &'a [Swing],
    pub zones: &'a [PriceZone],
    pub volume: VolumeStats,
    pub range_in_atr: f64,
    pub body_in_atr: f64,
}

impl PatternInputs<'_> {
    /// Returns the first pattern that matches, in order of priority.
    pub fn pattern(&self) -> Option<VolumePattern> {
        let tests = [
            Self::sweep,
            Self::breakout,
            Self::failed_breakout,
            Self::absorption,
            Self::initiative,
            Self::exhaustion,
            Self::accumulation,
        ];
        tests.into_iter().find_map(|test| MarketSide::BOTH.into_iter().find_map(|side| test(self, side)))
    }

    fn oriented_bar(&self, side: MarketSide, ago: usize) -> Bar {
        side.orient_bar(&self.bars[self.bars.len() - 1 - ago])
    }

    fn is_volume_high(&self) -> bool {
        self.volume.rvol >= 1.4 || self.volume.z_score >= 1.3
    }

    /// Whether the last bar came from at or under `level`, traded above it, and closed under it again.
    fn is_rejected_at(&self, side: MarketSide, level: f64) -> bool {
        let (bar, level) = (self.oriented_bar(side, 0), side.orient_price(level));
        self.oriented_bar(side, 1).close <= level && bar.high > level && bar.close < level
    }

    /// The bar was rejected at one of the last three swing highs.
    fn sweep(&self, side: MarketSide) -> Option<VolumePattern> {
        let mut latest = self.swings.iter().rev().filter(|swing| swing.side == side).take(3);
        let swept = latest.find(|swing| self.is_rejected_at(side, swing.price))?;
        Some(VolumePattern { name: "liquidity_sweep", direction: side.opposite(), level: Some(swept.price) })
    }

    /// The last two bars are the first to close above a zone, and the last one's low is no more than 0.1% under the
    /// zone's middle.
    fn breakout(&self, side: MarketSide) -> Option<VolumePattern> {
        let [last, previous, before] = [0, 1, 2].map(|ago| self.oriented_bar(side, ago));
        let broken = self.zones.iter().filter(|zone| zone.side == side).find(|zone| {
            let (edge, mid) = (side.orient_price(zone.far_edge()), side.orient_price(zone.mid));
            before.close <= edge
                && previous.close > edge
                && last.close > edge
                && last.low >= mid - 0.001 * mid.abs()
        })?;
        Some(VolumePattern { name: "breakout", direction: side, level: Some(broken.far_edge()) })
    }

    fn failed_breakout(&self, side: MarketSide) -> Option<VolumePattern> {
        let held =
            self.zones.iter().find(|zone| zone.side == side && self.is_rejected_at(side, zone.far_edge()))?;
        Some(VolumePattern {
            name: "failed_breakout",
            direction: side.opposite(),
            level: Some(held.far_edge()),
        })
    }

    /// High volume moved the price little, and left a long lower wick.
    fn absorption(&self, side: MarketSide) -> Option<VolumePattern> {
        let CandleShape { lower_wick, close_location, .. } = CandleShape::of(&self.oriented_bar(side, 0));
        let is_absorbed = self.volume.rvol / self.body_in_atr.max(0.05) >= 1.4;
        pattern_if(
            "absorption",
            side,
            self.is_volume_high() && lower_wick >= 0.35 && close_location >= 0.45 && is_absorbed,
        )
    }

    /// High volume drove a wide bar that closed near its high.
    fn initiative(&self, side: MarketSide) -> Option<VolumePattern> {
        let bar = self.oriented_bar(side, 0);
        let CandleShape { body, close_location, .. } = CandleShape::of(&bar);
        let is_decisive = bar.close > bar.open && body >= 0.55 && close_location >= 0.7;
        pattern_if("initiative", side, self.is_volume_high() && self.range_in_atr >= 1.2 && is_decisive)
    }

    /// Extreme volume drove a wide bar that left a long upper wick and closed in its lower half.
    fn exhaustion(&self, side: MarketSide) -> Option<VolumePattern> {
        let CandleShape { upper_wick, close_location, .. } = CandleShape::of(&self.oriented_bar(side, 0));
        let VolumeStats { rvol, z_score, percentile, .. } = self.volume;
        let is_climax = (rvol >= 2.0 || z_score >= 2.2 || percentile >= 92.0) && self.range_in_atr >= 1.3;
        pattern_if("exhaustion", side.opposite(), is_climax && upper_wick >= 0.35 && close_location <= 0.5)
    }

    /// Recent bars have long lower wicks on average, and at least half of them rose. Distribution, the bearish
    /// form, needs at most 45% to have risen.
    fn accumulation(&self, side: MarketSide) -> Option<VolumePattern> {
        let shapes = || self.bars.iter().map(|bar| CandleShape::of(&side.orient_bar(bar)));
        let lower = shapes().map(|shape| shape.lower_wick).sum::<f64>() / ACCUMULATION_BARS as f64;
        let upper = shapes().map(|shape| shape.upper_wick).sum::<f64>() / ACCUMULATION_BARS as f64;
        let rising_pct =
            100 * self.bars.iter().filter(|bar| bar.close > bar.open).count() / ACCUMULATION_BARS;
        let fits = lower > 0.28 && lower > 1.3 * upper && side.pick(rising_pct >= 50, rising_pct <= 45);
        pattern_if(side.pick("accumulation", "distribution"), side, fits)
    }
}

fn pattern_if(name: &'static str, direction: MarketSide, fits: bool) -> Option<VolumePattern> {
    fits.then_some(VolumePattern { name, direction, level: None })
}
