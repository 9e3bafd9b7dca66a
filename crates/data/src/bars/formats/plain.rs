//! Reads an ordinary row in one pass, which is much faster than splitting it first. A row with
//! anything unusual in it is left to the general reader, so this only has to be right, not complete.

use crate::bars::cells::{DecimalMark, Stamp};
use crate::bars::layout::Layout;
use crate::bars::reader::{Reader, SoundRow};
use crate::bars::times::NumericTime;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Time,
    Clock,
    Symbol,
    /// Open, high, low, close, volume or one of the layout's adjustments, by position in that list.
    Number(usize),
    Ignored,
}

pub struct PlainRows {
    roles: Vec<Role>,
    separator: u8,
    decimal: DecimalMark,
}

impl PlainRows {
    /// For rows of `width` cells. `None` if the general reader has a use for other cells or checks.
    pub fn new(layout: &Layout, separator: u8, width: usize) -> Option<Self> {
        let mut roles = vec![Role::Ignored; layout.named.unwrap_or(width)];
        let numbers =
            layout.numbers().into_iter().enumerate().map(|(which, column)| (column, Role::Number(which)));
        let others =
            [(Some(layout.time), Role::Time), (layout.clock, Role::Clock), (layout.symbol, Role::Symbol)];
        for (column, role) in numbers.chain(others).filter_map(|(column, role)| Some((column?, role))) {
            *roles.get_mut(column).filter(|taken| **taken == Role::Ignored)? = role;
        }
        let marks_clash = separator == b',' && layout.decimal == DecimalMark::Comma;
        (!marks_clash).then_some(Self { roles, separator, decimal: layout.decimal })
    }

    /// The sound row at the start of `text`, and the length of its line.
    #[inline]
    pub fn read(&self, text: &[u8], reader: &mut Reader) -> Option<(SoundRow, usize)> {
        let (mut numbers, mut stamp, mut clock) = ([f64::NAN; 8], None, None);
        let mut at = 0;
        for (index, &role) in self.roles.iter().enumerate() {
            if index > 0 {
                at += (*text.get(at)? == self.separator).then_some(1)?;
            }
            let rest = &text[at..];
            at += match role {
                Role::Number(which) => self.number(rest, &mut numbers[which]),
                Role::Time => self.time(rest, &mut reader.layout.numeric_time, &mut stamp),
                Role::Clock => {
                    let cell = self.cell(rest);
                    clock = Some(reader.layout.time_of_day(cell)?);
                    cell.len()
                }
                Role::Symbol => Some(self.cell(rest)).filter(|cell| reader.symbols.is_current(cell))?.len(),
                Role::Ignored => self.cell(rest).len(),
            };
        }
        let length = match text[at..] {
            [b'\n', ..] => at + 1,
            [b'\r', b'\n', ..] => at + 2,
            _ => return None,
        };
        let stamp = clock.into_iter().fold(stamp?, Stamp::at_clock);
        Some((SoundRow::new(stamp, numbers)?, length))
    }

    /// Stops at a quote or outside ASCII too, where no separator follows, so the row is given up.
    #[inline]
    fn cell<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let ends = |&byte: &u8| byte == self.separator || matches!(byte, b'\n' | b'\r' | b'"' | 0x80..);
        &text[..text.iter().position(ends).unwrap_or(text.len())]
    }

    #[inline]
    fn time(&self, text: &[u8], numeric_time: &mut NumericTime, stamp: &mut Option<Stamp>) -> usize {
        let (whole, length) = digits(text, 0, 0);
        if numeric_time.is_epoch() && (1..=18).contains(&length) && text.get(length) == Some(&self.separator)
        {
            *stamp = numeric_time.of_epoch(whole as i64, 0.0);
            return length;
        }
        let cell = self.cell(text);
        *stamp = numeric_time.read(cell.trim_ascii());
        cell.len()
    }

    /// Reads unsigned digits with or without a decimal mark, and returns how many bytes they take.
    #[inline]
    fn number(&self, text: &[u8], number: &mut f64) -> usize {
        const TENS: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let mark = if self.decimal == DecimalMark::Point { b'.' } else { b',' };
        let (whole, point) = digits(text, 0, 0);
        let (all, end) =
            if text.get(point) == Some(&mark) { digits(text, point + 1, whole) } else { (whole, point) };
        match (point, end) {
            (0, _) => return 0,
            // Up to 15 digits and a power of ten are exact as floats, so one division rounds correctly.
            (_, ..=15) => *number = all as i64 as f64 / TENS[end.saturating_sub(point + 1)],
            _ => match self.decimal.parse(&text[..end]) {
                Some(long) => *number = long,
                None => return 0,
            },
        }
        end
    }
}

/// Appends the digits from `at` on to `value`, and says where they end.
#[inline]
fn digits(text: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    while let Some(digit @ 0..=9) = text.get(at).map(|byte| byte.wrapping_sub(b'0')) {
        value = value.wrapping_mul(10).wrapping_add(digit.into());
        at += 1;
    }
    (value, at)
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
                    let fraction: String = (0..random.usize(..16)).map(|_| random.digit(10)).collect();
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
