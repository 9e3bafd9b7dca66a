//! The fast path for delimited text. It parses an ordinary row in one pass, without splitting it first. Any unusual
//! row is left to the general reader, so this parser must be correct but need not be complete.

use crate::bars::cells::{DecimalMark, ParsedTime};
use crate::bars::layout::ColumnLayout;
use crate::bars::reader::{BarReader, ValidRow};
use crate::bars::times::NumericTime;

/// The longest run of digits that is read. It is enough for a float written in full, such as `0.00012345678901234567`.
const MAX_DIGITS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum ColumnRole {
    Time,
    Clock,
    Symbol,
    /// A price, the volume or an adjustment, by its index in `ColumnLayout::number_columns`.
    Number(usize),
    Ignored,
}

pub struct FastRowParser {
    roles: Vec<ColumnRole>,
    separator: u8,
    decimal: DecimalMark,
}

impl FastRowParser {
    /// Makes a parser for rows of `width` cells, or of as many as the header names. Returns `None` if a column has
    /// two roles or lies beyond the row, or if the comma is both the separator and the decimal mark.
    pub fn new(layout: &ColumnLayout, separator: u8, width: usize) -> Option<Self> {
        let mut roles = vec![ColumnRole::Ignored; layout.header_width.unwrap_or(width)];
        let numbers = layout
            .number_columns()
            .into_iter()
            .enumerate()
            .map(|(slot, column)| (column, ColumnRole::Number(slot)));
        let others = [
            (Some(layout.time), ColumnRole::Time),
            (layout.clock, ColumnRole::Clock),
            (layout.symbol, ColumnRole::Symbol),
        ];
        for (column, role) in numbers.chain(others).filter_map(|(column, role)| Some((column?, role))) {
            *roles.get_mut(column).filter(|taken| **taken == ColumnRole::Ignored)? = role;
        }
        let marks_clash = separator == b',' && layout.decimal == DecimalMark::Comma;
        (!marks_clash).then_some(Self { roles, separator, decimal: layout.decimal })
    }

    /// Parses the row at the start of `text`, and returns it with the length of its line if it is ordinary.
    #[inline]
    pub fn read(&self, text: &[u8], reader: &mut BarReader) -> Option<(ValidRow, usize)> {
        let (mut numbers, mut stamp, mut clock) = ([f64::NAN; 8], None, None);
        let mut at = 0;
        for (index, &role) in self.roles.iter().enumerate() {
            if index > 0 {
                at += (*text.get(at)? == self.separator).then_some(1)?;
            }
            let rest = &text[at..];
            at += match role {
                ColumnRole::Number(slot) => self.number(rest, &mut numbers[slot]),
                ColumnRole::Time => self.time(rest, &mut reader.layout.numeric_time, &mut stamp),
                ColumnRole::Clock => {
                    let cell = self.cell(rest);
                    clock = Some(reader.layout.time_of_day(cell)?);
                    cell.len()
                }
                ColumnRole::Symbol => {
                    Some(self.cell(rest)).filter(|cell| reader.symbols.is_current(cell))?.len()
                }
                ColumnRole::Ignored => self.cell(rest).len(),
            };
        }
        let length = match text[at..] {
            [b'\n', ..] => at + 1,
            [b'\r', b'\n', ..] => at + 2,
            _ => return None,
        };
        let stamp = clock.into_iter().fold(stamp?, ParsedTime::with_time_of_day);
        Some((ValidRow::new(stamp, numbers)?, length))
    }

    /// Returns the cell in `column` of the row at the start of `text`.
    #[inline]
    pub fn cell_at<'a>(&self, mut text: &'a [u8], column: usize) -> Option<&'a [u8]> {
        for _ in 0..column {
            text = text[self.cell(text).len()..].strip_prefix(&[self.separator])?;
        }
        Some(self.cell(text))
    }

    /// Returns the cell at the start of `text`. A quote or a byte outside ASCII also ends the cell. The caller then
    /// finds no separator, and leaves the row to the general reader.
    #[inline]
    fn cell<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let ends = |&byte: &u8| byte == self.separator || matches!(byte, b'\n' | b'\r' | b'"' | 0x80..);
        &text[..text.iter().position(ends).unwrap_or(text.len())]
    }

    #[inline]
    fn time(&self, text: &[u8], numeric_time: &mut NumericTime, stamp: &mut Option<ParsedTime>) -> usize {
        let (whole, length) = digits(text, 0, 0);
        if numeric_time.is_epoch() && (1..=18).contains(&length) && text.get(length) == Some(&self.separator)
        {
            *stamp = numeric_time.read_epoch(whole as i64, 0.0);
            return length;
        }
        let cell = self.cell(text);
        *stamp = numeric_time.read(cell.trim_ascii());
        cell.len()
    }

    /// Reads unsigned digits with or without a decimal mark, and returns how many bytes they take.
    #[inline]
    fn number(&self, text: &[u8], number: &mut f64) -> usize {
        const POWERS_OF_TEN: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let mark = if self.decimal == DecimalMark::Point { b'.' } else { b',' };
        let (whole, point) = digits(text, 0, 0);
        let (all, end) =
            if text.get(point) == Some(&mark) { digits(text, point + 1, whole) } else { (whole, point) };
        match (point, end) {
            (0, _) => return 0,
            // Up to 15 digits and a power of ten are exact as floats, so one division rounds correctly.
            (_, ..=15) => *number = all as i64 as f64 / POWERS_OF_TEN[end.saturating_sub(point + 1)],
            _ => match self.decimal.parse(&text[..end]) {
                Some(long) => *number = long,
                None => return 0,
            },
        }
        end
    }
}

/// Appends the digits that start at `at` to `value`, and returns the result and the index after them.
///
/// It looks at a fixed number of bytes, so that the loop is unrolled with one check of the bounds. It takes no digit
/// from the last few bytes of the text, nor past the limit, which leaves the row to the general reader.
#[inline(always)]
fn digits(text: &[u8], at: usize, mut value: u64) -> (u64, usize) {
    let Some(bytes) = text[at..].first_chunk::<MAX_DIGITS>() else { return (value, at) };
    for (length, &byte) in bytes.iter().enumerate() {
        let digit @ 0..=9 = u64::from(byte).wrapping_sub(b'0'.into()) else { return (value, at + length) };
        value = value.wrapping_mul(10).wrapping_add(digit);
    }
    (value, at + MAX_DIGITS)
}

#[cfg(test)]
mod tests {
    use crate::bars::{Dialect, read_bytes};

    /// A space at the end of each row sends it to the general reader.
    #[test]
    fn agrees_with_the_general_reader() {
        let mut random = fastrand::Rng::with_seed(3);
        for (separator, mark, ending) in [(",", ".", "\n"), (";", ",", "\r\n")] {
            let mut lines = vec!["time,note,low,open,close,high,volume".replace(',', separator)];
            for minute in 0..1500_i64 {
                let time = (1_700_000_000 + minute * 60) * [1, 1000, 1_000_000][random.usize(..3)];
                let numbers = [1, 20, 300, 4000, 50_000_000].map(|whole| {
                    let fraction: String = (0..random.usize(..24)).map(|_| random.digit(10)).collect();
                    if fraction.is_empty() { whole.to_string() } else { format!("{whole}{mark}{fraction}") }
                });
                let note = ["", "text", "\"a,;b\""][random.usize(..3)];
                lines.push(format!("{time}{separator}{note}{separator}{}", numbers.join(separator)));
            }
            let read =
                |ending: &str| read_bytes("", lines.join(ending).into(), &Dialect::default()).unwrap().bars;
            assert_eq!(read(ending), read(&format!(" {ending}")));
        }
    }
}
