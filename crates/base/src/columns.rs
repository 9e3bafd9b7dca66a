//! Turns long columns into bytes, for web pages and for Python.
//!
//! A page gets a few bytes a value, which `templates/report/common/columns.js` unpacks.
//! Each number is multiplied by the column's scale and rounded to an integer. Its difference from the previous
//! integer is zigzag-encoded (0, -1, 1, -2, ...), offset by `FIRST_DELTA_CODE`, and written as LEB128.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

const NA_CODE: u64 = 0;
/// Marks a number too large to scale. Its eight bytes follow.
const UNSCALED_CODE: u64 = 1;
const FIRST_DELTA_CODE: u64 = 2;

/// This limit keeps every code below 2^53, and so exact in a JavaScript number.
const MAX_SCALED: f64 = 1e15;
/// The significant digits that are kept of every value but the smallest tenth, which may get fewer.
const SIGNIFICANT_DIGITS: i32 = 10;
/// The decimals that are kept of even the largest values.
const MIN_DECIMALS: i32 = 2;

pub fn numbers<T>(rows: &[T], field: impl Fn(&T) -> f64) -> Value {
    pack(rows.len(), &|row| field(&rows[row]))
}

/// This is not generic, so that it is compiled here and not in a front end, which is not optimised.
fn pack(rows: usize, value_of_row: &dyn Fn(usize) -> f64) -> Value {
    let values: Vec<f64> = (0..rows).map(value_of_row).collect();
    let scale = choose_scale(&values);
    let (mut bytes, mut previous) = (Vec::with_capacity(values.len() * 2), 0);
    for &value in &values {
        let scaled = round(value * scale);
        if !value.is_finite() {
            push_leb128(&mut bytes, NA_CODE);
        } else if scaled.abs() > MAX_SCALED {
            push_leb128(&mut bytes, UNSCALED_CODE);
            bytes.extend(value.to_le_bytes());
        } else {
            let delta = scaled as i64 - previous;
            push_leb128(&mut bytes, FIRST_DELTA_CODE + delta.unsigned_abs() * 2 - u64::from(delta < 0));
            previous += delta;
        }
    }
    json!({"length": values.len(), "scale": scale, "packed": STANDARD.encode(bytes)})
}

/// Packs a column of text as its distinct values and, for each row, an index into them.
pub fn texts<T>(rows: &[T], field: impl Fn(&T) -> String) -> Value {
    let (mut distinct, mut positions) = (Vec::new(), HashMap::new());
    let mut position = |text| {
        *positions.entry(text).or_insert_with_key(|text: &String| {
            distinct.push(text.clone());
            distinct.len() - 1
        })
    };
    let picks: Vec<usize> = rows.iter().map(|row| position(field(row))).collect();
    json!({"texts": distinct, "picks": numbers(&picks, |&pick| pick as f64)})
}

/// The lowest power of ten that makes every value an integer, but no higher than [`SIGNIFICANT_DIGITS`] or
/// [`MIN_DECIMALS`] need.
fn choose_scale(values: &[f64]) -> f64 {
    let power = |decimals: i32| libm::exp10(decimals.into());
    let is_exact = |&scale: &f64| {
        values.iter().all(|&value| round(value * scale) / scale == value || !value.is_normal())
    };
    // Times and most prices end here, which saves finding the percentile.
    if let Some(scale) = (0..=MIN_DECIMALS).map(power).find(is_exact) {
        return scale;
    }
    let mut magnitudes: Vec<f64> =
        values.iter().filter(|value| value.is_normal()).map(|value| value.abs()).collect();
    let tenth = magnitudes.len() / 10;
    let tenth_percentile = *magnitudes.select_nth_unstable_by_key(tenth, |size| size.to_bits()).1;
    let max_decimals =
        (SIGNIFICANT_DIGITS - 1 - libm::log10(tenth_percentile).floor() as i32).clamp(MIN_DECIMALS, 300);
    (MIN_DECIMALS + 1..max_decimals).map(power).find(is_exact).unwrap_or(power(max_decimals))
}

/// Rounds as `f64::round_ties_even` does, which on x86 is a slow call into the C library.
fn round(number: f64) -> f64 {
    // From here on a float has no fraction, so adding this rounds it away.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    if number.abs() < WHOLE { (number.abs() + WHOLE - WHOLE).copysign(number) } else { number }
}

fn push_leb128(bytes: &mut Vec<u8>, mut code: u64) {
    while code >= 0x80 {
        bytes.push(code as u8 | 0x80);
        code >>= 7;
    }
    bytes.push(code as u8);
}

/// Lays out whole numbers as numpy reads them: eight bytes each, little-endian.
pub fn int_bytes(cells: &mut dyn Iterator<Item = i64>) -> Vec<u8> {
    cells.map(i64::to_le_bytes).collect::<Vec<_>>().into_flattened()
}

/// Like [`int_bytes`], for floats. An undefined or infinite cell becomes NaN.
pub fn float_bytes(cells: &mut dyn Iterator<Item = Option<f64>>) -> Vec<u8> {
    let cells = cells.map(|cell| cell.filter(|number| number.is_finite()).unwrap_or(f64::NAN));
    cells.map(f64::to_le_bytes).collect::<Vec<_>>().into_flattened()
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounds_as_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let half = (random.i64(..) >> random.u32(..64)) as f64 + 0.5;
            for number in [half.next_down(), half, half.next_up(), half + random.f64()] {
                assert_eq!(super::round(number), number.round_ties_even(), "{number}");
            }
        }
    }
}
