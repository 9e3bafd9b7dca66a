//! The fast path for the commonest fills: a market order or two at a bar's open, with no exits or risk rules about.
//!
//! There is then little to choose, and nothing that a fill could set off but a margin call.

use super::book::TriggerHit;
use super::fills::OrderFill;
use super::order::Order;
use super::units::{PriceSpan, is_clearly_covered};
use super::{Account, Broker};
use crate::base::market::Bar;

impl Broker {
    /// Does what `walk_from_close` does, by the fast path if that applies.
    #[inline(always)]
    pub(super) fn fill_open_and_walk(&mut self, bar: &Bar, account: &mut Account) {
        let is_plain = || {
            !self.book.has_exits()
                && self.margin_call.is_none()
                && !self.risk.can_halt
                && self.journal.alerts.is_none()
        };
        let rank = |order: &Order| TriggerHit::Market.rank(order.side, order.sequence);
        match &self.book.orders[..] {
            [only] if only.is_market() && is_plain() => {}
            [first, second] if first.is_market() && second.is_market() && is_plain() => {
                if rank(first) < rank(second) {
                    self.book.orders.swap(0, 1);
                }
            }
            _ => return self.walk_from_close(bar, account),
        }
        self.fill_market_orders(bar, account);
    }

    /// Fills the book's orders, last first. It leaves any doubtful one to `walk_from_close`.
    #[inline(never)]
    fn fill_market_orders(&mut self, bar: &Bar, account: &mut Account) {
        let ([.., order], terms) = (&self.book.orders[..], &self.terms) else { return };
        let (side, funding) = (order.side, order.funding);
        let open = terms.tick.nearest(bar.open);
        let (quote, price) = (open * terms.tick.step, terms.slipped(side, open));
        if (funding.qty > 0
            && !is_clearly_covered(funding.equity, terms.required_margin(side, funding.qty, price)))
            || order.is_reduce_only()
        {
            return self.walk_from_close(bar, account);
        }
        let fee = terms.fee_per_lot_step(order.qty, price);
        let &Order { label, side, qty, target, hash_bucket, .. } = order;
        let fill = OrderFill { label, side, qty, price, target, hash_bucket, alert: None };
        let visited = || terms.in_ticks(self.idle_band.visited().including(quote));
        self.ledger.book_fill(&fill, fee, self.bar_index, visited, terms, account);
        self.book.orders.pop();
        self.idle_band.restart_at(quote);
        if self.has_orders() {
            return self.fill_market_orders(bar, account);
        }
        self.idle_band.set_band(self.prices_with_margin(account), terms.tick.step);
        // A bar inside the band has no margin call, not even at its open.
        if !self.idle_band.try_skip(PriceSpan::of(bar), bar.close) {
            self.check_at_current_price(false, account);
            self.leave_open(bar, account);
        }
    }
}
