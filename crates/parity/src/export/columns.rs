//! Finds the list of trades in a sheet, and which column holds what.

use pineforge_base::error::Result;
use pineforge_data::bars::cells::ParsedTime;

use super::sheet::{ExportSheet, SheetRow};
use super::{unreadable, words};

/// How many rows of titles and notes may come before the header.
const MAX_PREAMBLE_ROWS: usize = 50;

pub struct TradeColumns {
    /// The position of the header among the sheet's rows.
    pub header: usize,
    pub number: usize,
    pub kind: usize,
    pub time: usize,
    pub price: usize,
    pub signal: Option<usize>,
    pub qty: Option<usize>,
    pub pnl: Option<usize>,
    pub runup: Option<usize>,
    pub drawdown: Option<usize>,
}

impl TradeColumns {
    /// Finds the columns by their English titles, or else by their order. Returns `None` if the sheet is not a list
    /// of trades.
    pub fn find(sheet: &ExportSheet) -> Option<Result<Self>> {
        let rows = &sheet.rows[..sheet.rows.len().min(MAX_PREAMBLE_ROWS)];
        let named = rows.iter().enumerate().find_map(|(header, row)| Self::by_name(header, row));
        named.or_else(|| (1..rows.len()).find_map(|first| Self::by_order(first - 1, rows)).map(Ok))
    }

    fn by_name(header: usize, row: &SheetRow) -> Option<Result<Self>> {
        let titles: Vec<String> = row.cells.iter().map(|title| words::normalize(title)).collect();
        let named = |names: &[&str]| titles.iter().position(|title| names.contains(&title.as_str()));
        let starting = |starts: &[&str]| {
            let fits = |title: &String| starts.iter().any(|start| title.starts_with(start));
            titles.iter().position(|title| fits(title) && !title.ends_with('%'))
        };
        let (number, kind) = (named(&["trade", "tradenumber"])?, named(&["type"])?);
        let time = named(&["dateandtime", "datetime", "date", "time"]);
        let Some((time, price)) = time.zip(starting(&["price"])) else {
            let missing = if time.is_none() { "Date and time" } else { "Price" };
            return Some(Err(unreadable(format!("row {}: the header has no `{missing}` column", row.line))));
        };
        Some(Ok(Self {
            header,
            number,
            kind,
            time,
            price,
            signal: named(&["signal"]),
            qty: named(&["positionsizeqty", "sizeqty", "qty", "quantity", "contracts"]),
            pnl: starting(&["netpl", "netpnl", "profit"]),
            runup: starting(&["favorableexcursion", "runup"]),
            drawdown: starting(&["adverseexcursion", "drawdown"]),
        }))
    }

    /// Finds the columns of a translated export, which keeps their order. TradingView has used three layouts: with
    /// the signal before the time, with the time before the signal, and the latter with a commission column.
    fn by_order(header: usize, rows: &[SheetRow]) -> Option<Self> {
        let (titles, trades) = (&rows[header], &rows[header + 1..]);
        let number = trades[0].cells.iter().position(|cell| !cell.is_empty())?;
        let is_trade =
            |row: &SheetRow| row.cell(number).parse::<u64>().is_ok() && !row.cell(number + 1).is_empty();
        if !is_trade(&trades[0]) || is_trade(titles) || titles.cells.len() < number + 14 {
            return None;
        }
        let times = |column| trades.iter().filter(|row| time(row.cell(number + column)).is_some()).count();
        let has_commission = titles.cells.len() >= number + 17;
        let (time, signal, pnl, runup) = match (times(2), times(3)) {
            (0, 0) => return None,
            (third, fourth) if third < fourth => (3, 2, 6, 10),
            _ => (2, 3, 7, if has_commission { 10 } else { 9 }),
        };
        let at = |column| Some(number + column);
        Some(Self {
            header,
            number,
            kind: number + 1,
            time: number + time,
            price: number + 4,
            signal: at(signal),
            qty: at(5),
            pnl: at(pnl),
            runup: at(runup),
            drawdown: at(runup + 2),
        })
    }
}

/// Parses a time from text or from a spreadsheet's day number, to the nearest second.
pub fn time(cell: &str) -> Option<ParsedTime> {
    let serial = || cell.replace(',', ".").parse().ok().and_then(ParsedTime::from_serial);
    let stamp = serial().or_else(|| ParsedTime::parse(cell.as_bytes()))?;
    Some(ParsedTime { wall: (stamp.wall + 500).div_euclid(1000) * 1000, ..stamp })
}

/// Returns the currency at the end of a title such as `Net P&L USDT`.
pub fn currency(title: &str) -> Option<String> {
    let (_, code) = title.rsplit_once(' ')?;
    let is_code =
        (3..=8).contains(&code.len()) && code.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
    (is_code && !["PNL", "PRICE", "PROFIT"].contains(&code)).then(|| code.into())
}
