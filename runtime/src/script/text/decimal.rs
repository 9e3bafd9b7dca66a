//! The decimal digits of a number, and their rounding.

use std::io::Write;

/// Every decimal of up to 15 digits reads back from its `f64`, so no two of them share one.
const MAX_UNITS: f64 = 1e15;
/// These are exact in an `f64`, so dividing a whole number by one gives the `f64` nearest that decimal.
const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    /// Rounds the shortest digits that identify the number, as `str.tostring` does: 2.675 becomes 2.68.
    HalfUp,
    /// Rounds the exact binary value, as `str.format` does: 2.675 becomes 2.67.
    HalfEven,
}

/// A number that is not negative, as `0.DIGITS × 10^point`, with no trailing zero.
pub(super) struct Decimal {
    /// Seventeen digits are enough to identify any `f64`.
    digits: [u8; 17],
    len: usize,
    point: i32,
    /// The binary number that the digits came from, which decides ties.
    source: f64,
}

impl Decimal {
    /// The shortest digits that read back as `number`.
    pub fn of(number: f64) -> Self {
        let mut decimal = Self { digits: [0; 17], len: 0, point: 0, source: number };
        let mut buffer = [0; 32];
        let _ = write!(&mut buffer[..], "{number:e}");
        let text = str::from_utf8(&buffer).unwrap_or_default().trim_end_matches('\0');
        if let Some((mantissa, exponent)) = text.split_once('e') {
            for digit in mantissa.bytes().filter(u8::is_ascii_digit) {
                decimal.digits[decimal.len] = digit - b'0';
                decimal.len += 1;
            }
            decimal.point = exponent.parse().unwrap_or(0) + 1;
            decimal.drop_trailing(0);
        }
        decimal
    }

    /// The same as [`Self::scaled`] and then [`Self::round`]. Most numbers need only arithmetic.
    #[inline]
    pub fn rounded(number: f64, power: i32, decimals: usize, rounding: Rounding) -> Self {
        let (source, shift) = match rounding {
            Rounding::HalfEven => (number * POWERS_OF_TEN[power as usize], 0),
            Rounding::HalfUp => (number, power),
        };
        let places = decimals + shift as usize;
        match exact_units(source, places).or_else(|| rounded_units(source, places, rounding)) {
            Some((units, places)) => Self::of_units(units as i64 as u64, places as i32 - shift, source),
            None => {
                let mut decimal = Self::scaled(number, power, rounding);
                decimal.round(decimals, rounding);
                decimal
            }
        }
    }

    /// The number `units / 10^places`.
    #[inline]
    fn of_units(mut units: u64, places: i32, source: f64) -> Self {
        let len = units.checked_ilog10().map_or(0, |power| power as usize + 1);
        let mut decimal = Self { digits: [0; 17], len, point: len as i32 - places, source };
        for digit in decimal.digits[..len].iter_mut().rev() {
            (*digit, units) = ((units % 10) as u8, units / 10);
        }
        decimal.drop_trailing(0);
        decimal
    }

    /// Returns `number × 10^power`. `HalfEven` multiplies the binary value, and `HalfUp` moves the decimal
    /// point.
    pub fn scaled(number: f64, power: i32, rounding: Rounding) -> Self {
        match rounding {
            Rounding::HalfEven => Self::of(number * POWERS_OF_TEN[power as usize]),
            Rounding::HalfUp => {
                let decimal = Self::of(number);
                Self { point: decimal.point + power, ..decimal }
            }
        }
    }

    pub fn is_zero(&self) -> bool {
        self.len == 0
    }

    pub fn whole_digits(&self) -> usize {
        if self.is_zero() { 0 } else { self.point.max(0) as usize }
    }

    pub fn decimals(&self) -> usize {
        if self.is_zero() { 0 } else { (self.len as i32 - self.point).max(0) as usize }
    }

    /// The digit in the place of `10^power`.
    pub fn at(&self, power: i32) -> char {
        let digit = self.digits[..self.len].get((self.point - 1 - power) as usize);
        // The mask shows the optimiser that the character takes one byte.
        char::from(b'0' | digit.unwrap_or(&0) & 0xF)
    }

    /// Leaves `whole` digits before the point, and returns the exponent that makes up for it.
    pub fn move_point_after(&mut self, whole: i32) -> i32 {
        if self.is_zero() { 0 } else { std::mem::replace(&mut self.point, whole) - whole }
    }

    pub fn round(&mut self, decimals: usize, rounding: Rounding) {
        if self.decimals() <= decimals {
            return;
        }
        let Ok(kept) = usize::try_from(self.point + decimals as i32) else {
            self.len = 0;
            return;
        };
        let is_tie = self.digits[kept] == 5 && kept + 1 == self.len;
        let rounds_up = if is_tie && rounding == Rounding::HalfEven {
            self.should_round_tie_up()
        } else {
            self.digits[kept] >= 5
        };
        self.len = kept;
        self.drop_trailing(if rounds_up { 9 } else { 0 });
        if rounds_up && self.is_zero() {
            (self.digits[0], self.len, self.point) = (1, 1, self.point + 1);
        } else if rounds_up {
            self.digits[self.len - 1] += 1;
        }
    }

    /// Decides a half-even tie. A final 5 may stand for a binary value a little above or below the half, so
    /// this compares 61 digits of that value with the half. Only an exact half goes to the even digit.
    fn should_round_tie_up(&self) -> bool {
        let exact = format!("{:.60e}", self.source);
        let exact = exact.bytes().filter(u8::is_ascii_digit).take(61).map(|digit| digit - b'0');
        let half = self.digits[..self.len].iter().copied().chain(std::iter::repeat(0)).take(61);
        let is_odd = self.len > 1 && self.digits[self.len - 2] % 2 == 1;
        let order = exact.cmp(half);
        order.is_gt() || order.is_eq() && is_odd
    }

    fn drop_trailing(&mut self, digit: u8) {
        while self.len > 0 && self.digits[self.len - 1] == digit {
            self.len -= 1;
        }
    }
}

/// The number of decimals in the shortest digits of `number`.
pub(super) fn count_decimals(number: f64) -> usize {
    exact_units(number, usize::MAX).map_or_else(|| Decimal::of(number).decimals(), |(_, places)| places)
}

/// The shortest digits of `number`, as a whole number and how many of its digits are decimals. It gives `None`
/// if there are over 15 digits, or over `max_places` decimals.
#[inline]
fn exact_units(number: f64, max_places: usize) -> Option<(f64, usize)> {
    for (places, scale) in POWERS_OF_TEN[..=max_places.min(15)].iter().enumerate() {
        let units = (number * scale + 0.5).floor();
        if units / scale == number {
            return (units < MAX_UNITS).then_some((units, places));
        }
    }
    None
}

/// Like [`exact_units`], but rounded to `places` decimals. It gives `None` where the digits must decide.
///
/// Reading digits as an `f64` keeps their order, so the digits lie on the same side of a half as `number` does
/// of that half's `f64`.
#[inline]
fn rounded_units(number: f64, places: usize, rounding: Rounding) -> Option<(f64, usize)> {
    let scale = POWERS_OF_TEN.get(places)?;
    let below = (number * scale).floor();
    let half = (below + 0.5) / scale;
    // A half has one digit more than the units.
    let is_tie_decided = rounding == Rounding::HalfUp && below < MAX_UNITS / 10.0;
    (below < MAX_UNITS && (number != half || is_tie_decided))
        .then_some((below + f64::from(number >= half), places))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(decimal: &Decimal) -> (&[u8], usize, usize) {
        (&decimal.digits[..decimal.len], decimal.whole_digits(), decimal.decimals())
    }

    #[test]
    fn rounding_by_arithmetic_equals_rounding_the_digits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..40_000 {
            // A decimal that often ends in a half or in nines, or a neighbour of its `f64`.
            let (digits, places) = (random.u64(..) >> random.u32(6..64), random.usize(..20));
            let ending = ["", "5", "5", "9995", "000"][random.usize(..5)];
            let near: f64 = format!("{digits}{ending}e-{places}").parse().unwrap();
            for number in [near, near.next_up(), near.next_down().abs()] {
                assert_eq!(count_decimals(number), Decimal::of(number).decimals(), "{number}");
                for rounding in [Rounding::HalfUp, Rounding::HalfEven] {
                    let power = [0, 0, 2, 3][random.usize(..4)];
                    let at_the_half = places.saturating_sub(1 + power as usize);
                    let decimals = if random.bool() { at_the_half } else { random.usize(..18) };
                    let mut expected = Decimal::scaled(number, power, rounding);
                    expected.round(decimals, rounding);
                    let actual = Decimal::rounded(number, power, decimals, rounding);
                    assert_eq!(parts(&actual), parts(&expected), "{number}e{power} to {decimals}");
                }
            }
        }
    }
}
