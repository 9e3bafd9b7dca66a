//! Which column holds what, and how its cells are written, judged from a file's first rows.

use pineforge_base::error::{Error, Result};

use super::cells::{DAY, DateOrder, DecimalMark, Stamp, clock_time};
use super::header::{
    ADJUSTED_CLOSE, CLOSE, DIVIDEND, HIGH, Header, LOW, OPEN, SPLIT, SYMBOL, VOLUME, is_time_name, label,
    simplified,
};
use super::rows::Row;
use super::times::NumericTime;
use super::{Dialect, Labels, quoted, unreadable};

const EXPECTED: &str = "a bar file has a header such as `time,open,high,low,close,volume`";

pub struct Layout {
    /// The rows above the first bar: titles and header.
    pub preamble: Vec<Row>,
    /// How many columns the header names.
    pub named: Option<usize>,
    pub time: usize,
    /// The time of day, where it is apart from the date.
    pub clock: Option<usize>,
    /// How many digits that has at most, where it is a whole number such as 930.
    clock_digits: u32,
    /// Open, high, low and close. A file of single values has one column four times.
    pub prices: [usize; 4],
    pub volume: Option<usize>,
    /// The adjusted close, the dividend and the split.
    pub adjustments: [Option<usize>; 3],
    pub symbol: Option<usize>,
    pub labels: Labels,
    pub decimal: DecimalMark,
    pub numeric_time: NumericTime,
    /// The order that this format is known to use.
    pub date_order: Option<DateOrder>,
    /// Whether the header says that times are UTC.
    pub utc: bool,
    /// Whether its Unix times count on some local clock.
    pub has_local_epochs: bool,
    pub warnings: Vec<String>,
}

impl Layout {
    pub fn detect(sample: &[Row], separator: u8, dialect: &Dialect) -> Result<Self> {
        let first_bar = sample.iter().position(|row| is_bar(row, 4));
        let header = Header::find(&sample[..first_bar.unwrap_or(sample.len())])?;
        let (mut layout, start) = match header {
            Some(header) => (Self::by_name(&header, &sample[header.end..])?, header.end),
            None => {
                let at = first_bar.or_else(|| sample.iter().position(|row| is_bar(row, 1)));
                let at = at.ok_or_else(|| no_header(sample))?;
                // Bars with a faulty price are not titles.
                let is_faulty_bar = |row: &&Row| row.width() >= sample[at].width() && is_time(row.cell(0));
                let start = at - sample[..at].iter().rev().take_while(is_faulty_bar).count();
                (Self::by_position(&sample[..start], &sample[at..])?, start)
            }
        };
        layout.preamble = sample[..start].to_vec();
        let body = &sample[start..];
        layout.numeric_time = NumericTime::detect(body.iter().map(|row| row.cell(layout.time)));
        let clocks =
            body.iter().filter_map(|row| Some(row.cell(layout.clock?))).filter(|cell| is_whole_clock(cell));
        layout.clock_digits = clocks.map(|cell| cell.len() as u32).max().unwrap_or(0).next_multiple_of(2);
        layout.decimal = match dialect.decimal {
            Some(mark) => mark,
            None => layout.detect_decimal(body, separator)?,
        };
        Ok(layout)
    }

    /// The columns of the open, high, low, close, volume and adjustments.
    #[inline]
    pub fn numbers(&self) -> [Option<usize>; 8] {
        let ([open, high, low, close], [adjusted, dividend, split]) =
            (self.prices.map(Some), self.adjustments);
        [open, high, low, close, self.volume, adjusted, dividend, split]
    }

    /// Reads a cell of the `clock` column, in milliseconds.
    #[inline]
    pub fn time_of_day(&self, cell: &[u8]) -> Option<i64> {
        if self.clock_digits == 0 || !is_whole_clock(cell) {
            return clock_time(cell);
        }
        // pandas and spreadsheets drop the leading zeros.
        let mut padded = [b'0'; 6];
        padded[(self.clock_digits as usize).checked_sub(cell.len())?..][..cell.len()].copy_from_slice(cell);
        clock_time(&padded)
    }

    pub fn single_value(&self) -> bool {
        self.prices[0] == self.prices[3]
    }

    pub fn has_adjustments(&self) -> bool {
        self.adjustments.iter().any(Option::is_some)
    }

    fn new(time: usize, clock: Option<usize>, prices: [usize; 4], volume: Option<usize>) -> Self {
        Self {
            preamble: Vec::new(),
            named: None,
            time,
            clock,
            prices,
            volume,
            adjustments: [None; 3],
            clock_digits: 0,
            symbol: None,
            has_local_epochs: false,
            labels: Labels::default(),
            decimal: DecimalMark::Point,
            numeric_time: NumericTime::Epoch,
            date_order: None,
            utc: false,
            warnings: Vec::new(),
        }
    }

    fn by_name(&Header { row: header, ref names, ref ticker, .. }: &Header, body: &[Row]) -> Result<Self> {
        let (time, clock) = time_columns(names, body).ok_or_else(|| missing(header, "time or date"))?;
        let find = |aliases: &str| {
            aliases.split(' ').find_map(|alias| (0..names.len()).find(|&at| at != time && names[at] == alias))
        };
        let prices = match [OPEN, HIGH, LOW, CLOSE].map(find) {
            [Some(open), Some(high), Some(low), Some(close)] => [open, high, low, close],
            [None, None, None, Some(close)] => [close; 4],
            [None, None, None, None] if header.width() == 2 => [1 - time.min(1); 4],
            [.., None] if names.iter().any(|name| name == "adjclose") => {
                return Err(missing(header, "close").hint(
                    "`Adj Close` is adjusted while the other prices are not; if it is the plain close, name it `Close`",
                ));
            }
            found => {
                let absent =
                    ["open", "high", "low", "close"].into_iter().zip(found).filter(|(_, at)| at.is_none());
                return Err(missing(header, &absent.map(|(name, _)| name).collect::<Vec<_>>().join(" or ")));
            }
        };
        let mut layout = Self::new(time, clock, prices, None);
        (layout.adjustments, layout.symbol) = ([ADJUSTED_CLOSE, DIVIDEND, SPLIT].map(find), find(SYMBOL));
        layout.labels.symbol = layout.symbol.zip(body.first()).and_then(|(at, row)| label(row.cell(at)));
        layout.labels.yahoo_ticker = ticker.clone();
        let is_volume =
            |name: &String| find(VOLUME).map_or_else(|| name.starts_with("volume"), |at| *name == names[at]);
        layout.volume = match (0..names.len()).filter(|&at| is_volume(&names[at])).collect::<Vec<_>>()[..] {
            // A lone `Volume MA` is a plot on the chart.
            [] | [_] => find(VOLUME),
            [one, other, ..] => Some(layout.base_volume([one, other], header, body)?),
        };
        // MetaTrader's Python package counts seconds on the broker's clock.
        layout.has_local_epochs = find("tickvolume").and(find("realvolume")).is_some()
            && body.first().is_some_and(|row| is_number(row.cell(time)));
        layout.named = Some(header.cells().len());
        layout.utc = names[time].contains("gmt") || names[time].ends_with("utc");
        if matches!(&*names[time], "gmttime" | "localtime") {
            layout.date_order = Some(DateOrder::DayFirst);
        } else if names[prices[3]] == "closelast" {
            layout.date_order = Some(DateOrder::MonthFirst);
        }
        Ok(layout)
    }

    /// Without a header, the columns are time, open, high, low, close and volume.
    fn by_position(above: &[Row], body: &[Row]) -> Result<Self> {
        let row = &body[0];
        let clock = has_clock_column(row).then_some(1);
        let first = 1 + usize::from(clock.is_some());
        let values = row.width() - first;
        // Names that we do not know may well be in another order.
        if let Some(header) = above.last().filter(|header| values > 1 && header.width() > 4) {
            return Err(missing(header, "open, high, low or close"));
        }
        match values {
            1 => Ok(Self::new(0, clock, [first; 4], None)),
            2 | 3 => Err(no_header(body)),
            _ => {
                let volume = (row.cells().len() > first + 4).then_some(first + 4);
                let mut layout = Self::new(0, clock, [first, first + 1, first + 2, first + 3], volume);
                if values == 6 && follows(body, first + 4, first + 3) {
                    (layout.adjustments[0], layout.volume) = (volume, Some(first + 5));
                }
                Ok(layout)
            }
        }
    }

    /// Of two volumes, the one that is not counted in money.
    fn base_volume(&self, [one, other]: [usize; 2], header: &Row, body: &[Row]) -> Result<usize> {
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
        let symbol = simplified(self.labels.symbol.as_deref().unwrap_or_default().as_bytes());
        let is_named = |at: usize| {
            simplified(header.cell(at))
                .strip_prefix("volume")
                .is_some_and(|coin| !coin.is_empty() && symbol.starts_with(coin))
        };
        let pairs = [(one, other), (other, one)].into_iter();
        let by_value = pairs.clone().find(|&(base, quote)| is_worth(base, quote));
        let are_same = body.iter().all(|row| row.cell(one) == row.cell(other));
        let found = by_value.or_else(|| pairs.clone().find(|&(base, _)| are_same || is_named(base)));
        found.map(|(base, _)| base).ok_or_else(|| {
            let (one, other) = (quoted(header.cell(one)), quoted(header.cell(other)));
            unreadable("columns", format!("row {}: either {one} or {other} could be the volume", header.line))
                .hint("name only the one in shares or coins `Volume`")
        })
    }

    fn detect_decimal(&mut self, body: &[Row], separator: u8) -> Result<DecimalMark> {
        let prices = || body.iter().flat_map(|row| self.prices.map(|at| (row.line, row.cell(at))));
        let others = body.iter().flat_map(|row| row.cells().skip(self.clock.unwrap_or(self.time) + 1));
        let evident = DecimalMark::detect(prices().take(100).map(|(_, cell)| cell))
            .or_else(|| DecimalMark::detect(others.map(|cell| cell.strip_suffix(b"%").unwrap_or(cell))));
        if let Some(mark) = evident {
            return Ok(mark);
        }
        let with = |mark| prices().find(|(_, cell)| cell.contains(&mark) && is_number(cell));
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

fn is_number(cell: &[u8]) -> bool {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell)).is_some()
}

pub fn is_time(cell: &[u8]) -> bool {
    Stamp::parse(cell).is_some() || DecimalMark::Point.parse(cell).is_some_and(|epoch| epoch.abs() >= 1e8)
}

fn number(row: &Row, column: usize) -> Option<f64> {
    DecimalMark::Point.parse(row.cell(column)).or_else(|| DecimalMark::Comma.parse(row.cell(column)))
}

/// Whether a column moves in step with the `close`, as an adjusted close does and no volume would.
fn follows(body: &[Row], column: usize, close: usize) -> bool {
    let pairs: Vec<_> = body.iter().filter_map(|row| number(row, column).zip(number(row, close))).collect();
    let in_step = |two: &&[(f64, f64)]| (two[1].0 / two[0].0 * two[0].1 / two[1].1 - 1.0).abs() < 0.01;
    pairs.windows(2).filter(in_step).count() * 5 > pairs.len().saturating_sub(1) * 4
        && pairs.iter().any(|pair| pair.0 != pairs[0].0)
        && pairs.iter().all(|(adjusted, close)| *adjusted <= close * 1.001)
}

fn is_whole_clock(cell: &[u8]) -> bool {
    (1..=6).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit)
}

fn has_clock_column(row: &Row) -> bool {
    row.cell(1).contains(&b':') && clock_time(row.cell(1)).is_some()
}

/// Whether the row is a time followed by at least so many numbers.
fn is_bar(row: &Row, values: usize) -> bool {
    let first = 1 + usize::from(has_clock_column(row));
    is_time(row.cell(0)) && (first..first + values).all(|at| is_number(row.cell(at)))
}

/// The time column and, if that holds bare dates, the column with the time of day.
fn time_columns(names: &[String], body: &[Row]) -> Option<(usize, Option<usize>)> {
    let mostly = |at: usize, test: fn(&[u8]) -> bool| {
        body.iter().take(9).filter(|row| test(row.cell(at))).count() * 2 > body.len().min(9)
    };
    let is_date = |cell: &[u8]| Stamp::parse(cell).is_some_and(|stamp| !stamp.has_clock);
    let named = || (0..names.len()).filter(|&at| is_time_name(&names[at]));
    let date = named().find(|&at| mostly(at, is_date));
    let clock = named().find(|&at| mostly(at, |cell| clock_time(cell).is_some() || is_whole_clock(cell)));
    // Typed files and spreadsheets give a date as its midnight.
    let is_midnight =
        |cell: &[u8]| Stamp::parse(cell).is_some_and(|it| it.offset.is_none() && it.wall % DAY == 0);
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

fn missing(header: &Row, column: &str) -> Error {
    let message = format!("row {}: the header {} has no {column} column", header.line, header.quoted());
    unreadable("columns", message).hint(EXPECTED)
}

fn no_header(sample: &[Row]) -> Error {
    let Some(row) = sample.first() else { return unreadable("empty", "the file is empty") };
    let message =
        format!("found neither a header nor a time with four prices; row {} is {}", row.line, row.quoted());
    unreadable("columns", message).hint(format!("{EXPECTED}, separated by commas, semicolons, tabs or bars"))
}
