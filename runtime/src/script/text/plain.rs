//! The rules of `str.*` on plain text. Positions count UTF-16 units, as Java's do.

use super::check_size;
use crate::base::value::NA;

fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// The byte at which the first character at or after `position` starts.
fn byte_at(text: &str, position: usize) -> usize {
    let mut passed = 0;
    let reached = |c: char| {
        passed += c.len_utf16();
        passed - c.len_utf16() >= position
    };
    text.find(reached).unwrap_or(text.len())
}

pub fn length(source: &str) -> f64 {
    units(source) as f64
}

pub fn pos(source: &str, part: &str) -> f64 {
    source.find(part).map_or(NA, |byte| length(&source[..byte]))
}

/// An na `begin` is the start. An `end` that is na or too large is the end.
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
    &source[byte_at(source, begin as usize)..byte_at(source, end as usize)]
}

pub fn trim(source: &str) -> &str {
    source.trim_matches(|c| c <= ' ')
}

pub fn tonumber(source: &str) -> f64 {
    let source = trim(source);
    let digits = source.strip_prefix(['+', '-']).unwrap_or(source);
    let plain = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if plain { source.parse().unwrap_or(NA) } else { NA }
}

pub fn repeat(source: &str, times: f64, separator: &str) -> String {
    if times <= -1.0 {
        fail!("str.repeat: a string cannot be repeated {} times", times.trunc());
    }
    let Some(joints) = (times as usize).checked_sub(1).filter(|_| !source.is_empty()) else {
        return String::new();
    };
    check_size(joints.saturating_mul(source.len() + separator.len()));
    [source, separator].concat().repeat(joints) + source
}

/// Occurrences count from 0, which na stands for too, and may overlap.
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
