//! Numbers as text: Pine's default form, its named formats and Java's `DecimalFormat` masks.

use std::fmt::Write;

use super::decimal::{Decimal, Rounding, count_decimals};
use crate::base::ops::{EPSILON, is_na};

/// `str.tostring(number)`.
pub fn number_to_string(number: f64) -> String {
    let mut out = String::new();
    write_number(&mut out, number);
    out
}

/// Appends `str.tostring(number)`, which shows at most ten decimals:
///
/// ```
/// # use pineforge_runtime::text::write_number;
/// let mut text = String::new();
/// write_number(&mut text, 0.1 + 0.2);
/// assert_eq!(text, "0.3");
/// ```
pub fn write_number(out: &mut String, number: f64) {
    let size = number.abs();
    if is_na(number) {
        out.push_str("NaN");
    } else if size == 0.0 || (1e-21..1e21).contains(&size) {
        Mask::decimals(0, 10).write(out, number, Rounding::HalfUp);
    } else {
        let _ = write!(out, "{number:E}");
    }
}

/// Appends a float as Java's `Double.toString` writes it, with every digit and always a fraction.
pub fn write_float(out: &mut String, number: f64) {
    if is_na(number) {
        out.push_str("NaN");
    } else if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        let _ = write!(out, "{number}{}", if number.fract() == 0.0 { ".0" } else { "" });
    } else {
        let text = format!("{number:E}");
        out.push_str(&if text.contains('.') { text } else { text.replace('E', ".0E") });
    }
}

/// Appends `str.tostring(number, format)`, where `format` is a mask or one of `format.*`.
///
/// A mask rounds the decimal digits, not the binary value, which here lies just below 2.675:
///
/// ```
/// # use pineforge_runtime::text::write_formatted;
/// let mut text = String::new();
/// write_formatted(&mut text, 2.675, "#.##", 0.01);
/// assert_eq!(text, "2.68");
/// ```
pub fn write_formatted(out: &mut String, number: f64, format: &str, mintick: f64) {
    match format {
        _ if is_na(number) => out.push_str("NaN"),
        "" => write_number(out, number),
        "mintick" => write_ticks(out, number, mintick),
        "volume" => write_volume(out, number),
        "percent" => {
            Mask::decimals(2, 2).write(out, number, Rounding::HalfUp);
            out.push('%');
        }
        mask => Mask::parse(mask).write(out, number, Rounding::HalfUp),
    }
}

/// Appends `price` rounded to the nearest tick, with as many decimals as `mintick` has.
fn write_ticks(out: &mut String, price: f64, mintick: f64) {
    let ticks = (price.abs() / mintick + 0.5 + EPSILON).floor().copysign(price);
    let decimals = count_decimals(mintick);
    Mask::decimals(decimals, decimals).write(out, ticks * mintick, Rounding::HalfUp);
}

fn write_volume(out: &mut String, volume: f64) {
    let units = [(1e12, 'T'), (1e9, 'B'), (1e6, 'M'), (1e3, 'K')];
    match units.into_iter().find(|&(size, _)| volume.abs() >= size) {
        Some((size, letter)) => {
            Mask::decimals(0, 3).write(out, volume / size, Rounding::HalfUp);
            out.push(letter);
        }
        None => Mask::decimals(0, 0).write(out, volume, Rounding::HalfUp),
    }
}

/// A parsed `DecimalFormat` pattern, such as `$#,##0.00`. Parsing never fails: any text that is not a digit's
/// place is literal.
#[derive(Default)]
pub(super) struct Mask<'a> {
    /// The literal text before and after the digits.
    affixes: (&'a str, &'a str),
    negative_affixes: Option<(&'a str, &'a str)>,
    min_whole: usize,
    min_decimals: usize,
    max_decimals: usize,
    /// The number of digits between commas, or 0 for no commas.
    group_size: usize,
    /// The minimum number of digits in the exponent, or 0 for no exponent.
    exponent: usize,
    /// The power of ten that `%` or `‰` scales by.
    scale: i32,
}

impl<'a> Mask<'a> {
    fn decimals(min_decimals: usize, max_decimals: usize) -> Self {
        Self { min_whole: 1, min_decimals, max_decimals, ..Self::default() }
    }

    /// `#,##0.###`, which `str.format` uses for a number with no style.
    pub fn grouped() -> Self {
        Self { group_size: 3, ..Self::decimals(0, 3) }
    }

    pub fn parse(pattern: &'a str) -> Self {
        if pattern.bytes().all(|byte| is_place(byte.into())) {
            return Self::of_places(pattern);
        }
        let (positive, negative) =
            pattern.split_at(find_unquoted(pattern, |c| c == ';').unwrap_or(pattern.len()));
        let (prefix, places, suffix) = split_affixes(positive);
        let (places, exponent) = places.split_once('E').unwrap_or((places, ""));
        let has = |sign| [prefix, suffix].iter().any(|affix| find_unquoted(affix, |c| c == sign).is_some());
        Self {
            affixes: (prefix, suffix),
            negative_affixes: negative.get(1..).filter(|form| !form.is_empty()).map(|form| {
                let (prefix, _, suffix) = split_affixes(form);
                (prefix, suffix)
            }),
            exponent: exponent.len(),
            scale: if has('%') { 2 } else { 3 * i32::from(has('‰')) },
            ..Self::of_places(places)
        }
    }

    /// Parses the digits' places alone, such as `#,##0.00`.
    fn of_places(places: &str) -> Self {
        let mut mask = Self::default();
        let point = places.bytes().position(|place| place == b'.');
        let (whole, fraction) = places.as_bytes().split_at(point.unwrap_or(places.len()));
        for (index, &place) in whole.iter().enumerate() {
            match place {
                b'0' => mask.min_whole += 1,
                b',' => mask.group_size = whole.len() - index - 1,
                _ => {}
            }
        }
        for &place in fraction.iter().filter(|place| matches!(place, b'0' | b'#')) {
            mask.max_decimals += 1;
            if place == b'0' {
                mask.min_decimals = mask.max_decimals;
            }
        }
        // Java reads `#.##` as `0.##`, and `.##` as `.0#`.
        if point.is_some() && mask.min_whole + mask.min_decimals == 0 {
            if whole.is_empty() {
                mask.min_decimals = mask.max_decimals.min(1);
            } else {
                mask.min_whole = 1;
            }
        }
        mask
    }

    pub fn write(&self, out: &mut String, number: f64, rounding: Rounding) {
        if is_na(number) {
            return out.push_str("NaN");
        }
        let (digits, exponent) = match self.exponent {
            0 => (Decimal::rounded(number.abs(), self.scale, self.max_decimals, rounding), 0),
            _ => self.scientific(number.abs(), rounding),
        };

        // Only `str.format` keeps the sign of a number that rounds to zero.
        let negative = number < 0.0 && (!digits.is_zero() || rounding == Rounding::HalfEven);
        let negative_form = self.negative_affixes.filter(|&form| negative && form != self.affixes);
        if negative && negative_form.is_none() {
            out.push('-');
        }
        let (prefix, suffix) = negative_form.unwrap_or(self.affixes);
        write_unquoted(out, prefix);
        self.write_digits(out, &digits);
        if self.exponent > 0 {
            let sign = if exponent < 0 { "-" } else { "" };
            let _ = write!(out, "E{sign}{:01$}", exponent.abs(), self.exponent.min(u16::MAX.into()));
        }
        write_unquoted(out, suffix);
    }

    /// The rounded digits of `size`, and the exponent that goes with them.
    fn scientific(&self, size: f64, rounding: Rounding) -> (Decimal, i32) {
        let mut digits = Decimal::scaled(size, self.scale, rounding);
        let whole = self.min_whole.max(1) as i32;
        let exponent = digits.move_point_after(whole);
        digits.round(self.max_decimals, rounding);
        let carry = digits.move_point_after(whole);
        (digits, exponent + carry)
    }

    fn write_digits(&self, out: &mut String, digits: &Decimal) {
        let decimals = digits.decimals().max(self.min_decimals);
        let whole = digits.whole_digits().max(self.min_whole).max(usize::from(decimals == 0));
        for power in (0..whole).rev() {
            out.push(digits.at(power as i32));
            if self.group_size > 0 && power >= self.group_size && power % self.group_size == 0 {
                out.push(',');
            }
        }
        if decimals > 0 {
            out.push('.');
            (-(decimals as i32)..0).rev().for_each(|power| out.push(digits.at(power)));
        }
    }
}

/// Splits a pattern into its prefix, the digits' places with their exponent, and its suffix.
fn split_affixes(pattern: &str) -> (&str, &str, &str) {
    let (prefix, rest) = pattern.split_at(find_unquoted(pattern, is_place).unwrap_or(pattern.len()));
    let mut suffix = rest.trim_start_matches(is_place);
    if let Some(exponent) = suffix.strip_prefix("E0") {
        suffix = exponent.trim_start_matches('0');
    }
    (prefix, &rest[..rest.len() - suffix.len()], suffix)
}

fn is_place(c: char) -> bool {
    matches!(c, '#' | '0' | ',' | '.')
}

fn find_unquoted(pattern: &str, is_wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut quoted = false;
    pattern.find(|c| {
        quoted ^= c == '\'';
        !quoted && is_wanted(c)
    })
}

/// Appends literal text, in which `''` is an apostrophe and a lone one only quotes.
#[inline(always)]
fn write_unquoted(out: &mut String, text: &str) {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\'' || chars.next_if_eq(&'\'').is_some() {
            out.push(c);
        }
    }
}
