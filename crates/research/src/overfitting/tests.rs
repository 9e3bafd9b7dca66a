use fastrand::Rng;

use super::cscv::cross_validate;
use crate::verdict::{BLOCKS, Moments};

fn noise(seed: u64, combinations: usize, periods: usize) -> Vec<Vec<f64>> {
    let mut rng = Rng::with_seed(seed);
    (0..combinations).map(|_| (0..periods).map(|_| (rng.f64() - 0.5) / 50.0).collect()).collect()
}

#[test]
fn cross_validation_follows_the_papers_definition() {
    let (field, mut overfitted) = (noise(1, 4, 2 * BLOCKS), 0);
    for blocks in (0..1u32 << BLOCKS).filter(|blocks| blocks.count_ones() == 8) {
        let sharpes = |side| {
            let half = |all: &Vec<f64>| {
                let periods = (0..all.len()).filter(|period| (blocks >> (period / 2)) & 1 == side);
                Moments::of(&periods.map(|period| all[period]).collect::<Vec<_>>()).unwrap().sharpe
            };
            field.iter().map(half).collect::<Vec<_>>()
        };
        let (train, test) = (sharpes(1), sharpes(0));
        let winner = (0..4).max_by(|&a, &b| train[a].total_cmp(&train[b])).unwrap();
        let rank = test.iter().filter(|&&other| other <= test[winner]).count() as f64 / 5.0;
        overfitted += u32::from((rank / (1.0 - rank)).ln() <= 0.0);
    }
    let found = cross_validate(&field).unwrap();
    assert_eq!((found.splits, found.probability), (12_870, f64::from(overfitted) / 12_870.0));
}

#[test]
fn cross_validation_tells_an_edge_from_a_fit() {
    let probability = |field: &[Vec<f64>]| cross_validate(field).unwrap().probability;
    let mut field = noise(2, 10, 160);
    assert_eq!(probability(&vec![field[0].clone(); 3]), 0.5);
    // With no total gain, what a combination wins on one half it loses on the other.
    for returns in &mut field {
        let mean = returns.iter().sum::<f64>() / 160.0;
        returns.iter_mut().for_each(|gain| *gain -= mean);
    }
    assert!(probability(&field) > 0.99);
    field[3].iter_mut().for_each(|gain| *gain += 0.005);
    assert!(probability(&field) < 0.01);
    assert!(cross_validate(&field[..1]).is_none());
}

/// The probability's definition needs fresh returns to rank the winner on, which a simulation has.
#[test]
fn cross_validation_estimates_the_true_probability() {
    const COMBINATIONS: usize = 10;
    for edge in [0.0, 0.001, 0.002] {
        let mut rng = Rng::with_seed(1);
        let mut field = |periods| {
            let mut field = noise(rng.u64(..), COMBINATIONS, periods);
            field[0].iter_mut().for_each(|gain| *gain += edge);
            field
        };
        let mut sharpes = || field(32).iter().map(|it| Moments::of(it).unwrap().sharpe).collect();
        let is_overfitted = |_: &u32| {
            let (seen, unseen): (Vec<_>, Vec<_>) = (sharpes(), sharpes());
            let winner = (0..COMBINATIONS).max_by(|&a, &b| seen[a].total_cmp(&seen[b])).unwrap();
            unseen.iter().filter(|&&other| other > unseen[winner]).count() >= COMBINATIONS / 2
        };
        let truth = (0..2000).filter(is_overfitted).count() as f64 / 2000.0;
        let estimates = (0..60).map(|_| cross_validate(&field(64)).unwrap().probability);
        let estimate = estimates.sum::<f64>() / 60.0;
        assert!((estimate - truth).abs() < 0.08, "{edge}: {estimate} against {truth}");
    }
}
