//! The decimal digits of a number, and their rounding.

use std::io::Write;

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

    /// Returns `number × 10^power`. `HalfEven` multiplies the binary value, and `HalfUp` moves the decimal
    /// point.
    pub fn scaled(number: f64, power: i32, rounding: Rounding) -> Self {
        match rounding {
            Rounding::HalfEven => Self::of(number * f64::from(10_i32.pow(power as u32))),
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
        char::from(b'0' + digit.unwrap_or(&0))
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
