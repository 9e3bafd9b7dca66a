//! Packs long columns into a few bytes a value. `templates/report/common/columns.js` unpacks them.
//!
//! A number is scaled to a whole one, and written as a LEB128 code for its step from the one before.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

const NA: u64 = 0;
/// The eight bytes of a number too large to scale come next.
const UNSCALED: u64 = 1;
const FIRST_STEP: u64 = 2;

/// Keeps every code exact in a JavaScript number.
const LARGEST_SCALED: f64 = 1e15;
/// How many digits are kept of all but the smallest tenth of the values, if they have more.
const DIGITS: i32 = 10;

pub fn numbers<T>(rows: &[T], field: impl Fn(&T) -> f64) -> Value {
    let values: Vec<f64> = rows.iter().map(field).collect();
    let scale = scale(&values);
    let (mut bytes, mut before) = (Vec::with_capacity(values.len() * 2), 0);
    for &value in &values {
        let scaled = (value * scale).round();
        if !value.is_finite() {
            push_code(&mut bytes, NA);
        } else if scaled.abs() > LARGEST_SCALED {
            push_code(&mut bytes, UNSCALED);
            bytes.extend(value.to_le_bytes());
        } else {
            let step = scaled as i64 - before;
            push_code(&mut bytes, FIRST_STEP + step.unsigned_abs() * 2 - u64::from(step < 0));
            before += step;
        }
    }
    json!({"length": values.len(), "scale": scale, "packed": STANDARD.encode(bytes)})
}

/// Each distinct text is written once.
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

/// The lowest power of ten that makes every value whole, short of one that keeps more than [`DIGITS`].
fn scale(values: &[f64]) -> f64 {
    let mut sizes: Vec<f64> =
        values.iter().filter(|value| value.is_normal()).map(|value| value.abs()).collect();
    if sizes.is_empty() {
        return 1.0;
    }
    let tenth = sizes.len() / 10;
    let small = *sizes.select_nth_unstable_by(tenth, f64::total_cmp).1;
    let most_decimals = (DIGITS - 1 - libm::log10(small).floor() as i32).clamp(2, 300);
    let power = |decimals: i32| libm::exp10(decimals.into());
    let is_exact = |scale: &f64| sizes.iter().all(|size| (size * scale).round() / scale == *size);
    (0..most_decimals).map(power).find(is_exact).unwrap_or(power(most_decimals))
}

fn push_code(bytes: &mut Vec<u8>, mut code: u64) {
    while code >= 0x80 {
        bytes.push(code as u8 | 0x80);
        code >>= 7;
    }
    bytes.push(code as u8);
}
