//! The broker counts prices in ticks and quantities in lot steps, so that neither ever drifts.

use serde::{Deserialize, Serialize};

use crate::base::market::Bar;

/// A price as a whole number of ticks. Being a float, it is infinite for a level that is not set.
pub type Ticks = f64;

/// A quantity in lot steps.
pub type Qty = i64;

/// The largest order or position. A few of them still add up within a [`Qty`].
pub const MAX_QTY: Qty = 1 << 60;

/// The side of a position, or of an order: long buys and short sells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    #[default]
    Long = 1,
    Short = -1,
}

impl Side {
    /// The side of a signed position.
    #[inline]
    pub(super) fn of(position: Qty) -> Self {
        if position < 0 { Self::Short } else { Self::Long }
    }

    #[inline]
    pub(super) fn opposite(self) -> Self {
        if self == Self::Long { Self::Short } else { Self::Long }
    }

    /// Negates prices for a short, so that a rule written for a long serves both.
    #[inline]
    pub(super) fn mirror(self, price: f64) -> f64 {
        f64::from(self as i8) * price
    }

    #[inline]
    pub(super) fn signed(self, qty: Qty) -> Qty {
        self as Qty * qty
    }
}

/// The multiples of a decimal step: a tick, or a lot step.
#[derive(Clone, Copy, Debug)]
pub struct StepGrid {
    pub step: f64,
    per_unit: f64,
    /// The step is `numerator / denominator`, both whole, so that multiples come out as decimals.
    numerator: f64,
    denominator: f64,
}

impl StepGrid {
    pub fn new(step: f64) -> Self {
        let is_whole = |scaled: f64| (scaled - scaled.round()).abs() <= scaled * 1e-12;
        let (numerator, denominator) = POWERS_OF_TEN
            .iter()
            .find(|&&power| is_whole(step * power))
            .map_or((step, 1.0), |&power| ((step * power).round(), power));
        Self { step, per_unit: denominator / numerator, numerator, denominator }
    }

    /// Returns the size of `count` steps.
    #[inline]
    pub fn value(&self, count: f64) -> f64 {
        count * self.numerator / self.denominator
    }

    /// Converts `value` to steps, keeping the fraction.
    #[inline]
    pub fn steps(&self, value: f64) -> f64 {
        value * self.per_unit
    }

    /// Rounds `value` to whole steps. It divides as TradingView does, since multiplying by the inverse rounds some
    /// half steps the other way.
    #[inline]
    pub fn nearest(&self, value: f64) -> f64 {
        (value / self.step + 0.5).floor()
    }

    /// The whole steps in the decimal that `value` stands for, up to `MAX_QTY`: 0.3 holds three steps of 0.1.
    #[inline]
    pub fn floor(&self, value: f64) -> Qty {
        // Float error matters only close to a whole step, so most values need no division.
        let steps = self.steps(value);
        if (steps - steps.floor() - 0.5).abs() < 0.499 && steps.abs() < 1e11 {
            // Adding `SHIFT` puts a small whole number in the low bits, without the range checks of a cast.
            const SHIFT: f64 = (3_u64 << 51) as f64;
            (steps.floor() + SHIFT).to_bits() as Qty - SHIFT.to_bits() as Qty
        } else {
            self.floor_by_division(value)
        }
    }

    #[inline]
    pub(super) fn floor_by_division(&self, value: f64) -> Qty {
        let count = self.nearest(value);
        ((if self.value(count) > value { count - 1.0 } else { count }) as Qty).min(MAX_QTY)
    }
}

/// A level within this many ticks of a tick is on it. Otherwise float error could round `high + syminfo.mintick` to
/// two ticks above the high.
const TICK_TOLERANCE: f64 = 1e-4;

#[inline]
pub fn round_up(level: f64) -> Ticks {
    (level - TICK_TOLERANCE).ceil()
}

#[inline]
pub fn round_down(level: f64) -> Ticks {
    (level + TICK_TOLERANCE).floor()
}

const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// An upper bound on the relative change from applying [`round_money`] twice.
pub const MONEY_ROUNDING: f64 = 2e-9;

/// Whether `equity` covers `margin` however either is rounded. If not, the caller must make the exact check.
#[inline]
pub fn is_clearly_covered(equity: f64, margin: f64) -> bool {
    margin * (1.0 + MONEY_ROUNDING) <= equity || margin <= 0.0
}

/// Rounds half up to ten significant digits, as TradingView does money, but to 15 decimals at most.
#[inline]
pub fn round_money(amount: f64) -> f64 {
    let whole_digits = POWERS_OF_TEN.iter().take_while(|&&power| power <= amount).count();
    let leading_zeros = POWERS_OF_TEN[1..6].iter().take_while(|&&power| amount * power < 1.0).count();
    match (10 + leading_zeros).checked_sub(whole_digits) {
        Some(decimals) => (amount * POWERS_OF_TEN[decimals] + 0.5).floor() / POWERS_OF_TEN[decimals],
        None => {
            let unit = POWERS_OF_TEN[whole_digits - 10];
            (amount / unit + 0.5).floor() * unit
        }
    }
}

/// Like `f64::max`, in one instruction. Gives `b` if either is NaN.
#[inline]
pub fn higher(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Like `f64::min`, in one instruction. Gives `b` if either is NaN.
#[inline]
pub fn lower(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// Turns an infinity, which is na to Pine, into NaN. [`lower`] and [`higher`] ignore NaN as their first argument.
#[inline]
pub fn finite(number: f64) -> f64 {
    number + number * 0.0
}

/// A range of prices, or of levels in ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PriceSpan {
    pub low: f64,
    pub high: f64,
}

impl PriceSpan {
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub const EMPTY: Self = Self::new(f64::INFINITY, f64::NEG_INFINITY);

    #[inline]
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    #[inline]
    pub fn at(price: f64) -> Self {
        Self::new(price, price)
    }

    #[inline]
    pub fn of(bar: &Bar) -> Self {
        Self::new(bar.low, bar.high)
    }

    #[inline]
    pub fn below(high: f64) -> Self {
        Self::new(f64::NEG_INFINITY, high)
    }

    #[inline]
    pub fn above(low: f64) -> Self {
        Self::new(low, f64::INFINITY)
    }

    /// Whether `price` lies strictly between the two ends.
    #[inline]
    pub fn surrounds(self, price: f64) -> bool {
        price < self.high && price > self.low
    }

    #[inline]
    pub fn including(self, price: f64) -> Self {
        Self::new(lower(price, self.low), higher(price, self.high))
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self::new(lower(other.low, self.low), higher(other.high, self.high))
    }

    #[inline]
    pub fn overlap(self, other: Self) -> Self {
        Self::new(higher(other.low, self.low), lower(other.high, self.high))
    }

    #[inline]
    pub fn mirror(self, side: Side) -> Self {
        if side == Side::Long { self } else { Self::new(-self.high, -self.low) }
    }
}
