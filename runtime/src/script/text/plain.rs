//! The rules of `str.*` on plain text. Positions count UTF-16 units, as Java's do.

use super::check_size;
use crate::base::value::NA;

fn utf16_length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// The byte offset of the first character that starts at or after the UTF-16 `position`.
fn byte_offset(text: &str, position: usize) -> usize {
    let mut units_passed = 0;
    let reached = |c: char| {
        units_passed += c.len_utf16();
        units_passed - c.len_utf16() >= position
    };
    text.find(reached).unwrap_or(text.len())
}

pub fn length(source: &str) -> f64 {
    utf16_length(source) as f64
}

pub fn pos(source: &str, part: &str) -> f64 {
    source.find(part).map_or(NA, |byte| length(&source[..byte]))
}

/// `str.substring`. An na `begin` means the start, and an `end` that is na or too large means the end.
pub fn substring(source: &str, begin: f64, end: f64) -> &str {
    let size = length(source);
    let begin = if begin.is_nan() { 0.0 } else { begin.trunc() };
    let end = end.trunc().min(size);
    if begin < 0.0 || begin > size {
        fail!("str.substring: position {begin} is outside a string of length {size}");
    }
    if end < begin {
        fail!("str.substring: the end, {end}, is before the beginning, {begin}");
    }
    &source[byte_offset(source, begin as usize)..byte_offset(source, end as usize)]
}

pub fn trim(source: &str) -> &str {
    source.trim_matches(|c| c <= ' ')
}

/// `str.tonumber`. Only a plain decimal is a number: an exponent or a comma gives na.
pub fn tonumber(source: &str) -> f64 {
    let source = trim(source);
    let digits = source.strip_prefix(['+', '-']).unwrap_or(source);
    let is_plain_decimal = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if is_plain_decimal { source.parse().unwrap_or(NA) } else { NA }
}

pub fn repeat(source: &str, times: f64, separator: &str) -> String {
    if times <= -1.0 {
        fail!("str.repeat: a string cannot be repeated {} times", times.trunc());
    }
    let Some(separator_count) = (times as usize).checked_sub(1).filter(|_| !source.is_empty()) else {
        return String::new();
    };
    check_size(separator_count.saturating_mul(source.len() + separator.len()));
    [source, separator].concat().repeat(separator_count) + source
}

/// `str.replace`. Occurrences count from 0, and an na `occurrence` means the first. They may overlap:
///
/// ```
/// # use pineforge_runtime::text::plain::replace;
/// assert_eq!(replace("aaa", "aa", "X", 1.0), "aX");
/// ```
pub fn replace(source: &str, target: &str, replacement: &str, occurrence: f64) -> String {
    let mut starts =
        (0..=source.len()).filter(|&at| source.get(at..).is_some_and(|rest| rest.starts_with(target)));
    match starts.nth(occurrence as usize) {
        Some(at) if occurrence > -1.0 || occurrence.is_nan() => {
            [&source[..at], replacement, &source[at + target.len()..]].concat()
        }
        _ => source.to_owned(),
    }
}

pub fn replace_all(source: &str, target: &str, replacement: &str) -> String {
    check_size(source.matches(target).count().saturating_mul(replacement.len()));
    source.replace(target, replacement)
}

pub fn split<'a>(source: &'a str, separator: &str) -> Vec<&'a str> {
    match (source, separator) {
        ("", _) => vec![""],
        (_, "") => source.split_inclusive(|_| true).collect(),
        _ => source.split(separator).collect(),
    }
}
