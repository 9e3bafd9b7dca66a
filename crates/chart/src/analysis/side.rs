//! Bullish and bearish sides, so that a rule and its mirror image are written once.

use pineforge_runtime::market::Bar;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MarketSide {
    Bullish,
    Bearish,
}

impl MarketSide {
    pub const BOTH: [Self; 2] = [Self::Bullish, Self::Bearish];

    pub fn opposite(self) -> Self {
        self.pick(Self::Bearish, Self::Bullish)
    }

    pub fn pick<T>(self, bullish: T, bearish: T) -> T {
        if self == Self::Bullish { bullish } else { bearish }
    }

    /// Negates the price for the bearish side, so that a higher result is always further in this direction.
    pub fn orient_price(self, price: f64) -> f64 {
        self.pick(price, -price)
    }

    /// Turns the bar upside down for the bearish side, as [`Self::orient_price`] does a price.
    pub fn orient_bar(self, bar: &Bar) -> Bar {
        self.pick(*bar, Bar { open: -bar.open, high: -bar.low, low: -bar.high, close: -bar.close, ..*bar })
    }

    /// Returns the bar's high for the bullish side, and its low for the bearish.
    pub fn extreme(self, bar: &Bar) -> f64 {
        self.pick(bar.high, bar.low)
    }

    pub fn is_beyond(self, price: f64, level: f64) -> bool {
        self.orient_price(price) > self.orient_price(level)
    }

    /// Whether `bars[at]` reaches strictly further in this direction than its neighbours on both sides.
    pub fn is_swing(self, bars: &[Bar], at: usize, bars_each_side: usize) -> bool {
        let is_passed = |other: &Bar| self.is_beyond(self.extreme(&bars[at]), self.extreme(other));
        at >= bars_each_side
            && at + bars_each_side < bars.len()
            && (1..=bars_each_side).all(|away| is_passed(&bars[at - away]) && is_passed(&bars[at + away]))
    }
}
