//! The money that the account receives and pays beside its trades: dividends, and the costs of holding.
//!
//! TradingView books none of it, so it changes no order.

use serde::{Deserialize, Serialize};

use crate::base::sort::CompactSort;
use crate::trading::broker::StrategyView;

/// Sums in the account's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Payments {
    /// The dividends received, less those owed.
    pub dividends: f64,
    /// The funding paid, less that received.
    pub funding: f64,
    pub borrow: f64,
    pub spread: f64,
}

impl Payments {
    pub fn costs(&self) -> f64 {
        self.funding + self.borrow + self.spread
    }

    /// The amount that the payments add to equity.
    pub fn net(&self) -> f64 {
        self.dividends - self.costs()
    }

    fn plus(self, other: Self) -> Self {
        Self {
            dividends: self.dividends + other.dividends,
            funding: self.funding + other.funding,
            borrow: self.borrow + other.borrow,
            spread: self.spread + other.spread,
        }
    }
}

/// The running totals of the payments, with the bar from whose close each holds.
#[derive(Default)]
pub struct CashFlows(Vec<(usize, Payments)>);

impl CashFlows {
    /// Adds up `payments`, each of which has its bar.
    pub fn new(mut payments: Vec<(usize, Payments)>) -> Self {
        payments.compact_sort_by_key(|&(bar, _)| bar);
        let mut total = Payments::default();
        for (_, payment) in &mut payments {
            total = total.plus(*payment);
            *payment = total;
        }
        Self(payments)
    }

    #[inline]
    pub fn totals_at(&self, bar: usize) -> Payments {
        let paid = self.0.partition_point(|&(from, _)| from <= bar);
        self.0[..paid].last().map_or_else(Payments::default, |&(_, totals)| totals)
    }

    /// The amount that the payments have added to equity by the close of a bar.
    #[inline]
    pub fn total_at(&self, bar: usize) -> f64 {
        self.totals_at(bar).net()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl StrategyView<'_> {
    /// Lists each payment with its bar, in no order.
    pub(in crate::trading::broker::report) fn payments(&self) -> Vec<(usize, Payments)> {
        let mut payments: Vec<_> = self.dividends().collect();
        self.add_holding_costs(&mut payments);
        payments
    }

    /// A dividend goes to the position that was held at the last close before its ex-date.
    fn dividends(&self) -> impl Iterator<Item = (usize, Payments)> {
        let due = self.data.ex_dates().iter().take_while(|ex_date| ex_date.bar <= self.bar_index);
        due.filter_map(|ex_date| {
            // Orders mostly fill as a bar opens, which is before an ex-date inside it.
            let is_filled = ex_date.is_inside_bar && !self.terms.settings.process_orders_on_close;
            let held =
                self.equity_state_at(if is_filled { ex_date.bar } else { ex_date.bar.checked_sub(1)? });
            let dividends = held.position * held.tick_value * ex_date.amount / self.terms.tick.step;
            (held.position != 0.0).then_some((ex_date.bar, Payments { dividends, ..Payments::default() }))
        })
    }
}
