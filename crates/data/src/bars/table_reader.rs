//! Passes a file's rows, whatever its format, to the reader for the content that was asked for.

use pineforge_base::error::Result;

use super::layout::ColumnLayout;
use super::rates::RateReader;
use super::reader::{BarReader, SAMPLE_ROWS};
use super::rows::CellRow;
use super::symbols::SymbolReader;
use super::{BarTable, Dialect, TableContent};

/// Reads the rows of a format that has no fast path.
pub fn read_rows(mut rows: impl Iterator<Item = Result<CellRow>>, dialect: &Dialect) -> Result<BarTable> {
    let sample: Vec<_> = rows.by_ref().take(SAMPLE_ROWS).collect::<Result<_>>()?;
    let mut reader = TableReader::new(&sample, b',', dialect)?;
    sample.iter().for_each(|row| reader.push(row));
    while reader.wants_more()
        && let Some(row) = rows.next().transpose()?
    {
        reader.push(&row);
    }
    reader.finish(dialect)
}

pub enum TableReader {
    Bars(Box<BarReader>),
    Symbols(Box<SymbolReader>),
    /// Symbols were asked for, and the header names none, so no further row is needed.
    NoSymbols,
    Rates(Box<RateReader>),
}

impl TableReader {
    /// Detects the layout from `sample`, the file's first rows. The caller must still push those rows.
    pub fn new(sample: &[CellRow], separator: u8, dialect: &Dialect) -> Result<Self> {
        Ok(match dialect.content {
            TableContent::Bars => Self::Bars(BarReader::new(sample, separator, dialect)?.into()),
            TableContent::Symbols => SymbolReader::new(sample, separator, dialect)?
                .map_or(Self::NoSymbols, |reader| Self::Symbols(reader.into())),
            TableContent::FundingRates => Self::Rates(RateReader::new(sample)?.into()),
        })
    }

    /// The layout of the file's rows, if each of them is one bar.
    pub fn layout(&self) -> Option<&ColumnLayout> {
        match self {
            Self::Bars(reader) => Some(&reader.layout),
            Self::Symbols(reader) => reader.layout(),
            Self::NoSymbols | Self::Rates(_) => None,
        }
    }

    /// Returns the reader to which a fast path may give a row. `cell` returns that row's cell in a column.
    #[inline]
    pub fn bar_reader<'a>(&mut self, cell: impl FnOnce(usize) -> Option<&'a [u8]>) -> Option<&mut BarReader> {
        match self {
            Self::Bars(reader) => Some(reader),
            Self::Symbols(reader) => reader.known_reader(cell(reader.layout()?.symbol?)?),
            Self::NoSymbols | Self::Rates(_) => None,
        }
    }

    pub fn reserve(&mut self, rows: usize) {
        if let Self::Bars(reader) = self {
            reader.reserve(rows);
        }
    }

    pub fn wants_more(&self) -> bool {
        match self {
            Self::Bars(reader) => reader.wants_more(),
            Self::Symbols(reader) => reader.wants_more(),
            Self::Rates(reader) => reader.wants_more(),
            Self::NoSymbols => false,
        }
    }

    pub fn push(&mut self, row: &CellRow) {
        match self {
            Self::Bars(reader) => reader.push(row),
            Self::Symbols(reader) => reader.push(row),
            Self::Rates(reader) => reader.push(row),
            Self::NoSymbols => {}
        }
    }

    pub fn finish(self, dialect: &Dialect) -> Result<BarTable> {
        match self {
            Self::Bars(reader) => reader.finish(dialect),
            Self::Symbols(reader) => reader.finish(dialect),
            Self::Rates(reader) => reader.finish(dialect),
            Self::NoSymbols => Ok(BarTable::default()),
        }
    }
}
