//! Fills the orders that the book matches, and passes each fill to the ledger.

use super::book::{FillPhase, MatchSource, OrderMatch, triggered_exit};
use super::bracket::{Bracket, BracketState, ExitReason};
use super::due_brackets::{DueBrackets, MANY_BRACKETS};
use super::order::{CloseTarget, Oca, Order, OrderKind, OrderLabel};
use super::units::{Qty, Side, Ticks};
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
    /// Fills every order that can fill at the current price.
    #[inline(never)]
    pub(super) fn fill_due_orders(&mut self, phase: FillPhase, account: &mut Account) {
        self.fill_orders_at(self.price(), phase, account);
    }

    /// Fills or refuses every order that can fill at `price`, which is the current one, choosing again after each.
    #[inline(always)]
    pub(super) fn fill_orders_at(&mut self, price: Ticks, phase: FillPhase, account: &mut Account) {
        while let Some(matched) = self.book.next_match(price, phase, self.terms.limit_excess) {
            let fill_price = self.fill_price(&matched, price);
            match matched.source {
                MatchSource::Order(index) if self.journal.alerts.is_some() => {
                    self.fill_and_record_order(index, fill_price, phase, account)
                }
                MatchSource::Order(index) => self.fill_order(index, fill_price, account),
                MatchSource::Bracket(index, reason) => {
                    self.fill_bracket(index, reason, fill_price, phase, account);
                    if self.book.brackets.len() >= MANY_BRACKETS && !self.options.walks_every_bar {
                        self.fill_many_brackets(price, phase, account);
                    }
                }
            }
        }
        // A halt places a closing order, which fills now if this phase allows it.
        if self.risk.can_halt && self.check_filled_orders() {
            self.fill_due_orders(phase, account);
        }
    }

    #[inline(always)]
    fn fill_price(&self, matched: &OrderMatch, price: Ticks) -> Ticks {
        matched.limit_price.unwrap_or(self.terms.slipped(matched.side, price))
    }

    /// Fills the brackets that fire at `price`, until it is an order's turn.
    #[cold]
    fn fill_many_brackets(&mut self, price: Ticks, phase: FillPhase, account: &mut Account) {
        let mut due = DueBrackets::new(&self.book, price, phase, self.terms.limit_excess);
        while let Some(matched) = due.next_match(&self.book)
            && let MatchSource::Bracket(index, reason) = matched.source
        {
            self.fill_bracket(index, reason, self.fill_price(&matched, price), phase, account);
        }
    }

    #[inline(never)]
    fn fill_order(&mut self, index: usize, price: Ticks, account: &mut Account) {
        self.execute_order(index, price, account);
    }

    /// Takes an order out of the book, and returns its fill unless it is refused or has nothing left to close.
    #[inline(always)]
    pub(super) fn execute_order(
        &mut self,
        index: usize,
        price: Ticks,
        account: &mut Account,
    ) -> Option<OrderFill> {
        let order = &self.book.orders[index];
        if order.funding.qty > 0
            && !self.terms.can_afford(order.funding.equity, order.side, order.funding.qty, price)
        {
            self.refuse_at_fill(index);
            return None;
        }
        let &Order { label, side, target, hash_bucket, mut alert, oca, .. } = order;
        let (held, is_market) = (self.ledger.held(side.opposite()), order.is_market());
        let mut qty = if order.is_reduce_only() { order.qty.min(held) } else { order.qty };
        if account.allowance.is_some() && qty > held {
            (qty, alert) = self.admit_fill(index, price, account);
        }
        self.book.remove(index);
        if qty <= 0 {
            return None;
        }
        // `held` is in `1..qty` when the order reverses the position.
        if !is_market && !self.book.brackets.is_empty() && (1..qty).contains(&held) {
            self.release_triggered_brackets();
        }
        let fill = OrderFill { label, side, qty, price, target, hash_bucket, alert };
        self.apply_fill(&fill, account);
        if oca != Oca::None {
            self.book.apply_oca(oca, qty, None);
        }
        Some(fill)
    }

    /// Drops an order that lacks margin at its fill. A refused reversal also suspends the old position's brackets.
    #[cold]
    fn refuse_at_fill(&mut self, index: usize) {
        let Order { label, side, .. } = self.book.orders.swap_remove(index);
        self.refuse(label.id, Refusal::MarginAtFill);
        if label.kind == OrderKind::Entry && self.ledger.held(side.opposite()) > 0 {
            self.book.change_bracket_states(BracketState::Working, BracketState::Suspended);
        }
    }

    /// Turns the brackets that trigger together with a reversing stop or limit into plain orders. It is too late to
    /// cancel them, so each outlives its lot and adds to the new position.
    #[inline(never)]
    fn release_triggered_brackets(&mut self) {
        self.book.settle_brackets();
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
        if phase == FillPhase::BetweenPoints {
            self.journal.ambiguous_exits += u64::from(self.bar_reaches_both(&self.book.brackets[index]));
        }
        if self.journal.alerts.is_some() {
            return self.fill_and_record_bracket(index, reason, price, phase, account);
        }
        self.execute_bracket(index, reason, price, account);
    }

    /// Whether the bar reaches both the stop and the target, so that the assumed path decides the exit.
    #[inline(always)]
    pub(super) fn bar_reaches_both(&self, Bracket { side, levels, .. }: &Bracket) -> bool {
        let bar = self.bar_span.mirror(*side);
        (bar.low <= levels.stop) & (bar.high >= levels.limit)
    }

    #[inline(always)]
    pub(super) fn execute_bracket(
        &mut self,
        index: usize,
        reason: ExitReason,
        price: Ticks,
        account: &mut Account,
    ) -> OrderFill {
        let Order { label, side, qty, target, hash_bucket, alert, oca, .. } =
            self.take_bracket(index, reason);
        let fill = OrderFill { label, side, qty, price, target, hash_bucket, alert };
        self.apply_fill(&fill, account);
        if oca != Oca::None {
            self.book.apply_oca(oca, qty, Some(label.id));
        }
        fill
    }

    /// Marks a bracket as fired, and returns the closing order that it stands for.
    #[inline(always)]
    fn take_bracket(&mut self, index: usize, reason: ExitReason) -> Order {
        let bracket = self.book.brackets[index];
        self.book.mark_fired(index);
        let template =
            self.book.find_template(bracket.id, bracket.from_entry).expect("a bracket has a template");
        let exit = &self.book.templates[template].exit;
        let lot = self.ledger.lots.find(bracket.lot).expect("a bracket has a lot");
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

    /// Applies a fill that comes from no order in the book, and records its alert.
    pub(super) fn execute(&mut self, fill: &OrderFill, account: &mut Account) {
        self.apply_fill(fill, account);
        self.journal.note_fill(fill, self.bar_index, self.ledger.contracts);
    }

    /// Books a fill in the ledger, and brings the exits up to date with the lots that it closed and opened.
    #[inline(never)]
    fn apply_fill(&mut self, fill: &OrderFill, account: &mut Account) {
        let fee = self.terms.fee_per_lot_step(fill.qty, fill.price);
        let held = self.ledger.held(fill.side.opposite());
        let visited = || self.terms.in_ticks(self.idle_band.visited());
        self.ledger.book_fill(fill, fee, self.bar_index, visited, &self.terms, account);
        self.idle_band.restart_at(self.idle_band.quote());
        if self.book.has_exits() {
            if fill.qty < held {
                self.book.remove_exits_of_closed_lots(&self.ledger.reduced, &self.ledger.lots);
            } else if held > 0 {
                self.book.remove_exits_of_position();
            }
            if fill.qty > held
                && let Some(lot) = self.ledger.lots.rows().last()
            {
                self.book.attach_brackets(lot, fill.side, self.price(), &self.terms);
            }
        }
        self.has_new_fill = true;
        if self.risk.can_halt && !fill.label.kind.is_forced() {
            self.check_risk_after_fill(held > 0, account);
        }
    }
}
