//! Exponential moving averages. Each uses only the length of its first call.

use std::array;

use super::lanes::{BATCH, Batch, Recurrence};
use super::{Fixed, LastValue, Sma, is_na};
use crate::base::value::NA;

/// The state that `ta.ema` and `ta.rma` share. Both are seeded with the simple average of their first inputs.
#[derive(Clone, Default)]
struct Smoother {
    value: LastValue,
    length: f64,
    seed: Option<Box<Sma>>,
}

impl Smoother {
    /// Handles an input for which the recurrence gives na: one during the warm-up, or an na.
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        if self.length == 0.0 {
            self.length = Fixed(length).bars() as f64;
        }
        if is_na(source) || !self.value.0.is_nan() {
            return NA;
        }
        self.value.0 = self.seed.get_or_insert_default().next(source, Fixed(self.length));
        if !self.value.0.is_nan() {
            self.seed = None;
        }
        self.value.0
    }
}

#[derive(Clone, Default)]
pub struct Ema {
    smoother: Smoother,
    alpha: f64,
}

impl Ema {
    #[inline]
    pub fn next(&mut self, source: f64, length: f64) -> f64 {
        let value = self.step()(self.smoother.value.0, source);
        if is_na(value) {
            return self.warm_up(source, length);
        }
        self.smoother.value.0 = value;
        value
    }

    #[inline(always)]
    fn step(&self) -> impl Fn(f64, f64) -> f64 + use<> {
        let alpha = self.alpha;
        move |previous, source| previous + alpha * (source - previous)
    }

    const ESTIMATES_STEPS: bool = false;

    #[inline(always)]
    fn quick_step(&self) -> impl Fn(f64, f64) -> f64 + use<> {
        self.step()
    }

    #[cold]
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        let value = self.smoother.warm_up(source, length);
        self.alpha = 2.0 / (self.smoother.length + 1.0);
        value
    }
}

/// `ta.rma`, Wilder's smoothing: an exponential average with an alpha of `1 / length`.
#[derive(Clone, Default)]
pub struct Rma {
    smoother: Smoother,
    /// The length less 1.
    previous_weight: f64,
}

impl Rma {
    #[inline]
    pub fn next(&mut self, source: f64, length: f64) -> f64 {
        let value = self.step()(self.smoother.value.0, source);
        if is_na(value) {
            return self.warm_up(source, length);
        }
        self.smoother.value.0 = value;
        value
    }

    #[inline(always)]
    fn step(&self) -> impl Fn(f64, f64) -> f64 + use<> {
        let (weight, length) = (self.previous_weight, self.smoother.length);
        move |previous, source| (previous * weight + source) / length
    }

    /// Whether `quick_step` can differ from `step`. It needs a processor with a fused multiply-add.
    const ESTIMATES_STEPS: bool = cfg!(any(target_feature = "fma", target_arch = "aarch64"));

    /// Multiplies by the length's reciprocal, held in two parts. That takes half as long as the division, and nearly
    /// always has the same bits.
    #[inline(always)]
    fn quick_step(&self) -> impl Fn(f64, f64) -> f64 + use<> {
        let (weight, length, step) = (self.previous_weight, self.smoother.length, self.step());
        let high = 1.0 / length;
        let low = if Self::ESTIMATES_STEPS { high.mul_add(-length, 1.0) * high } else { 0.0 };
        let weighted_low = weight * low;
        move |previous: f64, source| match Self::ESTIMATES_STEPS {
            true => (previous * weight + source).mul_add(high, previous.mul_add(weighted_low, source * low)),
            false => step(previous, source),
        }
    }

    #[cold]
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        let value = self.smoother.warm_up(source, length);
        self.previous_weight = self.smoother.length - 1.0;
        value
    }
}

/// Whether each of the `results` follows from the one before, starting from `first`. No test waits for another.
#[inline(always)]
fn follow_from(first: f64, step: impl Fn(f64, f64) -> f64, sources: &Batch, results: &Batch) -> bool {
    let mut previous = [first; BATCH];
    previous[1..].copy_from_slice(&results[..BATCH - 1]);
    let difference = |row: usize| step(previous[row], sources[row]).to_bits() ^ results[row].to_bits();
    (0..BATCH).fold(0, |all, row| all | difference(row)) == 0
}

/// Implements `Recurrence`, in the same way for both averages.
macro_rules! recurrences {
    ($($average:ident),*) => {$(
        impl Recurrence for $average {
            fn of_length(bars: usize) -> Self {
                let mut average = Self::default();
                average.warm_up(NA, bars as f64);
                average
            }

            #[inline]
            fn next_value(&mut self, source: f64) -> f64 {
                if source.is_nan() { NA } else { self.next(source, NA) }
            }

            #[inline(never)]
            fn next_batch<const N: usize>(averages: &mut [Self; N], sources: [&Batch; N], results: [&mut Batch; N]) -> bool {
                let steps = averages.each_ref().map(|average| average.quick_step());
                let mut values = averages.each_ref().map(|average| average.smoother.value.0);
                for row in 0..BATCH {
                    values = array::from_fn(|lane| steps[lane](values[lane], sources[lane][row]));
                    (0..N).for_each(|lane| results[lane][row] = values[lane]);
                }
                let mut are_any_right = false;
                for (lane, average) in averages.iter_mut().enumerate() {
                    let first = average.smoother.value.0;
                    // An na stays to the end of the batch, so one test finds it.
                    if !is_na(values[lane]) && (!Self::ESTIMATES_STEPS || follow_from(first, average.step(), sources[lane], results[lane])) {
                        (average.smoother.value.0, are_any_right) = (values[lane], true);
                    } else {
                        average.next_values(sources[lane], results[lane]);
                    }
                }
                are_any_right
            }
        }
    )*};
}

recurrences!(Ema, Rma);
