//! Margin calls: the broker's own orders, which shrink a position that equity no longer covers.
//!
//! At each point of the path, margin is checked and then the pending call, if any, fills. At most one call is
//! pending: a check that finds a shortfall replaces it, and a check that finds none leaves it.

use super::bracket::BracketState;
use super::fills::OrderFill;
use super::ledger::TradeRecord;
use super::order::{CloseTarget, OrderKind, OrderLabel};
use super::terms::TradingTerms;
use super::units::{MONEY_ROUNDING, PriceSpan, Qty, Side, Ticks, is_clearly_covered, round_money};
use super::{Account, Broker};
use crate::base::value::Str;

#[derive(Clone, Copy, Debug)]
pub struct MarginCall {
    /// The side of the position.
    pub side: Side,
    qty: Qty,
    /// The equity at the time of the check. It must cover the position that the call leaves.
    pub equity: f64,
    /// The price of the check and the margin needed there, for the order log.
    pub tested_at: Ticks,
    pub margin: f64,
}

impl MarginCall {
    /// A call that a portfolio makes on one of its legs, whose own equity does not matter.
    pub fn of_portfolio(side: Side, qty: Qty) -> Self {
        Self { side, qty, equity: f64::INFINITY, tested_at: f64::NAN, margin: f64::NAN }
    }
}

/// The profits of the closed trades as TradingView works them out. They are brought up to date only at a tie.
#[derive(Debug, Default)]
pub struct ClosedProfits {
    /// The number of trades that have been read.
    trades: usize,
    gains: f64,
    losses: Vec<f64>,
    /// The latest sum of the losses, with the entry commission that it started from and the number that it took in.
    loss_sum: (f64, f64, usize),
}

impl ClosedProfits {
    /// Returns the net profit. TradingView adds the losses to `open_fees`, so they are added again if that changes.
    pub fn net_profit(&mut self, closed: &[TradeRecord], open_fees: f64, terms: &TradingTerms) -> f64 {
        for record in &closed[std::mem::replace(&mut self.trades, closed.len())..] {
            let gross = terms.float_profit(record.side, record.qty, record.entry.price, record.exit.price);
            match gross - record.entry_fee - record.exit_fee {
                profit if profit > 0.0 => self.gains += profit,
                loss => self.losses.push(loss),
            }
        }
        let (sum, added) = match self.loss_sum {
            (sum, fees, added) if fees == open_fees => (sum, added),
            _ => (-open_fees, 0),
        };
        let sum = self.losses[added..].iter().fold(sum, |sum, loss| sum + loss);
        self.loss_sum = (sum, open_fees, self.losses.len());
        self.gains + sum
    }
}

impl Broker {
    /// Places a margin call if equity does not cover the position at `price`, which is the current one.
    #[inline(always)]
    pub(super) fn check_margin(&mut self, price: Ticks, account: &Account) {
        let margin = account.margin_in_use(price);
        if margin > 0.0 && !is_clearly_covered(account.equity(price), margin) {
            let equity = self.equity_for_margin_check(margin, price, account);
            self.call_margin_if_uncovered(self.ledger.position.abs(), price, equity);
        }
    }

    /// Whether `equity` covers the margin of a position of `qty`. `equity` must be the account's at `price`.
    #[inline(always)]
    pub(super) fn equity_covers(
        &mut self,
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
    fn equity_for_margin_check(&mut self, margin: f64, price: Ticks, account: &Account) -> f64 {
        let equity = account.equity(price);
        let is_tie = (equity - margin).abs() < margin * MONEY_ROUNDING && !self.converts_currency;
        if is_tie { self.equity_as_tradingview_adds_it(price, account) } else { equity }
    }

    fn equity_as_tradingview_adds_it(&mut self, price: Ticks, account: &Account) -> f64 {
        let (ledger, terms) = (&self.ledger, &self.terms);
        let net_profit = self.closed_profits.net_profit(&ledger.closed, account.open_fees, terms);
        let open = ledger
            .lots
            .trades()
            .map(|lot| terms.float_profit(ledger.side(), lot.trade_qty, lot.price(), price));
        account.initial_capital + net_profit + open.sum::<f64>()
    }

    /// Places a margin call if `equity` does not cover `held` at `price`.
    ///
    /// Like TradingView's, the call closes four times the quantity that would cover the shortfall, or one contract
    /// if that quantity is below a lot step.
    #[cold]
    fn call_margin_if_uncovered(&mut self, held: Qty, price: Ticks, equity: f64) {
        let side = self.ledger.side();
        let margin = round_money(self.terms.required_margin(side, held, price));
        let shortfall = margin - equity;
        if shortfall > 0.0 {
            let cover = (round_money(shortfall) / self.terms.required_margin(side, 1, price)) as Qty;
            let qty = if cover == 0 { self.terms.qty(1.0).max(1) } else { cover.saturating_mul(4) };
            self.margin_call =
                Some(MarginCall { side, qty: qty.min(held), equity, tested_at: price, margin });
        }
    }

    /// Fills or refuses the pending margin call, and returns whether there was one.
    #[inline(always)]
    pub(super) fn fill_margin_call(&mut self, account: &mut Account) -> bool {
        let is_pending = self.margin_call.is_some();
        if is_pending {
            self.liquidate(account);
        }
        is_pending
    }

    #[cold]
    fn liquidate(&mut self, account: &mut Account) {
        let Some(call) = self.margin_call.take() else { return };
        let (held, side) = (self.ledger.held(call.side), call.side.opposite());
        let (qty, price) = (call.qty.min(held), self.terms.slipped(side, self.price()));
        if qty == 0 {
            return;
        }
        self.start_logged_fill();
        // The call is refused if the rest of the position would still lack margin at the slipped price.
        if qty < held && self.terms.required_margin(call.side, held - qty, price) > call.equity {
            self.book.change_bracket_states(BracketState::Working, BracketState::Suspended);
            return self.log_margin_call(&call, qty, None);
        }
        let (first_record, equity) = (self.ledger.closed.len(), account.equity(price));
        let label = OrderLabel::forced(OrderKind::MarginCall);
        self.journal.has_margin_calls = true;
        let (target, alert) = (CloseTarget::Oldest, Some(Str::NA));
        let fill = OrderFill { label, side, qty, price, target, hash_bucket: 0, alert };
        self.execute(&fill, account);
        self.book.change_bracket_states(BracketState::Suspended, BracketState::Working);
        self.log_margin_call(&call, qty, Some(&fill));
        if qty < held && account.allowance.is_none() {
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
    #[inline(always)]
    pub(super) fn prices_without_margin_call(&self, account: &Account) -> PriceSpan {
        if self.margin_call.is_some() { PriceSpan::EMPTY } else { self.prices_with_margin(account) }
    }

    /// Prices between which equity clearly covers the position.
    #[inline(always)]
    pub(super) fn prices_with_margin(&self, account: &Account) -> PriceSpan {
        let needed = account.state.position.abs() * account.margin_rate;
        if needed > 0.0 {
            self.prices_with_equity_above(0.0, needed * (1.0 + MONEY_ROUNDING), account)
        } else {
            PriceSpan::ALL
        }
    }

    /// Returns the prices between which equity stays above `floor` plus the value of `qty` lot steps.
    ///
    /// That surplus is linear in the price, so the range ends at its root, moved inward by one tick.
    #[inline(always)]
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
