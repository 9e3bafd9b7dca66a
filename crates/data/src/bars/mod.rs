//! Reads bars from the files that users have, and writes them in one plain form.
//!
//! `container` unpacks a file, and `formats` extracts its `rows`. `header` and `layout` find the columns, `cells`
//! parses numbers and times, `reader` checks each row, and `times` converts the times to UTC and sorts the rows.
//! `spacing` infers the timeframe, and `appended` reads the rows that follow a file's during a live run.
//! `table_reader` gives the rows to `symbols` and `wide` instead, if the file is to be split by symbol, or to
//! `rates` if it holds funding rates.

pub mod appended;
pub mod cells;
mod container;
mod extra_columns;
pub mod formats;
mod header;
mod layout;
mod rates;
mod reader;
pub mod rows;
mod spacing;
mod symbols;
mod table_reader;
mod times;
mod wide;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use pineforge_base::error::{Error, Result};
use pineforge_base::format::escape_formula;
use pineforge_runtime::market::{Bar, DatedSeries};

pub(crate) use container::add_name_to_messages;
pub use container::{paths_inside, read_bytes, read_columns, read_file};
pub(crate) use rates::{MAX_FUNDING_DELAY, funding_instant};
pub use spacing::infer_timeframe;

use appended::RowFormat;
use cells::{DateOrder, DecimalMark, WallClock};

/// The user's settings for details that a file may leave ambiguous.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect {
    /// The zone of times that state none. UTC if absent.
    pub zone: Option<WallClock>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    /// The names of further columns of numbers to read. The file must have them all.
    pub extra_columns: Vec<String>,
    pub content: TableContent,
}

/// What a file is read as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TableContent {
    /// The bars of one symbol.
    #[default]
    Bars,
    /// The bars of each symbol that the file names. They go into `BarTable::symbols`, and the table has no others.
    Symbols,
    /// A perpetual's funding rates, each as a bar with one value.
    FundingRates,
}

/// Each symbol's bars, or the reason why they cannot be read.
pub(crate) type SymbolTables = BTreeMap<String, Result<BarTable>>;

/// The way in which a file wrote its times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeBasis {
    /// Unix times, or times with an offset from UTC.
    #[default]
    Absolute,
    /// Local times in a zone that the file does not state.
    Zoneless,
    /// Dates of trading days, each stored as its midnight in UTC.
    Dates,
}

/// A file's rows, oldest first, with no time repeated.
#[derive(Clone, Debug, Default)]
pub struct BarTable {
    pub bars: Vec<Bar>,
    pub times: TimeBasis,
    /// Whether each row had a single value, which then stands for all four prices.
    pub single_value: bool,
    /// One entry for each bar, or none if the file has no adjusted close, dividend or split column.
    pub adjustments: Vec<Adjustment>,
    /// For each of the dialect's extra columns, one value for each bar. NaN where a cell is empty.
    pub extra_columns: Vec<Vec<f64>>,
    pub labels: Labels,
    /// The times at which the written offset from UTC changes, the first row's included, with the new
    /// offset in milliseconds. Empty unless the times are `Absolute`.
    pub offsets: Vec<(i64, i64)>,
    pub warnings: Vec<String>,
    pub format: RowFormat,
    pub symbols: SymbolTables,
}

/// A row's adjusted close, dividend and split. A missing value is NaN.
#[derive(Clone, Copy, Debug)]
pub struct Adjustment {
    pub adjusted_close: f64,
    /// The dividend for each share that was held at the previous close.
    pub dividend: f64,
    /// New shares for each old one. Vendors write 0 or 1 where there is no split.
    pub split: f64,
}

impl From<[f64; 3]> for Adjustment {
    fn from([adjusted_close, dividend, split]: [f64; 3]) -> Self {
        Self { adjusted_close, dividend, split }
    }
}

/// The symbol and time zone that a file or a DataFrame gives for its bars.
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
pub fn write_csv(bars: &[Bar], extra_columns: &[DatedSeries], out: &mut dyn Write) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(&mut *out);
    let extra_names = extra_columns.iter().map(|column| escape_formula(&column.name));
    header.write_record(CSV_HEADER.split(',').map(Cow::from).chain(extra_names).map(Cow::into_owned))?;
    header.flush()?;
    drop(header);
    for (index, &Bar { time, open, high, low, close, volume }) in bars.iter().enumerate() {
        write!(out, "{time},{open},{high},{low},{close}")?;
        for value in [volume].into_iter().chain(extra_columns.iter().map(|column| column.points[index].1)) {
            if value.is_nan() { write!(out, ",") } else { write!(out, ",{value}") }?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Makes the error for bars that cannot be read. `reason` is `io`, `columns`, `value` or `empty`.
pub fn unreadable(reason: &'static str, message: impl Into<String>) -> Error {
    Error::input("chart_bars_unreadable", message).arg("reason", reason)
}

fn io_error(error: impl std::fmt::Display) -> Error {
    unreadable("io", error.to_string())
}

/// Counts the rows that have the same problem, so that one warning can cover them all.
#[derive(Default)]
struct RowTally {
    count: usize,
    first_lines: Vec<String>,
}

impl RowTally {
    const MAX_LISTED: usize = 5;

    fn add(&mut self, line: u32) {
        self.count += 1;
        if self.first_lines.len() < Self::MAX_LISTED {
            self.first_lines.push(line.to_string());
        }
    }

    fn warning(&self, what: &str) -> Option<String> {
        let lines = self.first_lines.join(", ");
        match self.count {
            0 => None,
            1 => Some(format!("row {lines}: {what}")),
            2..=Self::MAX_LISTED => Some(format!("rows {lines}: {what}")),
            count => Some(format!("rows {lines} and {} more: {what}", count - Self::MAX_LISTED)),
        }
    }
}

/// Quotes a cell or a row for a message. Long text is cut short, and control characters become spaces.
pub fn quoted(text: &[u8]) -> String {
    const MAX_CHARS: usize = 80;
    let text = String::from_utf8_lossy(text);
    let shown: String = text.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(MAX_CHARS).is_some() { "..." } else { "" })
}
