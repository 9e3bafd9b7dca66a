//! Up and down, so that a rule and its mirror image are written once.

use pineforge_runtime::market::Bar;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Bullish,
    Bearish,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Bullish, Self::Bearish];

    pub fn opposite(self) -> Self {
        self.pick(Self::Bearish, Self::Bullish)
    }

    pub fn pick<T>(self, bullish: T, bearish: T) -> T {
        if self == Self::Bullish { bullish } else { bearish }
    }

    /// The price on a chart that is turned so that this side is up.
    pub fn price(self, price: f64) -> f64 {
        self.pick(price, -price)
    }

    /// The bar on such a chart.
    pub fn bar(self, bar: &Bar) -> Bar {
        self.pick(*bar, Bar { open: -bar.open, high: -bar.low, low: -bar.high, close: -bar.close, ..*bar })
    }

    /// The high, or the low.
    pub fn extreme(self, bar: &Bar) -> f64 {
        self.pick(bar.high, bar.low)
    }

    pub fn is_beyond(self, price: f64, level: f64) -> bool {
        self.price(price) > self.price(level)
    }

    /// Whether `bars[at]` reaches strictly further than the `reach` bars on each side of it.
    pub fn is_swing(self, bars: &[Bar], at: usize, reach: usize) -> bool {
        let is_passed = |other: &Bar| self.is_beyond(self.extreme(&bars[at]), self.extreme(other));
        at >= reach
            && at + reach < bars.len()
            && (1..=reach).all(|away| is_passed(&bars[at - away]) && is_passed(&bars[at + away]))
    }
}
