//! The figures of TradingView's Strategy Tester. None needs a pass over the bars.

use super::curve_statistics::ReturnStatistics;
use super::equity::growth_rate;
use super::{TradingView, defined, statistics};
use crate::base::time::civil::DAY;
use crate::trading::broker::tally::TradeTally;
use crate::trading::broker::{Side, StrategyView};

impl StrategyView<'_> {
    pub(super) fn tester_metrics(&self, [all, longs, shorts]: &[TradeTally; 3]) -> TradingView {
        let (ledger, capital, extremes) = (&self.ledger, self.initial_capital(), self.extremes());
        let open_fees = |side| if ledger.side() == side { self.account.open_fees } else { 0.0 };
        let buy_hold = self.first_entry_price().and_then(|price| defined(self.price() / price - 1.0));
        let months = self.monthly_returns();
        TradingView {
            all: statistics::from_tally(all, self.account.open_fees, capital),
            longs: statistics::from_tally(longs, open_fees(Side::Long), capital),
            shorts: statistics::from_tally(shorts, open_fees(Side::Short), capital),
            open_trades: ledger.lots.trade_count() as u64,
            open_pl: self.openprofit(),
            open_pl_pct: defined(self.openprofit_percent()),
            max_equity_drawdown: extremes.drawdown,
            max_equity_drawdown_pct: extremes.drawdown_share * 100.0,
            max_equity_runup: extremes.runup,
            max_equity_runup_pct: extremes.runup_share * 100.0,
            buy_hold_return: buy_hold.map(|gain| gain * capital),
            buy_hold_return_pct: buy_hold.map(|gain| gain * 100.0),
            sharpe_ratio: months.sharpe(0.0),
            sortino_ratio: months.sortino(),
            cagr: self
                .tested_days()
                .and_then(|days| growth_rate(self.account.state.balance / capital, days / 365.0)),
            max_contracts_held: self.max_contracts_held_all(),
            margin_calls: self.margin_calls(),
        }
    }

    fn first_entry_price(&self) -> Option<f64> {
        let closed = self.ledger.closed.iter().map(|record| (record.serial, record.entry.price));
        let open = self.ledger.lots.trades().map(|lot| (lot.serial, lot.price()));
        closed.chain(open).find(|&(serial, _)| serial == 1).map(|(_, price)| price)
    }

    fn tested_days(&self) -> Option<f64> {
        let tested = self.walked_bars().get(self.first_tradable..)?;
        Some((tested.last()?.time - tested.first()?.time) as f64 / DAY as f64)
    }

    /// Returns the monthly returns of closed equity, over the months in which the strategy was allowed to trade.
    fn monthly_returns(&self) -> ReturnStatistics {
        let mut returns = ReturnStatistics::new(self.terms.settings.risk_free_rate / 100.0 / 12.0);
        let mut previous = self.initial_capital();
        for end in self.month_ends(&self.data.month_ends).filter(|&end| end >= self.first_tradable) {
            let balance = self.equity_state_at(end).balance;
            returns.add(previous, balance);
            previous = balance;
        }
        returns
    }
}
