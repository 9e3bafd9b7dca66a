//! The returns and drawdowns of other histories, drawn from a run's own periods.

use fastrand::Rng;

use crate::percentile;
use crate::results::{MonteCarlo, Spread};

const PATHS: usize = 1000;

/// What equity did in one period, as multiples of what it was at the start.
#[derive(Clone, Copy)]
pub struct Period {
    end: f64,
    low: f64,
    high: f64,
    /// The deepest fall from a peak of its own, as a share of that peak.
    fall: f64,
}

impl Period {
    /// `closes` follow on from `start`. An account that has lost everything stays as it is.
    pub fn new(start: f64, closes: &[f64]) -> Self {
        let mut period = Self { end: 1.0, low: 1.0, high: 1.0, fall: 0.0 };
        for end in closes.iter().filter(|_| start > 0.0).map(|close| close / start) {
            let high = period.high.max(end);
            period = Self { end, low: period.low.min(end), high, fall: period.fall.max(1.0 - end / high) };
        }
        period
    }
}

/// Draws blocks of neighbouring periods, with replacement, so that streaks survive.
pub fn monte_carlo(periods: &[Period], seed: u64) -> Option<MonteCarlo> {
    periods.iter().find(|period| period.end != 1.0)?;
    let (mut rng, block) = (Rng::with_seed(seed), libm::cbrt(periods.len() as f64).round() as usize);
    let (circle, mut path) = (periods.repeat(2), Vec::new());
    let draw = |_| {
        path.clear();
        while path.len() < periods.len() {
            let start = rng.u64(..periods.len() as u64) as usize;
            path.extend_from_slice(&circle[start..start + block]);
        }
        follow(&path[..periods.len()])
    };
    let (gains, falls): (Vec<_>, Vec<_>) = (0..PATHS).map(draw).unzip();
    let probability_of_loss = gains.iter().filter(|&&gain| gain < 0.0).count() as f64 / PATHS as f64;
    let (gain, fall) = follow(periods);
    let (return_pct, max_drawdown_pct) = (spread(gains, gain), spread(falls, fall));
    let meaning = format!(
        "With the same periods drawn again at random, nine histories in ten return {:.1}% to {:.1}%, {} lose \
         money, and one in twenty has a drawdown beyond {:.1}%.",
        return_pct.p5,
        return_pct.p95,
        crate::share(probability_of_loss),
        max_drawdown_pct.p95,
    );
    Some(MonteCarlo { paths: PATHS, return_pct, max_drawdown_pct, probability_of_loss, meaning })
}

/// The compounded return and the largest drawdown, as percentages.
fn follow(periods: &[Period]) -> (f64, f64) {
    let (mut equity, mut peak, mut deepest) = (1.0, 1.0_f64, 0.0_f64);
    for period in periods {
        deepest = deepest.max(period.fall).max(1.0 - equity * period.low / peak);
        peak = peak.max(equity * period.high);
        equity *= period.end;
    }
    ((equity - 1.0) * 100.0, deepest * 100.0)
}

fn spread(mut values: Vec<f64>, actual: f64) -> Spread {
    values.sort_by(f64::total_cmp);
    let [p5, median, p95] = [0.05, 0.5, 0.95].map(|share| percentile(&values, share));
    Spread { p5, median, p95, actual }
}
