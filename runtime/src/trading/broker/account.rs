//! The money that a broker trades with.

use super::allowance::Allowance;
use super::settings::Settings;
use super::terms::TradingTerms;
use super::units::{PriceSpan, Qty, Ticks, higher, lower};

/// The balance, the margin in use and the history of equity.
///
/// A [`Broker`](super::Broker) keeps no money. It borrows an account to size orders and to book fills. Each leg of a
/// portfolio has an account for its own profit, which `leg.rs` ties to the others.
#[derive(Debug, Default)]
pub struct Account {
    pub(super) currency: String,
    pub(super) initial_capital: f64,
    closed_profit: f64,
    /// The entry commission of the open trades.
    pub(super) open_fees: f64,
    pub(super) state: EquityState,
    /// The share of the position's value that equity must cover.
    pub(super) margin_rate: f64,
    pub(super) extremes: EquityExtremes,
    /// Each state of the account, with the bar on which it began.
    pub(super) history: Vec<(usize, EquityState)>,
    /// In a portfolio, the amount by which the leg's share of the whole equity exceeds its own equity.
    pub(super) transfer: f64,
    /// In a portfolio, what the other legs leave for this one to hold.
    pub allowance: Option<Allowance>,
    /// In a portfolio, the mean value of a tick when the open trades were entered.
    pub(super) entry_tick_value: f64,
}

impl Account {
    /// Opens the account that `settings` declare, reusing the last one's allocation.
    pub fn reset(&mut self, settings: &Settings, symbol_currency: &str) {
        self.history.clear();
        let initial_capital = settings.initial_capital;
        *self = Self {
            currency: settings.account_currency(symbol_currency).to_owned(),
            initial_capital,
            extremes: EquityExtremes {
                peak: initial_capital,
                trough: f64::INFINITY,
                ..EquityExtremes::default()
            },
            history: std::mem::take(&mut self.history),
            ..Self::default()
        };
    }

    pub fn currency(&self) -> &str {
        &self.currency
    }

    #[inline]
    pub(super) fn net_profit(&self) -> f64 {
        self.closed_profit - self.open_fees
    }

    #[inline]
    pub(super) fn equity(&self, price: Ticks) -> f64 {
        self.state.equity(price)
    }

    /// The equity that the script sees, and that orders are sized on.
    #[inline]
    pub(super) fn usable_equity(&self, price: Ticks) -> f64 {
        self.equity(price) + self.transfer
    }

    /// The equity that the position needs at `price`.
    #[inline]
    pub(super) fn margin_in_use(&self, price: Ticks) -> f64 {
        self.state.position.abs() * price * self.state.tick_value * self.margin_rate
    }

    /// Books the opening of a trade. `cost` is its price times its signed quantity.
    #[inline]
    pub(super) fn book_entry(&mut self, cost: f64, fee: f64, margin_rate: f64) {
        self.margin_rate = margin_rate;
        self.state.cost += cost;
        self.open_fees += fee;
    }

    /// Books the closing of a trade that was opened with `cost` and `entry_fee`.
    #[inline]
    pub(super) fn book_exit(&mut self, cost: f64, entry_fee: f64, profit: f64) {
        self.state.cost -= cost;
        self.open_fees -= entry_fee;
        self.closed_profit += profit;
    }

    /// Clears the float error that is left of the open trades once all have closed.
    #[inline]
    pub(super) fn book_flat(&mut self) {
        (self.state.cost, self.open_fees) = (0.0, 0.0);
    }

    /// Brings the state up to date after a fill or a new exchange rate on `bar`.
    #[inline(always)]
    pub(super) fn update_state(&mut self, bar: usize, position: Qty, terms: &TradingTerms) {
        let balance = self.initial_capital + self.net_profit();
        let state = EquityState {
            balance,
            position: position as f64,
            cost: self.state.cost,
            tick_value: terms.tick_value,
        };
        self.state = state;
        self.history.push((bar, state));
    }
}

/// Everything that equity depends on, apart from the price.
#[derive(Clone, Copy, Debug, Default)]
pub struct EquityState {
    /// The initial capital plus the net profit.
    pub balance: f64,
    /// The position in lot steps, negative for a short.
    pub position: f64,
    /// The sum of entry price times signed quantity over the open trades.
    pub cost: f64,
    /// The value of one tick on one lot step, in the account's currency.
    pub tick_value: f64,
}

impl EquityState {
    #[inline]
    pub fn open_profit(&self, price: Ticks) -> f64 {
        (self.position * price - self.cost) * self.tick_value
    }

    #[inline]
    pub fn equity(&self, price: Ticks) -> f64 {
        self.balance + self.open_profit(price)
    }
}

/// The largest fall and rise of equity, as TradingView measures them.
///
/// `drawdown` and its share are kept apart, for the reason given at `IdleBand`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct EquityExtremes {
    pub drawdown: f64,
    /// The highest closed equity. Open profit never raises it.
    pub peak: f64,
    pub drawdown_share: f64,
    /// The lowest equity just after an entry.
    pub trough: f64,
    pub runup: f64,
    pub runup_share: f64,
}

impl EquityExtremes {
    #[inline(always)]
    pub fn observe(&mut self, state: &EquityState, span: PriceSpan) {
        let (at_low, at_high) = (state.equity(span.low), state.equity(span.high));
        let top = higher(at_low, at_high);
        let (drawdown, runup) = (self.peak - lower(at_low, at_high), top - self.trough);
        self.drawdown = higher(drawdown, self.drawdown);
        self.drawdown_share = higher(drawdown / self.peak, self.drawdown_share);
        self.runup = higher(runup, self.runup);
        if top > 0.0 {
            self.runup_share = higher(runup / top, self.runup_share);
        }
    }
}
