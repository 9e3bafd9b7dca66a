//! Equity at each bar's close, worked out afterwards from the states that the ledger went through.

use std::array::from_fn;
use std::ops::Range;

use super::curve_statistics::{CurveBlocks, CurveStatistics, ReturnStatistics, percent};
use super::lanes::{LANES, for_each_group};
use super::{EquityCurve, EquityMetrics, EquityStretch, defined};
use crate::base::market::Bar;
use crate::base::time::civil::DAY;
use crate::trading::broker::StrategyView;
use crate::trading::broker::account::EquityState;

/// The length of an average year in milliseconds.
pub const YEAR: f64 = 365.25 * DAY as f64;
/// The yearly rate for the ratios in [`EquityMetrics`]. They do not use the script's `risk_free_rate`.
const RISK_FREE_RATE: f64 = 0.02;

impl StrategyView<'_> {
    /// Returns each state of the account with the range of bars that closed in it, if any did.
    pub(super) fn equity_segments(&self) -> impl Iterator<Item = (Range<usize>, EquityState)> {
        let (mut history, last_end) = (&self.account.history[..], self.walked_bars().len());
        std::iter::from_fn(move || {
            loop {
                let &(start, state) = history.split_off_first()?;
                let end = history.first().map_or(last_end, |&(next, _)| next);
                if start < end {
                    return Some((start..end, state));
                }
            }
        })
    }

    pub(super) fn equity_state_at(&self, index: usize) -> EquityState {
        let history = &self.account.history;
        history[history.partition_point(|&(start, _)| start <= index) - 1].1
    }

    /// The last bar walked in each month.
    pub(super) fn month_ends(&self, ends: &[usize]) -> impl Iterator<Item = usize> {
        let whole = ends.iter().copied().take_while(|&end| end < self.bar_index);
        whole.chain(self.walked_bars().last().map(|_| self.bar_index))
    }

    /// Returns the metrics of the equity curve, leaving out the warm-up bars. `points`, if given, receives the
    /// equity at every close.
    pub(super) fn equity_metrics(
        &self,
        net_profit: f64,
        mut points: Option<&mut EquityCurve>,
    ) -> EquityMetrics {
        let ((warm_up, bars), capital) =
            (self.walked_bars().split_at(self.tradable_bars().start), self.initial_capital());
        if let Some(points) = &mut points {
            points.stretches.reserve_exact(self.account.history.len() + 1);
            points.stretches.push(EquityStretch {
                bars: warm_up.len() as u32,
                has_position: false,
                balance: capital,
            });
            points.open_profits.reserve_exact(bars.len() + LANES);
        }
        let (Some(first), Some(last)) = (bars.first(), bars.last()) else {
            return EquityMetrics::default();
        };
        let years = (last.time - first.time) as f64 / YEAR;
        let bars_a_year = (bars.len() - 1) as f64 / years;
        let (curve, bars_in_market) = self.follow_curve(RISK_FREE_RATE / bars_a_year, points);
        let mut months = ReturnStatistics::new(RISK_FREE_RATE / 12.0);
        let month_ends = self.month_ends(&self.data.local_month_ends).filter(|&end| end >= warm_up.len());
        month_ends.map(|end| self.equity_at(end)).reduce(|from, to| {
            months.add(from, to);
            to
        });
        let yearly = |ratio: Option<f64>, periods: f64| ratio.map(|ratio| ratio * periods.sqrt());
        let buy_hold = defined(last.close / first.open - 1.0);
        let drawdown_pct = curve.drawdown_pct.max(percent(curve.peak - curve.trough, curve.peak));
        let cagr = growth_rate(curve.equity / capital, years);
        EquityMetrics {
            max_equity_drawdown: curve.drawdown,
            max_equity_drawdown_pct: drawdown_pct,
            max_equity_runup: curve.runup,
            max_equity_runup_pct: percent(curve.runup, curve.runup_from),
            buy_hold_return: buy_hold.map(|gain| gain * capital),
            buy_hold_return_pct: buy_hold.map(|gain| gain * 100.0),
            sharpe_tv: yearly(months.sharpe(1.0), 12.0),
            sortino_tv: yearly(months.sortino(), 12.0),
            sharpe_bar: yearly(curve.returns.sharpe(1.0), bars_a_year),
            sortino_bar: yearly(curve.returns.sortino(), bars_a_year),
            cagr,
            calmar: cagr.and_then(|cagr| defined(cagr / drawdown_pct)),
            recovery_factor: defined(net_profit / curve.drawdown),
            time_in_market_pct: Some(bars_in_market as f64 / bars.len() as f64 * 100.0),
            open_pl: self.openprofit(),
        }
    }

    pub(super) fn equity_at(&self, index: usize) -> f64 {
        self.equity_state_at(index).equity(self.terms.tick.nearest(self.bars()[index].close))
    }

    /// Makes one pass over the closes. Returns the curve's statistics and the number of closes with a position.
    /// `points` must hold those of the warm-up.
    #[inline(never)]
    fn follow_curve(&self, risk_free: f64, mut points: Option<&mut EquityCurve>) -> (CurveStatistics, usize) {
        let (first_bar, bars, tick) = (self.tradable_bars().start, self.bars(), self.terms.tick);
        let mut curve = CurveBlocks::new(self.equity_at(first_bar), risk_free);
        let mut in_market = 0;
        for (range, state) in self.equity_segments() {
            // Adding 0.0 turns -0.0 into 0.0.
            let open_profit = |bar: &Bar| state.open_profit(tick.nearest(bar.close)) + 0.0;
            // The very first close has no return.
            let (has_first, later) = (range.contains(&first_bar), range.start.max(first_bar + 1)..range.end);
            if let Some(points) = &mut points {
                let (count, has_position) = (later.len() + usize::from(has_first), state.position != 0.0);
                points.stretches.push(EquityStretch {
                    bars: count as u32,
                    has_position,
                    balance: state.balance,
                });
                points
                    .open_profits
                    .extend((has_first && has_position).then(|| open_profit(&bars[first_bar])));
            }
            if state.position != 0.0 {
                in_market += later.len() + usize::from(has_first);
                for_each_group(bars, later, |group, indices| {
                    let profits: [f64; LANES] = from_fn(|lane| open_profit(&group[lane]));
                    curve.add_closes(
                        profits.map(|profit| state.balance + profit),
                        indices.end - indices.start,
                    );
                    if let Some(points) = &mut points {
                        let end = points.open_profits.len() + (indices.end - indices.start);
                        points.open_profits.extend(profits);
                        points.open_profits.truncate(end);
                    }
                });
            } else if !later.is_empty() {
                curve.add_flat(state.balance, later.len());
            }
        }
        (curve.finish(), in_market)
    }
}

/// The yearly percentage that multiplies by `growth` in `years`.
pub fn growth_rate(growth: f64, years: f64) -> Option<f64> {
    defined((libm::pow(growth, 1.0 / years) - 1.0) * 100.0).filter(|_| growth > 0.0 && years > 0.0)
}
