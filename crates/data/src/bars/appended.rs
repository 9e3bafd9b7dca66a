//! Reads the rows that follow those of a loaded file, a few at a time and in that file's format.

use std::fmt;

use pineforge_base::error::{Error, Result};
use pineforge_base::files::NOT_TEXT;

use super::cells::DateOrder;
use super::formats::json;
use super::formats::plain::FastRowParser;
use super::header::HeaderRow;
use super::layout::{ColumnLayout, is_number};
use super::reader::{BarReader, SAMPLE_ROWS};
use super::rows::{CellRow, DelimitedReader, detect_separator};
use super::{BarTable, Dialect, io_error, unreadable};

pub use super::rows::MAX_ROW_BYTES;

/// The most bytes of titles and headers that may come before the first bar.
const MAX_HEAD_BYTES: usize = 16 << 10;

/// The facts about a file's rows that a few rows alone might not show.
#[derive(Clone, Default)]
pub struct RowFormat {
    /// The layout and the separator, if the file is delimited text.
    pub(super) text: Option<(ColumnLayout, u8)>,
    /// The number of lines that have been read.
    pub(super) lines: u32,
    pub(super) date_order: Option<DateOrder>,
    pub(super) has_footer: bool,
    /// Whether the last bar has a volume, so that a row which ends before it has been cut short.
    pub(super) has_volume: bool,
    /// The last cell of the symbol column.
    pub(super) symbol: Option<Vec<u8>>,
    pub is_newest_first: bool,
}

impl fmt::Debug for RowFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RowFormat").finish_non_exhaustive()
    }
}

/// Whether a file that begins with `start` is delimited text in UTF-8, and so can be read line by line.
pub fn is_delimited_text(start: &[u8]) -> bool {
    let start = &start[..start.len().min(512)];
    !json::is_list(start) && start.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

pub struct RowParser {
    pub dialect: Dialect,
    pub format: RowFormat,
    is_date_order_stated: bool,
    /// The lines of a new header. Its layout is detected when the first row below it comes.
    head: Option<Vec<u8>>,
    /// The error for a line that is no bar. It is dropped if a header follows, since the line was then a title.
    title_error: Option<String>,
    has_bars: bool,
}

/// What ended a run of rows.
enum RunEnd {
    Text,
    Header,
    BadRow(Error),
}

impl RowParser {
    pub fn new(format: RowFormat, dialect: Dialect) -> Self {
        Self {
            is_date_order_stated: dialect.date_order.is_some(),
            dialect: Dialect { date_order: dialect.date_order.or(format.date_order), ..dialect },
            head: format.text.is_none().then(Vec::new),
            format,
            title_error: None,
            has_bars: true,
        }
    }

    /// Prepares for text that starts at its first line. The layout stays until a header changes it.
    pub fn rewind(&mut self) {
        (self.format.lines, self.title_error, self.has_bars) = (0, None, false);
        self.head = self.format.text.is_none().then(Vec::new);
    }

    /// Takes rows of one layout from the start of `text`, which holds whole lines. Returns `None` once it is used up.
    /// The rows before a bad one are returned first, and its error by the next call.
    pub fn read(&mut self, text: &mut &[u8], is_whole: bool) -> Result<Option<BarTable>> {
        if self.format.lines == 0 {
            *text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        }
        let mut max_bars = usize::MAX;
        while !text.is_empty() {
            if self.head.is_some() {
                self.read_head(text)?;
                continue;
            }
            let Some((layout, separator)) = self.format.text.clone() else { break };
            let before = (*text, self.format.lines, self.title_error.clone());
            let mut reader = BarReader::with_layout(layout);
            reader.symbols.current.clone_from(&self.format.symbol);
            reader.had_volume = self.format.has_volume;
            let end = self.read_run(&mut reader, separator, text, max_bars);
            let (bars, layout) = (reader.bar_count(), reader.layout.clone());
            match end {
                _ if bars > 0 => {}
                RunEnd::BadRow(error) => return Err(error),
                RunEnd::Header => (self.head, self.title_error) = (Some(Vec::new()), None),
                RunEnd::Text => {}
            }
            if bars == 0 {
                continue;
            }
            match reader.finish_unsorted(&self.dialect, is_whole) {
                Ok(mut table) => {
                    // A bad row may have left some of its values behind.
                    table.adjustments.truncate(bars);
                    table.extra_columns.iter_mut().for_each(|values| values.truncate(bars));
                    self.dialect.date_order = self.dialect.date_order.or(table.format.date_order);
                    (self.format.text, self.format.symbol) =
                        (Some((layout, separator)), table.format.symbol.take());
                    self.format.has_volume = table.format.has_volume;
                    return Ok(Some(table));
                }
                Err(mut error) if bars == 1 => {
                    if !self.is_date_order_stated {
                        error.message =
                            error.message.replace("as `--date-order` says", "as in the earlier rows");
                    }
                    return Err(error);
                }
                // Times are converted together, so the good rows before a bad time are found by halving.
                Err(_) => ((*text, self.format.lines, self.title_error), max_bars) = (before, bars / 2),
            }
        }
        Ok(None)
    }

    /// Fails if the text has ended after a line that was neither a bar nor a title.
    pub fn finish(&mut self) -> Result<()> {
        match self.title_error.take() {
            Some(error) if !self.format.has_footer => Err(unreadable("value", error)),
            _ => Ok(()),
        }
    }

    /// Pushes rows until one ends the run. That row stays in `text`.
    fn read_run(
        &mut self,
        reader: &mut BarReader,
        separator: u8,
        text: &mut &[u8],
        max_bars: usize,
    ) -> RunEnd {
        let mut rows = DelimitedReader::resume(*text, separator, self.format.lines);
        let (mut row, mut fast_parser) = (CellRow::default(), None);
        loop {
            (*text, self.format.lines) = (*rows.unread(), rows.lines_read());
            if text.is_empty() || reader.bar_count() >= max_bars {
                return RunEnd::Text;
            }
            match rows.read(&mut row) {
                Ok(true) => {}
                Ok(false) => continue,
                Err(error) => return RunEnd::BadRow(io_error(error)),
            }
            if reader.parse_time(&row).is_none() && is_header(&text[..text.len() - rows.unread().len()]) {
                let is_repeat = |above: &CellRow| row.cells().eq(above.cells());
                if !reader.layout.preamble.iter().any(is_repeat) {
                    return RunEnd::Header;
                }
                self.title_error = None;
            } else if let Err(error) = self.push(reader, &row) {
                return RunEnd::BadRow(unreadable("value", error));
            } else if reader.bar_count() > 0 && self.title_error.is_none() && max_bars == usize::MAX {
                let make = || FastRowParser::new(&reader.layout, separator, row.cells().len());
                let Some(fast_parser) = fast_parser.get_or_insert_with(make) else { continue };
                let take = |text: &[u8], line| {
                    let (bar, length) = fast_parser.read(text, reader)?;
                    reader.push_valid(bar, line).then_some(length)
                };
                if let Err(error) = rows.take_lines(take) {
                    return RunEnd::BadRow(io_error(error));
                }
            }
        }
    }

    fn push(&mut self, reader: &mut BarReader, row: &CellRow) -> Result<(), String> {
        if !row.is_utf8() {
            return Err(format!("row {}: {NOT_TEXT}", row.line));
        }
        if let Some(error) = self.title_error.as_ref().filter(|_| reader.parse_time(row).is_some()) {
            return Err(error.clone());
        }
        reader.push(row);
        self.has_bars |= reader.bar_count() > 0;
        match reader.take_footer_error() {
            Some(error) if self.has_bars && !self.format.has_footer => return Err(error),
            error => self.title_error = self.title_error.take().or(error),
        }
        reader.take_error().map_or(Ok(()), Err)
    }

    /// Moves one line from `text` into the head or, if that line holds numbers, detects the layout.
    fn read_head(&mut self, text: &mut &[u8]) -> Result<()> {
        let mut head = self.head.take().unwrap_or_default();
        let line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let row = split_line(line);
        if !row.cells().any(is_number) && head.len() < MAX_HEAD_BYTES {
            head.extend_from_slice(line);
            (*text, self.format.lines, self.head) = (&text[line.len()..], self.format.lines + 1, Some(head));
            return Ok(());
        }
        let lines_above = self.format.lines - memchr::memchr_iter(b'\n', &head).count() as u32;
        // The sample ends before the next header, which may be of another layout.
        let lines = text.split_inclusive(|&byte| byte == b'\n').take(SAMPLE_ROWS);
        let is_headed = head.split(|&byte| byte == b'\n').any(is_header);
        head.extend(lines.take_while(|line| !is_headed || !is_header(line)).flatten());
        let mut rows = DelimitedReader::resume(&head[..], detect_separator(&head), lines_above);
        let (mut sample, mut row) = (Vec::new(), CellRow::default());
        while matches!(rows.read(&mut row), Ok(true)) {
            sample.push(row.clone());
        }
        let old = self.format.text.as_ref().filter(|(_, separator)| *separator == rows.separator());
        let decimal = self.dialect.decimal.or(old.map(|(layout, _)| layout.decimal));
        let detected =
            ColumnLayout::detect(&sample, rows.separator(), &Dialect { decimal, ..self.dialect.clone() });
        let mut layout = detected.map_err(|error| match is_headed {
            true => error,
            false => error.hint(
                "the earlier bars are not delimited text, so these rows need a header, or the columns \
                 `time,open,high,low,close,volume`",
            ),
        })?;
        // One early row would make a time such as 5, for 00:05, look like an hour.
        if layout.clock_digits > 0 {
            layout.clock_digits = layout.clock_digits.max(old.map_or(4, |(old, _)| old.clock_digits));
        }
        // Text that is no bar, with no header below it, is not a title.
        if let Some(title) = layout.preamble.first().filter(|_| layout.header_width.is_none()) {
            return Err(unreadable("value", format!("row {}: {} is not a bar", title.line, title.quoted())));
        }
        self.format.text = Some((layout, rows.separator()));
        Ok(())
    }
}

/// Splits a line at whichever separator it has.
fn split_line(line: &[u8]) -> CellRow {
    let (line, mut row) = (line.trim_ascii(), CellRow::default());
    match DelimitedReader::new(line, line).read(&mut row) {
        Ok(true) => row,
        _ => CellRow::default(),
    }
}

fn is_header(line: &[u8]) -> bool {
    // A header that names several tickers is an error, which detecting its layout reports.
    line.iter().any(u8::is_ascii_alphabetic) && {
        let row = split_line(line);
        !row.cells().any(is_number) && !matches!(HeaderRow::find(&[row]), Ok(None))
    }
}
