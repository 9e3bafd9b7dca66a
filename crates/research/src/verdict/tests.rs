//! Tests of the deflated Sharpe ratio, the Monte Carlo simulation and the check for a bid-ask bounce.

use fastrand::Rng;
use pineforge_runtime::market::Bar;

use super::monte_carlo::{PeriodEquity, monte_carlo};
use super::sharpe::{Moments, expected_max_sharpe};
use super::stress::has_bid_ask_bounce;

fn walk(seed: u64, length: usize) -> Vec<f64> {
    let (mut rng, mut value) = (Rng::with_seed(seed), 100.0);
    std::iter::repeat_with(|| (value, value *= 1.0 + (rng.f64() - 0.5) / 50.0).0).take(length).collect()
}

/// Divides the closes after the first into periods of `length`.
fn periods(closes: &[f64], length: usize) -> Vec<PeriodEquity> {
    let starts = (0..closes.len() - length).step_by(length);
    starts.map(|start| PeriodEquity::new(closes[start], &closes[start + 1..=start + length])).collect()
}

/// The numerical example of "The Deflated Sharpe Ratio": five years of 250 days, and 100 trials.
#[test]
fn the_deflated_sharpe_ratio_is_the_papers() {
    let best = Moments { periods: 1250, sharpe: 2.5 / 250f64.sqrt(), skewness: -3.0, kurtosis: 10.0 };
    let benchmark = expected_max_sharpe(0.5 / 250.0, 100);
    assert_eq!(format!("{benchmark:.4} {:.4}", best.probability_above(benchmark)), "0.1132 0.9004");
    assert_eq!(expected_max_sharpe(1.0, 1), 0.0);

    // The paper's strategy would have passed after 46 trials, or after 88 had its returns been normal.
    let deflated =
        |moments: &Moments, trials| moments.probability_above(expected_max_sharpe(0.5 / 250.0, trials));
    let normal = Moments { skewness: 0.0, kurtosis: 3.0, ..best };
    assert_eq!(format!("{:.4} {:.4}", deflated(&best, 46), deflated(&normal, 88)), "0.9505 0.9505");
}

#[test]
fn moments_are_those_worked_by_hand() {
    let actual = Moments::of(&[0.0, 0.0, 0.0, 4.0]).unwrap();
    let expected = [1.0 / 3f64.sqrt(), 2.0 / 3f64.sqrt(), 7.0 / 3.0];
    for (actual, expected) in [actual.sharpe, actual.skewness, actual.kurtosis].into_iter().zip(expected) {
        assert!((actual - expected).abs() < 1e-12);
    }
    assert!(Moments::of(&[0.0; 4]).is_none());
}

#[test]
fn monte_carlo_paths_surround_the_real_one() {
    let steady = monte_carlo(&[PeriodEquity::new(100.0, &[101.0]); 32], 0).unwrap();
    assert!((steady.return_pct.p5 - 37.494_067_853).abs() < 1e-6);
    assert_eq!((steady.max_drawdown_pct.p95, steady.probability_of_loss), (0.0, 0.0));
    for seed in 0..5 {
        let gain = monte_carlo(&periods(&walk(seed, 129), 1), seed).unwrap().return_pct;
        assert!(gain.p5 < gain.actual && gain.actual < gain.p95, "{gain:?}");
    }
    assert!(monte_carlo(&periods(&[1.0; 33], 1), 0).is_none());
}

#[test]
fn monte_carlo_sees_the_drawdown_of_every_close_whatever_the_periods() {
    for seed in 0..10 {
        let closes = walk(seed, 321);
        let drawdown = |length| monte_carlo(&periods(&closes, length), 0).unwrap().max_drawdown_pct.actual;
        assert!((drawdown(1) - drawdown(40)).abs() < 1e-9, "{seed}");
    }
}

#[test]
fn a_ruined_account_stays_ruined() {
    let ruined = monte_carlo(&periods(&[100.0, 150.0, 0.0, 0.0], 1), 0).unwrap();
    assert_eq!((ruined.return_pct.actual, ruined.max_drawdown_pct.actual), (-100.0, 100.0));
}

#[test]
fn closes_at_the_bid_or_the_ask_bounce_and_a_random_walk_does_not() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed + 100);
        let mut bars = |spread: f64| -> Vec<_> {
            walk(seed, 1000)
                .iter()
                .map(|mid| Bar::flat(0, mid * (1.0 + spread * f64::from(rng.bool()))))
                .collect()
        };
        assert!(has_bid_ask_bounce(&bars(0.01)) && !has_bid_ask_bounce(&bars(0.0)), "{seed}");
    }
}
