//! Running totals over a list of trades.

use super::ledger::TradeRecord;
use super::order::Kind;
use super::units::{Ticks, higher};

/// The winning, the losing or the even trades.
#[derive(Clone, Copy, Debug, Default)]
pub struct TradeTotals {
    pub count: u64,
    /// This and the next three are positive for losses too.
    pub money: f64,
    pub percent: f64,
    pub largest: f64,
    pub largest_percent: f64,
    pub bars: u64,
    pub longest_streak: u64,
    /// The length of the latest streak, and the number of the trade that ended it.
    streak: u64,
    latest: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub count: u64,
    pub wins: TradeTotals,
    pub losses: TradeTotals,
    pub even: TradeTotals,
    pub commission: f64,
}

impl Tally {
    /// Counts a trade whose profit was `percent`.
    #[inline]
    pub fn add(&mut self, row: &TradeRecord, percent: f64) {
        let totals = match row.profit {
            profit if profit > 0.0 => &mut self.wins,
            profit if profit < 0.0 => &mut self.losses,
            _ => &mut self.even,
        };
        totals.count += 1;
        totals.money += row.profit.abs();
        totals.percent += percent.abs();
        totals.largest = higher(row.profit.abs(), totals.largest);
        totals.largest_percent = higher(percent.abs(), totals.largest_percent);
        totals.bars += u64::from(row.exit.bar - row.entry.bar) + 1;
        totals.streak = if totals.latest == self.count { totals.streak + 1 } else { 1 };
        totals.longest_streak = totals.longest_streak.max(totals.streak);
        self.count += 1;
        totals.latest = self.count;
        self.commission += row.entry_fee + row.exit_fee;
    }
}

/// Counts margin calls, each of which can close several trades.
#[derive(Default)]
pub struct MarginCalls {
    pub count: u64,
    last: Option<(u32, Ticks)>,
}

impl MarginCalls {
    #[inline]
    pub fn add(&mut self, row: &TradeRecord) {
        if row.exit.label.kind == Kind::MarginCall {
            let call = Some((row.exit.bar, row.exit.price));
            self.count += u64::from(call != self.last);
            self.last = call;
        }
    }
}
