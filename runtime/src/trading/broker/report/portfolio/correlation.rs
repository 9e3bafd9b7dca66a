//! Measures how far the legs of a portfolio gain and lose together.

use serde::{Deserialize, Serialize};

use crate::trading::broker::report::defined;

/// The matrix grows with the square of the legs, and nobody reads a larger one.
const MAX_MATRIX_LEGS: usize = 50;
/// A correlation of fewer days than this would be mostly noise.
const MIN_DAYS: usize = 20;

/// A leg whose profit never changed has no correlation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Correlations {
    /// The mean over all pairs of legs.
    pub mean: Option<f64>,
    /// Each leg's correlation with all the others together.
    pub with_rest: Vec<Option<f64>>,
    pub matrix: Option<Vec<Vec<Option<f64>>>>,
}

impl Correlations {
    /// `profits` holds the profit so far of each of the `legs`, day after day. `equities` holds each day's opening equity.
    pub fn new(profits: &[f64], legs: usize, equities: &[f64]) -> Self {
        let days = (profits.len() / legs).min(equities.iter().take_while(|&&equity| equity > 0.0).count());
        if days < MIN_DAYS {
            return Self { with_rest: vec![None; legs], ..Self::default() };
        }
        let deviations = |leg: usize| {
            let profit = |day: Option<usize>| day.map_or(0.0, |day| profits[day * legs + leg]);
            let gains: Vec<_> = (0..days)
                .map(|day| (profit(Some(day)) - profit(day.checked_sub(1))) / equities[day])
                .collect();
            let mean = gains.iter().sum::<f64>() / days as f64;
            gains.into_iter().map(|gain| gain - mean).collect::<Vec<_>>()
        };
        let series: Vec<_> = (0..legs).map(deviations).collect();
        // The square of a sum of unit vectors holds every pair's product, so the mean needs no matrix.
        let (mut total, mut total_of_units, mut moving) = (vec![0.0; days], vec![0.0; days], 0.0);
        for (gains, length) in
            series.iter().map(|gains| (gains, dot(gains, gains).sqrt())).filter(|leg| leg.1 > 0.0)
        {
            moving += 1.0;
            for (day, gain) in gains.iter().enumerate() {
                total[day] += gain;
                total_of_units[day] += gain / length;
            }
        }
        let with_rest = |own: &Vec<f64>| {
            correlation(own, &total.iter().zip(own).map(|(all, own)| all - own).collect::<Vec<_>>())
        };
        let row = |own: &Vec<f64>| series.iter().map(|other| correlation(own, other)).collect();
        Self {
            mean: (moving > 1.0)
                .then(|| (dot(&total_of_units, &total_of_units) - moving) / (moving * (moving - 1.0))),
            with_rest: series.iter().map(with_rest).collect(),
            matrix: (legs <= MAX_MATRIX_LEGS).then(|| series.iter().map(row).collect()),
        }
    }
}

fn dot(these: &[f64], those: &[f64]) -> f64 {
    these.iter().zip(those).map(|(this, that)| this * that).sum()
}

/// Both series must have a mean of 0.
fn correlation(these: &[f64], those: &[f64]) -> Option<f64> {
    defined(dot(these, those) / (dot(these, these) * dot(those, those)).sqrt())
        .map(|ratio| ratio.clamp(-1.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_that_of_the_matrix_without_idle_legs() {
        let (mut random, mut sums) = (fastrand::Rng::with_seed(1), [0.0; 4]);
        let day = |_| {
            let (common, own) = (random.f64() - 0.5, random.f64() - 0.5);
            sums = [sums[0] + common, sums[1] - 2.0 * common, sums[2] + common + own, 0.0];
            sums
        };
        let profits: Vec<_> = (0..200).flat_map(day).collect();
        let Correlations { mean, with_rest, matrix } = Correlations::new(&profits, 4, &[100.0; 201]);
        let matrix = matrix.unwrap();
        let pairs = [matrix[0][1], matrix[0][2], matrix[1][2]].map(Option::unwrap);
        assert!((pairs[0] + 1.0).abs() < 1e-12 && (pairs[1] - 0.5_f64.sqrt()).abs() < 0.1);
        assert!((mean.unwrap() - pairs.iter().sum::<f64>() / 3.0).abs() < 1e-12);
        assert_eq!((matrix[0][3], with_rest[3]), (None, None));
    }
}
