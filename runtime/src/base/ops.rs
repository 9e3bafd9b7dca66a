//! Pine's operators, where they differ from Rust's.

use crate::base::cold_path;
use crate::base::value::NaBool;

/// Numbers that differ by no more than this compare equal, at any magnitude.
pub const EPSILON: f64 = 1e-10;

#[inline]
pub fn gt(a: f64, b: f64) -> bool {
    a - b > EPSILON
}

#[inline]
pub fn lt(a: f64, b: f64) -> bool {
    b - a > EPSILON
}

#[inline]
pub fn ge(a: f64, b: f64) -> bool {
    a - b >= -EPSILON
}

#[inline]
pub fn le(a: f64, b: f64) -> bool {
    b - a >= -EPSILON
}

#[inline]
pub fn eq(a: f64, b: f64) -> bool {
    (a - b).abs() <= EPSILON
}

/// Pine's `!=`. It is false when either side is na, so it is not the negation of [`eq`]:
///
/// ```
/// # use pineforge_runtime::{ops::{eq, ne}, value::NA};
/// assert!(!eq(NA, 1.0) && !ne(NA, 1.0));
/// ```
#[inline]
pub fn ne(a: f64, b: f64) -> bool {
    (a - b).abs() > EPSILON
}

/// A comparison before v6, where comparing with na gives na.
#[inline]
pub fn or_na(comparison: fn(f64, f64) -> bool, a: f64, b: f64) -> NaBool {
    if a.is_nan() || b.is_nan() { NaBool::Na } else { comparison(a, b).into() }
}

/// `a == b` on bools that can be na.
#[inline]
pub fn eq_or_na(a: NaBool, b: NaBool) -> NaBool {
    if a == NaBool::Na || b == NaBool::Na { NaBool::Na } else { (a == b).into() }
}

/// `a != b` on bools that can be na.
#[inline]
pub fn ne_or_na(a: NaBool, b: NaBool) -> NaBool {
    if a == NaBool::Na || b == NaBool::Na { NaBool::Na } else { (a != b).into() }
}

/// `a % b`, with the dividend's sign.
#[inline]
pub fn rem(a: f64, b: f64) -> f64 {
    // Below this, a quotient of whole numbers cannot round up to the next whole number. Times in milliseconds
    // are below it.
    const EXACT: f64 = (1_u64 << 50) as f64;
    let is_small_and_whole = |number: f64| number > 0.0 && number < EXACT && number.floor() == number;
    // `fmod` takes time in proportion to the quotient's bits, so the common case avoids it.
    if is_small_and_whole(a) && is_small_and_whole(b) { a - (a / b).floor() * b } else { libm::fmod(a, b) }
}

/// A number as a condition.
#[inline]
pub fn truthy(number: f64) -> bool {
    number.abs() > EPSILON
}

/// Whether `number` is na. That includes the infinities, which division by zero gives.
#[inline]
#[expect(clippy::eq_op, reason = "only an infinity or NaN less itself is NaN")]
pub fn is_na(number: f64) -> bool {
    // Unlike `is_finite`, this stays in the floating-point registers.
    (number - number).is_nan()
}

#[inline]
pub fn nz(number: f64, replacement: f64) -> f64 {
    // The number is often a variable's last value. A branch, unlike a selection, does not make it wait for the test.
    if is_na(number) {
        cold_path();
        return replacement;
    }
    number
}

/// Steps the counter of `for i = from to end by step`. The direction is fixed on entry.
pub struct Counter {
    step: f64,
    started: bool,
}

impl Counter {
    #[inline]
    pub fn by(step: f64) -> Self {
        if step == 0.0 {
            fail!("the step of a `for` loop cannot be 0");
        }
        Self { step: step.abs(), started: false }
    }

    /// Moves `counter` to the next iteration, and returns false if that is past `end`. An na bound or step
    /// ends the loop.
    #[inline]
    pub fn advance(&mut self, end: f64, counter: &mut f64) -> bool {
        if self.started {
            *counter += self.step;
        } else if *counter > end {
            self.step = -self.step;
        }
        self.started = true;
        if self.step > 0.0 { le(*counter, end) } else { self.step < 0.0 && ge(*counter, end) }
    }
}

/// The positions that `for ... in` visits.
#[inline]
pub fn positions() -> impl Iterator<Item = f64> {
    (0..u32::MAX).map(f64::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_remainder_equals_fmod() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [b, times] = [(); 2].map(|()| (random.u64(..) >> random.u32(12..64)) as f64);
            for a in [times, b * times - 1.0, b * times, -times, times + 0.5] {
                assert_eq!(rem(a, b).to_string(), libm::fmod(a, b).to_string(), "{a} % {b}");
            }
        }
    }
}
