//! The weighted sum of a sliding window, rounded as if it were added up from scratch, oldest first, on every
//! bar.
//!
//! One such sum is a chain of additions that cannot be reordered. But the sums of the next bars are
//! independent of each other, so each input is added to all of them at once, in SIMD vectors. This is the
//! transposed form of an FIR filter.

use std::array;
use std::cell::Cell;
use std::rc::Rc;

use super::window::Window;
use super::{cold_path, is_na};
use crate::base::value::NA;

#[derive(Clone, Default)]
pub(super) struct WeightedSum {
    length: usize,
    /// How many calls in a row moved the window on by one input that was not na.
    slides: usize,
    /// The fast path, which is set up once the window has slid by its own length.
    partial_sums: Option<PartialSums>,
}

impl WeightedSum {
    /// The sum of each of the last `length` inputs times the `weight` of its position, or na if
    /// there are fewer. `slid` is the newest input, if it is the only change since the last call.
    #[inline(always)]
    pub fn of(
        &mut self,
        inputs: &Window,
        length: usize,
        slid: Option<f64>,
        weight: impl Fn(usize) -> f64,
    ) -> f64 {
        let slid = slid.filter(|&newest| length == self.length && !is_na(newest));
        if let (Some(newest), Some(partial_sums)) = (slid, &mut self.partial_sums) {
            return partial_sums.next(newest);
        }
        cold_path();
        self.recompute(inputs, length, slid.is_some(), weight)
    }

    #[inline(never)]
    fn recompute(
        &mut self,
        inputs: &Window,
        length: usize,
        slid: bool,
        weight: impl Fn(usize) -> f64,
    ) -> f64 {
        *self = Self { length, slides: if slid { self.slides + 1 } else { 0 }, partial_sums: None };
        let Some(window) = inputs.last(length) else { return NA };
        if self.slides >= length {
            self.partial_sums = Some(PartialSums::new(window, &weight));
        }
        window.iter().enumerate().fold(0.0, |sum, (position, input)| sum + weight(position) * input.get())
    }
}

type Vector = [f64; 4];

/// The weights and sums of four vectors. Grouping them makes the loop mostly arithmetic.
#[repr(align(32))]
struct SumBlock {
    weights: [Vector; 4],
    /// A double buffer: each bar reads one half and writes the other, so a clone's sums stay valid for one
    /// bar.
    sums: [Cell<[Vector; 4]>; 2],
}

/// The partial sums of this bar's window and of each later one that has begun.
///
/// The sum that is due in `k` bars is in lane `k / vectors` of vector `k % vectors`, so that moving
/// on a bar moves whole vectors, and only the first has its lanes shifted.
#[derive(Clone)]
struct PartialSums {
    blocks: Rc<[SumBlock]>,
    /// Whether the next bar reads the second half of each double buffer.
    reads_second: bool,
}

impl PartialSums {
    #[cold]
    fn new(window: &[Cell<f64>], weight: &dyn Fn(usize) -> f64) -> Self {
        let vectors = window.len().div_ceil(16) * 4;
        let weight_when_due_in = |bars| window.len().checked_sub(bars + 1).map_or(0.0, weight);
        let block = |first| SumBlock {
            weights: array::from_fn(|k| {
                array::from_fn(|lane| weight_when_due_in(lane * vectors + first + k))
            }),
            sums: Default::default(),
        };
        let mut partial_sums =
            Self { blocks: (0..vectors).step_by(4).map(block).collect(), reads_second: false };
        for input in window {
            partial_sums.next(input.get());
        }
        partial_sums
    }

    /// Adds a finite input, and returns the sum that it completes.
    #[inline(always)]
    fn next(&mut self, input: f64) -> f64 {
        let (from, to) = (usize::from(self.reads_second), usize::from(!self.reads_second));
        self.reads_second = !self.reads_second;
        let [[_, b, c, d], ..] = self.blocks[0].sums[from].get();
        let mut carried = [b, c, d, 0.0];
        for SumBlock { weights, sums } in self.blocks.iter().rev() {
            let [first, second, third, fourth] = sums[from].get();
            let moved = [second, third, fourth, carried];
            sums[to]
                .set(array::from_fn(|k| array::from_fn(|lane| moved[k][lane] + weights[k][lane] * input)));
            carried = first;
        }
        self.blocks[0].sums[to].get()[0][0]
    }
}
