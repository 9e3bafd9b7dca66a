//! Turns the text or the table of one source into rows, in the way that its history was read.

use bytes::Bytes;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_data::bars::appended::{RowParser, is_delimited_text};
use pineforge_data::bars::{self, BarTable, Dialect, Labels, unreadable};
use pineforge_data::market::BarSource;
use pineforge_data::market::record::SourceRecord;
use pineforge_data::market::treatment::{RowTreatment, TreatmentSettings};
use pineforge_runtime::market::Bar;

use super::queue::Rows;

/// The part of its source that some text is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The lines after those that were read before.
    Part,
    Whole,
    /// The whole of the very file that history was loaded from.
    Reload,
}

/// The rows that were read, and the error that came after them.
#[derive(Default)]
pub struct Decoded {
    pub rows: Vec<Rows>,
    pub error: Option<Error>,
}

impl From<Result<Rows>> for Decoded {
    fn from(rows: Result<Rows>) -> Self {
        match rows {
            Ok(rows) => Self { rows: vec![rows], error: None },
            Err(error) => Self { rows: Vec::new(), error: Some(error) },
        }
    }
}

pub struct RowDecoder {
    parser: RowParser,
    treatment: RowTreatment,
    settings: TreatmentSettings,
    /// The time of history's last row, as its reader gave it.
    history_end: i64,
}

impl RowDecoder {
    pub fn new(record: &SourceRecord, dialect: Dialect, settings: TreatmentSettings) -> Self {
        let (parser, treatment) = (RowParser::new(record.format.clone(), dialect), record.treatment.clone());
        Self { parser, history_end: treatment.last_stamp, treatment, settings }
    }

    pub fn is_newest_first(&self) -> bool {
        self.parser.format.is_newest_first
    }

    /// Prepares for the first line of a file.
    pub fn rewind(&mut self) {
        self.parser.rewind();
        self.treatment.last_stamp = self.history_end;
    }

    /// Reads whole lines. `name` identifies their source in messages.
    pub fn read_text(&mut self, name: &str, mut text: &[u8], extent: Extent) -> Decoded {
        let mut decoded = Decoded::default();
        loop {
            self.continue_zone();
            let table = self.parser.read(&mut text, extent != Extent::Part);
            match table.and_then(|table| table.map(|table| self.treat(name, table, extent)).transpose()) {
                Ok(Some(rows)) => decoded.rows.push(rows),
                Ok(None) => return decoded,
                Err(error) => {
                    // The rows above a bad one are then later than it, and would leave a gap.
                    if self.is_newest_first() && extent != Extent::Part {
                        decoded.rows.clear();
                    }
                    return Decoded {
                        error: Some(error.during(format_args!("cannot follow {name}"))),
                        ..decoded
                    };
                }
            }
        }
    }

    /// Checks the end of the text.
    pub fn finish(&mut self, name: &str) -> Result<()> {
        self.parser.finish().map_err(|error| error.during(format_args!("cannot follow {name}")))
    }

    /// Reads a source that is not delimited text.
    pub fn read_table(&mut self, source: &BarSource, extent: Extent) -> Result<Rows> {
        self.continue_zone();
        let (name, dialect) = (source.to_string(), &self.parser.dialect);
        let mut table = match source {
            BarSource::File(path) => bars::read_file(path, dialect)?,
            BarSource::Bytes(_, bytes) => bars::read_bytes(&name, bytes.clone(), dialect)?,
            BarSource::Frame(_, columns, labels) => {
                BarTable { labels: Labels::clone(labels), ..bars::read_columns(&name, columns, dialect)? }
            }
            BarSource::Stdin | BarSource::Exchange(_) | BarSource::Symbol(_) => {
                return Err(invalid("bars", format!("bars cannot be pushed from {name}")));
            }
        };
        // These would come again with every reading.
        table.warnings.clear();
        self.treat(&name, table, extent).map_err(|error| error.during(format_args!("cannot follow {name}")))
    }

    /// Reads all of a source that the caller has pushed. An empty one holds no rows, and is no error.
    pub fn read_pushed(&mut self, source: &BarSource) -> Result<Vec<Rows>> {
        let name = source.to_string();
        let content = match source {
            BarSource::Bytes(_, bytes) => Some(bytes.clone()),
            BarSource::File(path) if path.is_file() => {
                let unreadable = |error| unreadable("io", format!("cannot follow {name}: {error}"));
                Some(Bytes::from(std::fs::read(path).map_err(unreadable)?))
            }
            _ => None,
        };
        let Some(text) = content.filter(|content| is_delimited_text(content)) else {
            return match self.read_table(source, Extent::Whole) {
                Err(error) if error.args.iter().any(|(_, reason)| reason == "empty") => Ok(Vec::new()),
                rows => Ok(vec![rows?]),
            };
        };
        self.parser.rewind();
        let decoded = self.read_text(&name, &text, Extent::Whole);
        decoded.error.map_or_else(|| self.finish(&name), Err).map(|()| decoded.rows)
    }

    /// Gives an exchange's candle the time that it has in the run.
    pub fn place_candle(&self, bar: Bar) -> Bar {
        Bar { time: self.treatment.place_candle(bar.time, &self.settings), ..bar }
    }

    /// Tells the zone where the rows go on from, which decides the hour that repeats when summer time ends.
    fn continue_zone(&mut self) {
        if let Some(zone) = &mut self.parser.dialect.zone {
            zone.previous = Some(self.treatment.last_stamp);
        }
    }

    pub fn treat(&mut self, name: &str, table: BarTable, extent: Extent) -> Result<Rows> {
        let is_reload = extent == Extent::Reload;
        let mut treated = self.treatment.apply(table, &self.settings, is_reload)?;
        // Loading has already warned of the old rows.
        treated.warnings.retain(|_| !is_reload);
        treated.warnings.iter_mut().for_each(|warning| *warning = format!("{name}: {warning}"));
        Ok(Rows { treated, is_adjusted: is_reload, ..Rows::default() })
    }
}
