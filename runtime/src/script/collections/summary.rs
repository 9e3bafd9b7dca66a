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
    numbers(values).reduce(|smallest, number| if number < smallest { number } else { smallest }).unwrap_or(NA)
}

pub fn max(values: &[Value]) -> f64 {
    numbers(values).reduce(|largest, number| if number > largest { number } else { largest }).unwrap_or(NA)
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
