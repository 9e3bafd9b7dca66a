//! The dividends that the account receives and owes. TradingView books none, so they change no order.

use crate::trading::broker::StrategyView;

/// The running total of the dividends, with the bar from which each holds.
#[derive(Default)]
pub struct Dividends(Vec<(usize, f64)>);

impl Dividends {
    /// The total at the close of a bar, in the account's currency.
    #[inline]
    pub fn total_at(&self, bar: usize) -> f64 {
        let paid = self.0.partition_point(|&(from, _)| from <= bar);
        self.0[..paid].last().map_or(0.0, |&(_, total)| total)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl StrategyView<'_> {
    /// A dividend goes to the position that was held at the last close before its ex-date.
    pub(super) fn dividends(&self) -> Dividends {
        let mut total = 0.0;
        let due = self.data.ex_dates().iter().take_while(|ex_date| ex_date.bar <= self.bar_index);
        let paid = due.filter_map(|ex_date| {
            // Orders mostly fill as a bar opens, which is before an ex-date inside it.
            let is_filled = ex_date.is_inside_bar && !self.terms.settings.process_orders_on_close;
            let held =
                self.equity_state_at(if is_filled { ex_date.bar } else { ex_date.bar.checked_sub(1)? });
            total += held.position * held.tick_value * ex_date.amount / self.terms.tick.step;
            (held.position != 0.0).then_some((ex_date.bar, total))
        });
        Dividends(paid.collect())
    }
}
