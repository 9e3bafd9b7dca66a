//! Signals that remember which of two things happened last, worked out for a word of bars at a time.

use super::graph::{Computation, Graph, Node, Signal};
use super::kernel::{Block, pure, test_word};
use crate::script::columns::WORD;

#[derive(Clone, Copy, Default)]
struct Latch {
    is_set: bool,
}

impl Latch {
    /// Flags each of the next `bars` before which `set` held more recently than `reset`. The two never hold together.
    #[inline(always)]
    fn next_word(&mut self, set: u64, reset: u64, bars: usize) -> u64 {
        // In this sum a carry starts where `set` holds, and travels until `reset` does.
        let (start, keep) = (u128::from(set), u128::from(!reset));
        let carries = (start + keep + u128::from(self.is_set)) ^ start ^ keep;
        self.is_set = carries >> bars.min(WORD) & 1 == 1;
        carries as u64
    }
}

/// Flags the bars on which `a` is above `b`, and returns whether it is below on all the others. Counting those takes
/// half as long as flagging them too.
#[inline(always)]
fn compare([a, b]: [&[f64; WORD]; 2]) -> (u64, bool) {
    let (mut above, mut bars_not_below) = (0_u64, WORD as u64);
    for row in 0..WORD {
        above |= u64::from(a[row] > b[row]) << row;
        bars_not_below = bars_not_below.wrapping_add(u64::from(a[row] < b[row]).wrapping_neg());
    }
    (above, bars_not_below == u64::from(above.count_ones()))
}

impl Graph {
    /// Whether `set` held more recently than `reset`, before the current bar. The two never hold together.
    pub(super) fn latch(&mut self, set: Signal, reset: Signal) -> Signal {
        let mut latch = Latch::default();
        let kernel = move |block: &Block| {
            let (set, reset, mut output) = (block.input(0).flags, block.input(1).flags, block.output(0));
            for word in 0..block.words() {
                output.flags[word] = latch.next_word(set[word], reset[word], block.length - word * WORD);
            }
        };
        let node = self.node("latch", &[set, reset], &[], Computation::Kernel(pure(kernel)));
        self.insert(Node { gives_flags: true, is_costly: false, ..node })
    }

    /// Most scripts test for a cross in both directions, so one node gives both.
    pub fn crossover(&mut self, a: Signal, b: Signal) -> Signal {
        let [mut was_not_above, mut was_not_below] = [Latch::default(); 2];
        let kernel = move |block: &Block| {
            let (inputs, mut upwards, mut downwards) =
                ([block.input(0), block.input(1)], block.output(0), block.output(1));
            for word in 0..block.words() {
                let (pair, bars) = (
                    inputs.each_ref().map(|input| &input.numbers.as_chunks().0[word]),
                    block.length - word * WORD,
                );
                let (above, always_differ) = compare(pair);
                let (below, equal) = if always_differ {
                    (!above, 0)
                } else {
                    (test_word(pair, |[a, b]| a < b), test_word(pair, |[a, b]| a == b))
                };
                upwards.flags[word] = above & was_not_above.next_word(below | equal, above, bars);
                downwards.flags[word] = below & was_not_below.next_word(above | equal, below, bars);
            }
        };
        let inputs = self.in_order(a, b);
        let output = f64::from(inputs[0] != a);
        let node = self.node("crosses", &inputs, &[], Computation::Kernel(pure(kernel)));
        self.insert(Node { outputs: 0..2, gives_flags: true, is_costly: false, ..node }).output(output)
    }

    pub fn cross(&mut self, a: Signal, b: Signal) -> Signal {
        let [upwards, downwards] = [(a, b), (b, a)].map(|(a, b)| {
            let (clearly_below, clearly_above, above) = (self.gt(b, a), self.gt(a, b), self.exceeds(a, b));
            let was_below = self.latch(clearly_below, clearly_above);
            self.and(above, was_below)
        });
        self.or(upwards, downwards)
    }
}
