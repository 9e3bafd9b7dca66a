//! Signals that depend on their own last value, and so cannot be computed for several bars at once.

use std::mem;

use super::graph::{Computation, Graph, Node, Signal};
use super::kernel::{Block, set_rows};
use crate::base::market::Source;
use crate::base::ops::is_na;
use crate::base::value::NA;
use crate::script::columns::MAX_BLOCK_LENGTH;
use crate::script::context::Context;
use crate::trading::ta::{self, BATCH, Length};

/// The recurrences whose steps take long, since each waits for the one before.
#[derive(Clone)]
pub enum Recurrence {
    Sum(ta::Sum),
    Ema(ta::Ema),
    Rma(ta::Rma),
}

type Batch = [f64; BATCH];
/// A recurrence with its input and its output.
type Member<'a> =
    (&'a mut Recurrence, &'a [Batch; MAX_BLOCK_LENGTH / BATCH], &'a mut [Batch; MAX_BLOCK_LENGTH / BATCH]);

/// Runs recurrences in turn, a few bars at a time, so that the processor works on all of them while each waits. Two of
/// one kind share their instructions.
pub fn run_together(recurrences: &mut [Recurrence], block: &Block) {
    let mut columns: Vec<_> =
        (0..recurrences.len()).map(|position| (block.input(position), block.output(position))).collect();
    let members = recurrences.iter_mut().zip(&mut columns).map(|(recurrence, (input, output))| {
        let (input, output) = (input.numbers.as_chunks().0, output.numbers.as_chunks_mut().0);
        (
            recurrence,
            input.try_into().expect("a column is whole batches"),
            output.try_into().expect("a column is whole batches"),
        )
    });
    let mut members: Vec<Member> = members.collect();
    for batch in 0..(block.length / BATCH).min(MAX_BLOCK_LENGTH / BATCH) {
        let mut rest = &mut members[..];
        macro_rules! advance {
            ($($kind:ident),*) => {
                rest = match rest {
                    $([(Recurrence::$kind(a), from_a, to_a), (Recurrence::$kind(b), from_b, to_b), rest @ ..] => {
                        ta::$kind::next_batch([a, b], [&from_a[batch], &from_b[batch]], [&mut to_a[batch], &mut to_b[batch]]);
                        rest
                    }
                    [(Recurrence::$kind(only), from, to), rest @ ..] => {
                        ta::$kind::next_batch([only], [&from[batch]], [&mut to[batch]]);
                        rest
                    })*
                    [] => break,
                }
            };
        }
        loop {
            advance!(Sum, Ema, Rma);
        }
    }
    for row in block.length - block.length % BATCH..block.length {
        for (recurrence, input, output) in &mut members {
            let source = input.as_flattened()[row];
            output.as_flattened_mut()[row] = match recurrence {
                Recurrence::Sum(sum) => sum.next_of_same_length(source),
                Recurrence::Ema(ema) => ema.next(source, NA),
                Recurrence::Rma(rma) => rma.next(source, NA),
            };
        }
    }
}

impl Graph {
    pub fn sum(&mut self, source: Signal, length: Length) -> Signal {
        self.recurrence("sum", source, length, Recurrence::Sum(ta::Sum::of_length(length.bars())))
    }

    pub fn ema(&mut self, source: Signal, length: Length) -> Signal {
        self.recurrence("ema", source, length, Recurrence::Ema(ta::Ema::of_length(length.bars())))
    }

    pub fn rma(&mut self, source: Signal, length: Length) -> Signal {
        self.recurrence("rma", source, length, Recurrence::Rma(ta::Rma::of_length(length.bars())))
    }

    fn recurrence(
        &mut self,
        operation: &'static str,
        source: Signal,
        length: Length,
        recurrence: Recurrence,
    ) -> Signal {
        let node = self.node(
            operation,
            &[source],
            &[length.bars() as u64],
            Computation::Recurrences(vec![recurrence]),
        );
        self.insert(node)
    }

    pub fn supertrend(&mut self, factor: Signal, length: Length) -> (Signal, Signal) {
        let (atr, middle, close) = (self.atr(length), self.current(Source::Hl2), self.current(Source::Close));
        let (mut state, mut previous_close) = (ta::SupertrendBands::default(), NA);
        let kernel = move |block: &Block, _: &mut Context| {
            let [factors, atrs, middles, closes] = [0, 1, 2, 3].map(|position| block.input(position));
            let (mut lines, mut directions, mut bands) = (block.output(0), block.output(1), state.clone());
            for (row, &close) in closes.numbers[..block.length].iter().enumerate() {
                let prices = [middles.numbers[row], close, mem::replace(&mut previous_close, close)];
                (lines.numbers[row], directions.numbers[row]) =
                    bands.next(factors.numbers[row], atrs.numbers[row], prices);
            }
            state = bands;
        };
        let node = self.node(
            "supertrend",
            &[factor, atr, middle, close],
            &[],
            Computation::Kernel(Box::new(kernel)),
        );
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
        let kernel = move |block: &Block, _: &mut Context| {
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
        self.kernel(operation, &[source], &[], Box::new(kernel))
    }

    pub fn valuewhen(&mut self, condition: Signal, source: Signal, occurrence: Length) -> Signal {
        let count = occurrence.at_least(0);
        let mut records = ta::ValueWhen::default();
        let kernel = move |block: &Block, _: &mut Context| {
            let (sources, output) = (&block.input(1).numbers, &mut block.output(0).numbers);
            let mut filled = 0;
            for row in set_rows(block.input(0).flags, block.length) {
                output[filled..row].fill(records.get(count).get());
                records.add(sources[row].into(), count + 1);
                filled = row;
            }
            output[filled..].fill(records.get(count).get());
        };
        self.kernel("valuewhen", &[condition, source], &[count as u64], Box::new(kernel))
    }

    pub fn barssince(&mut self, condition: Signal) -> Signal {
        let index = self.bar_index();
        let last = self.valuewhen(condition, index, ta::Fixed(0.0));
        self.subtract(index, last)
    }
}
