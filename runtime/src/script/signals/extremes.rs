//! The highest and lowest inputs of a window. An na gives na, and later windows reach back only as far as it.

use super::graph::{Graph, Signal};
use super::kernel::{Block, pure};
use super::windows::RecentValues;
use crate::base::ops::is_na;
use crate::base::value::NA;
use crate::trading::ta::Length;

/// Up to this length, doubling windows in vectors is quicker than van Herk's two scalar passes.
const MAX_DOUBLED_LENGTH: usize = 128;

impl Graph {
    pub fn highest(&mut self, source: Signal, length: Length) -> Signal {
        let bars = length.bars();
        let (mut recent, mut scratch) = (RecentValues::new(bars - 1), Vec::new());
        // The bar after the last na. Bars before the first count as na.
        let mut regular_from = 0;
        let kernel = move |block: &Block| {
            let values = &recent.push(block)[..bars - 1 + block.length];
            let output = &mut block.output(0).numbers[..block.length];
            if values[bars - 1..].iter().fold(false, |has_na, &value| has_na | is_na(value)) {
                regular_from = block.first_bar + block.length;
            }
            if block.first_bar + 1 < regular_from + bars {
                follow_highest(values, block.first_bar, output, |highest, _| highest);
            } else if bars <= MAX_DOUBLED_LENGTH {
                double_windows(values, bars, &mut scratch, output);
            } else {
                output
                    .chunks_mut(bars)
                    .enumerate()
                    .for_each(|(part, output)| van_herk(&values[part * bars..], bars, output));
            }
        };
        self.kernel("highest", &[source], &[bars as u64], pure(kernel))
    }

    pub fn lowest(&mut self, source: Signal, length: Length) -> Signal {
        let negated = self.negate(source);
        let highest = self.highest(negated, length);
        self.subtract(Signal::number(0.0), highest)
    }

    pub fn highestbars(&mut self, source: Signal, length: Length) -> Signal {
        let bars = length.bars();
        let mut recent = RecentValues::new(bars - 1);
        let kernel = move |block: &Block| {
            let values = &recent.push(block)[..bars - 1 + block.length];
            let output = &mut block.output(0).numbers[..block.length];
            follow_highest(values, block.first_bar, output, |_, age| 0.0 - f64::from(age as u32));
        };
        self.kernel("highestbars", &[source], &[bars as u64], pure(kernel))
    }

    pub fn lowestbars(&mut self, source: Signal, length: Length) -> Signal {
        let negated = self.negate(source);
        self.highestbars(negated, length)
    }
}

/// Of equal inputs the older wins, which decides the sign of a zero.
#[inline(always)]
fn higher(older: f64, newer: f64) -> f64 {
    if newer > older { newer } else { older }
}

/// Makes the highest of each window from those of two shorter ones, starting with single inputs. None may be na.
fn double_windows(values: &[f64], bars: usize, scratch: &mut Vec<f64>, output: &mut [f64]) {
    scratch.resize(2 * values.len(), NA);
    let (mut covered, mut count) = (1, values.len());
    let (mut current, mut next) = scratch.split_at_mut(values.len());
    while 2 * covered < bars {
        let highs = if covered == 1 { values } else { &current[..count] };
        count -= covered;
        merge(highs, &highs[covered..], &mut next[..count]);
        (current, next, covered) = (next, current, 2 * covered);
    }
    let highs = if covered == 1 { values } else { current };
    merge(highs, &highs[bars - covered..], output);
}

#[inline(never)]
fn merge(older: &[f64], newer: &[f64], output: &mut [f64]) {
    for ((output, &older), &newer) in output.iter_mut().zip(older).zip(newer) {
        *output = higher(older, newer);
    }
}

/// Computes up to `bars` windows, each as the end of the first window and the inputs that follow it. None may be na.
fn van_herk(values: &[f64], bars: usize, output: &mut [f64]) {
    let (first, later) = values.split_at(bars - 1);
    let (leaving, staying) = first.split_at(output.len().min(first.len()));
    let mut highest = staying.iter().fold(f64::NEG_INFINITY, |highest, &input| higher(highest, input));
    output[leaving.len()..].fill(highest);
    for (output, &input) in output.iter_mut().zip(leaving).rev() {
        highest = higher(input, highest);
        *output = highest;
    }
    highest = f64::NEG_INFINITY;
    for (output, &input) in output.iter_mut().zip(later) {
        highest = higher(highest, input);
        *output = higher(*output, highest);
    }
}

/// Remembers the highest input, and searches the window only when that leaves it. `result` is given the highest input
/// and its age.
#[inline(always)]
fn follow_highest(values: &[f64], first_bar: usize, output: &mut [f64], result: impl Fn(f64, usize) -> f64) {
    let depth = values.len() - output.len();
    let (mut highest, mut age) = (NA, depth);
    for (window, output) in values.windows(depth + 1).zip(&mut *output) {
        let input = window[depth];
        if is_na(input) {
            (highest, age) = (NA, 0);
        } else if age < depth && input <= highest {
            age += 1;
        } else if age < depth || input > highest {
            (highest, age) = (input, 0);
        } else {
            highest = input;
            for (earlier_age, &earlier) in
                window.iter().rev().enumerate().take_while(|&(_, &earlier)| !is_na(earlier))
            {
                if earlier >= highest {
                    (highest, age) = (earlier, earlier_age);
                }
            }
        }
        *output = result(highest, age);
    }
    let warming_up = depth.saturating_sub(first_bar).min(output.len());
    output[..warming_up].fill(NA);
}
