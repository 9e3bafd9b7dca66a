//! Reads a file of funding rates, as exchanges, ccxt and freqtrade save them. Each rate becomes a flat bar.

use pineforge_base::error::{Error, Result};
use pineforge_runtime::sort::CompactSort;

use super::cells::{DecimalMark, ParsedTime, is_missing};
use super::header::{SYMBOL, is_time_name, normalise_name, parse_symbol};
use super::layout::{ColumnLayout, is_time, time_columns};
use super::reader::{BarReader, ValidRow};
use super::rows::CellRow;
use super::times::NumericTime;
use super::{BarTable, Dialect, quoted, unreadable};

/// Where a file has several of these columns, the earliest here wins. OKX charges its `realizedRate`.
const RATE: &str = "realizedrate lastfundingrate fundingrate funding rate";
const FUNDING_TIME: &str =
    "fundingtime fundingratetimestamp fundingtimestamp calctime settletime settlementtime";
const PERCENT_WORDS: [&str; 3] = ["percentage", "percent", "pct"];
const HEADER_HINT: &str = "a file of funding rates has a header such as `timestamp,rate`";
const FRACTION_HINT: &str = "a rate is a fraction for one interval: write 0.01% as `0.0001` or as `0.01%`";

/// Exchanges cap a rate at a few percent, so a larger number is something else.
const MAX_RATE: f64 = 0.1;
/// The usual rate is 0.0001, and so 0.01 as a percentage. Real rates stay above this only during a squeeze.
const MAX_MEDIAN_RATE: f64 = 0.003;
/// Fewer rates than this may all come from one squeeze.
const MIN_RATES_TO_JUDGE: usize = 10;
/// The milliseconds by which an exchange's record may follow the funding that it describes.
pub const MAX_FUNDING_DELAY: i64 = 5000;

/// Returns the instant of the funding that was recorded at `time`.
pub fn funding_instant(time: i64) -> i64 {
    let delay = time.rem_euclid(60_000);
    if delay <= MAX_FUNDING_DELAY { time - delay } else { time }
}

pub struct RateReader {
    bars: BarReader,
    /// Whether the header says that the rates are percentages.
    are_percentages: bool,
    /// The size and the line of each rate that has no percent sign.
    bare_rates: Vec<(f64, u32)>,
    error: Option<Error>,
}

impl RateReader {
    pub fn new(sample: &[CellRow]) -> Result<Self> {
        let start = sample.iter().position(|row| row.width() > 1 && row.cells().any(is_time));
        let names_time =
            |row: &CellRow| row.width() > 1 && column_names(row).iter().any(|name| is_time_name(name));
        let header = sample[..start.map_or(sample.len(), |start| start + 1)].iter().rposition(names_time);
        let first_row = header.map(|at| at + 1).or(start).ok_or_else(|| match sample.first() {
            Some(row) => columns_error(row, "is neither a header nor a time with a rate"),
            None => unreadable("empty", "the file is empty"),
        })?;
        let (preamble, body) = sample.split_at(first_row);
        let mut layout = match preamble.last().filter(|_| header.is_some()) {
            Some(header) => layout_of_header(header, body)?,
            None => layout_of_positions(preamble.last(), body)?,
        };
        let rate = layout.prices[0];
        // No rate has thousands, so a comma can only be a decimal mark.
        let has_comma = body.iter().any(|row| row.cell(rate).contains(&b','));
        layout.decimal = if has_comma { DecimalMark::Comma } else { DecimalMark::Point };
        layout.numeric_time = NumericTime::detect(body.iter().map(|row| row.cell(layout.time)));
        layout.preamble = preamble.to_vec();
        let are_percentages = header.is_some_and(|at| {
            let name = String::from_utf8_lossy(sample[at].cell(rate)).to_lowercase();
            name.contains('%') || PERCENT_WORDS.iter().any(|word| name.contains(word))
        });
        Ok(Self {
            bars: BarReader::after_preamble(layout),
            are_percentages,
            bare_rates: Vec::new(),
            error: None,
        })
    }

    pub fn wants_more(&self) -> bool {
        self.error.is_none() && self.bars.wants_more()
    }

    pub fn push(&mut self, row: &CellRow) {
        if self.error.is_none() && !self.bars.is_preamble(row) {
            self.error =
                self.push_rate(row).err().map(|error| error.during(format_args!("row {}", row.line)));
        }
    }

    fn push_rate(&mut self, row: &CellRow) -> Result<()> {
        let ColumnLayout { prices: [column, ..], decimal, symbol, header_width, .. } = self.bars.layout;
        let (cell, fits) = (row.cell(column), header_width.is_none_or(|width| row.width() <= width));
        let (digits, has_sign) = without_percent_sign(cell);
        let (Some(stamp), Some(number), true) = (self.bars.parse_time(row), decimal.parse(digits), fits)
        else {
            // The reader of bars knows which such rows to skip, and what is wrong with the others.
            self.bars.push(row);
            return Ok(());
        };
        let (first, symbol) =
            (&self.bars.layout.labels.symbol, symbol.and_then(|at| parse_symbol(row.cell(at))));
        if let Some((first, symbol)) = first.as_ref().zip(symbol).filter(|(first, symbol)| *first != symbol) {
            let message = format!("the symbol changes from `{first}` to `{symbol}`");
            return Err(unreadable("value", message).hint("save each symbol's rates to a file of its own"));
        }
        let is_percentage = has_sign || self.are_percentages;
        // Moving the point gives the same float as the fraction would, which a division may not.
        let rate = if is_percentage { format!("{number}e-2").parse().unwrap_or(number) } else { number };
        if rate.abs() > MAX_RATE {
            let message = format!("{} is too large for a funding rate", quoted(cell));
            return Err(unreadable("value", message).hint(FRACTION_HINT));
        }
        self.bare_rates.extend((!is_percentage).then_some((rate.abs(), row.line)));
        let stamp = ParsedTime { wall: funding_instant(stamp.wall), ..stamp };
        let flat = ValidRow::new(stamp, [rate, rate, rate, rate, f64::NAN, f64::NAN, f64::NAN, f64::NAN]);
        if !flat.is_some_and(|flat| self.bars.push_valid(flat, row.line)) {
            self.bars.push(row);
        }
        Ok(())
    }

    pub fn finish(mut self, dialect: &Dialect) -> Result<BarTable> {
        self.error.map_or(Ok(()), Err)?;
        if self.bars.bar_count() == 0 && !self.bars.has_errors() {
            return Err(unreadable("empty", "the file has no rates"));
        }
        let mut table = self.bars.finish(dialect)?;
        self.bare_rates.compact_sort_by(|one, other| one.0.total_cmp(&other.0));
        let median = self.bare_rates.get(self.bare_rates.len() / 2);
        if let Some((size, line)) = median.filter(|(size, _)| *size > MAX_MEDIAN_RATE) {
            let doubt = format!(
                "row {line}: half of the rates are {size} or more in size, so they look like percentages"
            );
            if self.bare_rates.len() >= MIN_RATES_TO_JUDGE {
                let hint = format!("{FRACTION_HINT}, or name the column `rate %`");
                return Err(unreadable("value", doubt).hint(hint));
            }
            table.warnings.push(format!("{doubt}, but were read as fractions; {FRACTION_HINT}"));
        }
        Ok(table)
    }
}

/// Returns the names in lower case, without remarks in brackets or words for percent. A funding time is `time`.
fn column_names(header: &CellRow) -> Vec<String> {
    let name = |cell: &[u8]| {
        let whole = normalise_name(cell);
        let name = whole.strip_suffix("utc").unwrap_or(&whole);
        let name = PERCENT_WORDS.iter().find_map(|word| name.strip_suffix(word)).unwrap_or(name);
        let name = name.strip_suffix("ms").filter(|name| name.ends_with("time")).unwrap_or(name);
        if FUNDING_TIME.split(' ').any(|alias| alias == name) { "time" } else { name }.to_owned()
    };
    header.cells().map(name).collect()
}

fn layout_of_header(header: &CellRow, body: &[CellRow]) -> Result<ColumnLayout> {
    let names = column_names(header);
    let find =
        |aliases: &str| aliases.split(' ').find_map(|alias| names.iter().position(|name| name == alias));
    let (time, clock) =
        time_columns(&names, body).ok_or_else(|| columns_error(header, "has no time column"))?;
    let of_freqtrade = || find("open").filter(|&open| are_freqtrade_rates(body, open));
    let only_value = || find("value close").filter(|_| header.width() == 2);
    let rate = find(RATE).or_else(of_freqtrade).or_else(only_value);
    let rate = rate.ok_or_else(|| columns_error(header, "has no column of funding rates"))?;
    let mut layout = ColumnLayout::new(time, clock, [rate; 4], None);
    layout.symbol = find(SYMBOL).or_else(|| find("instid contracts contract"));
    layout.labels.symbol = layout.symbol.zip(body.first()).and_then(|(at, row)| parse_symbol(row.cell(at)));
    layout.header_width = Some(header.cells().len());
    layout.is_utc = normalise_name(header.cell(time)).ends_with("utc");
    Ok(layout)
}

/// Makes the layout of a file with no header. `above` is the row before `body`, which has at least one.
fn layout_of_positions(above: Option<&CellRow>, body: &[CellRow]) -> Result<ColumnLayout> {
    // A header with unknown names may be that of other figures, or in another unit.
    if let Some(header) = above.filter(|row| row.width() >= body[0].width()) {
        return Err(columns_error(header, "has no time column"));
    }
    let has_hours = |row: &CellRow| matches!(row.cell(1), b"1" | b"2" | b"4" | b"8");
    let rate = match body[0].width() {
        2 => 1,
        // Binance's dumps have the length of the interval in between.
        3 if body.iter().all(has_hours) => 2,
        5 | 6 if are_freqtrade_rates(body, 1) => 1,
        _ => return Err(columns_error(&body[0], "has no header above it to say which cell is the rate")),
    };
    let mut layout = ColumnLayout::new(0, None, [rate; 4], None);
    layout.header_width = Some(body[0].cells().len());
    Ok(layout)
}

/// Whether the rows are candles that hold a rate as their open, and the same or nothing as their other prices.
fn are_freqtrade_rates(body: &[CellRow], open: usize) -> bool {
    body.iter().all(|row| {
        let is_filler = |cell: &[u8]| {
            cell == row.cell(open) || is_missing(cell) || DecimalMark::Point.parse(cell) == Some(0.0)
        };
        (1..4).all(|offset| is_filler(row.cell(open + offset)))
    })
}

fn without_percent_sign(cell: &[u8]) -> (&[u8], bool) {
    cell.strip_suffix(b"%").map_or((cell, false), |digits| (digits.trim_ascii(), true))
}

fn columns_error(row: &CellRow, fault: &str) -> Error {
    unreadable("columns", format!("row {}: {} {fault}", row.line, row.quoted())).hint(HEADER_HINT)
}
