//! The statistics that arrays and matrices share. They skip na, and are na if nothing is left.

use super::index::to_number;
use super::ordering::compare_numbers;
use crate::base::value::{NA, Value};

pub fn numbers(values: &[Value]) -> impl Iterator<Item = f64> {
    values.iter().map(|&value| f64::from(value)).filter(|number| number.is_finite())
}

/// The sum, from first to last, and the count.
pub fn total(values: &[Value]) -> (f64, f64) {
    // Most lists hold no na, and adding is quicker than checking.
    let plain = values.iter().fold(0.0, |sum, &value| sum + f64::from(value));
    let (sum, count) = if plain.is_finite() {
        (plain, values.len())
    } else {
        numbers(values).fold((0.0, 0), |(sum, count), number| (sum + number, count + 1))
    };
    (if count == 0 { NA } else { sum }, to_number(count))
}

pub fn mean(values: &[Value]) -> f64 {
    let (sum, count) = total(values);
    sum / count
}

pub fn min(values: &[Value]) -> f64 {
    numbers(values).reduce(|least, number| if number < least { number } else { least }).unwrap_or(NA)
}

pub fn max(values: &[Value]) -> f64 {
    numbers(values).reduce(|most, number| if number > most { number } else { most }).unwrap_or(NA)
}

pub fn median(values: &[Value], scratch: &mut Vec<Value>) -> f64 {
    scratch.extend(numbers(values).map(Value::from));
    let middle = scratch.len() / 2;
    let upper = select(scratch, middle);
    if scratch.len() % 2 == 1 { upper } else { (max(&scratch[..middle]) + upper) / 2.0 }
}

/// The most frequent number, and the smallest of them if several are.
pub fn mode(values: &[Value], scratch: &mut Vec<Value>) -> f64 {
    scratch.extend(numbers(values).map(Value::from));
    scratch.sort_unstable_by(compare_numbers);
    let runs = scratch.chunk_by(|a, b| compare_numbers(a, b).is_eq());
    runs.rev().max_by_key(|run| run.len()).map_or(NA, |run| run[0].into())
}

/// The number that sorting would put at `rank`, or na. It leaves the smaller ones before it.
pub fn select(values: &mut [Value], rank: usize) -> f64 {
    if rank < values.len() { (*values.select_nth_unstable_by(rank, compare_numbers).1).into() } else { NA }
}
