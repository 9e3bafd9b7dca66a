//! Carrying out the orders that the book finds executable.

use super::book::{Moment, Source, triggered};
use super::bracket::{Bracket, Cause, State};
use super::ledger::Execution;
use super::order::{CloseTarget, Kind, Label, Oca, Order};
use super::units::{MOST_QTY, Qty, Side, Span, Ticks};
use super::{Account, Broker, Refusal};
use crate::base::value::Str;

#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub label: Label,
    pub side: Side,
    pub qty: Qty,
    pub price: Ticks,
    pub target: CloseTarget,
    pub slot: u8,
    pub alert: Option<Str>,
}

impl Broker {
    /// Fills all that can fill where price stands, choosing again after each fill.
    #[inline]
    pub(super) fn settle(&mut self, moment: Moment, account: &mut Account) {
        while !self.book.is_empty() && self.fill_next(moment, account) {}
        if self.risk.can_halt && self.test_filled_orders() {
            self.fill_next(moment, account);
        }
    }

    /// Says whether there was an order to fill.
    fn fill_next(&mut self, moment: Moment, account: &mut Account) -> bool {
        let price = self.price();
        let Some(found) = self.book.next_match(price, moment, self.terms.limit_excess) else {
            return false;
        };
        let price = found.limit_price.unwrap_or(self.terms.slipped(found.side, price));
        match found.source {
            Source::Order(place) => {
                let order = self.book.orders.swap_remove(place);
                self.fill_order(&order, price, account);
            }
            Source::Bracket(place, cause) => self.fill_bracket(place, cause, price, moment, account),
        }
        true
    }

    #[inline]
    fn fill_order(&mut self, order: &Order, price: Ticks, account: &mut Account) {
        let &Order { label, side, target, slot, alert, .. } = order;
        let held = self.ledger.held(side.opposite());
        let qty = if order.is_reduce_only() { order.qty.min(held) } else { order.qty };
        if !self.terms.affords(order.funding.equity, side, order.funding.qty, price) {
            self.refuse_at_fill(order);
        } else if qty > 0 {
            if !order.is_market() && !self.book.brackets.is_empty() && (1..qty).contains(&held) {
                self.release_triggered_brackets();
            }
            self.execute(&Fill { label, side, qty, price, target, slot, alert }, account);
            if order.oca != Oca::None {
                self.book.notify(order.oca, qty, None);
            }
        }
    }

    /// A reversal that fails suspends the old position's brackets.
    #[cold]
    fn refuse_at_fill(&mut self, order: &Order) {
        self.refuse(order.label.id, Refusal::MarginAtFill);
        if order.label.kind == Kind::Entry && self.ledger.held(order.side.opposite()) > 0 {
            self.change_brackets(State::Working, State::Suspended);
        }
    }

    pub(super) fn change_brackets(&mut self, from: State, to: State) {
        for bracket in self.book.brackets.iter_mut().filter(|bracket| bracket.state == from) {
            bracket.state = to;
        }
        self.book.revision += 1;
    }

    /// A bracket that triggers together with a reversing stop or limit cannot be recalled. It becomes
    /// a plain order, which outlives its lot and adds to the new position.
    #[inline(never)]
    fn release_triggered_brackets(&mut self) {
        for place in 0..self.book.brackets.len() {
            let bracket = self.book.brackets[place];
            if let Some((cause, trigger)) = triggered(&bracket, self.price(), self.terms.limit_excess) {
                let order = self.take_bracket(place, cause);
                self.book.orders.push(Order { trigger, number: bracket.number, opens: true, ..order });
            }
        }
    }

    #[inline(never)]
    fn fill_bracket(
        &mut self,
        place: usize,
        cause: Cause,
        price: Ticks,
        moment: Moment,
        account: &mut Account,
    ) {
        let Bracket { side, levels, .. } = self.book.brackets[place];
        let bar = self.terms.in_ticks(self.bar_span).mirror(side);
        if moment == Moment::Midway && bar.low <= levels.stop && bar.high >= levels.limit {
            self.journal.ambiguous_exits += 1;
        }
        let Order { label, side, qty, target, slot, alert, oca, .. } = self.take_bracket(place, cause);
        self.execute(&Fill { label, side, qty, price, target, slot, alert }, account);
        if oca != Oca::None {
            self.book.notify(oca, qty, Some(label.id));
        }
    }

    /// Retires a bracket that has fired, and returns the order that it stands for.
    #[inline(always)]
    fn take_bracket(&mut self, place: usize, cause: Cause) -> Order {
        let bracket = self.book.brackets[place];
        self.book.brackets[place].retire();
        let template = self.book.template(bracket.id, bracket.from_entry).expect("a bracket has a template");
        let exit = &self.book.templates[template].exit;
        let lot = self.ledger.lots.iter().find(|lot| lot.serial == bracket.lot).expect("a bracket has a lot");
        let (comment, alert) = match cause {
            Cause::Profit => (exit.comment_profit, exit.alert_profit),
            Cause::Loss => (exit.comment_loss, exit.alert_loss),
            Cause::Trailing => (exit.comment_trailing, exit.alert_trailing),
        };
        let or = |text: Str, fallback: Str| if text.is_na() { fallback } else { text };
        let label = Label { kind: Kind::Exit, id: exit.id, comment: or(comment, exit.comment) };
        let alert = (!exit.disable_alert).then_some(or(alert, exit.alert_message));
        Order {
            target: CloseTarget::Lot(lot.serial),
            oca: if exit.oca_name.is_na() { Oca::None } else { Oca::Reduce(exit.oca_name) },
            ..Order::closing(label, bracket.side.opposite(), bracket.share.min(lot.qty), alert)
        }
    }

    /// Nets a fill against the position, and opens the excess.
    #[inline(always)]
    pub(super) fn execute(&mut self, fill: &Fill, account: &mut Account) {
        let execution = Execution { label: fill.label, bar: self.index as u32, price: fill.price };
        let fee = self.terms.fee(fill.qty, fill.price);
        let closing = fill.qty.min(self.ledger.held(fill.side.opposite()));
        if self.ledger.position != 0 {
            // For the trades that are open, a slipped price counts as a point of the path.
            self.ledger.observe(self.seen().including(fill.price), account);
        }
        if closing > 0 {
            self.ledger.leave(fill.target, closing, execution, fee, &self.terms, account);
            if !(self.book.templates.is_empty() && self.book.brackets.is_empty()) {
                self.book.forget_closed(&self.ledger.lots);
            }
        }
        if fill.qty > closing {
            let lot = self.ledger.enter(fill, fill.qty - closing, execution, fee, &self.terms, account);
            if fill.side.signed(self.ledger.position) >= MOST_QTY {
                fail!(
                    "the position has grown to {:e} contracts, too many for the lot step",
                    self.ledger.contracts
                );
            }
            if !self.book.templates.is_empty() {
                self.attach_brackets(&lot);
            }
        }
        self.idle_band.forget(Span::at(self.idle_band.quote()));
        self.book.revision += 1;
        self.unseen_fill = true;
        self.journal.note_fill(fill, self.index, self.ledger.contracts);
        if self.risk.can_halt && !fill.label.kind.is_forced() {
            self.test_risk_after_fill(closing > 0, account);
        }
    }
}
