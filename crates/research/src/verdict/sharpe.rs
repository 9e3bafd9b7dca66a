//! The deflated Sharpe ratio of Bailey and López de Prado (2014). Ratios here are for one period.

use std::f64::consts::{E, SQRT_2};

use pineforge_base::format::count;

use super::periods::{covariance, mean};
use crate::results::DeflatedSharpe;

const EULER_MASCHERONI: f64 = 0.577_215_664_901_532_9;

pub struct Moments {
    pub periods: usize,
    pub sharpe: f64,
    pub skewness: f64,
    /// The plain kurtosis, which is 3 for a normal distribution.
    pub kurtosis: f64,
}

impl Moments {
    /// Computes the moments, or returns `None` if the returns never vary.
    pub fn of(returns: &[f64]) -> Option<Self> {
        let (periods, mean) = (returns.len(), mean(returns));
        let [mut second, mut third, mut fourth] = [0.0; 3];
        for gain in returns {
            let square = (gain - mean) * (gain - mean);
            second += square / periods as f64;
            third += square * (gain - mean) / periods as f64;
            fourth += square * square / periods as f64;
        }
        let deviation = second.sqrt();
        (second > 0.0 && fourth.is_finite()).then(|| Self {
            periods,
            sharpe: mean / deviation,
            skewness: third / (second * deviation),
            kurtosis: fourth / (second * second),
        })
    }

    /// Returns the probabilistic Sharpe ratio: the probability that the true ratio is above `benchmark`.
    pub fn probability_above(&self, benchmark: f64) -> f64 {
        let Self { periods, sharpe, skewness, kurtosis } = *self;
        let variance = 1.0 - skewness * sharpe + (kurtosis - 1.0) / 4.0 * sharpe * sharpe;
        normal_tail((benchmark - sharpe) * ((periods - 1) as f64 / variance.max(f64::EPSILON)).sqrt())
    }
}

/// The data needed to estimate how much a run gained just by being picked as the best of several.
#[derive(Clone, Copy)]
pub struct SelectionBias<'a> {
    pub trials: u64,
    /// The returns of a sample of the combinations. If it is empty, the trials are taken to be independent.
    pub sample: &'a [Vec<f64>],
}

pub fn deflate(
    returns: &[f64],
    SelectionBias { trials, sample }: SelectionBias,
    per_year: f64,
) -> Option<DeflatedSharpe> {
    let best = Moments::of(returns)?;
    let ratios: Vec<_> = sample.iter().filter_map(|returns| Some(Moments::of(returns)?.sharpe)).collect();
    // Luck alone gives ratios at most this variance. Any more is a real effect, such as the cost of trading often.
    let by_luck = 1.0 / (best.periods - 1) as f64;
    let variance = if ratios.len() > 1 { covariance(&ratios, &ratios).min(by_luck) } else { by_luck };
    let benchmark = expected_max_sharpe(variance, trials);
    let probability = best.probability_above(benchmark);
    let (sharpe, sharpe_by_luck) = (best.sharpe * per_year.sqrt(), benchmark * per_year.sqrt());
    let rival = match trials {
        0 | 1 => "zero".into(),
        _ => {
            format!("the {sharpe_by_luck:.2} that the best of {} would reach by luck", count(trials, "trial"))
        }
    };
    // It is rounded down, so that a result that fails never shows 95%.
    let shown_percent = (probability * 1000.0).floor() / 10.0;
    let meaning = format!(
        "Beyond what the same exposure to the market gave, the yearly Sharpe ratio is {sharpe:.2}. That gives \
         {shown_percent:.1}% confidence that it is really above {rival}, and it takes 95% to pass.",
    );
    let Moments { periods, skewness, kurtosis, .. } = best;
    Some(DeflatedSharpe { probability, sharpe, sharpe_by_luck, trials, periods, skewness, kurtosis, meaning })
}

/// Returns the expected maximum of `trials` Sharpe ratios that have this variance and a mean of zero.
pub fn expected_max_sharpe(variance: f64, trials: u64) -> f64 {
    if trials < 2 {
        return 0.0;
    }
    let (near, far) =
        (inverse_normal_tail(1.0 / trials as f64), inverse_normal_tail(1.0 / (trials as f64 * E)));
    variance.sqrt() * ((1.0 - EULER_MASCHERONI) * near + EULER_MASCHERONI * far)
}

/// Returns the share of a standard normal distribution that lies above `z`.
fn normal_tail(z: f64) -> f64 {
    libm::erfc(z / SQRT_2) / 2.0
}

/// Inverts [`normal_tail`] by bisection.
fn inverse_normal_tail(share: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if normal_tail(middle) > share { (middle, high) } else { (low, middle) }
    };
    (0..64).fold((-40.0, 40.0), halve).0
}
