//! Placing `strategy.close` and `strategy.close_all`, and cancelling.

use super::Broker;
use super::bracket::State;
use super::calls::Close;
use super::order::{CloseTarget, Kind, Label, Order, Trigger};
use super::units::Qty;
use crate::base::site::SiteId;
use crate::base::value::Str;

impl Broker {
    /// `strategy.close`. `site` tells its statement from the script's others.
    pub fn close(&mut self, call: &Close, site: SiteId) {
        let open: Qty = self.ledger.lots.iter().filter(|lot| lot.id == call.id).map(|lot| lot.qty).sum();
        if open == 0 {
            return;
        }
        // A statement places one order a run. Before v6, so does an id.
        let by_statement = self.terms.settings.version >= 6;
        let earlier = self.book.orders.iter().position(|order| {
            order.label.kind == Kind::Close
                && if by_statement { order.site == site } else { order.label.id == call.id }
        });
        let unclaimed = open - self.closing(call.id);
        let qty = match (by_statement, earlier) {
            (true, Some(_)) => self.terms.portion(open, call.qty, call.qty_percent).min(open),
            (true, None) => self.terms.portion(open, call.qty, call.qty_percent).min(unclaimed),
            (false, _) => self.terms.portion(unclaimed, call.qty, call.qty_percent).min(unclaimed),
        };
        let qty = qty.min(self.closable());
        if qty > 0 {
            let target = earlier.map_or(CloseTarget::Id(call.id), |place| self.book.orders[place].target);
            let order = self.close_order(Kind::Close, call, qty);
            self.add(Order { target, site, ..order }, earlier);
        }
    }

    /// `strategy.close_all`.
    pub fn close_all(&mut self, call: &Close) {
        let qty = self.closable();
        if qty > 0 {
            let order = self.close_order(Kind::CloseAll, call, qty);
            self.add(order, None);
        }
    }

    /// How much of the position the market orders in the book leave for a close.
    #[inline]
    fn closable(&self) -> Qty {
        self.ledger.side().signed(self.projected_position()).min(self.ledger.position.abs())
    }

    #[inline]
    fn close_order(&mut self, kind: Kind, call: &Close, qty: Qty) -> Order {
        let label = Label { kind, id: call.id, comment: call.comment };
        let alert = (!call.disable_alert).then_some(call.alert_message);
        self.fills_at_close |= call.immediately;
        Order {
            trigger: if call.immediately { Trigger::Immediate } else { Trigger::Market },
            number: self.book.next_number(),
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
        self.book.remove(self.book.named(id));
        if self.book.templates.iter().any(|template| template.exit.id == id) {
            self.cancel_exit(id);
        }
    }

    #[inline(never)]
    fn cancel_exit(&mut self, id: Str) {
        self.book.templates.retain(|template| template.exit.id != id);
        self.book.brackets.retain(|bracket| bracket.id != id || bracket.state == State::Fired);
        self.book.revision += 1;
    }

    /// `strategy.cancel_all`.
    pub fn cancel_all(&mut self) {
        self.book.orders.retain(|order| order.label.kind.is_forced());
        self.book.templates.clear();
        self.book.brackets.retain(|bracket| bracket.state == State::Fired);
    }
}
