//! Signals that depend on their own last value, and so cannot be computed for several bars at once.

use std::{array, mem};

use super::graph::{Computation, Graph, Node, Signal};
use super::kernel::{Block, pure, set_rows};
use crate::base::market::Source;
use crate::base::ops::is_na;
use crate::base::value::NA;
use crate::script::columns::MAX_BLOCK_LENGTH;
use crate::trading::ta::lanes::{BATCH, Recurrence};
use crate::trading::ta::{self, Length};

/// The most recurrences that advance side by side.
const MAX_LANES: usize = 4;
/// After this many wasted batches, the rest of the block goes bar by bar.
const MAX_WASTED_BATCHES: usize = 2;

/// Recurrences of one kind, each with one input and one output.
#[derive(Clone)]
pub enum Recurrences {
    Sums(Vec<ta::Sum>),
    Emas(Vec<ta::Ema>),
    Rmas(Vec<ta::Rma>),
}

impl Recurrences {
    /// Takes over the members of `other`, if they are of the same kind and there is room. Returns whether it did.
    pub fn join(&mut self, other: &mut Self) -> bool {
        match (self, other) {
            (Self::Sums(these), Self::Sums(those)) if these.len() < MAX_LANES => these.append(those),
            (Self::Emas(these), Self::Emas(those)) if these.len() < MAX_LANES => these.append(those),
            (Self::Rmas(these), Self::Rmas(those)) if these.len() < MAX_LANES => these.append(those),
            _ => return false,
        }
        true
    }

    pub fn run(&mut self, block: &Block) {
        match self {
            Self::Sums(lanes) => run_any(lanes, block),
            Self::Emas(lanes) => run_any(lanes, block),
            Self::Rmas(lanes) => run_any(lanes, block),
        }
    }
}

fn run_any<R: Recurrence>(lanes: &mut [R], block: &Block) {
    match lanes.len() {
        1 => run::<R, 1>(lanes, block),
        2 => run::<R, 2>(lanes, block),
        3 => run::<R, 3>(lanes, block),
        _ => run::<R, MAX_LANES>(lanes, block),
    }
}

#[inline(never)]
fn run<R: Recurrence, const N: usize>(lanes: &mut [R], block: &Block) {
    let lanes: &mut [R; N] = lanes.first_chunk_mut().expect("there are `N` lanes");
    let inputs: [_; N] = array::from_fn(|lane| block.input(lane));
    let mut outputs: [_; N] = array::from_fn(|lane| block.output(lane));
    let (mut batch, mut wasted) = (0, 0);
    while batch < block.length.min(MAX_BLOCK_LENGTH) / BATCH && wasted < MAX_WASTED_BATCHES {
        let sources = inputs.each_ref().map(|input| &input.numbers.as_chunks().0[batch]);
        let results = outputs.each_mut().map(|output| &mut output.numbers.as_chunks_mut().0[batch]);
        wasted += usize::from(!R::next_batch(lanes, sources, results));
        batch += 1;
    }
    let rest = batch * BATCH..block.length;
    for lane in (0..N).filter(|_| !rest.is_empty()) {
        lanes[lane]
            .next_values(&inputs[lane].numbers[rest.clone()], &mut outputs[lane].numbers[rest.clone()]);
    }
}

impl Graph {
    pub fn sum(&mut self, source: Signal, length: Length) -> Signal {
        self.recurrence("sum", source, length, Recurrences::Sums)
    }

    pub fn ema(&mut self, source: Signal, length: Length) -> Signal {
        self.recurrence("ema", source, length, Recurrences::Emas)
    }

    pub fn rma(&mut self, source: Signal, length: Length) -> Signal {
        self.recurrence("rma", source, length, Recurrences::Rmas)
    }

    fn recurrence<R: Recurrence>(
        &mut self,
        operation: &'static str,
        source: Signal,
        length: Length,
        kind: fn(Vec<R>) -> Recurrences,
    ) -> Signal {
        let alone = Computation::Recurrences(kind(vec![R::of_length(length.bars())]));
        let node = self.node(operation, &[source], &[length.bars() as u64], alone);
        self.insert(node)
    }

    pub fn supertrend(&mut self, factor: Signal, length: Length) -> (Signal, Signal) {
        let (atr, middle, close) = (self.atr(length), self.current(Source::Hl2), self.current(Source::Close));
        let (mut state, mut previous_close) = (ta::SupertrendBands::default(), NA);
        let kernel = move |block: &Block| {
            let [factors, atrs, middles, closes] = [0, 1, 2, 3].map(|position| block.input(position));
            let (mut lines, mut directions, mut bands) = (block.output(0), block.output(1), state.clone());
            for (row, &close) in closes.numbers[..block.length].iter().enumerate() {
                let prices = [middles.numbers[row], close, mem::replace(&mut previous_close, close)];
                (lines.numbers[row], directions.numbers[row]) =
                    bands.next(factors.numbers[row], atrs.numbers[row], prices);
            }
            state = bands;
        };
        let node =
            self.node("supertrend", &[factor, atr, middle, close], &[], Computation::Kernel(pure(kernel)));
        let line = self.insert(Node { outputs: 0..2, ..node });
        (line, line.output(1.0))
    }

    pub fn fixnan(&mut self, source: Signal) -> Signal {
        self.replace_na("fixnan", source, |_, last| last)
    }

    /// Replaces each na of `source` by a function of it and of the last result.
    pub(super) fn replace_na(
        &mut self,
        operation: &'static str,
        source: Signal,
        replacement: fn(f64, f64) -> f64,
    ) -> Signal {
        let mut last = NA;
        let kernel = move |block: &Block| {
            let output = &mut block.output(0).numbers[..block.length];
            output.copy_from_slice(&block.input(0).numbers[..block.length]);
            if output.iter().fold(false, |has_na, &value| has_na | is_na(value)) {
                for value in &mut *output {
                    last = if is_na(*value) { replacement(*value, last) } else { *value };
                    *value = last;
                }
            }
            last = output[block.length - 1];
        };
        self.kernel(operation, &[source], &[], pure(kernel))
    }

    pub fn valuewhen(&mut self, condition: Signal, source: Signal, occurrence: Length) -> Signal {
        let count = occurrence.at_least(0);
        let mut records = ta::ValueWhen::default();
        let kernel = move |block: &Block| {
            let (sources, output) = (&block.input(1).numbers, &mut block.output(0).numbers);
            let mut filled = 0;
            for row in set_rows(block.input(0).flags, block.length) {
                output[filled..row].fill(records.get(count).get());
                records.add(sources[row].into(), count + 1);
                filled = row;
            }
            output[filled..].fill(records.get(count).get());
        };
        self.kernel("valuewhen", &[condition, source], &[count as u64], pure(kernel))
    }

    pub fn barssince(&mut self, condition: Signal) -> Signal {
        let index = self.bar_index();
        let last = self.valuewhen(condition, index, ta::Fixed(0.0));
        self.subtract(index, last)
    }
}
