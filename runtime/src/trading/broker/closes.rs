//! Places the orders of `strategy.close` and `strategy.close_all`, and cancels orders.

use super::Broker;
use super::bracket::BracketState;
use super::calls::Close;
use super::order::{CloseTarget, Order, OrderKind, OrderLabel, Trigger};
use super::units::Qty;
use crate::base::site::SiteId;
use crate::base::value::Str;

impl Broker {
    /// `strategy.close`. `site` identifies the calling statement.
    #[inline]
    pub fn close(&mut self, call: &Close, site: SiteId) {
        let open = self.ledger.lots.qty_of(call.id);
        if open > 0 {
            self.place_close(call, site, open);
        }
    }

    /// `open` is the quantity of the lots that the call names.
    #[inline(never)]
    fn place_close(&mut self, call: &Close, site: SiteId, open: Qty) {
        if self.has_orders() {
            return self.place_close_among_orders(call, site, open);
        }
        let qty = self.terms.portion(open, call.qty, call.qty_percent).min(open);
        let order = self.close_order(OrderKind::Close, call, qty);
        self.add_order(Order { target: CloseTarget::Id(call.id), site, ..order }, None);
    }

    #[inline(never)]
    fn place_close_among_orders(&mut self, call: &Close, site: SiteId, open: Qty) {
        // In one run of the script, a later call replaces the order of the same statement in v6, or of the same id
        // in earlier versions.
        let by_statement = self.terms.settings.version >= 6;
        let earlier = self.book.orders.iter().position(|order| {
            order.label.kind == OrderKind::Close
                && if by_statement { order.site == site } else { order.label.id == call.id }
        });
        let unclaimed = open - self.pending_close_qty(call.id);
        let qty = match (by_statement, earlier) {
            (true, Some(_)) => self.terms.portion(open, call.qty, call.qty_percent).min(open),
            (true, None) => self.terms.portion(open, call.qty, call.qty_percent).min(unclaimed),
            (false, _) => self.terms.portion(unclaimed, call.qty, call.qty_percent).min(unclaimed),
        };
        let qty = qty.min(self.closable_qty());
        if qty > 0 {
            let target = earlier.map_or(CloseTarget::Id(call.id), |index| self.book.orders[index].target);
            let order = self.close_order(OrderKind::Close, call, qty);
            self.add_order(Order { target, site, ..order }, earlier);
        }
    }

    /// `strategy.close_all`.
    pub fn close_all(&mut self, call: &Close) {
        let qty = self.closable_qty();
        if qty > 0 {
            let order = self.close_order(OrderKind::CloseAll, call, qty);
            self.add_order(order, None);
        }
    }

    /// Returns the part of the position that pending market orders leave to be closed. It is negative if they will
    /// reverse the position.
    #[inline]
    fn closable_qty(&self) -> Qty {
        self.ledger.side().signed(self.projected_position()).min(self.ledger.position.abs())
    }

    #[inline(always)]
    fn close_order(&mut self, kind: OrderKind, call: &Close, qty: Qty) -> Order {
        let label = OrderLabel { kind, id: call.id, comment: call.comment };
        let alert = (!call.disable_alert).then_some(call.alert_message);
        self.fills_at_close |= call.immediately;
        Order {
            trigger: if call.immediately { Trigger::Immediate } else { Trigger::Market },
            sequence: self.book.next_sequence(),
            ..Order::closing(label, self.ledger.side().opposite(), qty, alert)
        }
    }

    /// `strategy.cancel`.
    #[inline]
    pub fn cancel(&mut self, id: Str) {
        if !(self.book.orders.is_empty() && self.book.templates.is_empty()) {
            self.cancel_in_book(id);
        }
    }

    fn cancel_in_book(&mut self, id: Str) {
        self.book.remove_by_id(id);
        if self.book.templates.iter().any(|template| template.exit.id == id) {
            self.cancel_exit(id);
        }
    }

    /// Removes the exit `id`. Its fired brackets stay, so that it cannot fire on the same lot twice.
    #[inline(never)]
    fn cancel_exit(&mut self, id: Str) {
        self.book.templates.retain(|template| template.exit.id != id);
        self.book.brackets.retain(|bracket| bracket.id != id || bracket.state == BracketState::Fired);
        self.book.revision += 1;
        self.book.known_bounds = None;
    }

    /// `strategy.cancel_all`. The broker's own orders cannot be cancelled.
    pub fn cancel_all(&mut self) {
        self.book.orders.retain(|order| order.label.kind.is_forced());
        self.book.templates.clear();
        self.book.brackets.retain(|bracket| bracket.state == BracketState::Fired);
        self.book.known_bounds = None;
    }
}
