//! Margin calls: the broker's own orders, which shrink a position that equity no longer covers.
//!
//! At each point of the path the position is tested, and then the call that waits, if any, fills.
//! At most one waits: a test that finds a shortfall replaces it, and one that finds none leaves it.

use super::bracket::State;
use super::fills::Fill;
use super::order::{CloseTarget, Kind, Label};
use super::units::{MONEY_ROUNDING, Qty, Side, Span, Ticks, is_ample, round_money};
use super::{Account, Broker};
use crate::base::value::Str;

#[derive(Clone, Copy, Debug)]
pub struct MarginCall {
    /// The side of the position.
    side: Side,
    qty: Qty,
    /// The equity that the test found, which must cover what the call leaves.
    equity: f64,
}

impl Broker {
    /// Places a call if margin is short where price stands.
    #[inline]
    pub(super) fn test_margin(&mut self, account: &Account) {
        let price = self.price();
        let (equity, margin) = (account.equity(price), account.margin_in_use(price));
        if !is_ample(equity, margin) {
            self.test_position(
                self.ledger.position.abs(),
                price,
                self.equity_against(margin, price, account),
            );
        }
    }

    /// Whether `equity`, which is that at `price`, is enough for a position of `qty` there.
    #[inline(always)]
    pub(super) fn covers(&self, equity: f64, side: Side, qty: Qty, price: Ticks, account: &Account) -> bool {
        let margin = self.terms.margin_of(side, qty, price);
        is_ample(equity, margin) || round_money(margin) <= self.equity_against(margin, price, account)
    }

    /// Equity at `price`, for comparing with `margin`.
    ///
    /// An all-in position can need exactly all of it. TradingView allows no tolerance, so its float
    /// error then decides, and only the same sums in the same order give the same answer.
    #[cold]
    fn equity_against(&self, margin: f64, price: Ticks, account: &Account) -> f64 {
        let equity = account.equity(price);
        let is_tie = (equity - margin).abs() < margin * MONEY_ROUNDING && !self.converts_currency;
        if is_tie { self.equity_as_tradingview_adds_it(price, account) } else { equity }
    }

    fn equity_as_tradingview_adds_it(&self, price: Ticks, account: &Account) -> f64 {
        let (ledger, terms) = (&self.ledger, &self.terms);
        let (mut gains, mut losses) = (0.0, -account.open_fees);
        for row in &ledger.closed {
            let gross = terms.float_profit(row.side, row.qty, row.entry.price, row.exit.price);
            let profit = gross - row.entry_fee - row.exit_fee;
            *(if profit > 0.0 { &mut gains } else { &mut losses }) += profit;
        }
        let open = ledger
            .open
            .iter()
            .map(|trade| terms.float_profit(ledger.side(), trade.lot.qty, trade.lot.price, price));
        account.initial_capital + (gains + losses) + open.sum::<f64>()
    }

    #[cold]
    fn test_position(&mut self, held: Qty, price: Ticks, equity: f64) {
        let side = self.ledger.side();
        let shortfall = round_money(self.terms.margin_of(side, held, price)) - equity;
        if shortfall > 0.0 {
            let cover = (round_money(shortfall) / self.terms.margin_of(side, 1, price)) as Qty;
            let qty = if cover == 0 { self.terms.qty(1.0).max(1) } else { cover.saturating_mul(4) };
            self.margin_call = Some(MarginCall { side, qty: qty.min(held), equity });
        }
    }

    /// Fills or refuses the call that waits, and says whether there was one.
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
        if qty < held && self.terms.margin_of(call.side, held - qty, price) > call.equity {
            return self.change_brackets(State::Working, State::Suspended);
        }
        let (first_row, equity) = (self.ledger.closed.len(), account.equity(price));
        let label = Label::forced(Kind::MarginCall);
        self.execute(
            &Fill { label, side, qty, price, target: CloseTarget::Oldest, slot: 0, alert: Some(Str::NA) },
            account,
        );
        self.change_brackets(State::Suspended, State::Working);
        if qty < held {
            self.test_after_each_row(first_row, held, price, equity);
        }
    }

    /// TradingView tests again each time that a call closes a trade, which can place a second call.
    /// The trade has then left the position, but its profit and exit commission are not yet booked.
    /// `held` and `equity` are those before the first.
    fn test_after_each_row(&mut self, first_row: usize, mut held: Qty, price: Ticks, mut equity: f64) {
        for place in first_row..self.ledger.closed.len() {
            let row = self.ledger.closed[place];
            held -= row.qty;
            self.test_position(held, price, equity - (row.profit + row.entry_fee + row.exit_fee));
            equity -= row.exit_fee;
        }
    }

    /// Prices between which there is no margin call.
    #[inline]
    pub(super) fn funded_prices(&self, account: &Account) -> Span {
        let needed = account.state.position.abs() * account.margin_rate;
        match self.margin_call {
            Some(_) => Span::EMPTY,
            None if needed == 0.0 => Span::ALL,
            None => self.prices_with_equity_above(0.0, needed * (1.0 + MONEY_ROUNDING), account),
        }
    }

    /// Prices between which equity stays above `floor` plus the value of `qty` lot steps.
    #[inline]
    pub(super) fn prices_with_equity_above(&self, floor: f64, qty: f64, account: &Account) -> Span {
        let state = &account.state;
        let (at_zero, slope) = (state.equity(0.0) - floor, (state.position - qty) * state.unit);
        match slope {
            slope if slope > 0.0 => Span::above(1.0 - at_zero / slope),
            slope if slope < 0.0 => Span::below(-1.0 - at_zero / slope),
            _ if at_zero > 0.0 => Span::ALL,
            _ => Span::EMPTY,
        }
    }
}
