//! The worst order in which a bar's prices can have come, for telling how much rests on the assumed one.
//!
//! A bar gives only its range, so price may have been anywhere in it at any time. Here it goes to the
//! extreme that hurts the position before every other move. So a stop comes before a target, a new
//! position meets the whole range, and a trailing stop is shaken out as early as the range allows.

use super::order::Trigger;
use super::units::{Side, Span, Ticks};
use super::{Account, Broker};

impl Broker {
    /// Whether the bar holds two things that can happen, so that their order is only assumed.
    #[inline]
    pub(super) fn path_matters(&self, gates: Span, has_stopped: bool) -> bool {
        let bar = self.terms.in_ticks(self.bar_span);
        let events =
            u8::from(bar.low <= gates.low) + u8::from(bar.high >= gates.high) + u8::from(has_stopped);
        events > 1 || self.book.brackets.iter().any(|bracket| bracket.is_trailing())
    }

    /// Like `travel_straight`, with a detour to the adverse extreme at the start and after each stop.
    #[cold]
    pub(super) fn travel_against_position(&mut self, target: Ticks, account: &mut Account) {
        let bar = self.terms.in_ticks(self.bar_span);
        loop {
            if self.ledger.position != 0 {
                let adverse = if self.ledger.side() == Side::Long { bar.low } else { bar.high };
                self.travel_straight(adverse, account);
                self.move_to(adverse);
            }
            let gates = self.book.gates(self.terms.limit_excess).overlap(self.shake_out_levels(bar));
            if gates.surrounds(target) {
                return;
            }
            self.stop_at_gate(gates, target, account);
        }
    }

    /// The first prices from which a return to the extreme of `bar` would hit a trailing stop.
    fn shake_out_levels(&self, bar: Span) -> Span {
        let trailing =
            self.book.brackets.iter().filter(|bracket| bracket.can_fire() && bracket.is_trailing());
        let levels = trailing.filter_map(|bracket| {
            let level = bar.mirror(bracket.side).low + bracket.levels.offset;
            (level > bracket.best).then(|| Span::below(level).mirror(bracket.side))
        });
        levels.fold(Span::ALL, Span::overlap)
    }

    /// Puts first, in each bar of the path, the extreme that a waiting limit entry would profit from.
    pub(super) fn fill_limit_entries_late(&mut self) {
        let limits =
            self.book.orders.iter().filter(|order| order.opens && matches!(order.trigger, Trigger::Limit(_)));
        let gates = limits.map(|order| order.gates(self.terms.limit_excess)).fold(Span::ALL, Span::overlap);
        for start in 0..self.path.len() {
            if let [open, first, second, ..] = &mut self.path[start..]
                && open.jumps
                && !first.jumps
                && !gates.surrounds(self.terms.tick.nearest(first.price))
            {
                std::mem::swap(&mut first.price, &mut second.price);
            }
        }
    }
}
