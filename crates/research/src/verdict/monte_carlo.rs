//! Simulates other histories by resampling a run's own periods, for the range of its return and drawdown.

use fastrand::Rng;

use crate::percentile;
use crate::results::{MonteCarlo, PathPercentiles};

const PATHS: usize = 1000;

/// The equity during one period, as multiples of its value at the period's start.
#[derive(Clone, Copy)]
pub struct PeriodEquity {
    end: f64,
    low: f64,
    high: f64,
    /// The largest drawdown from a peak inside the period, as a share of that peak.
    drawdown: f64,
}

impl PeriodEquity {
    /// Summarises the equity at the `closes` that follow `start`. A ruined account stays unchanged.
    pub fn new(start: f64, closes: &[f64]) -> Self {
        let mut period = Self { end: 1.0, low: 1.0, high: 1.0, drawdown: 0.0 };
        for end in closes.iter().filter(|_| start > 0.0).map(|close| close / start) {
            let high = period.high.max(end);
            period =
                Self { end, low: period.low.min(end), high, drawdown: period.drawdown.max(1.0 - end / high) };
        }
        period
    }
}

/// Runs a circular block bootstrap. Drawing blocks of consecutive periods keeps streaks, and a block's length is
/// the cube root of the number of periods. Returns `None` if no period has a gain or a loss.
pub fn monte_carlo(periods: &[PeriodEquity], seed: u64) -> Option<MonteCarlo> {
    periods.iter().find(|period| period.end != 1.0)?;
    let (mut rng, block) = (Rng::with_seed(seed), libm::cbrt(periods.len() as f64).round() as usize);
    let (circle, mut path) = (periods.repeat(2), Vec::new());
    let draw = |_| {
        path.clear();
        while path.len() < periods.len() {
            let start = rng.u64(..periods.len() as u64) as usize;
            path.extend_from_slice(&circle[start..start + block]);
        }
        compound(&path[..periods.len()])
    };
    let (gains, drawdowns): (Vec<_>, Vec<_>) = (0..PATHS).map(draw).unzip();
    let probability_of_loss = gains.iter().filter(|&&gain| gain < 0.0).count() as f64 / PATHS as f64;
    let (gain, drawdown) = compound(periods);
    let (return_pct, max_drawdown_pct) =
        (path_percentiles(gains, gain), path_percentiles(drawdowns, drawdown));
    let meaning = format!(
        "With the same periods drawn again at random, nine histories in ten return {:.1}% to {:.1}%, {} lose \
         money, and one in twenty has a drawdown beyond {:.1}%.",
        return_pct.p5,
        return_pct.p95,
        crate::format_share(probability_of_loss),
        max_drawdown_pct.p95,
    );
    Some(MonteCarlo { paths: PATHS, return_pct, max_drawdown_pct, probability_of_loss, meaning })
}

/// Returns the compounded return and the largest drawdown, as percentages.
fn compound(periods: &[PeriodEquity]) -> (f64, f64) {
    let (mut equity, mut peak, mut deepest) = (1.0, 1.0_f64, 0.0_f64);
    for period in periods {
        deepest = deepest.max(period.drawdown).max(1.0 - equity * period.low / peak);
        peak = peak.max(equity * period.high);
        equity *= period.end;
    }
    ((equity - 1.0) * 100.0, deepest * 100.0)
}

fn path_percentiles(mut values: Vec<f64>, actual: f64) -> PathPercentiles {
    values.sort_by(f64::total_cmp);
    let [p5, median, p95] = [0.05, 0.5, 0.95].map(|share| percentile(&values, share));
    PathPercentiles { p5, median, p95, actual }
}
