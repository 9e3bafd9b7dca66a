//! Equity at each bar's close, worked out afterwards from the states that the ledger went through.

use std::ops::Range;

use super::{EquityMetrics, EquityPoint, defined};
use crate::base::market::Bar;
use crate::base::time::civil::DAY;
use crate::trading::broker::StrategyView;
use crate::trading::broker::account::EquityState;
use crate::trading::broker::units::{higher, lower};

/// The length of an average year in milliseconds.
pub const YEAR: f64 = 365.25 * DAY as f64;
/// The yearly rate for the ratios in [`EquityMetrics`]. They do not use the script's `risk_free_rate`.
const RISK_FREE_RATE: f64 = 0.02;

impl StrategyView<'_> {
    /// Returns each state of the account with the range of bars that closed in it. A range may be empty.
    pub(super) fn equity_segments(&self) -> impl Iterator<Item = (Range<usize>, EquityState)> {
        let history = &self.account.history;
        let ends = history.iter().skip(1).map(|&(start, _)| start).chain([self.walked_bars().len()]);
        history.iter().zip(ends).map(|(&(start, state), end)| (start..end, state))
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
        mut points: Option<&mut Vec<EquityPoint>>,
    ) -> EquityMetrics {
        let ((warm_up, bars), capital) =
            (self.walked_bars().split_at(self.tradable_bars().start), self.initial_capital());
        if let Some(points) = &mut points {
            points.extend(warm_up.iter().map(|bar| EquityPoint {
                time_ms: bar.time,
                equity: capital,
                open_profit: 0.0,
            }));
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

    fn equity_at(&self, index: usize) -> f64 {
        self.equity_state_at(index).equity(self.terms.tick.nearest(self.bars()[index].close))
    }

    /// Makes one pass over the closes. Returns the curve's statistics and the number of closes with a position.
    #[inline(never)]
    fn follow_curve(
        &self,
        risk_free: f64,
        mut points: Option<&mut Vec<EquityPoint>>,
    ) -> (EquityCurveStatistics, usize) {
        let first_bar = self.tradable_bars().start;
        let (tick, equity) = (self.terms.tick, self.equity_at(first_bar));
        let returns = ReturnStatistics::new(risk_free);
        let mut curve = EquityCurveStatistics {
            equity,
            peak: equity,
            trough: equity,
            returns,
            ..EquityCurveStatistics::default()
        };
        let (mut in_market, mut skipped) = (0, 1);
        for (range, state) in
            self.equity_segments().filter(|(range, _)| range.end > range.start.max(first_bar))
        {
            let bars = &self.bars()[range.start.max(first_bar)..range.end];
            let point = |bar: &Bar| {
                // Adding 0.0 turns -0.0 into 0.0.
                let open_profit = state.open_profit(tick.nearest(bar.close)) + 0.0;
                EquityPoint { time_ms: bar.time, equity: state.balance + open_profit, open_profit }
            };
            // The very first close has no return.
            let (first, later) = bars.split_at(std::mem::take(&mut skipped));
            if let Some(points) = &mut points {
                points.extend(first.iter().map(point));
            }
            if state.position != 0.0 {
                in_market += bars.len();
                let followed = later.iter().map(point).map(|point| curve.add_point(point));
                match &mut points {
                    Some(points) => points.extend(followed),
                    None => followed.for_each(drop),
                }
            } else if !later.is_empty() {
                curve.add(state.balance);
                curve.returns.add_zeros(if state.balance > 0.0 { later.len() - 1 } else { 0 });
                if let Some(points) = &mut points {
                    let flat = point(&later[0]);
                    points.extend(later.iter().map(|bar| EquityPoint { time_ms: bar.time, ..flat }));
                }
            }
        }
        (curve, in_market)
    }
}

/// The yearly percentage that multiplies by `growth` in `years`.
pub fn growth_rate(growth: f64, years: f64) -> Option<f64> {
    defined((libm::pow(growth, 1.0 / years) - 1.0) * 100.0).filter(|_| growth > 0.0 && years > 0.0)
}

#[derive(Default)]
struct EquityCurveStatistics {
    equity: f64,
    peak: f64,
    /// The lowest equity since the peak.
    trough: f64,
    drawdown: f64,
    /// The deepest fall in percent, among those that a new peak has ended.
    drawdown_pct: f64,
    runup: f64,
    runup_from: f64,
    returns: ReturnStatistics,
}

impl EquityCurveStatistics {
    #[inline(always)]
    fn add_point(&mut self, point: EquityPoint) -> EquityPoint {
        self.add(point.equity);
        point
    }

    #[inline(always)]
    fn add(&mut self, equity: f64) {
        self.returns.add(self.equity, equity);
        self.equity = equity;
        if equity > self.peak {
            if self.trough < self.peak {
                self.drawdown_pct = higher(percent(self.peak - self.trough, self.peak), self.drawdown_pct);
            }
            (self.peak, self.trough) = (equity, equity);
        } else if equity < self.trough {
            self.trough = equity;
            self.drawdown = higher(self.peak - equity, self.drawdown);
        } else if equity - self.trough > self.runup {
            self.runup = equity - self.trough;
            self.runup_from = self.trough;
        }
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole * 100.0 } else { 0.0 }
}

/// The sums behind the Sharpe and Sortino ratios.
#[derive(Default)]
pub struct ReturnStatistics {
    /// The risk-free return of one period.
    risk_free: f64,
    count: usize,
    sum: f64,
    squares: f64,
    /// The sum of the squares of the amounts by which returns fell short of the risk-free return.
    shortfall_squares: f64,
}

impl ReturnStatistics {
    pub fn new(risk_free: f64) -> Self {
        Self { risk_free, ..Self::default() }
    }

    /// Adds a period. One that starts with no equity has no return.
    #[inline]
    pub fn add(&mut self, from: f64, to: f64) {
        if from > 0.0 {
            let gain = (to - from) / from;
            let shortfall = lower(gain - self.risk_free, 0.0);
            self.count += 1;
            self.sum += gain;
            self.squares += gain * gain;
            self.shortfall_squares += shortfall * shortfall;
        }
    }

    fn add_zeros(&mut self, count: usize) {
        self.count += count;
        self.shortfall_squares += count as f64 * self.risk_free * self.risk_free;
    }

    /// Returns the Sharpe ratio of one period. `bessel_correction` is 1 for the sample deviation, and 0 for the
    /// population's.
    pub fn sharpe(&self, bessel_correction: f64) -> Option<f64> {
        let count = self.count as f64;
        self.excess_over((self.squares - self.sum * self.sum / count) / (count - bessel_correction))
    }

    pub fn sortino(&self) -> Option<f64> {
        self.excess_over(self.shortfall_squares / self.count as f64)
    }

    fn excess_over(&self, variance: f64) -> Option<f64> {
        defined((self.sum / self.count as f64 - self.risk_free) / variance.sqrt()).filter(|_| self.count >= 2)
    }
}
