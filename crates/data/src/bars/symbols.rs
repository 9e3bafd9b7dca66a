//! Reads a file that holds several symbols in one pass, with a reader of its own for each.
//!
//! A *long* file has a column of symbols. A *wide* file has a set of columns for each ticker, and each of its rows
//! is cut into one row for each.

use std::collections::{HashMap, HashSet};

use pineforge_base::error::{Error, Result};

use super::header::{normalise_name, parse_symbol};
use super::layout::ColumnLayout;
use super::reader::BarReader;
use super::rows::CellRow;
use super::wide::WideColumns;
use super::{BarTable, Dialect, quoted, unreadable};

/// Each symbol has a reader, so a column whose cells all differ must not pass for symbols.
const MAX_SYMBOLS: usize = 100_000;

pub struct SymbolReader {
    /// The reader of the rows that have no symbol, such as titles, repeated headers and footers.
    unowned: BarReader,
    wide: Option<WideColumns>,
    readers: Vec<(String, BarReader)>,
    positions: HashMap<Vec<u8>, usize>,
    /// The position of the latest row's reader.
    latest: usize,
    /// The fault of a row that could belong to any symbol.
    error: Option<String>,
    /// The line of the first row of text that is no bar, and the error that it is if a bar follows.
    footer: Option<(u32, String)>,
}

impl SymbolReader {
    /// Returns `None` if the file has neither a column of symbols nor the columns of several tickers.
    pub fn new(sample: &[CellRow], separator: u8, dialect: &Dialect) -> Result<Option<Self>> {
        let wide = WideColumns::find(sample);
        let unowned = match &wide {
            Some(wide) => BarReader::new(&wide.narrow_sample(sample), separator, dialect)?,
            None => BarReader::new(sample, separator, dialect)?,
        };
        if wide.is_none() && unowned.layout.symbol.is_none() {
            return Ok(None);
        }
        let reader_of = |ticker: &str| {
            let mut layout = unowned.layout.clone();
            layout.labels.yahoo_ticker = Some(ticker.into());
            (ticker.to_owned(), BarReader::with_layout(layout))
        };
        let readers = wide.iter().flat_map(WideColumns::tickers).map(reader_of).collect();
        let (positions, error, footer) = Default::default();
        Ok(Some(Self { unowned, wide, readers, positions, latest: 0, error, footer }))
    }

    /// The layout of a long file's rows.
    #[inline]
    pub fn layout(&self) -> Option<&ColumnLayout> {
        self.wide.is_none().then_some(&self.unowned.layout)
    }

    /// Returns the reader of a symbol that an earlier row of a long file had.
    #[inline]
    pub fn known_reader(&mut self, symbol: &[u8]) -> Option<&mut BarReader> {
        if !self.readers.get(self.latest)?.1.symbols.is_current(symbol) {
            self.latest = *self.positions.get(symbol)?;
        }
        let reader = &mut self.readers[self.latest].1;
        reader.reserve_sparingly();
        Some(reader)
    }

    pub fn wants_more(&self) -> bool {
        self.readers.len() <= MAX_SYMBOLS
    }

    pub fn push(&mut self, row: &CellRow) {
        match &self.wide {
            Some(wide) => {
                let pushed =
                    wide.cut(row, |ticker, row| push_unless_failed(&mut self.readers[ticker].1, row));
                self.error = self.error.take().or(pushed.err());
            }
            None if self.unowned.is_preamble(row) => {}
            None => self.push_long(row),
        }
    }

    fn push_long(&mut self, row: &CellRow) {
        let ColumnLayout { symbol, prices, decimal, .. } = self.unowned.layout;
        let symbol = symbol.map_or(&[][..], |column| row.cell(column));
        if let Some(reader) = self.known_reader(symbol) {
            return push_unless_failed(reader, row);
        }
        let has_prices = prices.iter().any(|&at| decimal.parse(row.cell(at)).is_some());
        if !symbol.is_empty() && (has_prices || self.unowned.parse_time(row).is_some()) {
            let mut reader = BarReader::with_layout(self.unowned.layout.clone());
            reader.layout.labels.symbol = parse_symbol(symbol);
            reader.push(row);
            self.positions.insert(symbol.into(), self.readers.len());
            self.readers.push((String::from_utf8_lossy(symbol).into(), reader));
        } else if has_prices {
            self.error.get_or_insert_with(|| format!("row {}: the symbol is missing", row.line));
        } else {
            self.unowned.push(row);
            self.error = self.error.take().or(self.unowned.take_error());
            let footer = self.unowned.take_footer_error().map(|error| (row.line, error));
            self.footer = self.footer.take().or(footer);
        }
    }

    /// Returns an error for each symbol that another seems to have taken rows from. The two differ only in case or
    /// punctuation, and never have a bar at the same time.
    fn misspelt_symbols(&self) -> HashMap<String, Error> {
        let (mut first_spellings, mut errors) = (HashMap::new(), HashMap::new());
        for entry @ (symbol, reader) in &self.readers {
            let (first, its_reader) =
                *first_spellings.entry(normalise_name(symbol.as_bytes())).or_insert(entry);
            let Some((line, _)) = reader.lines_and_times().next().filter(|_| first != symbol) else {
                continue;
            };
            let times: HashSet<_> = its_reader.lines_and_times().map(|(_, time)| time).collect();
            if reader.lines_and_times().all(|(_, time)| !times.contains(&time)) {
                let [one, other] = [symbol, first].map(|name| quoted(name.as_bytes()));
                let error =
                    unreadable("value", format!("row {line}: {one} seems to be another spelling of {other}"))
                        .hint("spell each symbol in one way");
                errors.extend([first, symbol].map(|name| (name.clone(), error.clone())));
            }
        }
        errors
    }

    pub fn finish(self, dialect: &Dialect) -> Result<BarTable> {
        if !self.wants_more() {
            return Err(unreadable("value", "a file may hold at most 100,000 symbols"));
        }
        let readers = || self.readers.iter().map(|(_, reader)| reader);
        let last_line = readers().filter_map(|reader| Some(reader.lines_and_times().next_back()?.0)).max();
        let misspelt = self.misspelt_symbols();
        let footer_warning = self.footer.as_ref().map(|(line, _)| format!("row {line}: skipped as a footer"));
        // One symbol's dates may all be ambiguous, while another's show the order.
        let date_order = readers().find_map(BarReader::proven_date_order);
        let stray_text = self.footer.filter(|&(line, _)| Some(line) < last_line).map(|(_, error)| error);
        let error = self.error.or(stray_text).map(|message| unreadable("value", message));
        let finish = |(symbol, mut reader): (String, BarReader)| {
            reader.layout.date_order = date_order.or(reader.layout.date_order);
            reader.layout.warnings.extend(footer_warning.clone());
            let error = error.as_ref().or(misspelt.get(&symbol)).cloned();
            (symbol, error.map_or_else(|| reader.finish(dialect), Err))
        };
        Ok(BarTable { symbols: self.readers.into_iter().map(finish).collect(), ..BarTable::default() })
    }
}

fn push_unless_failed(reader: &mut BarReader, row: &CellRow) {
    if reader.wants_more() {
        reader.reserve_sparingly();
        reader.push(row);
    }
}
