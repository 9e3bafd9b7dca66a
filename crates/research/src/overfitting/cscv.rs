//! The probability of backtest overfitting, by the combinatorially symmetric cross-validation of
//! Bailey, Borwein, López de Prado and Zhu (2015).
//!
//! The periods are grouped into blocks. For every way to choose half of the blocks, the combination with the best
//! Sharpe ratio on that half is ranked on the other half.

use crate::results::BacktestOverfitting;
use crate::verdict::BLOCKS;

/// Sums are precomputed separately for the earlier and the later blocks, so any subset takes two look-ups.
const HALF_BLOCKS: usize = BLOCKS / 2;
/// The bit mask of all the blocks.
const ALL_BLOCKS: usize = (1 << BLOCKS) - 1;

/// The sum of some returns, and of their squares.
type ReturnSums = (f64, f64);

/// Estimates the probability of overfitting, or returns `None` for fewer than two candidates. Each candidate is one
/// combination's returns per period, and their number must be a multiple of `BLOCKS`.
pub fn cross_validate(candidates: &[Vec<f64>]) -> Option<BacktestOverfitting> {
    let [first, _, ..] = candidates else { return None };
    let tables = [0, HALF_BLOCKS].map(|from| subset_sums(candidates, from));
    let sharpes = |blocks: usize| {
        let (early, late) = (&tables[0][blocks % (1 << HALF_BLOCKS)], &tables[1][blocks >> HALF_BLOCKS]);
        let periods = (first.len() / 2) as f64;
        early
            .iter()
            .zip(late)
            .map(|(a, b)| signed_squared_sharpe(a.0 + b.0, a.1 + b.1, periods))
            .collect::<Vec<_>>()
    };
    let mut winner_ranks = Vec::new();
    // Only the masks without the last block are visited, since each split is scored in both directions.
    for blocks in (0..=ALL_BLOCKS / 2).filter(|blocks| blocks.count_ones() as usize == HALF_BLOCKS) {
        let (one, other) = (sharpes(blocks), sharpes(ALL_BLOCKS - blocks));
        winner_ranks.extend([rank_winner(&one, &other), rank_winner(&other, &one)]);
    }
    Some(summarise(&winner_ranks, candidates.len()))
}

/// Returns each candidate's sums for every subset of the `HALF_BLOCKS` blocks that start at `from`. The outer index
/// is the subset's bit mask.
fn subset_sums(candidates: &[Vec<f64>], from: usize) -> Vec<Vec<ReturnSums>> {
    let mut table = vec![vec![(0.0, 0.0); candidates.len()]];
    for block in from..from + HALF_BLOCKS {
        let sums = |returns: &Vec<f64>| {
            let within = returns.chunks(returns.len() / BLOCKS).nth(block).unwrap_or_default();
            (within.iter().sum(), within.iter().map(|gain| gain * gain).sum())
        };
        let own: Vec<ReturnSums> = candidates.iter().map(sums).collect();
        for without in 0..table.len() {
            table.push(table[without].iter().zip(&own).map(|(a, b)| (a.0 + b.0, a.1 + b.1)).collect());
        }
    }
    table
}

/// Returns the squared Sharpe ratio with its sign, which sorts like the ratio and needs no square root.
fn signed_squared_sharpe(sum: f64, squares: f64, periods: f64) -> f64 {
    let scaled_variance = squares * periods - sum * sum;
    if scaled_variance > 0.0 { sum * sum.abs() / scaled_variance } else { 0.0 }
}

/// Finds the best candidate on `train`. Returns its relative rank on `test`, between 0 and 1, and whether it lost
/// money there. Tied candidates share their mean rank.
fn rank_winner(train: &[f64], test: &[f64]) -> (f64, bool) {
    let mut winner = 0;
    for (index, &sharpe) in train.iter().enumerate() {
        if sharpe > train[winner] {
            winner = index;
        }
    }
    let (own, mut rank) = (test[winner], 0.5);
    for &other in test {
        if other <= own {
            rank += if other == own { 0.5 } else { 1.0 };
        }
    }
    (rank / (test.len() + 1) as f64, own < 0.0)
}

fn summarise(winner_ranks: &[(f64, bool)], combinations: usize) -> BacktestOverfitting {
    let (mut below, mut losses, mut tenths) = (0.0, 0.0, [0.0; 10]);
    for &(rank, lost) in winner_ranks {
        // A rank exactly at the median counts half, so that identical candidates give a probability of 50%.
        below += if rank == 0.5 { 0.5 } else { f64::from(rank < 0.5) };
        losses += f64::from(lost);
        tenths[(rank * 10.0) as usize] += 1.0;
    }
    let splits = winner_ranks.len();
    let share = |count: f64| count / splits as f64;
    let meaning = format!(
        "The winner on half of the bars fell into the worse half of the field on the rest {} of the time, \
         as a blind pick would 50% of the time. It lost money there {} of the time.",
        crate::format_share(share(below)),
        crate::format_share(share(losses)),
    );
    BacktestOverfitting {
        probability: share(below),
        probability_of_loss: share(losses),
        combinations,
        splits,
        rank_shares: tenths.map(share),
        meaning,
    }
}
