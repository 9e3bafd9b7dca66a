//! `str.*`, on interned strings. [`plain`] has the same rules on `&str`, which the transpiler uses to fold
//! constants.

mod date;
mod decimal;
mod message;
mod number;
#[cfg(any(test, feature = "scripts"))]
mod pattern;
pub mod plain;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

pub use date::TimeFormat;
pub(crate) use message::write_message;
pub use number::{number_to_string, write_float, write_formatted, write_number};
#[cfg(any(test, feature = "scripts"))]
pub use pattern::CachedRegex;

use crate::base::heap::MAX_CHARACTERS;
use crate::base::heap::recent::Operands;
use crate::base::value::{Array, Matrix, NaBool, Str, Value, ValueKind};
use crate::script::context::Context;

thread_local! {
    /// The buffer in which strings are built, so that building one that is already interned allocates nothing.
    static SCRATCH: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Interns the text that `write` appends to an empty buffer.
fn build_string(cx: &mut Context, write: impl FnOnce(&mut String, &Context)) -> Str {
    SCRATCH.with_borrow_mut(|text| {
        text.clear();
        write(text, cx);
        cx.heap.intern(text)
    })
}

/// Like [`build_string`], for a text that `operands` decide. A script often makes the same string on every bar.
#[inline(always)]
fn recall_or_build(operands: Operands, cx: &mut Context, write: impl FnOnce(&mut String, &Context)) -> Str {
    /// Separate words stay in registers, so a hit does not pay for setting up this call.
    #[inline(never)]
    fn build(
        first: u64,
        second: u64,
        third: u64,
        cx: &mut Context,
        write: impl FnOnce(&mut String, &Context),
    ) -> Str {
        let result = build_string(cx, write);
        cx.heap.texts.recent.insert([first, second, third], result);
        result
    }
    let [first, second, third] = operands;
    cx.heap.texts.recent.get(operands).unwrap_or_else(|| build(first, second, third, cx, write))
}

/// Fails if a string of this many bytes is certainly too long, so that it grows no further. One UTF-16 unit
/// takes at most 3 bytes. Interning makes the exact check.
fn check_size(bytes: usize) {
    if bytes > 3 * MAX_CHARACTERS {
        fail!("a string cannot be longer than {MAX_CHARACTERS} characters");
    }
}

/// `left + right`.
pub fn concat(left: Str, right: Str, cx: &mut Context) -> Str {
    if left.is_na() || right.is_na() {
        return if left.is_na() { right } else { left };
    }
    recall_or_build([Value::from(left).bits(), right.0.into(), 0], cx, move |out, cx| {
        out.push_str(cx.heap.text(left));
        out.push_str(cx.heap.text(right));
    })
}

pub fn length(source: Str, cx: &Context) -> f64 {
    plain::length(cx.heap.text(source))
}

pub fn contains(source: Str, part: Str, cx: &Context) -> bool {
    cx.heap.text(source).contains(cx.heap.text(part))
}

pub fn startswith(source: Str, part: Str, cx: &Context) -> bool {
    cx.heap.text(source).starts_with(cx.heap.text(part))
}

pub fn endswith(source: Str, part: Str, cx: &Context) -> bool {
    cx.heap.text(source).ends_with(cx.heap.text(part))
}

pub fn pos(source: Str, part: Str, cx: &Context) -> f64 {
    plain::pos(cx.heap.text(source), cx.heap.text(part))
}

pub fn tonumber(source: Str, cx: &Context) -> f64 {
    plain::tonumber(cx.heap.text(source))
}

pub fn upper(source: Str, cx: &mut Context) -> Str {
    build_string(cx, |out, cx| {
        out.push_str(cx.heap.text(source));
        out.make_ascii_uppercase();
    })
}

pub fn lower(source: Str, cx: &mut Context) -> Str {
    build_string(cx, |out, cx| {
        out.push_str(cx.heap.text(source));
        out.make_ascii_lowercase();
    })
}

pub fn trim(source: Str, cx: &mut Context) -> Str {
    build_string(cx, |out, cx| out.push_str(plain::trim(cx.heap.text(source))))
}

pub fn substring(source: Str, begin: f64, end: f64, cx: &mut Context) -> Str {
    build_string(cx, |out, cx| out.push_str(plain::substring(cx.heap.text(source), begin, end)))
}

pub fn repeat(source: Str, times: f64, separator: Str, cx: &mut Context) -> Str {
    let text = plain::repeat(cx.heap.text(source), times, cx.heap.text(separator));
    cx.heap.intern(&text)
}

pub fn replace(source: Str, target: Str, replacement: Str, occurrence: f64, cx: &mut Context) -> Str {
    let [source, target, replacement] = [source, target, replacement].map(|handle| cx.heap.text(handle));
    let text = plain::replace(source, target, replacement, occurrence);
    cx.heap.intern(&text)
}

pub fn replace_all(source: Str, target: Str, replacement: Str, cx: &mut Context) -> Str {
    let text = plain::replace_all(cx.heap.text(source), cx.heap.text(target), cx.heap.text(replacement));
    cx.heap.intern(&text)
}

pub fn split(source: Str, separator: Str, cx: &mut Context) -> Array {
    let source = cx.heap.text(source).to_owned();
    let pieces = plain::split(&source, cx.heap.text(separator));
    let pieces: Vec<Value> = pieces.into_iter().map(|piece| cx.heap.intern(piece).into()).collect();
    cx.heap.new_array(&pieces)
}

pub fn format(pattern: Str, arguments: &[Value], cx: &mut Context) -> Str {
    build_string(cx, |out, cx| write_message(out, cx.heap.text(pattern), arguments, cx))
}

/// `str.tostring` of anything but a matrix. `format` applies to numbers, and may be na.
pub fn tostring(value: Value, format: Str, cx: &mut Context) -> Str {
    let write = move |out: &mut String, cx: &Context| write_value(out, value, cx.heap.text(format), cx);
    if value.kind() != ValueKind::Number {
        return build_string(cx, write);
    }
    recall_or_build([value.bits(), format.0.into(), cx.frame.feed.instrument.mintick.to_bits()], cx, write)
}

pub fn array_tostring(array: Array, format: Str, cx: &mut Context) -> Str {
    tostring(array.into(), format, cx)
}

/// An array of floats as `str.format` writes it.
pub fn float_list(array: Array, cx: &mut Context) -> Str {
    build_string(cx, |out, cx| {
        if array.is_na() {
            return out.push_str("NaN");
        }
        out.push('[');
        for (index, &item) in cx.heap.items(array, "str.format").iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            write_float(out, item.get());
        }
        out.push(']');
    })
}

/// `str.tostring` of a matrix, with one row on each line.
pub fn matrix_tostring(matrix: Matrix, format: Str, cx: &mut Context) -> Str {
    build_string(cx, |out, cx| {
        if matrix.is_na() {
            return out.push_str("NaN");
        }
        let grid = cx.heap.matrix_view(matrix, "str.tostring");
        for row in 0..grid.rows {
            out.push_str(if row > 0 { "\n" } else { "" });
            write_list(out, grid.row(row), cx.heap.text(format), cx);
        }
    })
}

fn write_value(out: &mut String, value: Value, format: &str, cx: &Context) {
    match value.kind() {
        ValueKind::Number => write_formatted(out, value.get(), format, cx.frame.feed.instrument.mintick),
        ValueKind::Str => out.push_str(cx.heap.text(value.get())),
        ValueKind::Bool => out.push_str(match value.get() {
            NaBool::True => "true",
            NaBool::False => "false",
            NaBool::Na => "NaN",
        }),
        ValueKind::Reference if !value.is_na() => {
            write_list(out, cx.heap.items(value.get(), "str.tostring"), format, cx)
        }
        ValueKind::Reference => out.push_str("NaN"),
        ValueKind::Color | ValueKind::Drawing => {
            fail!("a colour or a drawing cannot be turned into a string")
        }
    }
}

fn write_list(out: &mut String, items: &[Value], format: &str, cx: &Context) {
    out.push('[');
    for (index, &item) in items.iter().enumerate() {
        if item.kind() == ValueKind::Reference {
            fail!("a collection of objects cannot be turned into a string");
        }
        out.push_str(if index > 0 { ", " } else { "" });
        write_value(out, item, format, cx);
        check_size(out.len());
    }
    out.push(']');
}
