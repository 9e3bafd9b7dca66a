//! Tests of the cross-validation against its definition and against simulated returns.

use fastrand::Rng;

use super::cscv::cross_validate;
use crate::verdict::{BLOCKS, Moments};

fn noise(seed: u64, combinations: usize, periods: usize) -> Vec<Vec<f64>> {
    let mut rng = Rng::with_seed(seed);
    (0..combinations).map(|_| (0..periods).map(|_| (rng.f64() - 0.5) / 50.0).collect()).collect()
}

#[test]
fn cross_validation_follows_the_papers_definition() {
    let (candidates, mut overfitted) = (noise(1, 4, 2 * BLOCKS), 0);
    for blocks in (0..1u32 << BLOCKS).filter(|blocks| blocks.count_ones() == 8) {
        let sharpes = |side| {
            let half = |all: &Vec<f64>| {
                let periods = (0..all.len()).filter(|period| (blocks >> (period / 2)) & 1 == side);
                Moments::of(&periods.map(|period| all[period]).collect::<Vec<_>>()).unwrap().sharpe
            };
            candidates.iter().map(half).collect::<Vec<_>>()
        };
        let (train, test) = (sharpes(1), sharpes(0));
        let winner = (0..4).max_by(|&a, &b| train[a].total_cmp(&train[b])).unwrap();
        let rank = test.iter().filter(|&&other| other <= test[winner]).count() as f64 / 5.0;
        overfitted += u32::from((rank / (1.0 - rank)).ln() <= 0.0);
    }
    let result = cross_validate(&candidates).unwrap();
    assert_eq!((result.splits, result.probability), (12_870, f64::from(overfitted) / 12_870.0));
}

#[test]
fn cross_validation_tells_an_edge_from_overfitting() {
    let probability = |candidates: &[Vec<f64>]| cross_validate(candidates).unwrap().probability;
    let mut candidates = noise(2, 10, 160);
    assert_eq!(probability(&vec![candidates[0].clone(); 3]), 0.5);
    // With a mean of zero, a combination loses on one half exactly as much as it gains on the other.
    for returns in &mut candidates {
        let mean = returns.iter().sum::<f64>() / 160.0;
        returns.iter_mut().for_each(|gain| *gain -= mean);
    }
    assert!(probability(&candidates) > 0.99);
    candidates[3].iter_mut().for_each(|gain| *gain += 0.005);
    assert!(probability(&candidates) < 0.01);
    assert!(cross_validate(&candidates[..1]).is_none());
}

/// The true probability ranks the winner on fresh returns, which a simulation can supply.
#[test]
fn cross_validation_estimates_the_true_probability() {
    const COMBINATIONS: usize = 10;
    for edge in [0.0, 0.001, 0.002] {
        let mut rng = Rng::with_seed(1);
        let mut candidates = |periods| {
            let mut candidates = noise(rng.u64(..), COMBINATIONS, periods);
            candidates[0].iter_mut().for_each(|gain| *gain += edge);
            candidates
        };
        let mut sharpes =
            || candidates(32).iter().map(|returns| Moments::of(returns).unwrap().sharpe).collect();
        let is_overfitted = |_: &u32| {
            let (in_sample, out_of_sample): (Vec<_>, Vec<_>) = (sharpes(), sharpes());
            let winner = (0..COMBINATIONS).max_by(|&a, &b| in_sample[a].total_cmp(&in_sample[b])).unwrap();
            out_of_sample.iter().filter(|&&other| other > out_of_sample[winner]).count() >= COMBINATIONS / 2
        };
        let truth = (0..2000).filter(is_overfitted).count() as f64 / 2000.0;
        let estimates = (0..60).map(|_| cross_validate(&candidates(64)).unwrap().probability);
        let estimate = estimates.sum::<f64>() / 60.0;
        assert!((estimate - truth).abs() < 0.08, "{edge}: {estimate} against {truth}");
    }
}
