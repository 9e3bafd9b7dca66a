//! The worst order in which a bar's prices could have come. It shows how much a result depends on the assumed path.
//!
//! A bar gives only its range, so price may have been anywhere in it at any time. Here price goes to the extreme
//! that hurts the position before every other move. So a stop comes before a target, a new position meets the whole
//! range, and a trailing stop is hit as early as the range allows.

use super::order::Trigger;
use super::units::{PriceSpan, Side, Ticks};
use super::{Account, Broker};

impl Broker {
    /// Whether the assumed path can affect this bar's fills: a stop is trailing, or the bar holds two events. Each
    /// end of `bounds` that the bar reaches is an event, and so is an earlier stop on this leg.
    #[inline]
    pub(super) fn path_matters(&mut self, bounds: PriceSpan, has_stopped: bool) -> bool {
        let bar = self.bar_span;
        let events =
            u8::from(bar.low <= bounds.low) + u8::from(bar.high >= bounds.high) + u8::from(has_stopped);
        events > 1 || self.book.bracket_bounds(self.terms.limit_excess).is_trailing
    }

    /// Like `travel_straight`, with a detour to the adverse extreme at the start and after each stop.
    #[cold]
    pub(super) fn travel_against_position(&mut self, target: Ticks, account: &mut Account) {
        let bar = self.bar_span;
        loop {
            if self.ledger.position != 0 {
                let adverse = if self.ledger.side() == Side::Long { bar.low } else { bar.high };
                self.travel_straight(adverse, account);
                self.move_to(adverse);
            }
            let bounds =
                self.book.trigger_bounds(self.terms.limit_excess).overlap(self.trailing_stop_out_levels(bar));
            if bounds.surrounds(target) {
                return;
            }
            self.stop_at_next_level(bounds, target, account);
        }
    }

    /// The first prices from which a return to the extreme of `bar` would hit a trailing stop.
    fn trailing_stop_out_levels(&self, bar: PriceSpan) -> PriceSpan {
        let trailing =
            self.book.brackets.iter().filter(|bracket| bracket.can_fire() && bracket.is_trailing());
        let levels = trailing.filter_map(|bracket| {
            let level = bar.mirror(bracket.side).low + bracket.levels.offset;
            (level > bracket.best_price).then(|| PriceSpan::below(level).mirror(bracket.side))
        });
        levels.fold(PriceSpan::ALL, PriceSpan::overlap)
    }

    /// Swaps the extremes of each bar in the path whose first extreme would fill a pending limit entry. The entry
    /// then fills after the favourable extreme, and cannot profit from it.
    pub(super) fn fill_limit_entries_late(&mut self) {
        let limits = self
            .book
            .orders
            .iter()
            .filter(|order| order.opens_lot && matches!(order.trigger, Trigger::Limit(_)));
        let bounds = limits
            .map(|order| order.trigger_bounds(self.terms.limit_excess))
            .fold(PriceSpan::ALL, PriceSpan::overlap);
        for start in 0..self.path.len() {
            if let [open, first, second, ..] = &mut self.path[start..]
                && open.jumps
                && !first.jumps
                && !bounds.surrounds(self.terms.tick.nearest(first.price))
            {
                std::mem::swap(&mut first.price, &mut second.price);
            }
        }
    }
}
