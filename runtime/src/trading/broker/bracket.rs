//! The exit orders that `strategy.exit` puts on each lot.

use super::calls::Exit;
use super::ledger::Lot;
use super::terms::Terms;
use super::units::{Qty, Side, Span, Ticks, finite, higher, lower, round_down, round_up};
use crate::base::value::Str;

/// The latest call of one exit id on one `from_entry`.
#[derive(Clone, Copy, Debug)]
pub struct Template {
    pub exit: Exit,
    /// It has had no lot yet, and so does not end for want of one.
    pub waiting: bool,
    /// The book's revision when it was last applied.
    pub revision: u64,
}

/// The triggers of a bracket, mirrored by its lot's side so that each reads as for a long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    pub limit: Ticks,
    pub stop: Ticks,
    pub activation: Ticks,
    pub offset: Ticks,
}

impl Levels {
    pub const NONE: Self =
        Self { limit: f64::INFINITY, stop: f64::NEG_INFINITY, activation: f64::INFINITY, offset: 0.0 };

    #[inline(always)]
    pub fn new(exit: &Exit, side: Side, entry: Ticks, terms: &Terms) -> Self {
        let (entry, per_unit) = (side.mirror(entry), side.mirror(terms.tick.steps(1.0)));
        // The level that a price or a distance sets above the entry. A stop is one, mirrored once more.
        let level = |price: f64, distance: f64| {
            let (price, distance) = (finite(price), finite(distance));
            let nearer_counts = terms.settings.version >= 6 || price.is_nan();
            round_up(if nearer_counts { lower(price, lower(distance, f64::INFINITY)) } else { price })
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
}

/// Which trigger of a bracket fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Profit,
    Loss,
    Trailing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Working,
    /// Out of action since a reversal or a margin call was refused at its fill.
    Suspended,
    /// Kept so that its exit id cannot fire on the lot again.
    Fired,
}

#[derive(Clone, Copy, Debug)]
pub struct Bracket {
    /// With `from_entry`, names its template.
    pub id: Str,
    pub from_entry: Str,
    pub lot: u32,
    pub slot: u8,
    /// The side and the price of its lot.
    pub side: Side,
    pub entry: Ticks,
    pub state: State,
    pub number: u64,
    pub request: Qty,
    /// The part of its lot that it holds.
    pub share: Qty,
    pub levels: Levels,
    /// The best mirrored price since the trailing stop became active.
    pub best: Ticks,
}

impl Bracket {
    const DORMANT: Ticks = f64::NEG_INFINITY;

    /// A bracket that has no triggers yet.
    #[inline]
    pub fn new(id: Str, lot: &Lot, side: Side) -> Self {
        Self {
            id,
            from_entry: Str::NA,
            lot: lot.serial,
            slot: lot.slot,
            side,
            entry: lot.price,
            state: State::Working,
            number: 0,
            request: 0,
            share: 0,
            levels: Levels::NONE,
            best: Self::DORMANT,
        }
    }

    /// A trailing stop with a new activation level starts afresh from `price`.
    #[inline]
    pub fn set_levels(&mut self, levels: Levels, price: Ticks) {
        if levels.activation != self.levels.activation {
            self.best = Self::DORMANT;
        }
        self.levels = levels;
        self.follow(price);
    }

    pub fn retire(&mut self) {
        *self = Self { state: State::Fired, request: 0, share: 0, levels: Levels::NONE, ..*self };
        self.best = Self::DORMANT;
    }

    #[inline]
    pub fn can_fire(&self) -> bool {
        self.state == State::Working && self.share > 0
    }

    #[inline]
    pub fn is_trailing(&self) -> bool {
        self.best > Self::DORMANT
    }

    /// Lets the trailing stop see `price`.
    #[inline]
    pub fn follow(&mut self, price: Ticks) {
        let price = self.side.mirror(price);
        if price >= self.levels.activation {
            self.best = higher(price, self.best);
        }
    }

    /// The nearer of the fixed stop and the trailing one.
    #[inline]
    pub fn stop(&self) -> (Ticks, Cause) {
        let trailing = self.best - self.levels.offset;
        if trailing > self.levels.stop {
            (trailing, Cause::Trailing)
        } else {
            (self.levels.stop, Cause::Loss)
        }
    }

    /// The prices between which it neither fires nor starts to trail.
    #[inline]
    pub fn gates(&self, limit_excess: Ticks) -> Span {
        self.span(limit_excess, f64::INFINITY)
    }

    /// The prices between which nothing about it changes, its trailing stop included.
    #[inline]
    pub fn calm(&self, limit_excess: Ticks) -> Span {
        self.span(limit_excess, self.best + 1.0)
    }

    #[inline(always)]
    fn span(&self, limit_excess: Ticks, trailing_gate: Ticks) -> Span {
        let high = if self.is_trailing() { trailing_gate } else { self.levels.activation };
        let span = if self.can_fire() {
            Span::new(self.stop().0, lower(self.levels.limit + limit_excess, high))
        } else {
            Span::below(high)
        };
        span.mirror(self.side)
    }
}
