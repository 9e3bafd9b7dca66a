//! Kernels that go over a whole window for each bar. They work on many bars at once, so each bar's terms keep their
//! order.

use std::iter;
use std::slice::Windows;

use super::graph::{Graph, Signal};
use super::kernel::{Block, pure};
use crate::base::ops::le;
use crate::base::value::NA;
use crate::script::columns::{MAX_BLOCK_LENGTH, Numbers};
use crate::trading::ta::{self, Length};

/// The bars whose totals stay in vector registers during one pass over the window.
const LANES: usize = 32;

/// A kernel's first input, with the `depth` values before the block. Those before the first bar are na.
#[derive(Clone)]
pub(super) struct RecentValues {
    values: Vec<f64>,
    depth: usize,
    /// The position of the oldest value that the next block needs.
    start: usize,
}

impl RecentValues {
    pub fn new(depth: usize) -> Self {
        Self { values: Vec::new(), depth, start: 0 }
    }

    /// Appends the block's values. Returns the `depth` earlier ones, followed by a whole column.
    pub fn push(&mut self, block: &Block) -> &[f64] {
        let needed = self.depth + MAX_BLOCK_LENGTH;
        if self.start + needed > self.values.len() {
            // The spare room lets a deep window move only once in `depth` bars.
            self.values.resize(needed + self.depth, NA);
            self.values.copy_within(self.start..self.start + self.depth, 0);
            self.start = 0;
        }
        let window = &mut self.values[self.start..][..needed];
        window[self.depth..].copy_from_slice(&block.input(0).numbers);
        self.start += block.length;
        window
    }
}

/// For each bar, folds the inputs of its window into one total. `values` starts with the first bar's window, and
/// `order` puts the inputs of a group of windows in order, each with a weight. `step` is given the total, the input, the
/// bar's own `centre` and the weight.
#[inline(always)]
fn fold_windows<'a, Inputs: Iterator<Item = (&'a [f64], f64)>>(
    (values, bars): (&'a [f64], usize),
    order: impl Fn(Windows<'a, f64>) -> Inputs,
    (start, centres): (f64, &[f64]),
    output: &mut [f64],
    step: impl Fn(f64, f64, f64, f64) -> f64,
) {
    let groups = output.as_chunks_mut::<LANES>().0.iter_mut().zip(centres.as_chunks::<LANES>().0);
    for (group, (output, centres)) in groups.enumerate() {
        let mut totals = [start; LANES];
        for (inputs, weight) in order(values[group * LANES..][..bars + LANES - 1].windows(LANES)) {
            for lane in 0..LANES {
                totals[lane] = step(totals[lane], inputs[lane], centres[lane], weight);
            }
        }
        *output = totals;
    }
}

fn oldest_first(inputs: Windows<'_, f64>) -> impl Iterator<Item = (&[f64], f64)> {
    inputs.map(|inputs| (inputs, 1.0))
}

fn newest_first(inputs: Windows<'_, f64>) -> impl Iterator<Item = (&[f64], f64)> {
    inputs.rev().map(|inputs| (inputs, 1.0))
}

/// The rows of `output` that cover the block, in whole groups of lanes.
fn rows<'a>(output: &'a mut Numbers, block: &Block) -> &'a mut [f64] {
    &mut output[..block.length.next_multiple_of(LANES)]
}

impl Graph {
    /// The sum of the window's inputs times `weights`, oldest first.
    pub(super) fn weighted_sum(&mut self, source: Signal, weights: Vec<f64>) -> Signal {
        let parameters: Vec<_> = weights.iter().map(|weight| weight.to_bits()).collect();
        let mut recent = RecentValues::new(weights.len() - 1);
        let kernel = move |block: &Block| {
            let (values, output) = (recent.push(block), &mut block.output(0).numbers);
            let weighted = |inputs| iter::zip(inputs, &weights).map(|(inputs, &weight)| (inputs, weight));
            fold_windows(
                (values, weights.len()),
                weighted,
                (0.0, values),
                rows(output, block),
                |sum, input, _, weight| sum + weight * input,
            );
        };
        self.kernel("weighted_sum", &[source], &parameters, pure(kernel))
    }

    /// The sum of the last `bars` inputs, oldest first and without compensation.
    pub(super) fn plain_sum(&mut self, source: Signal, bars: usize) -> Signal {
        let mut recent = RecentValues::new(bars - 1);
        let kernel = move |block: &Block| {
            let (values, output) = (recent.push(block), &mut block.output(0).numbers);
            fold_windows(
                (values, bars),
                oldest_first,
                (0.0, values),
                rows(output, block),
                |sum, input, _, _| sum + input,
            );
        };
        self.kernel("plain_sum", &[source], &[bars as u64], pure(kernel))
    }

    /// The sum of the distances of the last `bars` inputs from this bar's `mean`, newest first.
    pub(super) fn total_distance(&mut self, source: Signal, mean: Signal, bars: usize) -> Signal {
        let mut recent = RecentValues::new(bars - 1);
        let kernel = move |block: &Block| {
            let (values, means, output) =
                (recent.push(block), &block.input(1).numbers, &mut block.output(0).numbers);
            let add = |total: f64, input: f64, mean: f64, _| total + (input - mean).abs();
            fold_windows((values, bars), newest_first, (0.0, means), rows(output, block), add);
        };
        self.kernel("total_distance", &[source, mean], &[bars as u64], pure(kernel))
    }

    pub fn percentrank(&mut self, source: Signal, length: Length) -> Signal {
        let (source, bars) = (self.finite(source), length.bars());
        let mut recent = RecentValues::new(bars);
        let kernel = move |block: &Block| {
            let (values, output) = (recent.push(block), &mut block.output(0).numbers);
            // The count is kept as an integer in the bits of the total, which saves an instruction for each input.
            let count = |count: f64, earlier, input, _| {
                f64::from_bits(count.to_bits() + u64::from(le(earlier, input)))
            };
            fold_windows((values, bars), oldest_first, (0.0, &values[bars..]), rows(output, block), count);
            output.iter_mut().for_each(|rank| *rank = 100.0 * f64::from(rank.to_bits() as i32) / bars as f64);
            output[..bars.saturating_sub(block.first_bar).min(block.length)].fill(NA);
        };
        self.kernel("percentrank", &[source], &[bars as u64], pure(kernel))
    }

    pub fn pivothigh(&mut self, source: Signal, left: Length, right: Length) -> Signal {
        let (left, right) = (left.at_least(0), right.at_least(0));
        let mut recent = RecentValues::new(left + right);
        let kernel = move |block: &Block| {
            let (values, output) = (recent.push(block), &mut block.output(0).numbers);
            // Going inwards, an na discards the inputs beyond it, as a pivot's search stops there.
            let higher = |highest: f64, input: f64, _, _| if highest > input { highest } else { input };
            let mut before = [NA; MAX_BLOCK_LENGTH];
            fold_windows((values, left), oldest_first, (NA, values), rows(&mut before, block), higher);
            fold_windows(
                (&values[left + 1..], right),
                newest_first,
                (NA, values),
                rows(output, block),
                higher,
            );
            for ((after, before), &candidate) in output.iter_mut().zip(before).zip(&values[left..]) {
                *after =
                    if (before > candidate) | (*after >= candidate) { NA } else { ta::finite(candidate) };
            }
            output[..(left + right).saturating_sub(block.first_bar).min(block.length)].fill(NA);
        };
        self.kernel("pivothigh", &[source], &[left as u64, right as u64], pure(kernel))
    }

    pub fn pivotlow(&mut self, source: Signal, left: Length, right: Length) -> Signal {
        let negated = self.negate(source);
        let pivot = self.pivothigh(negated, left, right);
        self.negate(pivot)
    }
}
