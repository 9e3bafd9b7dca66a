//! Numbers, times and tables for people to read.

use std::borrow::Cow;

use comfy_table::{Cell, CellAlignment, Table, presets};
use jiff::Timestamp;
use pineforge_runtime::market::Timeframe;
use pineforge_runtime::time::Zone;

/// Stands for a figure that is undefined.
pub const NONE: &str = "-";

/// `2024-01-31 09:30`, in UTC, with seconds if there are any.
pub fn date_time(ms: i64) -> String {
    let pattern = if ms % 60_000 == 0 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" };
    Timestamp::from_millisecond(ms).map_or_else(|_| ms.to_string(), |time| time.strftime(pattern).to_string())
}

pub fn utc(ms: i64) -> String {
    format!("{} UTC", date_time(ms))
}

/// Writes times as a market's clocks show them.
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

    /// `2024-01-31 09:30`
    pub fn local(&self, ms: i64) -> String {
        date_time(self.zone.local(ms))
    }

    /// `2024-01-31 09:30 America/New_York`
    pub fn zoned(&self, ms: i64) -> String {
        format!("{} {}", self.local(ms), self.name)
    }
}

/// Writes sums of money, with more decimals in an account as small as one kept in bitcoin.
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

pub fn fixed(number: impl Into<Option<f64>>, decimals: usize) -> String {
    number.into().filter(|number| number.is_finite()).map_or(NONE.into(), |number| grouped(number, decimals))
}

pub fn percent(number: impl Into<Option<f64>>) -> String {
    let number = number.into().filter(|number| number.is_finite());
    number.map_or(NONE.into(), |number| format!("{}%", grouped(number, 2)))
}

/// `-12,345.60`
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

/// `1 bar`, `2,000 bars`
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as f64, 0), if number == 1 { "" } else { "s" })
}

/// Rounded to `digits` significant digits, which hides the residue of float arithmetic.
pub fn significant(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{:.*e}", digits - 1, number).parse().unwrap_or(number);
    (rounded + 0.0).to_string()
}

/// `15 minutes`, `4 hours`, `1 day`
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

/// A user's text on one line, with nothing in it that a terminal would act on.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Columns without borders, of which those from `first_number` on are aligned to the right.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>, first_number: usize) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).force_no_tty();
    table.add_rows(
        rows.into_iter().map(|row| row.iter().map(|text| Cell::new(plain(text))).collect::<Vec<_>>()),
    );
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 3));
        if position >= first_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A script's text, marked so that a spreadsheet does not take it for a formula.
pub fn as_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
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
    fn formulas_stay_text() {
        assert_eq!(as_text("=SUM(A1)"), "'=SUM(A1)");
        assert_eq!(as_text("-1"), "-1");
        assert_eq!(as_text("Long"), "Long");
    }
}
