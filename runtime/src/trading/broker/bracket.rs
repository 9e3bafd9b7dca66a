//! The exit orders that `strategy.exit` puts on each lot.

use super::calls::Exit;
use super::lots::Lot;
use super::terms::TradingTerms;
use super::units::{PriceSpan, Qty, Side, Ticks, finite, higher, lower, round_down, round_up};
use crate::base::value::Str;

/// The latest `strategy.exit` call with one exit id and one `from_entry`.
#[derive(Clone, Copy, Debug)]
pub struct ExitTemplate {
    pub exit: Exit,
    /// Whether the template has yet to meet a lot. Until it does, it survives having no open lot.
    pub awaits_entry: bool,
    /// The book's revision when the template was last applied.
    pub revision: u64,
    /// The length of the book's `reduced_lots` when the template was last applied.
    pub reductions: usize,
    /// The number of its brackets that can fire.
    pub armed: usize,
    /// The levels of all its brackets, if it has met a lot and its exit names only prices.
    pub shared: Option<SharedLevels>,
}

/// The levels that the brackets of one template have in common. Moving them takes no pass over the brackets.
#[derive(Clone, Copy, Debug)]
pub struct SharedLevels {
    /// The side of the lots.
    pub side: Side,
    pub levels: BracketLevels,
    /// The book's last sequence number when the levels moved, until `settle_brackets` has told the brackets.
    pub moved_after: Option<u64>,
}

impl SharedLevels {
    /// Returns the prices between which none of the brackets fires.
    #[inline]
    pub fn bounds(&self, limit_excess: Ticks) -> PriceSpan {
        PriceSpan::new(self.levels.stop, self.levels.limit + limit_excess).mirror(self.side)
    }
}

/// The triggers of a bracket, mirrored by its lot's side so that each reads as for a long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BracketLevels {
    pub limit: Ticks,
    pub stop: Ticks,
    /// The level at which the trailing stop starts.
    pub activation: Ticks,
    /// The distance of the trailing stop behind the best price.
    pub offset: Ticks,
}

impl BracketLevels {
    pub const NONE: Self =
        Self { limit: f64::INFINITY, stop: f64::NEG_INFINITY, activation: f64::INFINITY, offset: 0.0 };

    /// Returns the levels of `exit` on a lot opened at `entry`. Given both a price and a distance, v6 takes the
    /// nearer level, and earlier versions take the price.
    #[inline(always)]
    pub fn new(exit: &Exit, side: Side, entry: Ticks, terms: &TradingTerms) -> Self {
        let (entry, per_unit) = (side.mirror(entry), side.mirror(terms.tick.steps(1.0)));
        // Computes a level above the entry, rounded up. A stop lies below, so its inputs and its result are
        // negated.
        let level = |price: f64, distance: f64| {
            let (price, distance) = (finite(price), finite(distance));
            let nearer_counts = terms.settings.version >= 6 || price.is_nan();
            level_above(if nearer_counts { price.min(distance) } else { price })
        };
        let limit = level(exit.limit * per_unit, entry + exit.profit);
        let stop = -level(-exit.stop * per_unit, exit.loss - entry);
        if exit.trail_price.is_nan() && exit.trail_points.is_nan() {
            return Self { limit, stop, ..Self::NONE };
        }
        let activation = level(exit.trail_price * per_unit, entry + exit.trail_points);
        if exit.trail_offset.is_finite() {
            Self { limit, stop, activation, offset: round_down(exit.trail_offset.abs()) }
        } else if limit.is_finite() || stop.is_finite() {
            Self { limit, stop, activation, offset: 0.0 }
        } else {
            Self::NONE
        }
    }

    /// Like `new`, for an exit that names only prices.
    #[inline(always)]
    pub fn of_prices(exit: &Exit, side: Side, terms: &TradingTerms) -> Self {
        let per_unit = side.mirror(terms.tick.steps(1.0));
        let [limit, stop] = [exit.limit, -exit.stop].map(|price| level_above(finite(price * per_unit)));
        Self { limit, stop: -stop, ..Self::NONE }
    }
}

/// Rounds a level up. One that is not set lies infinitely far above.
#[inline(always)]
fn level_above(level: f64) -> Ticks {
    // `lower(level, INFINITY)` would compile to a comparison that valgrind 3.19 gets wrong for NaN.
    if level.is_nan() { f64::INFINITY } else { round_up(level) }
}

/// The trigger of a bracket that fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    Profit,
    Loss,
    Trailing,
}

impl ExitReason {
    pub const COUNT: usize = 3;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BracketState {
    Working,
    /// The bracket cannot fire, because a reversal or a margin call was refused at its fill.
    Suspended,
    /// The bracket has filled, or its lot has closed. It is kept so that its exit id cannot fire on the lot again.
    Fired,
}

/// The target, stop and trailing stop of one exit on one lot.
#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    /// The exit's id. Together with `from_entry`, it identifies the template.
    pub id: Str,
    pub from_entry: Str,
    /// The serial number of the lot.
    pub lot: u32,
    pub hash_bucket: u8,
    /// The side of the lot, which is opposite to that of the bracket's fill.
    pub side: Side,
    /// The entry price of the lot.
    pub entry: Ticks,
    pub state: BracketState,
    pub sequence: u64,
    /// The quantity that the exit asked for.
    pub requested_qty: Qty,
    /// The quantity that the bracket will close: its request, capped at what earlier brackets leave of the lot.
    pub reserved_qty: Qty,
    pub levels: BracketLevels,
    /// The best mirrored price since the trailing stop became active.
    pub best_price: Ticks,
}

impl Bracket {
    const NOT_TRAILING: Ticks = f64::NEG_INFINITY;

    /// A bracket that has no triggers yet.
    #[inline]
    pub fn new(id: Str, lot: &Lot, side: Side) -> Self {
        Self {
            id,
            from_entry: Str::NA,
            lot: lot.serial,
            hash_bucket: lot.hash_bucket,
            side,
            entry: lot.price(),
            state: BracketState::Working,
            sequence: 0,
            requested_qty: 0,
            reserved_qty: 0,
            levels: BracketLevels::NONE,
            best_price: Self::NOT_TRAILING,
        }
    }

    #[inline]
    pub fn belongs_to(&self, exit: &Exit) -> bool {
        (self.id, self.from_entry) == (exit.id, exit.from_entry)
    }

    /// Replaces the levels. A trailing stop with a new activation level restarts from `price`.
    #[inline]
    pub fn set_levels(&mut self, levels: BracketLevels, price: Ticks) {
        if levels.activation != self.levels.activation {
            self.best_price = Self::NOT_TRAILING;
        }
        self.levels = levels;
        self.track_price(price);
    }

    #[inline]
    pub fn mark_fired(&mut self) {
        *self = Self {
            state: BracketState::Fired,
            requested_qty: 0,
            reserved_qty: 0,
            levels: BracketLevels::NONE,
            ..*self
        };
        self.best_price = Self::NOT_TRAILING;
    }

    #[inline]
    pub fn can_fire(&self) -> bool {
        self.state == BracketState::Working && self.reserved_qty > 0
    }

    #[inline]
    pub fn is_trailing(&self) -> bool {
        self.best_price > Self::NOT_TRAILING
    }

    /// Starts or advances the trailing stop if `price` is at or past the activation level.
    #[inline]
    pub fn track_price(&mut self, price: Ticks) {
        let price = self.side.mirror(price);
        if price >= self.levels.activation {
            self.best_price = higher(price, self.best_price);
        }
    }

    /// The nearer of the fixed stop and the trailing one.
    #[inline]
    pub fn stop(&self) -> (Ticks, ExitReason) {
        let trailing = self.best_price - self.levels.offset;
        if trailing > self.levels.stop {
            (trailing, ExitReason::Trailing)
        } else {
            (self.levels.stop, ExitReason::Loss)
        }
    }

    /// Returns the prices between which the bracket neither fires nor starts to trail.
    #[inline]
    pub fn trigger_bounds(&self, limit_excess: Ticks) -> PriceSpan {
        self.bounds(limit_excess, f64::INFINITY)
    }

    /// Returns the prices between which the bracket does not change at all. One tick past the best price would move
    /// its trailing stop.
    #[inline]
    pub fn idle_bounds(&self, limit_excess: Ticks) -> PriceSpan {
        self.bounds(limit_excess, self.best_price + 1.0)
    }

    #[inline(always)]
    fn bounds(&self, limit_excess: Ticks, trailing_bound: Ticks) -> PriceSpan {
        let high = if self.is_trailing() { trailing_bound } else { self.levels.activation };
        let span = if self.can_fire() {
            PriceSpan::new(self.stop().0, lower(self.levels.limit + limit_excess, high))
        } else {
            PriceSpan::below(high)
        };
        span.mirror(self.side)
    }
}
