//! Joins the entry and exit rows of a list into trades.

use std::collections::BTreeMap;

use pineforge_base::error::{Error, Result};
use pineforge_base::format::count;
use pineforge_data::bars::cells::{
    DateOrder, DateOrderClue, DecimalMark, ParsedTime, is_missing, is_year_first,
};
use pineforge_data::bars::{Dialect, TimeBasis, quoted};
use pineforge_runtime::broker::Side;
use pineforge_runtime::time::civil::DAY;

use super::columns::{self, TradeColumns};
use super::sheet::{ExportSheet, SheetRow};
use super::{Export, unreadable, words};
use crate::trade::{ComparedTrade, sort_by_entry};

pub fn read(sheet: &ExportSheet, columns: &TradeColumns, dialect: &Dialect) -> Result<Export> {
    let header = &sheet.rows[columns.header];
    let holds_trade = |row: &&SheetRow| {
        let is_numbered = row.cell(columns.number).starts_with(|c: char| c.is_ascii_digit());
        is_numbered || words::row_type(row.cell(columns.kind)).is_some()
    };
    let rows: Vec<&SheetRow> = sheet.rows[columns.header + 1..].iter().filter(holds_trade).collect();
    let stamps: Vec<ParsedTime> =
        rows.iter().filter_map(|row| columns::time(row.cell(columns.time))).collect();
    let reader = TradeListReader {
        columns,
        mark: decimal_mark(&rows, columns, dialect)?,
        order: date_order(&rows, &stamps, columns, dialect)?,
    };
    let (mut trades, halves) = reader.trades(&rows)?;
    mark_open(&mut trades, columns.signal.is_some());
    if trades.iter().all(|trade| trade.is_open) {
        return Err(Error::input("no_closed_trades", "the list has no closed trade to compare"));
    }
    sort_by_entry(&mut trades);

    let warnings = [
        (halves > 0)
            .then(|| format!("left out {} with only an entry or an exit row", count(halves, "trade"))),
        columns.qty.is_none().then(|| "the export has no size column, so sizes are not compared".into()),
        columns.pnl.is_none().then(|| "the export has no profit column, so profits are not compared".into()),
    ];
    Ok(Export {
        format: "csv",
        rows: rows.len(),
        trades,
        times: times(&stamps)?,
        price_currency: columns::currency(header.cell(columns.price)),
        account_currency: columns.pnl.and_then(|column| columns::currency(header.cell(column))),
        properties: Vec::new(),
        warnings: warnings.into_iter().flatten().collect(),
    })
}

fn decimal_mark(rows: &[&SheetRow], columns: &TradeColumns, dialect: &Dialect) -> Result<DecimalMark> {
    let numeric = [Some(columns.price), columns.qty, columns.pnl, columns.runup, columns.drawdown];
    let cells = || rows.iter().flat_map(|row| numeric.into_iter().flatten().map(|column| row.cell(column)));
    let mark = DecimalMark::detect(cells().map(str::as_bytes)).or(dialect.decimal);
    match (mark, cells().find(|cell| cell.contains(','))) {
        (None, Some(cell)) => {
            Err(unreadable(format!("the comma in {} is ambiguous", quoted(cell.as_bytes())))
                .hint("pass `--decimal point` or `--decimal comma`"))
        }
        _ => Ok(mark.unwrap_or(DecimalMark::Point)),
    }
}

fn date_order(
    rows: &[&SheetRow],
    stamps: &[ParsedTime],
    columns: &TradeColumns,
    dialect: &Dialect,
) -> Result<DateOrder> {
    if !stamps.is_empty() && stamps.iter().all(|stamp| stamp.has_short_year) {
        let chosen = dialect.date_order.map(|order| order == DateOrder::YearFirst);
        match chosen.or_else(|| is_year_first(stamps.iter().copied())) {
            Some(true) => return Ok(DateOrder::YearFirst),
            Some(false) => {}
            None => {
                return Err(unreadable("its dates could have the year first or last").hint(DateOrder::HINT));
            }
        }
    }
    let proven = stamps.iter().find_map(|stamp| match stamp.order_clue {
        DateOrderClue::Proves(order) => Some(order),
        _ => None,
    });
    if let Some(order) = proven.or(dialect.date_order.filter(|&order| order != DateOrder::YearFirst)) {
        return Ok(order);
    }
    // A date written with dots has the day first, so it is never ambiguous.
    let is_unclear = |cell: &str| {
        let is_dotted = cell.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
        !is_dotted && columns::time(cell).is_some_and(|stamp| stamp.order_clue == DateOrderClue::Ambiguous)
    };
    match rows.iter().find(|row| is_unclear(row.cell(columns.time))) {
        Some(row) => {
            Err(cell_error(row, columns.time, "could have the day or the month first").hint(DateOrder::HINT))
        }
        None => Ok(DateOrder::DayFirst),
    }
}

fn times(stamps: &[ParsedTime]) -> Result<TimeBasis> {
    match stamps.iter().filter(|stamp| stamp.offset.is_some()).count() {
        0 if stamps.iter().all(|stamp| stamp.wall % DAY == 0) => Ok(TimeBasis::Dates),
        0 => Ok(TimeBasis::Zoneless),
        all if all == stamps.len() => Ok(TimeBasis::Absolute),
        _ => Err(unreadable("some of its times state an offset from UTC and others do not")),
    }
}

/// Marks the trades that are still open. They end the list and carry its latest time. Anywhere else, an exit signal
/// of `Open` is only the name of an order.
fn mark_open(trades: &mut [ComparedTrade], has_signals: bool) {
    let latest = trades.iter().map(|trade| trade.entry_time.max(trade.exit_time)).max().unwrap_or_default();
    for trade in trades.iter_mut().rev() {
        let says_open =
            words::is_open_signal(&trade.exit_signal) || has_signals && trade.exit_signal.is_empty();
        if !(trade.is_open || says_open && trade.exit_time == latest) {
            break;
        }
        (trade.is_open, trade.exit_time) = (true, latest);
    }
}

struct TradeListReader<'a> {
    columns: &'a TradeColumns,
    mark: DecimalMark,
    order: DateOrder,
}

impl TradeListReader<'_> {
    /// Returns the trades in order of number, and how many were left out for lack of an entry or an exit row.
    fn trades(&self, rows: &[&SheetRow]) -> Result<(Vec<ComparedTrade>, u64)> {
        let mut halves: BTreeMap<u64, [Option<(&SheetRow, Side)>; 2]> = BTreeMap::new();
        for &row in rows {
            let number = self.required(row, self.columns.number)?;
            let (is_entry, side) = words::row_type(row.cell(self.columns.kind)).ok_or_else(|| {
                cell_error(row, self.columns.kind, "is not a type such as `Entry long`")
                    .hint("if it is a translation, switch TradingView to English and export again")
            })?;
            let half = &mut halves.entry(number as u64).or_default()[usize::from(is_entry)];
            if let Some((first, _)) = half.replace((row, side)).filter(|(first, _)| first.cells != row.cells)
            {
                let problem = format!("is also the number of the trade in row {}", first.line);
                return Err(cell_error(row, self.columns.number, &problem));
            }
        }
        let mut trades = Vec::new();
        for (&number, [exit, entry]) in &halves {
            if let (Some((entry, side)), Some((exit, _))) = (entry, exit) {
                trades.push(ComparedTrade { number, side: *side, ..self.trade(entry, exit)? });
            }
        }
        let incomplete = halves.len() - trades.len();
        Ok((trades, incomplete as u64))
    }

    fn trade(&self, entry: &SheetRow, exit: &SheetRow) -> Result<ComparedTrade> {
        let columns = self.columns;
        let signal = |row: &SheetRow| columns.signal.map_or("", |column| row.cell(column)).into();
        let figure = |column: Option<usize>| {
            let filled =
                |row: &&SheetRow| column.is_some_and(|column| !is_missing(row.cell(column).as_bytes()));
            let cell = [exit, entry].into_iter().find(filled).zip(column);
            cell.map(|(row, column)| self.required(row, column)).transpose()
        };
        let pnl = figure(columns.pnl)?;
        let opened = ComparedTrade {
            entry_time: self.time(entry)?,
            entry_price: self.required(entry, columns.price)?,
            qty: figure(columns.qty)?.unwrap_or_default().abs(),
            pnl: pnl.unwrap_or_default(),
            pnl_unit: pnl.map_or(f64::INFINITY, last_digit_value),
            runup: figure(columns.runup)?.unwrap_or_default(),
            drawdown: figure(columns.drawdown)?.unwrap_or_default().abs(),
            entry_signal: signal(entry),
            exit_signal: signal(exit),
            ..ComparedTrade::default()
        };
        let is_blank = |column| is_missing(exit.cell(column).as_bytes());
        if is_blank(columns.time) && is_blank(columns.price) || words::is_open_signal(exit.cell(columns.time))
        {
            return Ok(ComparedTrade { is_open: true, exit_time: opened.entry_time, ..opened });
        }
        Ok(ComparedTrade {
            exit_time: self.time(exit)?,
            exit_price: self.required(exit, columns.price)?,
            ..opened
        })
    }

    fn required(&self, row: &SheetRow, column: usize) -> Result<f64> {
        self.mark.parse(row.cell(column).as_bytes()).ok_or_else(|| cell_error(row, column, "is not a number"))
    }

    fn time(&self, row: &SheetRow) -> Result<i64> {
        let stamp =
            columns::time(row.cell(self.columns.time)).and_then(|stamp| stamp.with_date_order(self.order));
        let time = stamp.map(|stamp| stamp.instant().unwrap_or(stamp.wall));
        time.ok_or_else(|| cell_error(row, self.columns.time, "is not a time such as 2025-04-01 09:30"))
    }
}

/// Returns the value of an amount's last decimal place. Exports drop trailing zeros, so it is taken as a cent at
/// most.
fn last_digit_value(amount: f64) -> f64 {
    let decimals = amount.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
    0.1_f64.powi(decimals.max(2) as i32)
}

fn cell_error(row: &SheetRow, column: usize, problem: &str) -> Error {
    unreadable(format!(
        "row {}, column {}: {} {problem}",
        row.line,
        column + 1,
        quoted(row.cell(column).as_bytes())
    ))
}
