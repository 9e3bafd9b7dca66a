//! Divides the traded bars into equal periods, and computes an account's return in each.

use pineforge_backtest::Backtest;
use pineforge_runtime::broker::AccountReport;

/// The cross-validation groups the periods into this many blocks.
pub const BLOCKS: usize = 16;
const MAX_PERIODS: usize = 512;
const YEAR_MS: f64 = 365.25 * 86_400_000.0;

pub struct ReturnPeriods {
    /// The chart index of the first period's first bar.
    first: usize,
    /// The chart index of each period's last bar.
    pub ends: Vec<usize>,
    pub per_year: f64,
    /// The symbol's own return in each period.
    market: Vec<f64>,
}

impl ReturnPeriods {
    /// Divides a run's traded bars into periods whose number is a multiple of `BLOCKS`. Returns `None` if there are
    /// too few bars for two periods per block.
    pub fn of(run: &Backtest) -> Option<Self> {
        let (bars, traded) = (&run.data.market.chart.bars, &run.account()?.bars);
        let (first, count) =
            (run.outcome.bars.start + traded.start, traded.len().min(MAX_PERIODS) / BLOCKS * BLOCKS);
        if count < 2 * BLOCKS {
            return None;
        }
        let ends: Vec<_> = (1..=count).map(|period| first + traded.len() * period / count - 1).collect();
        let bar = (bars[ends[count - 1]].time - bars[first].time) as f64 / (traded.len() - 1) as f64;
        let market = returns(bars[first].open, ends.iter().map(|&end| bars[end].close));
        Some(Self { first, ends, per_year: count as f64 * YEAR_MS / (bar * traded.len() as f64), market })
    }

    /// Splits `equity`, which has a value for every traded bar, into one slice per period.
    pub fn split<'a>(&self, equity: &'a [f64]) -> impl Iterator<Item = &'a [f64]> {
        let starts = [self.first].into_iter().chain(self.ends.iter().map(|end| end + 1));
        starts.zip(&self.ends).map(|(start, end)| &equity[start - self.first..=end - self.first])
    }

    /// Returns the account's returns less those of holding the symbol at the same exposure throughout, which leaves
    /// the part due to timing. `equity` has the value at the end of each period.
    pub fn active_returns(&self, account: &AccountReport, equity: &[f64]) -> Vec<f64> {
        let own = returns(account.score.final_equity - account.score.profit, equity.iter().copied());
        // The mean position misses trades inside a bar, and the regression is low for a strategy that holds only in
        // calm times. So use whichever estimate credits more of the return to the market.
        let by_position = account.risk.as_ref().map_or(0.0, |risk| risk.net_exposure_pct / 100.0);
        let by_regression = covariance(&own, &self.market) / covariance(&self.market, &self.market);
        let exposure = if mean(&self.market) >= 0.0 {
            by_position.max(by_regression)
        } else {
            by_position.min(by_regression)
        };
        own.iter().zip(&self.market).map(|(own, market)| own - exposure * market).collect()
    }
}

/// Returns the change from each value to the next, as a share. After a value of zero or less, the return is 0.
fn returns(start: f64, values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut before = start;
    let step = |value: f64| {
        let gain = if before > 0.0 { value.max(0.0) / before - 1.0 } else { 0.0 };
        before = value;
        gain
    };
    values.map(step).collect()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the sample covariance.
pub fn covariance(these: &[f64], those: &[f64]) -> f64 {
    let (ours, theirs) = (mean(these), mean(those));
    these.iter().zip(those).map(|(a, b)| (a - ours) * (b - theirs)).sum::<f64>() / (these.len() as f64 - 1.0)
}
