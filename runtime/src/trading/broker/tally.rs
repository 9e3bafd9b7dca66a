//! Running totals over a list of trades.

use super::ledger::TradeRecord;
use super::order::OrderKind;

/// The totals of the winning, the losing or the even trades.
#[derive(Clone, Copy, Debug, Default)]
pub struct TradeTotals {
    pub count: u64,
    /// The sum of the profits. This field and the next three are absolute values, so positive for losses too.
    pub money: f64,
    pub percent: f64,
    pub largest: f64,
    pub largest_percent: f64,
    pub bars: u64,
    pub longest_streak: u64,
    /// The length of the latest streak.
    streak: u64,
    /// The number of the latest trade in these totals, counting all trades from 1.
    latest: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TradeTally {
    pub count: u64,
    pub wins: TradeTotals,
    pub losses: TradeTotals,
    pub even: TradeTotals,
    pub commission: f64,
}

impl TradeTally {
    /// Counts a trade. `percent` is its profit in percent.
    #[inline(always)]
    pub fn add(&mut self, record: &TradeRecord, percent: f64) {
        let totals = match record.profit {
            profit if profit > 0.0 => &mut self.wins,
            profit if profit < 0.0 => &mut self.losses,
            _ => &mut self.even,
        };
        totals.count += 1;
        totals.money += record.profit.abs();
        totals.percent += percent.abs();
        // `higher` would become a masked store, which stalls the next load.
        totals.largest = totals.largest.max(record.profit.abs());
        totals.largest_percent = totals.largest_percent.max(percent.abs());
        totals.bars += u64::from(record.exit.bar - record.entry.bar) + 1;
        totals.streak = totals.streak * u64::from(totals.latest == self.count) + 1;
        totals.longest_streak = totals.longest_streak.max(totals.streak);
        self.count += 1;
        totals.latest = self.count;
        self.commission += record.entry_fee + record.exit_fee;
    }
}

/// Counts margin calls. One call can close several trades, so those with the same bar and price count once.
pub fn count_margin_calls(records: &[TradeRecord]) -> u64 {
    let calls =
        records.iter().map(|record| &record.exit).filter(|exit| exit.label.kind == OrderKind::MarginCall);
    let mut last = None;
    calls.filter(|exit| last.replace((exit.bar, exit.price)) != Some((exit.bar, exit.price))).count() as u64
}
