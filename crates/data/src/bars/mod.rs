//! Reads bars from the files that users have, and writes them in one plain form.
//!
//! `container` unpacks a file, `formats` gets its rows, `header` and `layout` find the columns, `cells`
//! reads numbers and times, `reader` checks each row, and `times` puts the rows on one time line.

pub mod cells;
mod container;
pub mod formats;
mod header;
mod layout;
mod reader;
pub mod rows;
mod spacing;
mod times;

use std::io::{self, Write};

use pineforge_base::error::Error;
use pineforge_runtime::market::Bar;

pub use container::{paths_inside, read_bytes, read_columns, read_file};
pub use spacing::infer_timeframe;

use cells::{DateOrder, DecimalMark, WallClock};

/// What a file cannot say about itself.
#[derive(Clone, Debug, Default)]
pub struct Dialect {
    /// The zone of times that state none. UTC if absent.
    pub zone: Option<WallClock>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
}

/// How a file gave its times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Times {
    /// As epochs or with an offset.
    #[default]
    Absolute,
    /// By a clock whose zone the file does not state.
    Zoneless,
    /// As trading days, each held as its midnight in UTC.
    Dates,
}

/// A file's rows, oldest first, with no time repeated.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub bars: Vec<Bar>,
    pub times: Times,
    /// Whether each row had a single value, which then stands for all four prices.
    pub single_value: bool,
    /// One for each bar, or none if the file has no such columns.
    pub adjustments: Vec<Adjustment>,
    pub labels: Labels,
    /// The times at which the written offset from UTC changes, the first row's included, with the new
    /// offset in milliseconds. Empty unless the times are `Absolute`.
    pub offsets: Vec<(i64, i64)>,
    pub warnings: Vec<String>,
}

/// What a row says about splits and dividends. A value that it lacks is NaN.
#[derive(Clone, Copy, Debug)]
pub struct Adjustment {
    pub adjusted_close: f64,
    /// For each share that was held at the close before.
    pub dividend: f64,
    /// New shares for each old one. Vendors write 0 or 1 where there is no split.
    pub split: f64,
}

impl From<[f64; 3]> for Adjustment {
    fn from([adjusted_close, dividend, split]: [f64; 3]) -> Self {
        Self { adjusted_close, dividend, split }
    }
}

/// What a file or a DataFrame says about its bars, apart from its rows.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Labels {
    /// The ticker that yfinance puts above the columns, in Yahoo's spelling.
    pub yahoo_ticker: Option<String>,
    /// The first cell of a column of symbols, in any vendor's spelling.
    pub symbol: Option<String>,
    /// The zone that typed times carry, such as `Asia/Tokyo`.
    pub timezone: Option<String>,
}

pub const CSV_HEADER: &str = "timestamp,open,high,low,close,volume";

/// Writes times as Unix milliseconds, and numbers so that they read back the same.
pub fn write_csv(bars: &[Bar], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{CSV_HEADER}")?;
    for Bar { time, open, high, low, close, volume } in bars {
        write!(out, "{time},{open},{high},{low},{close},")?;
        if volume.is_nan() { writeln!(out) } else { writeln!(out, "{volume}") }?;
    }
    Ok(())
}

/// `reason` is `io`, `columns`, `value` or `empty`.
pub fn unreadable(reason: &'static str, message: impl Into<String>) -> Error {
    Error::input("chart_bars_unreadable", message).arg("reason", reason)
}

fn io_error(error: impl std::fmt::Display) -> Error {
    unreadable("io", error.to_string())
}

/// Rows that share an oddity, for one warning about them all.
#[derive(Default)]
struct Tally {
    count: usize,
    first: Vec<String>,
}

impl Tally {
    const LISTED: usize = 5;

    fn add(&mut self, line: u32) {
        self.count += 1;
        if self.first.len() < Self::LISTED {
            self.first.push(line.to_string());
        }
    }

    fn warning(&self, what: &str) -> Option<String> {
        let lines = self.first.join(", ");
        match self.count {
            0 => None,
            1 => Some(format!("row {lines}: {what}")),
            2..=Self::LISTED => Some(format!("rows {lines}: {what}")),
            count => Some(format!("rows {lines} and {} more: {what}", count - Self::LISTED)),
        }
    }
}

/// A cell or row for a message: short, and safe to print.
pub fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 80;
    let text = String::from_utf8_lossy(text);
    let shown: String = text.chars().take(SHOWN).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(SHOWN).is_some() { "..." } else { "" })
}
