//! A trade in the form that is compared, whether it comes from the export or from our run.

use std::sync::Arc;

use pineforge_runtime::broker::{self, Side};

/// One trade of either list. Times are Unix milliseconds, and a field that the list omits is zero or empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ComparedTrade {
    pub number: u64,
    pub side: Side,
    pub entry_time: i64,
    pub entry_price: f64,
    pub exit_time: i64,
    pub exit_price: f64,
    pub qty: f64,
    pub pnl: f64,
    /// The value of the last decimal place of an exported profit. It is infinite if the export has no profit.
    pub pnl_unit: f64,
    pub commission: f64,
    pub runup: f64,
    /// The adverse excursion, as a positive amount.
    pub drawdown: f64,
    pub is_open: bool,
    pub entry_signal: Arc<str>,
    pub exit_signal: Arc<str>,
    /// A number that identifies one of our entries. The parts of one entry share it.
    pub entry_number: u64,
}

impl ComparedTrade {
    /// Returns 1 for a long and -1 for a short.
    pub fn direction(&self) -> f64 {
        f64::from(self.side as i8)
    }

    /// Returns the time and price of the entry and, unless the trade is open, of the exit.
    pub fn fills(&self) -> impl Iterator<Item = (i64, f64)> {
        let exit = (!self.is_open).then_some((self.exit_time, self.exit_price));
        [(self.entry_time, self.entry_price)].into_iter().chain(exit)
    }
}

impl From<broker::Trade> for ComparedTrade {
    fn from(trade: broker::Trade) -> Self {
        Self {
            number: trade.n,
            side: trade.side,
            entry_time: trade.entry_time,
            entry_price: trade.entry_price,
            exit_time: trade.exit_time,
            exit_price: trade.exit_price,
            qty: trade.qty,
            pnl: trade.pnl,
            pnl_unit: 0.0,
            commission: trade.commission,
            runup: trade.max_runup,
            drawdown: trade.max_drawdown,
            is_open: trade.open_at_end,
            entry_signal: trade.entry_signal,
            exit_signal: trade.exit_signal,
            entry_number: trade.entry_incarnation,
        }
    }
}

pub fn sort_by_entry(trades: &mut [ComparedTrade]) {
    trades.sort_by_key(|trade| (trade.entry_time, trade.number));
}

/// Returns the gap between two numbers as a share of the larger.
pub fn relative_gap(a: f64, b: f64) -> f64 {
    (a - b).abs() / a.abs().max(b.abs()).max(1e-9)
}

/// Returns the value below which `share` of the finite `values` lie, interpolated, or 0 if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let position = share * last as f64;
    let (low, high) = (values[position.floor() as usize], values[position.ceil() as usize]);
    low + (high - low) * position.fract()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}
