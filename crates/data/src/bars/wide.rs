//! Finds each ticker's columns in a file that has them side by side, as yfinance saves several tickers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::cells::is_missing;
use super::header::{is_time_name, normalise_name, parse_symbol};
use super::reader::SAMPLE_ROWS;
use super::rows::CellRow;

const PRICES: [&str; 4] = ["open", "high", "low", "close"];
/// The header must begin within this many rows, which leaves room for titles.
const MAX_HEADER_ROW: usize = 20;

/// For each ticker, the position of each of its columns by name.
type ColumnsByTicker = BTreeMap<String, BTreeMap<String, usize>>;

pub struct WideColumns {
    /// The header that one ticker's own file would have.
    narrow_header: CellRow,
    /// The number of cells in the file's header.
    width: usize,
    tickers: Vec<TickerColumns>,
}

struct TickerColumns {
    name: String,
    prices: [usize; 4],
    /// The position of each column of the narrow header, if this ticker has it.
    cells: Vec<Option<usize>>,
}

impl WideColumns {
    /// Returns `None` unless the header gives all four prices of two or more tickers.
    pub fn find(sample: &[CellRow]) -> Option<Self> {
        sample.iter().enumerate().take(MAX_HEADER_ROW).find_map(|(at, row)| {
            Self::of_one_row(row).or_else(|| Self::of_two_rows(row, sample.get(at + 1)?))
        })
    }

    /// Reads a row of names and a row of tickers, in either order.
    fn of_two_rows(upper: &CellRow, lower: &CellRow) -> Option<Self> {
        let (mut shared, mut pairs, mut above) = (Vec::new(), Vec::new(), String::new());
        for at in 1..upper.cells().len().max(lower.cells().len()) {
            match [upper, lower].map(|row| text(row.cell(at))) {
                [name, below] if below.is_empty() => shared.push((name, at)),
                [name, below] => {
                    // A workbook merges equal neighbours in the upper row, and keeps only the first.
                    above = if name.is_empty() { above } else { name };
                    pairs.push((above.clone(), below, at));
                }
            }
        }
        // The first column is pandas' index, and its cells here name the rows of the header.
        if !shared.iter().any(|(name, _)| is_time_name(&normalise_name(name.as_bytes()))) {
            shared.insert(0, ("date".into(), 0));
        }
        [false, true].into_iter().find_map(|are_tickers_above| {
            let mut columns = ColumnsByTicker::new();
            for (above, below, at) in pairs.iter().cloned() {
                let (ticker, name) = if are_tickers_above { (above, below) } else { (below, above) };
                if columns.entry(ticker).or_default().insert(name, at).is_some() {
                    return None;
                }
            }
            Self::new(lower, &shared, columns)
        })
    }

    /// Reads names that each carry a ticker, such as `('Close', 'AAPL')`, `AAPL.Close` and `Close_AAPL`.
    fn of_one_row(header: &CellRow) -> Option<Self> {
        let written: Vec<_> = header.cells().map(text).collect();
        let cells: Vec<_> = written.iter().map(|cell| cell.to_ascii_lowercase()).collect();
        let (known, mut columns): (HashSet<_>, _) = (cells.iter().collect(), ColumnsByTicker::new());
        for (cell, as_written) in cells.iter().zip(&written) {
            for (start, word) in cell.match_indices("open") {
                let (before, after) = (&cell[..start], &cell[start + word.len()..]);
                if !PRICES.iter().all(|price| known.contains(&format!("{before}{price}{after}"))) {
                    continue;
                }
                let rest = [&as_written[..start], &as_written[start + word.len()..]].concat();
                // Words such as `bid` and `adj` mark other prices of one symbol.
                let ticker = parse_symbol(rest.trim_matches(|next| "()',._- ".contains(next)).as_bytes())
                    .filter(|ticker| *ticker == ticker.to_uppercase())?;
                let own = cells.iter().enumerate().filter_map(|(at, cell)| {
                    let length = cell.strip_prefix(before)?.strip_suffix(after)?.len();
                    Some((written[at][start..start + length].to_owned(), at))
                });
                columns.insert(ticker, own.collect());
            }
        }
        let owned: HashSet<_> = columns.values().flat_map(BTreeMap::values).copied().collect();
        let shared: Vec<_> = written.into_iter().zip(0..).filter(|(_, at)| !owned.contains(at)).collect();
        Self::new(header, &shared, columns)
    }

    /// `shared` has the name and the position of each column that belongs to no ticker, such as the time.
    fn new(last_header: &CellRow, shared: &[(String, usize)], columns: ColumnsByTicker) -> Option<Self> {
        let names: BTreeSet<_> = columns.values().flat_map(BTreeMap::keys).collect();
        let ticker = |(ticker, own): (&String, &BTreeMap<String, usize>)| {
            let find =
                |price| own.iter().find(|(name, _)| name.eq_ignore_ascii_case(price)).map(|(_, &at)| at);
            let [open, high, low, close] = PRICES.map(find);
            let prices = [open?, high?, low?, close?];
            let own = names.iter().map(|&name| own.get(name).copied());
            let cells = shared.iter().map(|&(_, at)| Some(at)).chain(own).collect();
            Some(TickerColumns { name: ticker.clone(), prices, cells })
        };
        let tickers: Vec<_> = columns.iter().map(ticker).collect::<Option<_>>()?;
        let narrow_header = CellRow::of(last_header.line, shared.iter().map(|(name, _)| name).chain(names));
        (tickers.len() > 1).then(|| Self { narrow_header, width: last_header.cells().len(), tickers })
    }

    pub fn tickers(&self) -> impl Iterator<Item = &str> {
        self.tickers.iter().map(|ticker| ticker.name.as_str())
    }

    /// Returns the narrow header, and the first of the rows that `sample` is cut into.
    pub fn narrow_sample(&self, sample: &[CellRow]) -> Vec<CellRow> {
        let mut narrow = vec![self.narrow_header.clone()];
        for row in sample {
            if narrow.len() < SAMPLE_ROWS {
                // A faulty row is reported when it is read.
                self.cut(row, |_, row| narrow.push(row.clone())).ok();
            }
        }
        narrow
    }

    /// Passes on the position and the cells of each ticker that has prices in `row`. The others were not listed
    /// then, or their market was shut.
    pub fn cut(&self, row: &CellRow, mut take: impl FnMut(usize, &CellRow)) -> Result<(), String> {
        if row.line <= self.narrow_header.line {
            return Ok(());
        }
        if row.width() > self.width {
            let (line, cells, width) = (row.line, row.width(), self.width);
            return Err(format!("row {line}: it has {cells} cells, but the header names {width} columns"));
        }
        let mut narrow = CellRow::default();
        for (position, ticker) in self.tickers.iter().enumerate() {
            if !ticker.prices.iter().all(|&at| is_missing(row.cell(at))) {
                narrow.refill(row.line, ticker.cells.iter().map(|at| at.map_or(&[][..], |at| row.cell(at))));
                take(position, &narrow);
            }
        }
        Ok(())
    }
}

fn text(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).into()
}
