//! The probability of backtest overfitting, by the combinatorially symmetric cross-validation of
//! Bailey, Borwein, López de Prado and Zhu (2015).
//!
//! The periods form blocks. For every way to take half of the blocks, the combination with the best
//! Sharpe ratio on that half is ranked on the other.

use crate::results::BacktestOverfitting;
use crate::verdict::BLOCKS;

/// Sums are tabled for the earlier and the later blocks apart, so that any choice is two look-ups.
const HALF: usize = BLOCKS / 2;
const ALL: usize = (1 << BLOCKS) - 1;

/// The sum of some returns, and of their squares.
type Sums = (f64, f64);

/// `field` holds each combination's returns, whose number is a multiple of the blocks.
pub fn cross_validate(field: &[Vec<f64>]) -> Option<BacktestOverfitting> {
    let [first, _, ..] = field else { return None };
    let tables = [0, HALF].map(|from| table(field, from));
    let sharpes = |blocks: usize| {
        let (early, late) = (&tables[0][blocks % (1 << HALF)], &tables[1][blocks >> HALF]);
        let periods = (first.len() / 2) as f64;
        early.iter().zip(late).map(|(a, b)| sharpe(a.0 + b.0, a.1 + b.1, periods)).collect::<Vec<_>>()
    };
    let mut placings = Vec::new();
    for blocks in (0..=ALL / 2).filter(|blocks| blocks.count_ones() as usize == HALF) {
        let (one, other) = (sharpes(blocks), sharpes(ALL - blocks));
        placings.extend([place(&one, &other), place(&other, &one)]);
    }
    Some(summarise(&placings, field.len()))
}

/// For each choice among the blocks from `from` on, as bits, each combination's sums.
fn table(field: &[Vec<f64>], from: usize) -> Vec<Vec<Sums>> {
    let mut table = vec![vec![(0.0, 0.0); field.len()]];
    for block in from..from + HALF {
        let sums = |returns: &Vec<f64>| {
            let within = returns.chunks(returns.len() / BLOCKS).nth(block).unwrap_or_default();
            (within.iter().sum(), within.iter().map(|gain| gain * gain).sum())
        };
        let own: Vec<Sums> = field.iter().map(sums).collect();
        for without in 0..table.len() {
            table.push(table[without].iter().zip(&own).map(|(a, b)| (a.0 + b.0, a.1 + b.1)).collect());
        }
    }
    table
}

/// The Sharpe ratio squared, with its sign, which ranks the same.
fn sharpe(sum: f64, squares: f64, periods: f64) -> f64 {
    let scatter = squares * periods - sum * sum;
    if scatter > 0.0 { sum * sum.abs() / scatter } else { 0.0 }
}

/// The relative rank on `test`, between 0 and 1, of the winner on `train`, and whether it lost there.
fn place(train: &[f64], test: &[f64]) -> (f64, bool) {
    let mut winner = 0;
    for (place, &sharpe) in train.iter().enumerate() {
        if sharpe > train[winner] {
            winner = place;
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

fn summarise(placings: &[(f64, bool)], combinations: usize) -> BacktestOverfitting {
    let (mut below, mut losses, mut tenths) = (0.0, 0.0, [0.0; 10]);
    for &(rank, lost) in placings {
        // The very median counts half, so that a field of equals gives an even chance.
        below += if rank == 0.5 { 0.5 } else { f64::from(rank < 0.5) };
        losses += f64::from(lost);
        tenths[(rank * 10.0) as usize] += 1.0;
    }
    let splits = placings.len();
    let share = |count: f64| count / splits as f64;
    let meaning = format!(
        "The winner on half of the bars fell into the worse half of the field on the rest {} of the time, \
         and lost money there {} of the time; picking blindly gives 50% for the first.",
        crate::share(share(below)),
        crate::share(share(losses)),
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
