//! Rolling and running sums, and the plain averages made of them.

use std::array;

use super::lanes::{BATCH, Batch, Recurrence};
use super::length::CachedLength;
use super::window::Window;
use super::{Fixed, Length, cold_path, is_na};
use crate::base::market::Frame;
use crate::base::math::KahanSum;
use crate::base::value::NA;

#[derive(Clone, Copy, Default)]
struct Summand {
    input: f64,
    /// The corrected term that was added to the total. It is subtracted when the input leaves the window.
    term: f64,
}

/// `math.sum`: the total of the last `length` inputs that were not na, as a rolling Kahan sum.
#[derive(Clone, Default)]
pub struct Sum {
    summands: Window<Summand>,
    sum: KahanSum,
    pub(super) length: CachedLength,
}

impl Sum {
    #[inline]
    pub fn next(&mut self, source: f64, length: Length) -> f64 {
        if self.length.is_unchanged(length)
            && can_compensate(self.sum.excess, source)
            && let Some((leaving, entering)) = self.summands.slide(self.length.bars)
        {
            let mut sum = self.sum;
            entering.set(replace_summand(&mut sum, leaving, source));
            self.sum = sum;
            return sum.total;
        }
        cold_path();
        self.next_slow(source, length)
    }

    #[inline(never)]
    fn next_slow(&mut self, source: f64, length: Length) -> f64 {
        let old_length = self.length.bars;
        if self.length.update(length) != old_length {
            self.resize_from(old_length);
        }
        if can_compensate(self.sum.excess, source) {
            if let Some(leaving) = self.summands.ago(self.length.bars - 1) {
                self.sum.add(-leaving.term);
            }
            let term = self.sum.add(source);
            self.summands.push(Summand { input: source, term }, self.length.depth);
        } else if !is_na(source) {
            self.summands.push(Summand { input: source, term: source }, self.length.depth);
            let inputs = self.summands.up_to(self.length.bars).iter().map(|summand| summand.get().input);
            self.sum = KahanSum { total: inputs.rev().sum(), excess: 0.0 };
        }
        if self.summands.last(self.length.bars).is_some() { self.sum.total } else { NA }
    }

    /// Adjusts the total after the length has changed from `old_length`.
    fn resize_from(&mut self, old_length: usize) {
        let (old, new) = (self.summands.up_to(old_length), self.summands.up_to(self.length.bars));
        for surplus in &old[..old.len().saturating_sub(new.len())] {
            self.sum.add(-surplus.get().input);
        }
        for lacking in new[..new.len().saturating_sub(old.len())].iter().rev() {
            self.sum.add(lacking.get().input);
        }
    }
}

impl Recurrence for Sum {
    fn of_length(bars: usize) -> Self {
        let mut sum = Self::default();
        sum.length.update(Fixed(bars as f64));
        sum
    }

    #[inline]
    fn next_value(&mut self, source: f64) -> f64 {
        self.next(source, Fixed(self.length.count))
    }

    #[inline(never)]
    fn next_batch<const N: usize>(
        sums: &mut [Self; N],
        sources: [&Batch; N],
        results: [&mut Batch; N],
    ) -> bool {
        sums.iter_mut().for_each(|sum| sum.summands.reserve(BATCH, sum.length.depth));
        let slots = sums.each_ref().map(|sum| sum.summands.next_slots::<BATCH>(sum.length.bars));
        if slots.iter().any(Option::is_none) {
            (0..N).for_each(|lane| sums[lane].next_values(sources[lane], results[lane]));
            return false;
        }
        let slots = slots.map(|slots| slots.expect("every sum has slots"));
        // The steps assume that they can compensate, which is tested afterwards for all of them at once.
        let mut states = sums.each_ref().map(|sum| sum.sum);
        let [mut excesses, mut inputs] = [[[0.0; N]; BATCH]; 2];
        for row in 0..BATCH {
            (excesses[row], inputs[row]) =
                (states.map(|state| state.excess), sources.map(|source| source[row]));
            let leaving: [_; N] = array::from_fn(|lane| slots[lane][0][row].get());
            let entering: [_; N] =
                array::from_fn(|lane| replace_summand(&mut states[lane], leaving[lane], inputs[row][lane]));
            for lane in 0..N {
                slots[lane][1][row].set(entering[lane]);
                results[lane][row] = states[lane].total;
            }
        }
        let steps = excesses.as_flattened().iter().zip(inputs.as_flattened());
        let are_right = steps.fold(true, |all, (&excess, &input)| all & can_compensate(excess, input));
        for (lane, sum) in sums.iter_mut().enumerate() {
            let is_wrong = |&row: &usize| !can_compensate(excesses[row][lane], inputs[row][lane]);
            let Some(done) = (0..if are_right { 0 } else { BATCH }).find(is_wrong) else {
                sum.sum = states[lane];
                sum.summands.advance(BATCH);
                continue;
            };
            if done > 0 {
                sum.sum = KahanSum { total: results[lane][done - 1], excess: excesses[done][lane] };
            }
            sum.summands.advance(done);
            sum.next_values(&sources[lane][done..], &mut results[lane][done..]);
        }
        are_right
    }
}

/// Whether the Kahan correction can be added to `source` without being rounded down. If not, the window is summed
/// again from scratch. False for na.
#[inline(always)]
fn can_compensate(excess: f64, source: f64) -> bool {
    let correction = excess.abs();
    (source + correction) - source >= correction
}

#[inline(always)]
fn replace_summand(sum: &mut KahanSum, leaving: Summand, source: f64) -> Summand {
    sum.add(-leaving.term);
    Summand { input: source, term: sum.add(source) }
}

#[derive(Clone, Default)]
pub struct Sma(Sum);

impl Sma {
    #[inline]
    pub fn next(&mut self, source: f64, length: Length) -> f64 {
        self.0.next(source, length) / self.0.length.count
    }
}

/// `ta.vwma`, the volume-weighted moving average.
#[derive(Clone, Default)]
pub struct Vwma {
    turnover: Sma,
    volume: Sma,
}

impl Vwma {
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let volume = frame.bar.volume;
        self.turnover.next(source * volume, length) / self.volume.next(volume, length)
    }
}

#[derive(Clone, Default)]
pub struct Cum(f64);

impl Cum {
    #[inline]
    pub fn next(&mut self, source: f64) -> f64 {
        if is_na(source) {
            return NA;
        }
        self.0 += source;
        self.0
    }
}
