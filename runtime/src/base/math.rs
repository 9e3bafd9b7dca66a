//! Pine's `math.*`, where it differs from Rust's. `math.sum` is [`crate::trading::ta::Sum`].
//!
//! Transcendentals come from `libm`, since the platform's own differ in the last bit.

pub use libm::{acos, asin, atan, cos, exp, log, log10, sin, tan};

use crate::base::ops::{EPSILON, is_na};
use crate::base::value::NA;

/// The larger number. Unlike `f64::max`, it is na if either is.
#[inline]
pub fn max(a: f64, b: f64) -> f64 {
    let larger = if a > b { a } else { b };
    if a.is_nan() { a } else { larger }
}

/// The smaller number. Unlike `f64::min`, it is na if either is.
#[inline]
pub fn min(a: f64, b: f64) -> f64 {
    let smaller = if a < b { a } else { b };
    if a.is_nan() { a } else { smaller }
}

#[inline]
pub fn max_of(first: f64, second: f64, rest: &[f64]) -> f64 {
    rest.iter().copied().fold(max(first, second), max)
}

#[inline]
pub fn min_of(first: f64, second: f64, rest: &[f64]) -> f64 {
    rest.iter().copied().fold(min(first, second), min)
}

#[inline]
pub fn avg(a: f64, b: f64) -> f64 {
    (a + b) / 2.0
}

pub fn avg_of(first: f64, second: f64, rest: &[f64]) -> f64 {
    let mut sum = KahanSum::default();
    for &number in [first, second].iter().chain(rest) {
        sum.add(number);
    }
    (sum.total - sum.excess) / (rest.len() + 2) as f64
}

/// Kahan's compensated sum: a running total that carries its rounding error into the next addition.
#[derive(Clone, Copy, Default)]
pub(crate) struct KahanSum {
    pub total: f64,
    /// The amount by which rounding has left the total too large.
    pub excess: f64,
}

impl KahanSum {
    /// Adds `number`, and returns the corrected term that went into the total.
    #[inline]
    pub fn add(&mut self, number: f64) -> f64 {
        let term = number - self.excess;
        let total = self.total + term;
        self.excess = (total - self.total) - term;
        self.total = total;
        term
    }
}

#[inline]
pub fn sign(number: f64) -> f64 {
    if number == 0.0 { 0.0 } else { number.signum() }
}

/// `math.pow`. Unlike C's `pow`, it is na if either argument is.
#[inline]
pub fn pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 {
        base * base
    } else if base.is_nan() || exponent.is_nan() {
        NA
    } else {
        libm::pow(base, exponent)
    }
}

/// Rounds halves away from zero. Adding 0, here and below, turns -0 into 0, since an int has no -0.
#[inline]
pub fn round(number: f64) -> f64 {
    number.round() + 0.0
}

#[inline]
pub fn floor(number: f64) -> f64 {
    number.floor() + 0.0
}

#[inline]
pub fn ceil(number: f64) -> f64 {
    number.ceil() + 0.0
}

/// Rounds to `precision` decimals, which is clamped to between 0 and 16. A decimal half rounds away from
/// zero, even if its `f64` is slightly below the half:
///
/// ```
/// # use pineforge_runtime::math::round_to;
/// assert_eq!(round_to(2.675, 2.0), 2.68); // Stored as 2.67499999999999982...
/// ```
pub fn round_to(number: f64, precision: f64) -> f64 {
    if is_na(precision) {
        return NA;
    }
    let decimals = (precision as u32).min(16);
    if decimals == 0 {
        return round(number);
    }
    let scale = 10_u64.pow(decimals) as f64;
    let size = number.abs();
    let rounded = size.trunc() + round_ratio(size.fract(), scale, 1.0) / scale;
    rounded.copysign(number) + 0.0
}

/// Rounds to a whole number of ticks of `minmove / pricescale`.
pub fn round_to_tick(number: f64, minmove: f64, pricescale: f64) -> f64 {
    let ticks = round_ratio(number.abs(), pricescale, minmove);
    (ticks * minmove / pricescale).copysign(number) + 0.0
}

/// The whole number nearest the exact `size * multiplier / divisor`. Decimal halves such as 2.675
/// are stored a little low, so whatever is within [`EPSILON`] of a half goes up.
fn round_ratio(size: f64, multiplier: f64, divisor: f64) -> f64 {
    let whole = (size * multiplier / divisor).floor();
    // `libm::fma` rounds once on every machine, so the remainder keeps the product's low bits.
    let remainder = libm::fma(size, multiplier, -whole * divisor) / divisor;
    if remainder >= 0.5 - EPSILON { whole + 1.0 } else { whole }
}

/// The linear congruential generator of `java.util.Random`, which TradingView's `math.random` follows.
#[derive(Clone, Copy)]
pub struct JavaRandom(u64);

impl JavaRandom {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    const MASK: u64 = (1 << 48) - 1;

    fn new(seed: i64) -> Self {
        Self((seed as u64 ^ Self::MULTIPLIER) & Self::MASK)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & Self::MASK;
        self.0 >> (48 - count)
    }

    fn between(&mut self, min: f64, max: f64) -> f64 {
        // Java's `nextDouble` builds 53 random bits from two draws.
        let unit = ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_u64 << 53) as f64;
        min + unit * (max - min)
    }
}

impl Default for JavaRandom {
    /// A fixed seed ("pine" in ASCII) makes the runs of a script that gives no seed repeatable.
    fn default() -> Self {
        Self::new(0x7069_6E65)
    }
}

/// One call site of `math.random`.
#[derive(Clone, Default)]
pub struct Random(Option<JavaRandom>);

impl Random {
    /// The next number from `min` to `max`. Only the first seed is used. Call sites without a seed draw from
    /// the run's `common` generator, so that no two of them give the same numbers.
    pub fn next(&mut self, min: f64, max: f64, seed: f64, common: &mut JavaRandom) -> f64 {
        if self.0.is_none() && !is_na(seed) {
            self.0 = Some(JavaRandom::new(seed as i64));
        }
        self.0.as_mut().unwrap_or(common).between(min, max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn na_in_any_place_gives_na() {
        for function in [max, min, avg, pow, round_to] {
            assert!(function(NA, 0.0).is_nan() && function(1.0, NA).is_nan());
        }
        for function in [max_of, min_of, avg_of] {
            assert!(function(1.0, 2.0, &[NA, 3.0]).is_nan());
        }
        assert!(sign(NA).is_nan() && round_to_tick(NA, 1.0, 100.0).is_nan());
    }

    #[test]
    fn extremes_and_signs_are_exact() {
        assert_eq!(max_of(1.0, 1.0 + 1e-12, &[0.5]), 1.0 + 1e-12);
        assert_eq!(min_of(1.0, 2.0, &[3.0, -4.0]), -4.0);
        assert_eq!([sign(-1e-300), sign(0.0), sign(1e-300)], [-1.0, 0.0, 1.0]);
    }

    #[test]
    fn a_long_average_is_compensated() {
        assert_eq!(avg_of(0.1, 0.1, &[0.1; 8]), 0.1);
    }

    #[test]
    fn halves_round_away_from_zero() {
        assert_eq!([round(2.5), round(-2.5), round(0.499_999_999_999_999_94)], [3.0, -3.0, 0.0]);
        assert_eq!([round_to(2.675, 2.0), round_to(-2.675, 2.0), round_to(2.674, 2.0)], [2.68, -2.68, 2.67]);
        assert_eq!([round_to(0.999, 2.0), round_to(1234.5, -2.0), round_to(0.25, 99.0)], [1.0, 1235.0, 0.25]);
    }

    #[test]
    fn rounding_never_gives_negative_zero() {
        for zero in [round(-0.2), ceil(-0.2), round_to(-0.001, 2.0), round_to_tick(-0.001, 1.0, 100.0)] {
            assert_eq!(zero.to_bits(), 0);
        }
    }

    #[test]
    fn a_price_is_rebuilt_from_whole_ticks() {
        assert_eq!(round_to_tick(1.005, 1.0, 100.0), 1.01);
        assert_eq!(round_to_tick(0.29, 1.0, 10.0), 0.3);
        assert_eq!(round_to_tick(4500.125, 25.0, 100.0), 4500.25);
        assert_eq!(round_to_tick(-4500.12, 25.0, 100.0), -4500.0);
    }

    #[test]
    fn a_seeded_stream_matches_java() {
        let (mut random, common) = (Random::default(), &mut JavaRandom::default());
        assert_eq!(random.next(0.0, 1.0, 42.0, common), 0.727_563_680_032_868_1);
        assert_eq!(random.next(0.0, 1.0, 7.0, common), 0.683_223_471_759_845_4);
    }

    #[test]
    fn call_sites_without_a_seed_differ() {
        let common = &mut JavaRandom::default();
        let [first, second] = [(); 2].map(|()| Random::default().next(5.0, 6.0, NA, common));
        assert!(first != second && (5.0..6.0).contains(&first));
    }
}
