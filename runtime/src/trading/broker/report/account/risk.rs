//! The figures that come from the account's curve.

use super::AccountDay;
use super::benchmark::Benchmark;
use super::curve::AccountCurve;
use crate::base::time::civil::DAY;
use crate::trading::broker::ledger::TradeRecord;
use crate::trading::broker::report::curve_statistics::ReturnStatistics;
use crate::trading::broker::report::equity::growth_rate;
use crate::trading::broker::report::{AccountRisk, AccountScore, defined};
use crate::trading::broker::{QtyType, StrategyView};

/// A ratio of fewer daily returns than this would be mostly noise.
const MIN_RETURNS: usize = 20;
/// The window of the rolling Sharpe ratio.
const ROLLING_YEARS: f64 = 0.5;

impl StrategyView<'_> {
    /// There must be a tradable bar.
    pub(super) fn account_risk(
        &self,
        score: &AccountScore,
        curve: &AccountCurve,
        held: &Benchmark,
    ) -> (AccountRisk, Vec<AccountDay>) {
        let (capital, years, bars) =
            (self.initial_capital(), self.years(), self.tradable_bars().len() as f64);
        let mut days = self.days(curve, held);
        let per_year = days.len() as f64 / years;
        let own = DailyReturns::new(capital, days.iter().map(|day| day.equity), per_year);
        let benchmark =
            DailyReturns::new(capital, days.iter().map(|day| day.benchmark.unwrap_or(f64::NAN)), per_year);
        days.iter_mut().zip(own.rolling_sharpe()).for_each(|(day, sharpe)| day.rolling_sharpe = sharpe);
        let rolling = || days.iter().filter_map(|day| day.rolling_sharpe);

        let (figures, beta, benchmark_drawdown) = (curve.figures(), own.beta(&benchmark), held.drawdown());
        let drawdown = figures.drawdown;
        let benchmark_growth = benchmark_drawdown.map(|_| held.value_at(self.bar_index) / capital);
        let is_profitable = score.profit > 0.0;
        let risk = AccountRisk {
            max_drawdown: drawdown.money,
            max_drawdown_pct: drawdown.share * 100.0,
            max_drawdown_inside_bars_pct: drawdown.share_inside_bars() * 100.0,
            volatility_pct: own.volatility().map(|volatility| volatility * 100.0),
            sharpe: own.yearly(own.sums.sharpe(1.0)),
            sortino: own.yearly(own.sums.sortino()),
            calmar: score.annual_return_pct.and_then(|growth| defined(growth / (drawdown.share * 100.0))),
            rolling_sharpe_low: rolling().reduce(f64::min),
            rolling_sharpe_high: rolling().reduce(f64::max),
            rolling_sharpe_last: days.last().and_then(|day| day.rolling_sharpe),
            longest_underwater_days: figures.under_water.longest() as f64 / DAY as f64,
            time_underwater_pct: figures.under_water.closes as f64 / bars * 100.0,
            time_in_market_pct: figures.bars_in_market as f64 / bars * 100.0,
            exposure_pct: figures.exposure / bars * 100.0,
            net_exposure_pct: figures.net_exposure / bars * 100.0,
            break_even_cost: is_profitable.then(|| score.profit / score.trades as f64),
            break_even_cost_pct: is_profitable.then(|| self.break_even_cost(score) * 100.0),
            benchmark_return_pct: benchmark_growth.map(|growth| (growth - 1.0) * 100.0),
            benchmark_annual_return_pct: benchmark_growth.and_then(|growth| growth_rate(growth, years)),
            benchmark_max_drawdown_pct: benchmark_drawdown.map(|drawdown| drawdown.share * 100.0),
            benchmark_sharpe: benchmark.yearly(benchmark.sums.sharpe(1.0)),
            alpha_pct: beta
                .and_then(|beta| growth_rate(1.0 + own.mean() - beta * benchmark.mean(), 1.0 / per_year)),
            beta,
            periods_per_year: defined(per_year),
        };
        (risk, days)
    }

    fn days(&self, curve: &AccountCurve, benchmark: &Benchmark) -> Vec<AccountDay> {
        let bars = self.tradable_bars();
        let starts =
            self.data.day_starts().iter().copied().filter(|&start| start > bars.start && start < bars.end);
        let day = |end: usize| AccountDay {
            time_ms: self.time(end - 1),
            equity: curve.equity_at(end - 1),
            benchmark: defined(benchmark.value_at(end - 1)),
            rolling_sharpe: None,
        };
        starts.chain([bars.end]).map(day).collect()
    }

    /// The share of each fill's value that would take all the profit. Open trades close at the last price.
    fn break_even_cost(&self, score: &AccountScore) -> f64 {
        let open = self.open_records();
        let (records, capital) = (self.ledger.closed.iter().copied().chain(open), self.initial_capital());
        let exit_value = |record: &TradeRecord| (record.value * record.exit.price / record.entry.price).abs();
        if self.terms.settings.default_qty_type != QtyType::PercentOfEquity {
            return score.profit
                / records.map(|record| record.value.abs() + exit_value(&record)).sum::<f64>();
        }
        // A cost shrinks every later trade too, so it weighs by its share of the equity at the time.
        let turnover = records.map(|record| {
            let after = capital + record.net_profit;
            record.value.abs() / (after - record.profit) + exit_value(&record) / after
        });
        libm::log(score.final_equity / capital) / turnover.sum::<f64>()
    }
}

/// The returns from one day's end to the next, up to the day on which nothing is left.
struct DailyReturns {
    returns: Vec<f64>,
    sums: ReturnStatistics,
    per_year: f64,
}

impl DailyReturns {
    fn new(capital: f64, values: impl Iterator<Item = f64>, per_year: f64) -> Self {
        let (mut daily, mut before) =
            (Self { returns: Vec::new(), sums: ReturnStatistics::new(0.0), per_year }, capital);
        for value in values {
            if before <= 0.0 {
                break;
            }
            daily.returns.push(value / before - 1.0);
            daily.sums.add(before, value);
            before = value;
        }
        daily
    }

    fn mean(&self) -> f64 {
        self.returns.iter().sum::<f64>() / self.returns.len() as f64
    }

    fn yearly(&self, daily: Option<f64>) -> Option<f64> {
        defined(daily? * self.per_year.sqrt()).filter(|_| self.returns.len() >= MIN_RETURNS)
    }

    fn covariance(&self, other: &Self) -> f64 {
        let (ours, theirs) = (self.mean(), other.mean());
        let products = self.returns.iter().zip(&other.returns).map(|(a, b)| (a - ours) * (b - theirs));
        products.sum::<f64>() / (self.returns.len() as f64 - 1.0)
    }

    fn volatility(&self) -> Option<f64> {
        self.yearly(Some(self.covariance(self).sqrt()))
    }

    fn beta(&self, market: &Self) -> Option<f64> {
        let are_comparable = self.returns.len() == market.returns.len() && self.returns.len() >= MIN_RETURNS;
        defined(self.covariance(market) / market.covariance(market)).filter(|_| are_comparable)
    }

    /// For each day, the yearly Sharpe ratio of the half year up to it.
    fn rolling_sharpe(&self) -> impl Iterator<Item = Option<f64>> {
        let window = ((self.per_year * ROLLING_YEARS).round() as usize).max(MIN_RETURNS);
        let (count, mut sum, mut squares, mut moves) = (window as f64, 0.0, 0.0, 0);
        self.returns.iter().enumerate().map(move |(day, &gain)| {
            let dropped = day.checked_sub(window).map_or(0.0, |day| self.returns[day]);
            sum += gain - dropped;
            squares += gain * gain - dropped * dropped;
            // Rounding leaves a residue in the sums, so a window without a move is counted exactly.
            moves += i64::from(gain != 0.0) - i64::from(dropped != 0.0);
            let deviation = ((squares - sum * sum / count) / (count - 1.0)).sqrt();
            self.yearly((day + 1 >= window && moves > 0).then(|| sum / count / deviation))
        })
    }
}
