//! The names of the columns, in all the ways that vendors and pandas write them.

use pineforge_base::error::{Error, Result};

use super::layout::is_time;
use super::rows::Row;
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
// Of these, the leftmost in the file wins.
const TIME: &str = "time timestamp date datetime dateandtime opentime timeopen starttime windowstart unix unixtime unixtimestamp \
    epoch timestampms ts tsevent t gmttime localtime dtyyyymmdd tradedate day data datum zeit observationdate";

pub struct Header<'a> {
    pub row: &'a Row,
    /// Simplified, and without a ticker.
    pub names: Vec<String>,
    pub ticker: Option<String>,
    /// The place among the rows at which the bars begin.
    pub end: usize,
}

impl<'a> Header<'a> {
    /// The first among `rows` that names columns.
    pub fn find(rows: &'a [Row]) -> Result<Option<Self>> {
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.width() >= 2 && !is_time(row.cell(0)))
        {
            let (names, mut ticker) = names(row)?;
            let has = |aliases: &&str| names.iter().any(|name| is_one_of(name, aliases));
            let known = [OPEN, HIGH, LOW, CLOSE].into_iter().filter(has).count();
            if known + usize::from(names.iter().any(|name| is_time_name(name))) < 2 {
                continue;
            }
            // yfinance writes the tickers, and the name of the time column, on rows of their own.
            let prices = || {
                (1..names.len())
                    .filter(|&at| [OPEN, HIGH, LOW, CLOSE].iter().any(|it| is_one_of(&names[at], it)))
            };
            let tickers_in = |row: &Row| {
                let tickers: Option<Vec<_>> = prices().map(|at| label(row.cell(at))).collect();
                let first = simplified(row.cell(0));
                let has_names =
                    || row.cells().skip(1).all(|cell| fast_float2::parse::<f64, _>(cell).is_err());
                let holds_tickers =
                    first == "ticker" || (first.is_empty() || is_time_name(&first)) && has_names();
                tickers.filter(|tickers| holds_tickers && !tickers.is_empty())
            };
            let is_subheader = |row: &&Row| {
                tickers_in(row).is_some() || row.width() == 1 && is_time_name(&simplified(row.cell(0)))
            };
            let end = at + 1 + rows[at + 1..].iter().take(2).take_while(is_subheader).count();
            for other in rows[at.saturating_sub(1)..end].iter().filter(|other| other.line != row.line) {
                match tickers_in(other) {
                    Some(tickers) if tickers.iter().any(|it| *it != tickers[0]) => {
                        return Err(several_tickers(other));
                    }
                    // A row of units looks alike, but has no one name above the prices and the volume.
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

/// The names, and the ticker if they all carry one, as in `AAPL.Close` and `('Close', 'AAPL')`.
fn names(header: &Row) -> Result<(Vec<String>, Option<String>)> {
    let mut cells: Vec<_> =
        header.cells().map(|cell| String::from_utf8_lossy(cell).to_ascii_lowercase()).collect();
    let mut ticker = None;
    if !cells.iter().any(|cell| is_one_of(&bare(cell), OPEN)) {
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
                ticker = label(rest.as_bytes()).filter(|rest| *rest == rest.to_uppercase());
                for cell in &mut cells {
                    if let Some(name) =
                        cell.strip_prefix(before.as_str()).and_then(|it| it.strip_suffix(after.as_str()))
                    {
                        *cell = name.into();
                    }
                }
            }
            _ => return Err(several_tickers(header)),
        }
    }
    // A remark in brackets, as in `Close (USD)`, counts only if no name does without.
    let whole: Vec<_> = cells.iter().map(|cell| simplified(cell.as_bytes())).collect();
    let name = |(cell, name): (&String, &String)| {
        let keeps_remark = name.ends_with("utc") || name.ends_with("gmt") || whole.contains(&bare(cell));
        if keeps_remark { name.clone() } else { bare(cell) }
    };
    Ok((cells.iter().zip(&whole).map(name).collect(), ticker))
}

/// Without a remark in brackets, or a number such as that of `1. open`.
fn bare(cell: &str) -> String {
    let unnumbered =
        cell.split_once(". ").filter(|(number, _)| number.starts_with(|it: char| it.is_ascii_digit()));
    let name = unnumbered.map_or(cell, |(_, name)| name);
    simplified(name.split(['(', '[']).next().filter(|start| !start.is_empty()).unwrap_or(name).as_bytes())
}

fn several_tickers(row: &Row) -> Error {
    unreadable("columns", format!("row {}: the file holds the prices of several tickers", row.line))
        .hint("save each ticker to a file of its own")
}

pub fn simplified(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A cell that may name a symbol.
pub fn label(cell: &[u8]) -> Option<String> {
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
