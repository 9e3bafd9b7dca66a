//! Statistics of a list of trades.

use super::{RunSummary, TradeStatistics, defined};
use crate::trading::broker::Side;
use crate::trading::broker::ledger::TradeRecord;
use crate::trading::broker::tally::{TradeTally, TradeTotals};
use crate::trading::broker::units::{higher, lower};

/// The closed trades, and then the open ones.
pub type TradeRecords<'a> = [&'a [TradeRecord]; 2];

#[inline(never)]
pub fn summary(records: TradeRecords, bars: usize) -> RunSummary {
    let mut summary = RunSummary { best_trade: f64::MIN, worst_trade: f64::MAX, ..RunSummary::default() };
    let mut peak = 0.0;
    for records in records {
        summary.total_trades += records.len() as u64;
        for &TradeRecord { profit, .. } in records {
            summary.wins += u64::from(profit > 0.0);
            summary.losses += u64::from(profit < 0.0);
            summary.net_pnl += profit;
            summary.best_trade = higher(profit, summary.best_trade);
            summary.worst_trade = lower(profit, summary.worst_trade);
            peak = higher(summary.net_pnl, peak);
            summary.max_drawdown = lower(summary.net_pnl - peak, summary.max_drawdown);
        }
    }
    if summary.total_trades == 0 {
        return RunSummary { bars_processed: bars as u64, ..RunSummary::default() };
    }
    let count = summary.total_trades as f64;
    RunSummary {
        win_rate_pct: (summary.wins as f64 / count * 1e6).round() / 1e4,
        avg_trade: summary.net_pnl / count,
        bars_processed: bars as u64,
        ..summary
    }
}

/// All trades, the longs and the shorts, with percentages of each entry's value. `closed` is from `Ledger::tallies`.
pub fn by_side(records: TradeRecords, closed: &[TradeTally; 3], capital: f64) -> [TradeStatistics; 3] {
    // Without commission, the two kinds of percentage are the same.
    let (mut tallies, uncounted) = if closed[0].commission == 0.0 {
        (*closed, &records[1..])
    } else {
        (Default::default(), &records[..])
    };
    for record in uncounted.iter().copied().flatten() {
        let percent = record.profit / record.value * 100.0;
        tallies[0].add(record, percent);
        tallies[1 + usize::from(record.side == Side::Short)].add(record, percent);
    }
    tallies.map(|tally| from_tally(&tally, 0.0, capital))
}

/// Returns the statistics of a tally. `open_fees` is the entry commission of open trades, which counts as a loss
/// although they are not in the tally.
pub fn from_tally(tally: &TradeTally, open_fees: f64, capital: f64) -> TradeStatistics {
    let TradeTally { wins, losses, even, .. } = tally;
    let gross_loss = losses.money + open_fees;
    let net_profit = wins.money - gross_loss;
    let mean = |total: f64, count: u64| defined(total / count as f64);
    let if_any = |totals: &TradeTotals, value: f64| defined(value).filter(|_| totals.count > 0);
    let (avg_win, avg_loss) = (mean(wins.money, wins.count), mean(gross_loss, losses.count));
    TradeStatistics {
        num_trades: tally.count,
        num_wins: wins.count,
        num_losses: losses.count,
        num_even: even.count,
        percent_profitable: mean(wins.count as f64 * 100.0, tally.count),
        net_profit,
        net_profit_pct: net_profit / capital * 100.0,
        gross_profit: wins.money,
        gross_profit_pct: wins.money / capital * 100.0,
        gross_loss,
        gross_loss_pct: gross_loss / capital * 100.0,
        profit_factor: defined(wins.money / gross_loss),
        avg_trade: mean(net_profit, tally.count),
        avg_trade_pct: mean(wins.percent - losses.percent, tally.count),
        avg_win,
        avg_win_pct: mean(wins.percent, wins.count),
        avg_loss,
        avg_loss_pct: mean(losses.percent, losses.count),
        ratio_avg_win_avg_loss: avg_win.zip(avg_loss).map(|(win, loss)| win / loss),
        largest_win: if_any(wins, wins.largest),
        largest_win_pct: if_any(wins, wins.largest_percent),
        largest_loss: if_any(losses, losses.largest),
        largest_loss_pct: if_any(losses, losses.largest_percent),
        commission_paid: tally.commission + open_fees,
        expectancy: mean(wins.money - losses.money, tally.count),
        max_consecutive_wins: wins.longest_streak,
        max_consecutive_losses: losses.longest_streak,
        avg_bars_in_trade: mean((wins.bars + losses.bars + even.bars) as f64, tally.count),
        avg_bars_in_wins: mean(wins.bars as f64, wins.count),
        avg_bars_in_losses: mean(losses.bars as f64, losses.count),
    }
}
