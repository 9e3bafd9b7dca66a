//! Detects from a file's first rows which column holds each value, and how its cells are written.

use pineforge_base::error::{Error, Result};
use pineforge_runtime::time::civil::DAY;

use super::cells::{DateOrder, DecimalMark, ParsedTime, parse_time_of_day};
use super::extra_columns::ExtraColumn;
use super::header::{
    ADJUSTED_CLOSE, CLOSE, DIVIDEND, HIGH, HeaderRow, LOOSE_SYMBOL, LOW, OPEN, SPLIT, SYMBOL, VOLUME,
    is_time_name, normalise_name, parse_symbol,
};
use super::rows::CellRow;
use super::times::NumericTime;
use super::{Dialect, Labels, TableContent, quoted, unreadable};

const HEADER_HINT: &str = "a bar file has a header such as `time,open,high,low,close,volume`";

#[derive(Clone)]
pub struct ColumnLayout {
    /// The rows above the first bar: titles and header.
    pub preamble: Vec<CellRow>,
    /// The number of columns that the header names, if there is a header.
    pub header_width: Option<usize>,
    pub time: usize,
    /// The column with the time of day, if that is separate from the date.
    pub clock: Option<usize>,
    /// The greatest number of digits, rounded up to even, in a time of day that is a whole number such as 930. It
    /// is 0 if the sample has no such time.
    pub clock_digits: u32,
    /// The columns of the open, high, low and close. In a file of single values, all four are the same.
    pub prices: [usize; 4],
    pub volume: Option<usize>,
    /// The columns of the adjusted close, the dividend and the split.
    pub adjustments: [Option<usize>; 3],
    pub symbol: Option<usize>,
    pub extra_columns: Vec<ExtraColumn>,
    pub labels: Labels,
    pub decimal: DecimalMark,
    pub numeric_time: NumericTime,
    /// The date order that this vendor is known to use.
    pub date_order: Option<DateOrder>,
    /// Whether the header says that times are UTC.
    pub is_utc: bool,
    /// Whether the Unix times count from 1970 on a local clock, not in UTC.
    pub has_local_epochs: bool,
    pub warnings: Vec<String>,
}

impl ColumnLayout {
    pub fn detect(sample: &[CellRow], separator: u8, dialect: &Dialect) -> Result<Self> {
        let first_bar = sample.iter().position(|row| is_bar(row, 4));
        let header = HeaderRow::find(&sample[..first_bar.unwrap_or(sample.len())])?;
        let header_row = header.as_ref().map(|header| header.row);
        let (mut layout, start) = match header {
            Some(header) => (Self::from_header(&header, &sample[header.end..], dialect)?, header.end),
            None => {
                let at = first_bar.or_else(|| sample.iter().position(|row| is_bar(row, 1)));
                let at = at.ok_or_else(|| no_header_error(sample))?;
                // A row with a time and an unreadable price is a bad bar, not a title.
                let is_faulty_bar =
                    |row: &&CellRow| row.width() >= sample[at].width() && is_time(row.cell(0));
                let start = at - sample[..at].iter().rev().take_while(is_faulty_bar).count();
                (Self::from_positions(&sample[..start], &sample[at..])?, start)
            }
        };
        let extra_columns = dialect.extra_columns.iter().map(|name| ExtraColumn::find(name, header_row));
        layout.extra_columns = extra_columns.collect::<Result<_>>()?;
        layout.preamble = sample[..start].to_vec();
        let body = &sample[start..];
        layout.numeric_time = NumericTime::detect(body.iter().map(|row| row.cell(layout.time)));
        let clocks =
            body.iter().filter_map(|row| Some(row.cell(layout.clock?))).filter(|cell| is_numeric_clock(cell));
        layout.clock_digits = clocks.map(|cell| cell.len() as u32).max().unwrap_or(0).next_multiple_of(2);
        layout.decimal = match dialect.decimal {
            Some(mark) => mark,
            None => layout.detect_decimal(body, separator)?,
        };
        Ok(layout)
    }

    /// Refuses a later header, from a file that was joined on, if it has another column where one that is read was.
    pub fn check_repeated_header(&self, row: &CellRow) -> Result<(), String> {
        let extra = self.extra_columns.iter().map(|column| column.position);
        let mut read = self.volume.into_iter().chain(self.adjustments.into_iter().flatten()).chain(extra);
        let is_kept =
            |at| self.preamble.iter().any(|first| first.cell(at).eq_ignore_ascii_case(row.cell(at)));
        match read.find(|&at| self.header_width.is_some() && !is_kept(at)) {
            Some(at) => Err(format!(
                "this header differs from the first in column {}, so the files cannot be joined",
                at + 1
            )),
            None => Ok(()),
        }
    }

    /// The columns of the open, high, low, close, volume and adjustments.
    #[inline]
    pub fn number_columns(&self) -> [Option<usize>; 8] {
        let ([open, high, low, close], [adjusted, dividend, split]) =
            (self.prices.map(Some), self.adjustments);
        [open, high, low, close, self.volume, adjusted, dividend, split]
    }

    /// Reads a cell of the `clock` column, as milliseconds since midnight.
    #[inline]
    pub fn time_of_day(&self, cell: &[u8]) -> Option<i64> {
        if self.clock_digits == 0 || !is_numeric_clock(cell) {
            return parse_time_of_day(cell);
        }
        // pandas and spreadsheets drop the leading zeros.
        let mut padded = [b'0'; 6];
        padded[(self.clock_digits as usize).checked_sub(cell.len())?..][..cell.len()].copy_from_slice(cell);
        parse_time_of_day(&padded)
    }

    pub fn has_single_value(&self) -> bool {
        self.prices[0] == self.prices[3]
    }

    pub fn has_adjustments(&self) -> bool {
        self.adjustments.iter().any(Option::is_some)
    }

    pub fn new(time: usize, clock: Option<usize>, prices: [usize; 4], volume: Option<usize>) -> Self {
        Self {
            preamble: Vec::new(),
            header_width: None,
            time,
            clock,
            prices,
            volume,
            adjustments: [None; 3],
            clock_digits: 0,
            symbol: None,
            extra_columns: Vec::new(),
            has_local_epochs: false,
            labels: Labels::default(),
            decimal: DecimalMark::Point,
            numeric_time: NumericTime::Epoch,
            date_order: None,
            is_utc: false,
            warnings: Vec::new(),
        }
    }

    fn from_header(
        &HeaderRow { row: header, ref names, ref ticker, .. }: &HeaderRow,
        body: &[CellRow],
        dialect: &Dialect,
    ) -> Result<Self> {
        let (time, clock) =
            time_columns(names, body).ok_or_else(|| missing_column_error(header, "time or date"))?;
        let find = |aliases: &str| {
            aliases.split(' ').find_map(|alias| (0..names.len()).find(|&at| at != time && names[at] == alias))
        };
        let prices = match [OPEN, HIGH, LOW, CLOSE].map(find) {
            [Some(open), Some(high), Some(low), Some(close)] => [open, high, low, close],
            [None, None, None, Some(close)] => [close; 4],
            [None, None, None, None] if header.width() == 2 => [1 - time.min(1); 4],
            [.., None] if names.iter().any(|name| name == "adjclose") => {
                return Err(missing_column_error(header, "close").hint(
                    "`Adj Close` is adjusted while the other prices are not; if it is the plain close, name it `Close`",
                ));
            }
            columns => {
                let absent =
                    ["open", "high", "low", "close"].into_iter().zip(columns).filter(|(_, at)| at.is_none());
                return Err(missing_column_error(
                    header,
                    &absent.map(|(name, _)| name).collect::<Vec<_>>().join(" or "),
                ));
            }
        };
        let mut layout = Self::new(time, clock, prices, None);
        (layout.adjustments, layout.symbol) = ([ADJUSTED_CLOSE, DIVIDEND, SPLIT].map(find), find(SYMBOL));
        if dialect.content == TableContent::Symbols {
            layout.symbol = layout.symbol.or_else(|| find(LOOSE_SYMBOL));
        }
        layout.labels.symbol =
            layout.symbol.zip(body.first()).and_then(|(at, row)| parse_symbol(row.cell(at)));
        layout.labels.yahoo_ticker = ticker.clone();
        let is_volume =
            |name: &String| find(VOLUME).map_or_else(|| name.starts_with("volume"), |at| *name == names[at]);
        layout.volume = match (0..names.len()).filter(|&at| is_volume(&names[at])).collect::<Vec<_>>()[..] {
            // A lone `Volume MA` is a plot on the chart.
            [] | [_] => find(VOLUME),
            [one, other, ..] => Some(layout.base_volume_column([one, other], header, body)?),
        };
        // MetaTrader's Python package counts seconds on the broker's clock.
        layout.has_local_epochs = find("tickvolume").and(find("realvolume")).is_some()
            && body.first().is_some_and(|row| is_number(row.cell(time)));
        layout.header_width = Some(header.cells().len());
        layout.is_utc = names[time].contains("gmt") || names[time].ends_with("utc");
        // These names are Dukascopy's, and `Close/Last` is Nasdaq's.
        if matches!(&*names[time], "gmttime" | "localtime") {
            layout.date_order = Some(DateOrder::DayFirst);
        } else if names[prices[3]] == "closelast" {
            layout.date_order = Some(DateOrder::MonthFirst);
        }
        Ok(layout)
    }

    /// Makes the layout of a file with no header, whose columns are time, open, high, low, close and volume.
    fn from_positions(above: &[CellRow], body: &[CellRow]) -> Result<Self> {
        let row = &body[0];
        let clock = has_clock_column(row).then_some(1);
        let first = 1 + usize::from(clock.is_some());
        let values = row.width() - first;
        // A header with unknown names may have its columns in another order.
        if let Some(header) = above.last().filter(|header| values > 1 && header.width() > 4) {
            return Err(missing_column_error(header, "open, high, low or close"));
        }
        match values {
            1 => Ok(Self::new(0, clock, [first; 4], None)),
            2 | 3 => Err(no_header_error(body)),
            _ => {
                let volume = (row.cells().len() > first + 4).then_some(first + 4);
                let mut layout = Self::new(0, clock, [first, first + 1, first + 2, first + 3], volume);
                if values == 6 && is_adjusted_close(body, first + 4, first + 3) {
                    (layout.adjustments[0], layout.volume) = (volume, Some(first + 5));
                }
                Ok(layout)
            }
        }
    }

    /// Picks the volume column that counts shares or coins, not money. On most rows, that column times the close is
    /// near the other. Failing that, its name ends in the coin that begins the symbol.
    fn base_volume_column(
        &self,
        [one, other]: [usize; 2],
        header: &CellRow,
        body: &[CellRow],
    ) -> Result<usize> {
        let is_worth = |base: usize, quote: usize| {
            let rows = body.iter().filter_map(|row| {
                Some((number(row, base)?, number(row, quote)?, number(row, self.prices[3])?))
            });
            let traded = rows.filter(|&(base, ..)| base > 0.0);
            traded
                .clone()
                .filter(|&(base, quote, close)| (0.8..1.25).contains(&(base * close / quote)))
                .count()
                * 2
                > traded.count()
        };
        let symbol = normalise_name(self.labels.symbol.as_deref().unwrap_or_default().as_bytes());
        let is_named = |at: usize| {
            normalise_name(header.cell(at))
                .strip_prefix("volume")
                .is_some_and(|coin| !coin.is_empty() && symbol.starts_with(coin))
        };
        let pairs = [(one, other), (other, one)].into_iter();
        let by_value = pairs.clone().find(|&(base, quote)| is_worth(base, quote));
        let are_same = body.iter().all(|row| row.cell(one) == row.cell(other));
        let chosen = by_value.or_else(|| pairs.clone().find(|&(base, _)| are_same || is_named(base)));
        chosen.map(|(base, _)| base).ok_or_else(|| {
            let (one, other) = (quoted(header.cell(one)), quoted(header.cell(other)));
            unreadable("columns", format!("row {}: either {one} or {other} could be the volume", header.line))
                .hint("name only the one in shares or coins `Volume`")
        })
    }

    fn detect_decimal(&mut self, body: &[CellRow], separator: u8) -> Result<DecimalMark> {
        let prices = || body.iter().flat_map(|row| self.prices.map(|at| (row.line, row.cell(at))));
        let others = body.iter().flat_map(|row| row.cells().skip(self.clock.unwrap_or(self.time) + 1));
        let evident = DecimalMark::detect(prices().take(100).map(|(_, cell)| cell))
            .or_else(|| DecimalMark::detect(others.map(|cell| cell.strip_suffix(b"%").unwrap_or(cell))));
        if let Some(mark) = evident {
            return Ok(mark);
        }
        let extra = || {
            body.iter()
                .flat_map(|row| self.extra_columns.iter().map(|column| (row.line, row.cell(column.position))))
        };
        let with = |mark| prices().chain(extra()).find(|(_, cell)| cell.contains(&mark) && is_number(cell));
        if let Some((line, cell)) = with(b',') {
            let message = format!("row {line}: the comma in {} may mark decimals or thousands", quoted(cell));
            return Err(unreadable("value", message).hint("pass `--decimal comma` or `--decimal point`"));
        }
        if let Some((line, cell)) = with(b'.').filter(|_| separator == b';') {
            let cell = quoted(cell);
            self.warnings.push(format!(
                "row {line}: the point in {cell} was read as a decimal mark; if it marks thousands, pass `--decimal comma`"
            ));
        }
        Ok(DecimalMark::Point)
    }
}

pub fn is_number(cell: &[u8]) -> bool {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell)).is_some()
}

pub fn is_time(cell: &[u8]) -> bool {
    ParsedTime::parse(cell).is_some()
        || DecimalMark::Point.parse(cell).is_some_and(|epoch| epoch.abs() >= 1e8)
}

fn number(row: &CellRow, column: usize) -> Option<f64> {
    DecimalMark::Point.parse(row.cell(column)).or_else(|| DecimalMark::Comma.parse(row.cell(column)))
}

/// Whether a column moves in step with the `close`, as an adjusted close does and a volume does not. Its ratio to
/// the close must change by under 1% on more than four in five rows, and it must vary but never be more than 0.1%
/// above the close.
fn is_adjusted_close(body: &[CellRow], column: usize, close: usize) -> bool {
    let pairs: Vec<_> = body.iter().filter_map(|row| number(row, column).zip(number(row, close))).collect();
    let in_step = |two: &&[(f64, f64)]| (two[1].0 / two[0].0 * two[0].1 / two[1].1 - 1.0).abs() < 0.01;
    pairs.windows(2).filter(in_step).count() * 5 > pairs.len().saturating_sub(1) * 4
        && pairs.iter().any(|pair| pair.0 != pairs[0].0)
        && pairs.iter().all(|(adjusted, close)| *adjusted <= close * 1.001)
}

fn is_numeric_clock(cell: &[u8]) -> bool {
    (1..=6).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit)
}

fn has_clock_column(row: &CellRow) -> bool {
    row.cell(1).contains(&b':') && parse_time_of_day(row.cell(1)).is_some()
}

/// Whether the row is a time followed by at least `values` numbers.
fn is_bar(row: &CellRow, values: usize) -> bool {
    let first = 1 + usize::from(has_clock_column(row));
    is_time(row.cell(0)) && (first..first + values).all(|at| is_number(row.cell(at)))
}

/// Returns the time column and, if that holds only dates, the column with the time of day.
pub fn time_columns(names: &[String], body: &[CellRow]) -> Option<(usize, Option<usize>)> {
    let mostly = |at: usize, test: fn(&[u8]) -> bool| {
        body.iter().take(9).filter(|row| test(row.cell(at))).count() * 2 > body.len().min(9)
    };
    let is_date = |cell: &[u8]| ParsedTime::parse(cell).is_some_and(|stamp| !stamp.has_clock);
    let named = || (0..names.len()).filter(|&at| is_time_name(&names[at]));
    let date = named().find(|&at| mostly(at, is_date));
    let clock =
        named().find(|&at| mostly(at, |cell| parse_time_of_day(cell).is_some() || is_numeric_clock(cell)));
    // Typed files and spreadsheets give a date as its midnight.
    let is_midnight = |cell: &[u8]| {
        ParsedTime::parse(cell).is_some_and(|stamp| stamp.offset.is_none() && stamp.wall % DAY == 0)
    };
    match (named().find(|&at| mostly(at, is_midnight)), clock) {
        (Some(date), Some(clock)) if date < clock || mostly(clock, |cell| cell.contains(&b':')) => {
            Some((date, Some(clock)))
        }
        _ => {
            let full = named().find(|&at| mostly(at, is_time) && !mostly(at, is_date));
            // pandas leaves its index without a name.
            let unnamed = || {
                [0, names.len() - 1]
                    .into_iter()
                    .find(|&at| (at == 0 || names[at] == "indexlevel0") && mostly(at, is_time))
            };
            // TradingView's plots come after the prices, and may be called `time` too.
            let before_prices =
                |&at: &usize| date.is_none() || !names[..at].iter().any(|name| name == "close");
            Some((full.filter(before_prices).or(date).or_else(|| named().next()).or_else(unnamed)?, None))
        }
    }
}

fn missing_column_error(header: &CellRow, column: &str) -> Error {
    let message = format!("row {}: the header {} has no {column} column", header.line, header.quoted());
    unreadable("columns", message).hint(HEADER_HINT)
}

fn no_header_error(sample: &[CellRow]) -> Error {
    let Some(row) = sample.first() else { return unreadable("empty", "the file is empty") };
    let message =
        format!("found neither a header nor a time with four prices; row {} is {}", row.line, row.quoted());
    unreadable("columns", message)
        .hint(format!("{HEADER_HINT}, separated by commas, semicolons, tabs or bars"))
}
