//! Finds the header and reads its column names, in all the ways that vendors and pandas write them.

use pineforge_base::error::{Error, Result};

use super::layout::is_time;
use super::rows::CellRow;
use super::unreadable;

// Column names, in lower case and without punctuation. Where a file has several, the earliest here wins.
pub const OPEN: &str =
    "open o openprice priceopen first bidopen otwarcie eröffnung ouverture apertura abertura";
pub const HIGH: &str = "high h highprice pricehigh max bidhigh najwyzszy hoch";
pub const LOW: &str = "low l lowprice pricelow min bidlow najnizszy tief";
pub const CLOSE: &str =
    "close c closeprice priceclose closelast last lastprice bidclose zamkniecie schluss zuletzt price";
pub const VOLUME: &str =
    "volume tickvol tickvolume vol v basevolume volumefrom totalvolume sharestraded wolumen volumen";
pub const ADJUSTED_CLOSE: &str = "adjclose adjustedclose adjusted";
pub const DIVIDEND: &str = "dividends dividendamount divcash exdividend";
pub const SPLIT: &str = "stocksplits splitcoefficient splitfactor splitratio";
pub const SYMBOL: &str = "symbol ticker";
/// These may mean other things, so they name the symbol only in a file that is split by symbol.
pub const LOOSE_SYMBOL: &str = "symbols tickers sym tic pair instrument asset stock coin tscode code name";
// If a file has several time columns, the leftmost wins, whatever its place in this list.
const TIME: &str = "time timestamp date datetime dateandtime opentime timeopen starttime windowstart unix unixtime unixtimestamp \
    epoch timestampms ts tsevent t gmttime localtime dtyyyymmdd tradedate day data datum zeit observationdate";

pub struct HeaderRow<'a> {
    pub row: &'a CellRow,
    /// The column names in lower case, without punctuation or a ticker.
    pub names: Vec<String>,
    pub ticker: Option<String>,
    /// The index of the first row after the header.
    pub end: usize,
}

impl<'a> HeaderRow<'a> {
    /// Finds the first of `rows` that names at least two of the time, open, high, low and close columns.
    pub fn find(rows: &'a [CellRow]) -> Result<Option<Self>> {
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.width() >= 2 && !is_time(row.cell(0)))
        {
            let (names, mut ticker) = parse_names(row)?;
            let has = |aliases: &&str| names.iter().any(|name| is_one_of(name, aliases));
            let price_columns = [OPEN, HIGH, LOW, CLOSE].into_iter().filter(has).count();
            if price_columns + usize::from(names.iter().any(|name| is_time_name(name))) < 2 {
                continue;
            }
            // yfinance writes the tickers, and the name of the time column, on rows of their own.
            let prices = || {
                (1..names.len())
                    .filter(|&at| [OPEN, HIGH, LOW, CLOSE].iter().any(|it| is_one_of(&names[at], it)))
            };
            let tickers_in = |row: &CellRow| {
                let tickers: Option<Vec<_>> = prices().map(|at| parse_symbol(row.cell(at))).collect();
                let first = normalise_name(row.cell(0));
                let has_names =
                    || row.cells().skip(1).all(|cell| fast_float2::parse::<f64, _>(cell).is_err());
                let holds_tickers =
                    first == "ticker" || (first.is_empty() || is_time_name(&first)) && has_names();
                tickers.filter(|tickers| holds_tickers && !tickers.is_empty())
            };
            let is_subheader = |row: &&CellRow| {
                tickers_in(row).is_some() || row.width() == 1 && is_time_name(&normalise_name(row.cell(0)))
            };
            let end = at + 1 + rows[at + 1..].iter().take(2).take_while(is_subheader).count();
            for other in rows[at.saturating_sub(1)..end].iter().filter(|other| other.line != row.line) {
                match tickers_in(other) {
                    Some(tickers) if tickers.iter().any(|it| *it != tickers[0]) => {
                        return Err(several_tickers_error(other));
                    }
                    // A row of units looks like a row of tickers, but its cells are not all the same.
                    Some(mut tickers)
                        if other
                            .cells()
                            .skip(1)
                            .all(|cell| cell.is_empty() || cell == tickers[0].as_bytes()) =>
                    {
                        ticker = ticker.or(tickers.pop().filter(|name| name.contains(char::is_alphanumeric)));
                    }
                    _ => {}
                }
            }
            return Ok(Some(Self { row, names, ticker, end }));
        }
        Ok(None)
    }
}

/// Returns the column names, and the ticker if they all carry one, as in `AAPL.Close` and `('Close', 'AAPL')`.
fn parse_names(header: &CellRow) -> Result<(Vec<String>, Option<String>)> {
    let mut cells: Vec<_> =
        header.cells().map(|cell| String::from_utf8_lossy(cell).to_ascii_lowercase()).collect();
    let mut ticker = None;
    if !cells.iter().any(|cell| is_one_of(&base_name(cell), OPEN)) {
        let has = |before: &str, name: &str, after: &str| cells.contains(&format!("{before}{name}{after}"));
        let sets = cells.iter().zip(header.cells()).filter_map(|(cell, written)| {
            let (before, after) = cell.split_once("open")?;
            ["high", "low", "close"].iter().all(|name| has(before, name, after)).then_some((
                before.to_owned(),
                after.to_owned(),
                written,
            ))
        });
        match &sets.take(2).collect::<Vec<_>>()[..] {
            [] => {}
            [(before, after, written)] => {
                let rest = [&written[..before.len()], &written[written.len() - after.len()..]].concat();
                let rest = String::from_utf8_lossy(&rest);
                let rest = rest.trim_matches(|next| "()',._- ".contains(next));
                ticker = parse_symbol(rest.as_bytes()).filter(|rest| *rest == rest.to_uppercase());
                for cell in &mut cells {
                    if let Some(name) =
                        cell.strip_prefix(before.as_str()).and_then(|it| it.strip_suffix(after.as_str()))
                    {
                        *cell = name.into();
                    }
                }
            }
            _ => return Err(several_tickers_error(header)),
        }
    }
    // A remark in brackets, as in `Close (USD)`, is dropped, unless it says UTC or GMT, or another column already
    // has the name without it.
    let whole: Vec<_> = cells.iter().map(|cell| normalise_name(cell.as_bytes())).collect();
    let name = |(cell, name): (&String, &String)| {
        let keeps_remark = name.ends_with("utc") || name.ends_with("gmt") || whole.contains(&base_name(cell));
        if keeps_remark { name.clone() } else { base_name(cell) }
    };
    Ok((cells.iter().zip(&whole).map(name).collect(), ticker))
}

/// Normalises a name, and drops a remark in brackets or a leading number such as that of `1. open`.
fn base_name(cell: &str) -> String {
    let unnumbered =
        cell.split_once(". ").filter(|(number, _)| number.starts_with(|it: char| it.is_ascii_digit()));
    let name = unnumbered.map_or(cell, |(_, name)| name);
    normalise_name(name.split(['(', '[']).next().filter(|start| !start.is_empty()).unwrap_or(name).as_bytes())
}

fn several_tickers_error(row: &CellRow) -> Error {
    unreadable("columns", format!("row {}: the file holds the prices of several tickers", row.line))
        .hint("save each ticker to a file of its own")
}

/// Returns the cell's letters and digits in lower case.
pub fn normalise_name(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// Returns the cell as text, if it could be a symbol.
pub fn parse_symbol(cell: &[u8]) -> Option<String> {
    let is_plain = (1..=64).contains(&cell.len()) && cell.iter().all(u8::is_ascii_graphic);
    is_plain.then(|| String::from_utf8_lossy(cell).into_owned())
}

fn is_one_of(name: &str, aliases: &str) -> bool {
    aliases.split(' ').any(|alias| alias == name)
}

pub fn is_time_name(name: &str) -> bool {
    let bare = name.strip_suffix("utc").or_else(|| name.strip_suffix("gmt"));
    is_one_of(name, TIME) || bare.is_some_and(|bare| is_one_of(bare, TIME))
}
