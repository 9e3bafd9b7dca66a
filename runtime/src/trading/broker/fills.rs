//! Fills the orders that the book matches, and passes each fill to the ledger.

use super::book::{FillPhase, MatchSource, triggered_exit};
use super::bracket::{Bracket, BracketState, ExitReason};
use super::ledger::Execution;
use super::order::{CloseTarget, Oca, Order, OrderKind, OrderLabel};
use super::units::{MAX_QTY, PriceSpan, Qty, Side, Ticks};
use super::{Account, Broker, Refusal};
use crate::base::value::Str;

/// An order at the moment that it fills, with its final quantity and price.
#[derive(Clone, Copy, Debug)]
pub struct OrderFill {
    pub label: OrderLabel,
    pub side: Side,
    pub qty: Qty,
    pub price: Ticks,
    pub target: CloseTarget,
    pub hash_bucket: u8,
    pub alert: Option<Str>,
}

impl Broker {
    /// Fills every order that can fill at the current price, choosing again after each fill.
    #[inline]
    pub(super) fn fill_due_orders(&mut self, phase: FillPhase, account: &mut Account) {
        while !self.book.is_empty() && self.fill_next(phase, account) {}
        // A halt places a closing order, which fills now if this phase allows it.
        if self.risk.can_halt && self.check_filled_orders() {
            self.fill_next(phase, account);
        }
    }

    /// Fills or refuses the order that goes first, and returns whether there was one.
    fn fill_next(&mut self, phase: FillPhase, account: &mut Account) -> bool {
        let price = self.price();
        let Some(matched) = self.book.next_match(price, phase, self.terms.limit_excess) else {
            return false;
        };
        let price = matched.limit_price.unwrap_or(self.terms.slipped(matched.side, price));
        match matched.source {
            MatchSource::Order(index) => {
                let order = self.book.orders.swap_remove(index);
                self.fill_order(&order, price, account);
            }
            MatchSource::Bracket(index, reason) => self.fill_bracket(index, reason, price, phase, account),
        }
        true
    }

    #[inline]
    fn fill_order(&mut self, order: &Order, price: Ticks, account: &mut Account) {
        let &Order { label, side, target, hash_bucket, alert, .. } = order;
        let held = self.ledger.held(side.opposite());
        let qty = if order.is_reduce_only() { order.qty.min(held) } else { order.qty };
        if !self.terms.can_afford(order.funding.equity, side, order.funding.qty, price) {
            self.refuse_at_fill(order);
        } else if qty > 0 {
            // `held` is in `1..qty` when the order reverses the position.
            if !order.is_market() && !self.book.brackets.is_empty() && (1..qty).contains(&held) {
                self.release_triggered_brackets();
            }
            self.execute(&OrderFill { label, side, qty, price, target, hash_bucket, alert }, account);
            if order.oca != Oca::None {
                self.book.apply_oca(order.oca, qty, None);
            }
        }
    }

    /// Counts an order that lacks margin at its fill. A refused reversal also suspends the old position's brackets.
    #[cold]
    fn refuse_at_fill(&mut self, order: &Order) {
        self.refuse(order.label.id, Refusal::MarginAtFill);
        if order.label.kind == OrderKind::Entry && self.ledger.held(order.side.opposite()) > 0 {
            self.change_bracket_states(BracketState::Working, BracketState::Suspended);
        }
    }

    pub(super) fn change_bracket_states(&mut self, from: BracketState, to: BracketState) {
        for bracket in self.book.brackets.iter_mut().filter(|bracket| bracket.state == from) {
            bracket.state = to;
        }
        self.book.revision += 1;
    }

    /// Turns the brackets that trigger together with a reversing stop or limit into plain orders. It is too late to
    /// cancel them, so each outlives its lot and adds to the new position.
    #[inline(never)]
    fn release_triggered_brackets(&mut self) {
        for index in 0..self.book.brackets.len() {
            let bracket = self.book.brackets[index];
            if let Some((reason, trigger)) = triggered_exit(&bracket, self.price(), self.terms.limit_excess) {
                let order = self.take_bracket(index, reason);
                self.book.orders.push(Order {
                    trigger,
                    sequence: bracket.sequence,
                    opens_lot: true,
                    ..order
                });
            }
        }
    }

    #[inline(never)]
    fn fill_bracket(
        &mut self,
        index: usize,
        reason: ExitReason,
        price: Ticks,
        phase: FillPhase,
        account: &mut Account,
    ) {
        let Bracket { side, levels, .. } = self.book.brackets[index];
        let bar = self.terms.in_ticks(self.bar_span).mirror(side);
        // The bar reaches both the stop and the target, so the assumed path decided this exit.
        if phase == FillPhase::BetweenPoints && bar.low <= levels.stop && bar.high >= levels.limit {
            self.journal.ambiguous_exits += 1;
        }
        let Order { label, side, qty, target, hash_bucket, alert, oca, .. } =
            self.take_bracket(index, reason);
        self.execute(&OrderFill { label, side, qty, price, target, hash_bucket, alert }, account);
        if oca != Oca::None {
            self.book.apply_oca(oca, qty, Some(label.id));
        }
    }

    /// Marks a bracket as fired, and returns the closing order that it stands for.
    #[inline(always)]
    fn take_bracket(&mut self, index: usize, reason: ExitReason) -> Order {
        let bracket = self.book.brackets[index];
        self.book.brackets[index].mark_fired();
        let template =
            self.book.find_template(bracket.id, bracket.from_entry).expect("a bracket has a template");
        let exit = &self.book.templates[template].exit;
        let lot = self.ledger.lots.iter().find(|lot| lot.serial == bracket.lot).expect("a bracket has a lot");
        let (comment, alert) = match reason {
            ExitReason::Profit => (exit.comment_profit, exit.alert_profit),
            ExitReason::Loss => (exit.comment_loss, exit.alert_loss),
            ExitReason::Trailing => (exit.comment_trailing, exit.alert_trailing),
        };
        let or = |text: Str, fallback: Str| if text.is_na() { fallback } else { text };
        let label = OrderLabel { kind: OrderKind::Exit, id: exit.id, comment: or(comment, exit.comment) };
        let alert = (!exit.disable_alert).then_some(or(alert, exit.alert_message));
        Order {
            target: CloseTarget::Lot(lot.serial),
            oca: if exit.oca_name.is_na() { Oca::None } else { Oca::Reduce(exit.oca_name) },
            ..Order::closing(label, bracket.side.opposite(), bracket.reserved_qty.min(lot.qty), alert)
        }
    }

    /// Nets a fill against the position, and opens a lot with any excess. Every fill passes through here, margin
    /// calls included.
    #[inline(always)]
    pub(super) fn execute(&mut self, fill: &OrderFill, account: &mut Account) {
        let execution = Execution { label: fill.label, bar: self.bar_index as u32, price: fill.price };
        let fee = self.terms.fee_per_lot_step(fill.qty, fill.price);
        let closing = fill.qty.min(self.ledger.held(fill.side.opposite()));
        if self.ledger.position != 0 {
            // For the trades that are open, a slipped price counts as a point of the path.
            self.ledger.observe(self.visited().including(fill.price), account);
        }
        if closing > 0 {
            self.ledger.close_qty(fill.target, closing, execution, fee, &self.terms, account);
            if !(self.book.templates.is_empty() && self.book.brackets.is_empty()) {
                self.book.remove_exits_of_closed_lots(&self.ledger.lots);
            }
        }
        if fill.qty > closing {
            let lot = self.ledger.open_lot(fill, fill.qty - closing, execution, fee, &self.terms, account);
            if fill.side.signed(self.ledger.position) >= MAX_QTY {
                fail!(
                    "the position has grown to {:e} contracts, too many for the lot step",
                    self.ledger.contracts
                );
            }
            if !self.book.templates.is_empty() {
                self.attach_brackets(&lot);
            }
        }
        self.idle_band.reset_visited(PriceSpan::at(self.idle_band.quote()));
        self.book.revision += 1;
        self.has_new_fill = true;
        self.journal.note_fill(fill, self.bar_index, self.ledger.contracts);
        if self.risk.can_halt && !fill.label.kind.is_forced() {
            self.check_risk_after_fill(closing > 0, account);
        }
    }
}
