//! Rolling and running sums, and the plain averages made of them.

use super::length::CachedLength;
use super::window::Window;
use super::{Length, cold_path, is_na};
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
            && self.can_compensate(source)
            && let Some((leaving, entering)) = self.summands.slide(self.length.bars)
        {
            let mut sum = self.sum;
            sum.add(-leaving.term);
            entering.set(Summand { input: source, term: sum.add(source) });
            self.sum = sum;
            return sum.total;
        }
        cold_path();
        self.next_slow(source, length)
    }

    /// Whether the Kahan correction can be added to `source` without being rounded down. If not, the window
    /// is summed again from scratch. False for na.
    #[inline]
    fn can_compensate(&self, source: f64) -> bool {
        let correction = self.sum.excess.abs();
        (source + correction) - source >= correction
    }

    #[inline(never)]
    fn next_slow(&mut self, source: f64, length: Length) -> f64 {
        let old_length = self.length.bars;
        if self.length.update(length) != old_length {
            self.resize_from(old_length);
        }
        if self.can_compensate(source) {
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
