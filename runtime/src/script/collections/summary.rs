//! The statistics that arrays and matrices share. They skip na, and are na if nothing is left.

use super::index::to_number;
use super::ordering::compare_numbers;
use crate::base::value::{NA, Value};

/// The values that are not na.
pub fn numbers(values: &[Value]) -> impl Iterator<Item = f64> {
    values.iter().map(|&value| f64::from(value)).filter(|number| number.is_finite())
}

/// The sum of the numbers, added from first to last, and their count.
pub fn sum_and_count(values: &[Value]) -> (f64, f64) {
    // Most lists hold no na, and adding is quicker than checking.
    let unchecked_sum = values.iter().fold(0.0, |sum, &value| sum + f64::from(value));
    let (sum, count) = if unchecked_sum.is_finite() {
        (unchecked_sum, values.len())
    } else {
        numbers(values).fold((0.0, 0), |(sum, count), number| (sum + number, count + 1))
    };
    (if count == 0 { NA } else { sum }, to_number(count))
}

pub fn mean(values: &[Value]) -> f64 {
    let (sum, count) = sum_and_count(values);
    sum / count
}

pub fn min(values: &[Value]) -> f64 {
    extreme(values, f64::INFINITY, |smallest, number| if number < smallest { number } else { smallest })
}

pub fn max(values: &[Value]) -> f64 {
    extreme(values, f64::NEG_INFINITY, |largest, number| if number > largest { number } else { largest })
}

fn extreme(values: &[Value], worst: f64, better: impl Fn(f64, f64) -> f64) -> f64 {
    // NaN never wins a comparison, so only an infinite result needs the check for na.
    let unchecked = values.iter().fold(worst, |best, &value| better(best, value.into()));
    if unchecked.is_finite() { unchecked } else { numbers(values).reduce(better).unwrap_or(NA) }
}

pub fn median(values: &[Value], scratch: &mut Vec<Value>) -> f64 {
    scratch.extend(numbers(values).map(Value::from));
    let middle = scratch.len() / 2;
    let upper = select_nth(scratch, middle);
    if scratch.len() % 2 == 1 { upper } else { (max(&scratch[..middle]) + upper) / 2.0 }
}

/// The most frequent number. The smallest wins a tie.
pub fn mode(values: &[Value], scratch: &mut Vec<Value>) -> f64 {
    scratch.extend(numbers(values).map(Value::from));
    scratch.sort_unstable_by(compare_numbers);
    let runs = scratch.chunk_by(|a, b| compare_numbers(a, b).is_eq());
    runs.rev().max_by_key(|run| run.len()).map_or(NA, |run| run[0].into())
}

/// Returns the number that sorting would put at index `rank`, or na if there is none. It reorders `values` so
/// that the smaller numbers come before that index (quickselect).
pub fn select_nth(values: &mut [Value], rank: usize) -> f64 {
    if rank < values.len() { (*values.select_nth_unstable_by(rank, compare_numbers).1).into() } else { NA }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_skip_every_kind_of_na_and_keep_the_first_zero() {
        let mut random = fastrand::Rng::with_seed(1);
        let choices = [NA, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.5, -2.0].map(Value::from);
        for _ in 0..5000 {
            let values: Vec<_> =
                (0..random.usize(..6)).map(|_| choices[random.usize(..choices.len())]).collect();
            let first_best =
                |sign: f64| numbers(&values).min_by(|a, b| (sign * a).partial_cmp(&(sign * b)).unwrap());
            let expected = [1.0, -1.0].map(|sign| first_best(sign).unwrap_or(NA).to_bits());
            assert_eq!([min(&values), max(&values)].map(f64::to_bits), expected);
        }
    }
}
