//! Exponential moving averages. Each uses only the length of its first call.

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
        let previous = self.smoother.value.0;
        let value = previous + self.alpha * (source - previous);
        if is_na(value) {
            return self.warm_up(source, length);
        }
        self.smoother.value.0 = value;
        value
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
        let value = (self.smoother.value.0 * self.previous_weight + source) / self.smoother.length;
        if is_na(value) {
            return self.warm_up(source, length);
        }
        self.smoother.value.0 = value;
        value
    }

    #[cold]
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        let value = self.smoother.warm_up(source, length);
        self.previous_weight = self.smoother.length - 1.0;
        value
    }
}
