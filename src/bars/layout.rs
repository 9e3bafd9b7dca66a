//! Which column holds what, and how its cells are written, judged from a file's first rows.

use super::cells::{DateOrder, DecimalMark, Stamp, clock_time};
use super::rows::Row;
use super::times::NumericTime;
use super::{Dialect, Labels, quoted, unreadable};
use crate::error::{Error, Result};

// Column names, in lower case and without punctuation. Where a file has several, the earliest here wins.
const OPEN: &str = "open o openprice priceopen first bidopen otwarcie eröffnung ouverture apertura abertura";
const HIGH: &str = "high h highprice pricehigh max bidhigh najwyzszy hoch";
const LOW: &str = "low l lowprice pricelow min bidlow najnizszy tief";
const CLOSE: &str =
    "close c closeprice priceclose closelast last lastprice bidclose zamkniecie schluss zuletzt price";
const VOLUME: &str =
    "volume tickvol tickvolume vol v basevolume volumefrom totalvolume sharestraded wolumen volumen";
const ADJUSTED_CLOSE: &str = "adjclose adjustedclose";
const DIVIDEND: &str = "dividends dividendamount divcash";
const SPLIT: &str = "stocksplits splitcoefficient splitfactor";
const SYMBOL: &str = "symbol ticker";
// Of these, the leftmost in the file wins.
const TIME: &str = "time timestamp date datetime dateandtime opentime timeopen starttime unix unixtime unixtimestamp \
    epoch timestampms ts tsevent t gmttime localtime dtyyyymmdd tradedate day data datum zeit observationdate";

const EXPECTED: &str = "a bar file has a header such as `time,open,high,low,close,volume`";

pub struct Layout {
    /// The rows above the first bar: titles and header.
    pub preamble: Vec<Row>,
    /// How many columns the header names.
    pub named: Option<usize>,
    pub time: usize,
    /// The time of day, where it is apart from the date.
    pub clock: Option<usize>,
    /// Open, high, low and close. A file of single values has one column four times.
    pub prices: [usize; 4],
    pub volume: Option<usize>,
    /// The adjusted close, the dividend and the split.
    pub adjustments: [Option<usize>; 3],
    pub labels: Labels,
    pub decimal: DecimalMark,
    pub numeric_time: NumericTime,
    /// The order that this format is known to use.
    pub date_order: Option<DateOrder>,
    /// Whether the header says that times are UTC.
    pub utc: bool,
    pub warnings: Vec<String>,
}

impl Layout {
    pub fn detect(sample: &[Row], separator: u8, dialect: &Dialect) -> Result<Self> {
        let header = sample.iter().position(is_header);
        let first_bar =
            sample.iter().position(|row| is_bar(row, 4)).filter(|&at| header.is_none_or(|h| at < h));
        let (mut layout, start) = match (first_bar, header) {
            (None, Some(at)) => {
                let below = sample[at + 1..].iter().take_while(|row| is_subheader(row)).count();
                check_one_ticker(&sample[at + 1..][..below])?;
                let mut layout = Self::by_name(&sample[at], &sample[at + 1 + below..])?;
                let tickers = sample[..at + 1 + below].iter().find(|row| simplified(row.cell(0)) == "ticker");
                layout.labels.yahoo_ticker =
                    tickers.filter(|row| row.line != sample[at].line).and_then(|row| label(row.cell(1)));
                (layout, at + 1 + below)
            }
            _ => {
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
        layout.decimal = match dialect.decimal {
            Some(mark) => mark,
            None => layout.detect_decimal(body, separator)?,
        };
        Ok(layout)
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
            labels: Labels::default(),
            decimal: DecimalMark::Point,
            numeric_time: NumericTime::Epoch,
            date_order: None,
            utc: false,
            warnings: Vec::new(),
        }
    }

    fn by_name(header: &Row, body: &[Row]) -> Result<Self> {
        let names = names(header);
        let (time, clock) = time_columns(&names, body).ok_or_else(|| missing(header, "time or date"))?;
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
        let mut layout = Self::new(time, clock, prices, find(VOLUME).or_else(|| base_volume(&names, body)));
        layout.adjustments = [ADJUSTED_CLOSE, DIVIDEND, SPLIT].map(find);
        layout.labels.symbol = find(SYMBOL).zip(body.first()).and_then(|(at, row)| label(row.cell(at)));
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
                Ok(Self::new(0, clock, [first, first + 1, first + 2, first + 3], volume))
            }
        }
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

fn simplified(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A cell that may name a symbol.
fn label(cell: &[u8]) -> Option<String> {
    let is_plain = (1..=64).contains(&cell.len()) && cell.iter().all(u8::is_ascii_graphic);
    is_plain.then(|| String::from_utf8_lossy(cell).into_owned())
}

/// The header's names. A remark in brackets, as in `Close (USD)`, counts only if no name does without.
fn names(header: &Row) -> Vec<String> {
    let whole: Vec<String> = header.cells().map(simplified).collect();
    let name = |(cell, name): (&[u8], &String)| {
        let bare = simplified(cell.split(|byte| b"([".contains(byte)).next().unwrap_or(cell));
        if name.ends_with("utc") || name.ends_with("gmt") || whole.contains(&bare) {
            name.clone()
        } else {
            bare
        }
    };
    header.cells().zip(&whole).map(name).collect()
}

fn is_one_of(name: &str, aliases: &str) -> bool {
    aliases.split(' ').any(|alias| alias == name)
}

fn is_time_name(name: &str) -> bool {
    let bare = name.strip_suffix("utc").or_else(|| name.strip_suffix("gmt"));
    is_one_of(name, TIME) || bare.is_some_and(|bare| is_one_of(bare, TIME))
}

fn is_number(cell: &[u8]) -> bool {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell)).is_some()
}

fn is_time(cell: &[u8]) -> bool {
    Stamp::parse(cell).is_some() || DecimalMark::Point.parse(cell).is_some_and(|epoch| epoch.abs() >= 1e8)
}

fn is_header(row: &Row) -> bool {
    if row.width() < 2 || is_time(row.cell(0)) {
        return false;
    }
    let names = names(row);
    let has = |aliases: &&str| names.iter().any(|name| is_one_of(name, aliases));
    let known = [OPEN, HIGH, LOW, CLOSE].into_iter().filter(has).count();
    known + usize::from(names.iter().any(|name| is_time_name(name))) >= 2
}

/// yfinance writes the ticker, and the name of the time column, on rows of their own.
fn is_subheader(row: &Row) -> bool {
    let first = simplified(row.cell(0));
    first == "ticker" || (row.width() == 1 && is_time_name(&first))
}

fn check_one_ticker(subheaders: &[Row]) -> Result<()> {
    match subheaders.iter().find(|row| (2..row.width()).any(|at| row.cell(at) != row.cell(1))) {
        Some(row) => Err(unreadable("columns", format!("row {}: the file holds several tickers", row.line))
            .hint("save each ticker to a file of its own")),
        None => Ok(()),
    }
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
    let clock = named().find(|&at| mostly(at, |cell| clock_time(cell).is_some()));
    match (date, clock) {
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

/// Of `Volume BTC` and `Volume USDT`, the one whose coin begins the symbol.
fn base_volume(names: &[String], body: &[Row]) -> Option<usize> {
    let column = names.iter().position(|name| name == "symbol");
    let symbol = column.zip(body.first()).map(|(at, row)| simplified(row.cell(at))).unwrap_or_default();
    let volumes =
        || names.iter().enumerate().filter_map(|(at, name)| Some((at, name.strip_prefix("volume")?)));
    let named_for_coin = volumes().find(|(_, coin)| symbol.starts_with(coin));
    // A lone `Volume MA` is a plot on the chart.
    named_for_coin.or_else(|| volumes().next().filter(|_| volumes().count() == 2)).map(|(at, _)| at)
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
