//! Margin calls: the broker's own orders, which shrink a position that equity no longer covers.
//!
//! At each point of the path, margin is checked and then the pending call, if any, fills. At most one call is
//! pending: a check that finds a shortfall replaces it, and a check that finds none leaves it.

use super::bracket::BracketState;
use super::fills::OrderFill;
use super::order::{CloseTarget, OrderKind, OrderLabel};
use super::units::{MONEY_ROUNDING, PriceSpan, Qty, Side, Ticks, is_clearly_covered, round_money};
use super::{Account, Broker};
use crate::base::value::Str;

#[derive(Clone, Copy, Debug)]
pub struct MarginCall {
    /// The side of the position.
    side: Side,
    qty: Qty,
    /// The equity at the time of the check. It must cover the position that the call leaves.
    equity: f64,
}

impl Broker {
    /// Places a margin call if equity does not cover the position at the current price.
    #[inline]
    pub(super) fn check_margin(&mut self, account: &Account) {
        let price = self.price();
        let (equity, margin) = (account.equity(price), account.margin_in_use(price));
        if !is_clearly_covered(equity, margin) {
            self.call_margin_if_uncovered(
                self.ledger.position.abs(),
                price,
                self.equity_for_margin_check(margin, price, account),
            );
        }
    }

    /// Whether `equity` covers the margin of a position of `qty`. `equity` must be the account's at `price`.
    #[inline(always)]
    pub(super) fn equity_covers(
        &self,
        equity: f64,
        side: Side,
        qty: Qty,
        price: Ticks,
        account: &Account,
    ) -> bool {
        let margin = self.terms.required_margin(side, qty, price);
        is_clearly_covered(equity, margin)
            || round_money(margin) <= self.equity_for_margin_check(margin, price, account)
    }

    /// Equity at `price`, for comparing with `margin`.
    ///
    /// An all-in position can need exactly all of it. TradingView allows no tolerance, so its float
    /// error then decides, and only the same sums in the same order give the same answer.
    #[cold]
    fn equity_for_margin_check(&self, margin: f64, price: Ticks, account: &Account) -> f64 {
        let equity = account.equity(price);
        let is_tie = (equity - margin).abs() < margin * MONEY_ROUNDING && !self.converts_currency;
        if is_tie { self.equity_as_tradingview_adds_it(price, account) } else { equity }
    }

    fn equity_as_tradingview_adds_it(&self, price: Ticks, account: &Account) -> f64 {
        let (ledger, terms) = (&self.ledger, &self.terms);
        let (mut gains, mut losses) = (0.0, -account.open_fees);
        for record in &ledger.closed {
            let gross = terms.float_profit(record.side, record.qty, record.entry.price, record.exit.price);
            let profit = gross - record.entry_fee - record.exit_fee;
            *(if profit > 0.0 { &mut gains } else { &mut losses }) += profit;
        }
        let open = ledger
            .open
            .iter()
            .map(|trade| terms.float_profit(ledger.side(), trade.lot.qty, trade.lot.price, price));
        account.initial_capital + (gains + losses) + open.sum::<f64>()
    }

    /// Places a margin call if `equity` does not cover `held` at `price`.
    ///
    /// Like TradingView's, the call closes four times the quantity that would cover the shortfall, or one contract
    /// if that quantity is below a lot step.
    #[cold]
    fn call_margin_if_uncovered(&mut self, held: Qty, price: Ticks, equity: f64) {
        let side = self.ledger.side();
        let shortfall = round_money(self.terms.required_margin(side, held, price)) - equity;
        if shortfall > 0.0 {
            let cover = (round_money(shortfall) / self.terms.required_margin(side, 1, price)) as Qty;
            let qty = if cover == 0 { self.terms.qty(1.0).max(1) } else { cover.saturating_mul(4) };
            self.margin_call = Some(MarginCall { side, qty: qty.min(held), equity });
        }
    }

    /// Fills or refuses the pending margin call, and returns whether there was one.
    #[inline]
    pub(super) fn fill_margin_call(&mut self, account: &mut Account) -> bool {
        self.margin_call.take().map(|call| self.liquidate(call, account)).is_some()
    }

    #[cold]
    fn liquidate(&mut self, call: MarginCall, account: &mut Account) {
        let (held, side) = (self.ledger.held(call.side), call.side.opposite());
        let (qty, price) = (call.qty.min(held), self.terms.slipped(side, self.price()));
        if qty == 0 {
            return;
        }
        // The call is refused if the rest of the position would still lack margin at the slipped price.
        if qty < held && self.terms.required_margin(call.side, held - qty, price) > call.equity {
            return self.change_bracket_states(BracketState::Working, BracketState::Suspended);
        }
        let (first_record, equity) = (self.ledger.closed.len(), account.equity(price));
        let label = OrderLabel::forced(OrderKind::MarginCall);
        self.execute(
            &OrderFill {
                label,
                side,
                qty,
                price,
                target: CloseTarget::Oldest,
                hash_bucket: 0,
                alert: Some(Str::NA),
            },
            account,
        );
        self.change_bracket_states(BracketState::Suspended, BracketState::Working);
        if qty < held {
            self.check_margin_after_each_trade(first_record, held, price, equity);
        }
    }

    /// Checks margin again after each trade that a call closed, as TradingView does. That can place a second call.
    ///
    /// At each check the trade has left the position, but its profit and exit commission are not yet booked. `held`
    /// and `equity` are the values from before the first trade closed.
    fn check_margin_after_each_trade(
        &mut self,
        first_record: usize,
        mut held: Qty,
        price: Ticks,
        mut equity: f64,
    ) {
        for index in first_record..self.ledger.closed.len() {
            let record = self.ledger.closed[index];
            held -= record.qty;
            self.call_margin_if_uncovered(
                held,
                price,
                equity - (record.profit + record.entry_fee + record.exit_fee),
            );
            equity -= record.exit_fee;
        }
    }

    /// Prices between which there is no margin call.
    #[inline]
    pub(super) fn prices_without_margin_call(&self, account: &Account) -> PriceSpan {
        let needed = account.state.position.abs() * account.margin_rate;
        match self.margin_call {
            Some(_) => PriceSpan::EMPTY,
            None if needed == 0.0 => PriceSpan::ALL,
            None => self.prices_with_equity_above(0.0, needed * (1.0 + MONEY_ROUNDING), account),
        }
    }

    /// Returns the prices between which equity stays above `floor` plus the value of `qty` lot steps.
    ///
    /// That surplus is linear in the price, so the range ends at its root, moved inward by one tick.
    #[inline]
    pub(super) fn prices_with_equity_above(&self, floor: f64, qty: f64, account: &Account) -> PriceSpan {
        let state = &account.state;
        let (at_zero, slope) = (state.equity(0.0) - floor, (state.position - qty) * state.tick_value);
        match slope {
            slope if slope > 0.0 => PriceSpan::above(1.0 - at_zero / slope),
            slope if slope < 0.0 => PriceSpan::below(-1.0 - at_zero / slope),
            _ if at_zero > 0.0 => PriceSpan::ALL,
            _ => PriceSpan::EMPTY,
        }
    }
}
