//! The weighted sum of a sliding window, added up afresh and oldest first on every bar.
//!
//! One such sum is a chain of additions that cannot be reordered. But the sums of the next bars
//! are independent of each other, so each input is added to all of them at once, in vectors.

use std::array;
use std::cell::Cell;
use std::rc::Rc;

use super::window::Window;
use super::{cold_path, missing};
use crate::base::value::NA;

#[derive(Clone, Default)]
pub(super) struct WeightedSum {
    length: usize,
    /// How many calls in a row slid the window on by one number.
    slides: usize,
    /// Set once the window has slid its own length.
    ahead: Option<SumsAhead>,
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
        let slid = slid.filter(|&newest| length == self.length && !missing(newest));
        if let (Some(newest), Some(ahead)) = (slid, &mut self.ahead) {
            return ahead.next(newest);
        }
        cold_path();
        self.afresh(inputs, length, slid.is_some(), weight)
    }

    #[inline(never)]
    fn afresh(&mut self, inputs: &Window, length: usize, slid: bool, weight: impl Fn(usize) -> f64) -> f64 {
        *self = Self { length, slides: if slid { self.slides + 1 } else { 0 }, ahead: None };
        let Some(window) = inputs.last(length) else { return NA };
        if self.slides >= length {
            self.ahead = Some(SumsAhead::new(window, &weight));
        }
        window.iter().enumerate().fold(0.0, |sum, (position, input)| sum + weight(position) * input.get())
    }
}

type Vector = [f64; 4];

/// Four vectors, so that a loop over them is mostly arithmetic.
#[repr(align(32))]
struct Block {
    weights: [Vector; 4],
    /// Written in turn, which leaves a clone's sums whole for one bar.
    sums: [Cell<[Vector; 4]>; 2],
}

/// The partial sums of this bar's window and of each later one that has begun.
///
/// The sum that is due in `k` bars is in lane `k / vectors` of vector `k % vectors`, so that moving
/// on a bar moves whole vectors, and only the first has its lanes shifted.
#[derive(Clone)]
struct SumsAhead {
    blocks: Rc<[Block]>,
    turn: bool,
}

impl SumsAhead {
    #[cold]
    fn new(window: &[Cell<f64>], weight: &dyn Fn(usize) -> f64) -> Self {
        let vectors = window.len().div_ceil(16) * 4;
        let weight_when_due_in = |bars| window.len().checked_sub(bars + 1).map_or(0.0, weight);
        let block = |first| Block {
            weights: array::from_fn(|k| {
                array::from_fn(|lane| weight_when_due_in(lane * vectors + first + k))
            }),
            sums: Default::default(),
        };
        let mut ahead = Self { blocks: (0..vectors).step_by(4).map(block).collect(), turn: false };
        for input in window {
            ahead.next(input.get());
        }
        ahead
    }

    /// Adds a finite input, and returns the sum that it completes.
    #[inline(always)]
    fn next(&mut self, input: f64) -> f64 {
        let (from, to) = (usize::from(self.turn), usize::from(!self.turn));
        self.turn = !self.turn;
        let [[_, b, c, d], ..] = self.blocks[0].sums[from].get();
        let mut carried = [b, c, d, 0.0];
        for Block { weights, sums } in self.blocks.iter().rev() {
            let [first, second, third, fourth] = sums[from].get();
            let moved = [second, third, fourth, carried];
            sums[to]
                .set(array::from_fn(|k| array::from_fn(|lane| moved[k][lane] + weights[k][lane] * input)));
            carried = first;
        }
        self.blocks[0].sums[to].get()[0][0]
    }
}
