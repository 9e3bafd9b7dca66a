//! Exponential averages. Only the first length that they are given counts.

use super::{Fixed, Last, Sma, missing};
use crate::base::value::NA;

/// What `ta.ema` and `ta.rma` share: they start from the plain average of their first inputs.
#[derive(Clone, Default)]
struct Smoother {
    value: Last,
    length: f64,
    seed: Option<Box<Sma>>,
}

impl Smoother {
    /// Takes an input that the formula could not: an early one, or na.
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        if self.length == 0.0 {
            self.length = Fixed(length).bars() as f64;
        }
        if missing(source) || !self.value.0.is_nan() {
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
        if missing(value) {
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

#[derive(Clone, Default)]
pub struct Rma {
    smoother: Smoother,
    /// The weight of the previous value.
    inertia: f64,
}

impl Rma {
    #[inline]
    pub fn next(&mut self, source: f64, length: f64) -> f64 {
        let value = (self.smoother.value.0 * self.inertia + source) / self.smoother.length;
        if missing(value) {
            return self.warm_up(source, length);
        }
        self.smoother.value.0 = value;
        value
    }

    #[cold]
    fn warm_up(&mut self, source: f64, length: f64) -> f64 {
        let value = self.smoother.warm_up(source, length);
        self.inertia = self.smoother.length - 1.0;
        value
    }
}
