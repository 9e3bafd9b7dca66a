//! Exponential moving averages. Each uses only the length of its first call.

use std::array;

use super::{BATCH, Fixed, LastValue, Sma, is_na};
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

    #[cold]
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        let value = self.smoother.warm_up(source, length);
        self.previous_weight = self.smoother.length - 1.0;
        value
    }
}

/// Defines the methods that signals use, which are the same for both averages.
macro_rules! batches {
    ($($average:ident),*) => {$(
        impl $average {
            /// An average that needs no `length` in its calls.
            pub(crate) fn of_length(bars: usize) -> Self {
                let mut average = Self::default();
                average.warm_up(NA, bars as f64);
                average
            }

            /// Like [`Self::next`] for each source, on several averages side by side.
            #[inline(never)]
            pub(crate) fn next_batch<const N: usize>(averages: [&mut Self; N], sources: [&[f64; BATCH]; N], results: [&mut [f64; BATCH]; N]) {
                let steps = averages.each_ref().map(|average| average.step());
                let mut values = averages.each_ref().map(|average| average.smoother.value.0);
                for row in 0..BATCH {
                    values = array::from_fn(|lane| steps[lane](values[lane], sources[lane][row]));
                    (0..N).for_each(|lane| results[lane][row] = values[lane]);
                }
                // An na stays to the end of the batch, so one test finds it.
                for lane in 0..N {
                    if is_na(values[lane]) {
                        averages[lane].repeat_batch(sources[lane], results[lane]);
                    } else {
                        averages[lane].smoother.value.0 = values[lane];
                    }
                }
            }

            #[cold]
            fn repeat_batch(&mut self, sources: &[f64; BATCH], results: &mut [f64; BATCH]) {
                let next = |source: f64| if source.is_nan() { NA } else { self.next(source, NA) };
                *results = sources.map(next);
            }
        }
    )*};
}

batches!(Ema, Rma);
