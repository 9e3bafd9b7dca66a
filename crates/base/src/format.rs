//! Formats numbers, times and tables for people to read.

use std::borrow::Cow;

use jiff::Timestamp;
use pineforge_runtime::market::Timeframe;
use pineforge_runtime::time::Zone;
use unicode_width::UnicodeWidthStr;

/// The placeholder for an undefined figure.
pub const NONE: &str = "-";

/// Formats Unix milliseconds in UTC, as in `2024-01-31 09:30`. Seconds are added unless it is a whole minute.
pub fn date_time(ms: i64) -> String {
    let pattern = if ms % 60_000 == 0 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" };
    Timestamp::from_millisecond(ms).map_or_else(|_| ms.to_string(), |time| time.strftime(pattern).to_string())
}

pub fn utc(ms: i64) -> String {
    format!("{} UTC", date_time(ms))
}

/// Formats times in a market's time zone.
pub struct Clock {
    pub zone: Zone,
    pub name: String,
}

impl Clock {
    pub fn new(timezone: &str) -> Self {
        match timezone.parse() {
            Ok(zone) if timezone != "Etc/UTC" => Self { zone, name: timezone.into() },
            _ => Self { zone: Zone::default(), name: "UTC".into() },
        }
    }

    /// The local time, as in `2024-01-31 09:30`.
    pub fn local(&self, ms: i64) -> String {
        date_time(self.zone.local(ms))
    }

    /// The local time with its zone, as in `2024-01-31 09:30 America/New_York`.
    pub fn zoned(&self, ms: i64) -> String {
        format!("{} {}", self.local(ms), self.name)
    }
}

/// Formats sums of money with two decimals, or six if the capital is under 100, as in an account kept in bitcoin.
#[derive(Clone, Copy)]
pub struct Money {
    decimals: usize,
}

impl Money {
    pub fn new(capital: f64) -> Self {
        Self { decimals: if capital > 0.0 && capital < 100.0 { 6 } else { 2 } }
    }

    pub fn of(self, sum: impl Into<Option<f64>>) -> String {
        fixed(sum, self.decimals)
    }
}

/// Formats a number as [`grouped`] does, or as [`NONE`] if it is missing or not finite.
pub fn fixed(number: impl Into<Option<f64>>, decimals: usize) -> String {
    number.into().filter(|number| number.is_finite()).map_or(NONE.into(), |number| grouped(number, decimals))
}

pub fn percent(number: impl Into<Option<f64>>) -> String {
    let number = number.into().filter(|number| number.is_finite());
    number.map_or(NONE.into(), |number| format!("{}%", grouped(number, 2)))
}

/// Formats a number with thousands separators, as in `-12,345.60`. One that rounds to zero gets no minus sign.
pub fn grouped(number: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", number.abs());
    let whole = digits.find('.').unwrap_or(digits.len());
    let is_negative = number < 0.0 && digits.contains(|digit| !matches!(digit, '0' | '.'));
    let mut text = String::from(if is_negative { "-" } else { "" });
    for (at, digit) in digits.char_indices() {
        if at > 0 && at < whole && (whole - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count with its noun, as in `1 bar` or `2,000 bars`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as f64, 0), if number == 1 { "" } else { "s" })
}

/// Rounds to `digits` significant digits, which hides floating-point error.
pub fn significant(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{:.*e}", digits - 1, number).parse().unwrap_or(number);
    // Adding zero turns -0 into 0.
    (rounded + 0.0).to_string()
}

/// A timeframe in words, as in `15 minutes`, `4 hours` or `1 day`.
pub fn timeframe(timeframe: Timeframe) -> String {
    let (number, unit) = match timeframe {
        Timeframe::Seconds(number) => (number, "second"),
        Timeframe::Minutes(number) if number.is_multiple_of(60) => (number / 60, "hour"),
        Timeframe::Minutes(number) => (number, "minute"),
        Timeframe::Days(number) => (number, "day"),
        Timeframe::Weeks(number) => (number, "week"),
        Timeframe::Months(number) => (number, "month"),
    };
    count(number.into(), unit)
}

/// Replaces control characters with spaces, so that a user's text stays on one line and cannot drive the terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Lays out a table without borders. The columns from index `first_number` on are aligned to the right.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>, first_number: usize) -> String {
    lay_out(&rows.into_iter().collect::<Vec<_>>(), first_number)
}

fn lay_out(rows: &[Vec<String>], first_number: usize) -> String {
    const GAP: usize = 3;
    let mut widths = vec![1; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = plain(cell).width().max(widths[column]);
    }
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (column, (cell, width)) in row.iter().map(|cell| plain(cell)).zip(&widths).enumerate() {
            let spare = width - cell.width();
            let (before, after) = if column < first_number { (0, spare) } else { (spare, 0) };
            line.extend([" ".repeat(before), cell, " ".repeat(after + GAP)]);
        }
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Puts an apostrophe before text that a spreadsheet would take for a formula.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        assert_eq!(grouped(-1_234_567.891, 2), "-1,234,567.89");
        assert_eq!(grouped(999.999, 2), "1,000.00");
        assert_eq!(grouped(-0.001, 2), "0.00");
        assert_eq!(count(1, "bar") + &count(1000, "bar"), "1 bar1,000 bars");
        assert_eq!(significant(0.1 + 0.2, 12), "0.3");
        assert_eq!(significant(-0.0, 12), "0");
    }

    #[test]
    fn times_show_seconds_only_when_they_have_some() {
        assert_eq!(utc(1_706_693_400_000), "2024-01-31 09:30 UTC");
        assert_eq!(date_time(1_706_693_405_000), "2024-01-31 09:30:05");
    }

    #[test]
    fn tables_align_wide_characters_and_short_rows() {
        let rows = [&["Name", "", "Trades"][..], &["日本株\n", "", "7"], &["x"]];
        let rows = rows.map(|row| row.iter().map(|&cell| cell.into()).collect());
        assert_eq!(table(rows, 2), "Name          Trades\n日本株             7\nx");
    }

    #[test]
    fn formulas_are_escaped() {
        assert_eq!(escape_formula("=SUM(A1)"), "'=SUM(A1)");
        assert_eq!(escape_formula("-1"), "-1");
        assert_eq!(escape_formula("Long"), "Long");
    }
}
