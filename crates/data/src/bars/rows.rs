//! Splits delimited text into rows of cells.

use std::io::{self, BufRead, Read};

pub const MAX_ROW_BYTES: u64 = 1 << 20;

/// Returns the first of tab, `;`, `|` and `,` that is on more than half as many lines of `sample` as the most
/// common of them. The comma comes last, since it may be a decimal mark.
pub fn detect_separator(sample: &[u8]) -> u8 {
    let lines = || sample.split(|byte| matches!(byte, b'\n' | b'\r')).take(200);
    let uses = |line: &[u8], separator| line.split(|&b| b == b'"').step_by(2).any(|t| t.contains(&separator));
    let counts = b"\t;|,".map(|separator| (separator, lines().filter(|line| uses(line, separator)).count()));
    let max_count = counts.iter().map(|&(_, count)| count).max().unwrap_or(0);
    counts.iter().find(|&&(_, count)| count * 2 > max_count).map_or(b',', |&(separator, _)| separator)
}

/// One row. Its cells come without quotes or surrounding spaces.
#[derive(Clone, Default)]
pub struct CellRow {
    /// The line on which the row starts, counted from 1.
    pub line: u32,
    text: Vec<u8>,
    cells: Vec<(usize, usize)>,
}

impl CellRow {
    pub fn of(line: u32, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut row = Self { line, ..Self::default() };
        cells.into_iter().for_each(|cell| row.push(cell.as_ref()));
        row
    }

    /// Makes this another row, and keeps its memory.
    pub fn refill<'a>(&mut self, line: u32, cells: impl Iterator<Item = &'a [u8]>) {
        self.line = line;
        self.text.clear();
        self.cells.clear();
        cells.for_each(|cell| self.push_bytes(cell));
    }

    pub fn push(&mut self, cell: &str) {
        self.push_bytes(cell.as_bytes());
    }

    fn push_bytes(&mut self, cell: &[u8]) {
        self.cells.push((self.text.len(), self.text.len() + cell.len()));
        self.text.extend_from_slice(cell);
    }

    pub fn is_utf8(&self) -> bool {
        self.text.is_ascii() || self.cells().all(|cell| str::from_utf8(cell).is_ok())
    }

    /// Returns a cell, which is empty if `index` is past the end of the row.
    #[inline]
    pub fn cell(&self, index: usize) -> &[u8] {
        self.cells.get(index).map_or(&[], |&(start, end)| self.text[start..end].trim_ascii())
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        (0..self.cells.len()).map(|index| self.cell(index))
    }

    /// The number of cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Quotes the row for a message.
    pub fn quoted(&self) -> String {
        super::quoted(&self.cells().take(self.width()).collect::<Vec<_>>().join(&b", "[..]))
    }
}

/// Reads rows one at a time. Lines without quotes are split directly, and a CSV parser gets the others.
pub struct DelimitedReader<R> {
    input: R,
    separator: u8,
    newline: u8,
    lines_read: u32,
    parser: csv_core::Reader,
}

impl<R: BufRead> DelimitedReader<R> {
    /// Detects the separator and the line ending from `sample`, which is the start of the input.
    pub fn new(input: R, sample: &[u8]) -> Self {
        let newline = if !sample.contains(&b'\n') && sample.contains(&b'\r') { b'\r' } else { b'\n' };
        Self { newline, ..Self::resume(input, detect_separator(sample), 0) }
    }

    /// Goes on with text whose separator is known, after `lines_read` lines.
    pub fn resume(input: R, separator: u8, lines_read: u32) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { input, separator, newline: b'\n', lines_read, parser }
    }

    pub fn unread(&self) -> &R {
        &self.input
    }

    pub fn lines_read(&self) -> u32 {
        self.lines_read
    }

    pub fn separator(&self) -> u8 {
        self.separator
    }

    /// Fills `row` with the next row that is not blank. Returns false at the end of the input.
    pub fn read(&mut self, row: &mut CellRow) -> io::Result<bool> {
        loop {
            row.text.clear();
            if !self.append_line(&mut row.text)? {
                return Ok(false);
            }
            row.line = self.lines_read;
            if !self.split_unquoted(row) {
                self.split_quoted(row)?;
            }
            if row.width() > 0 {
                return Ok(true);
            }
        }
    }

    /// Lets a fast parser consume buffered lines. `take` gets the remaining text and the number of its first line.
    /// It returns the length of that line to consume it, or `None` to stop.
    #[inline]
    pub fn take_lines(&mut self, mut take: impl FnMut(&[u8], u32) -> Option<usize>) -> io::Result<()> {
        let (text, mut taken) = (self.input.fill_buf()?, 0);
        while let Some(length) = take(&text[taken..], self.lines_read.saturating_add(1)) {
            taken += length;
            self.lines_read = self.lines_read.saturating_add(1);
        }
        self.input.consume(taken);
        Ok(())
    }

    fn append_line(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        let read = self.input.by_ref().take(MAX_ROW_BYTES).read_until(self.newline, text)?;
        self.lines_read = self.lines_read.saturating_add((read > 0).into());
        if text.len() as u64 >= MAX_ROW_BYTES {
            let line = self.lines_read;
            return Err(io::Error::other(format!(
                "row {line} is longer than 1 MiB, or a quote is not closed"
            )));
        }
        Ok(read > 0)
    }

    /// Splits the line at each separator. Returns false if the line has a quote, and so needs `split_quoted`.
    fn split_unquoted(&self, row: &mut CellRow) -> bool {
        row.cells.clear();
        let mut start = 0;
        for at in memchr::memchr2_iter(self.separator, b'"', &row.text) {
            if row.text[at] == b'"' {
                return false;
            }
            row.cells.push((start, at));
            start = at + 1;
        }
        row.cells.push((start, row.text.len()));
        true
    }

    fn split_quoted(&mut self, row: &mut CellRow) -> io::Result<()> {
        use csv_core::ReadFieldResult::{Field, InputEmpty};

        let mut line = std::mem::take(&mut row.text);
        let (mut read, mut start, mut written) = (0, 0, 0);
        row.cells.clear();
        self.parser.reset();
        loop {
            if read == line.len() && !self.append_line(&mut line)? {
                if line.last() == Some(&self.newline) {
                    return Err(io::Error::other(format!("row {}: a quote is not closed", row.line)));
                }
                line.push(self.newline);
            }
            row.text.resize(line.len() + 1, 0);
            let (result, consumed, produced) =
                self.parser.read_field(&line[read..], &mut row.text[written..]);
            (read, written) = (read + consumed, written + produced);
            if result != InputEmpty {
                row.cells.push((start, written));
                start = written;
                if result != (Field { record_end: false }) {
                    return Ok(());
                }
            }
        }
    }
}
