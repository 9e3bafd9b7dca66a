//! Delimited text as rows of cells.

use std::io::{self, BufRead, Read};

const MAX_ROW_BYTES: u64 = 1 << 20;

/// The separator that most lines of `sample` use. A comma comes last, as it may be a decimal mark.
pub fn detect_separator(sample: &[u8]) -> u8 {
    let lines = || sample.split(|byte| matches!(byte, b'\n' | b'\r')).take(200);
    let uses = |line: &[u8], separator| line.split(|&b| b == b'"').step_by(2).any(|t| t.contains(&separator));
    let counts = b"\t;|,".map(|separator| (separator, lines().filter(|line| uses(line, separator)).count()));
    let most = counts.iter().map(|&(_, count)| count).max().unwrap_or(0);
    counts.iter().find(|&&(_, count)| count * 2 > most).map_or(b',', |&(separator, _)| separator)
}

/// One row. Its cells come without quotes or surrounding spaces.
#[derive(Clone, Default)]
pub struct Row {
    /// Where the row starts in the file, from 1.
    pub line: u32,
    text: Vec<u8>,
    cells: Vec<(usize, usize)>,
}

impl Row {
    pub fn of(line: u32, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut row = Self { line, ..Self::default() };
        cells.into_iter().for_each(|cell| row.push(cell.as_ref()));
        row
    }

    pub fn push(&mut self, cell: &str) {
        self.cells.push((self.text.len(), self.text.len() + cell.len()));
        self.text.extend_from_slice(cell.as_bytes());
    }

    /// Whether it is valid UTF-8.
    pub fn is_text(&self) -> bool {
        self.text.is_ascii() || self.cells().all(|cell| str::from_utf8(cell).is_ok())
    }

    /// Empty past the end of the row.
    #[inline]
    pub fn cell(&self, index: usize) -> &[u8] {
        self.cells.get(index).map_or(&[], |&(start, end)| self.text[start..end].trim_ascii())
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        (0..self.cells.len()).map(|index| self.cell(index))
    }

    /// The number of cells up to the last that holds something.
    pub fn width(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The row for a message.
    pub fn quoted(&self) -> String {
        super::quoted(&self.cells().take(self.width()).collect::<Vec<_>>().join(&b", "[..]))
    }
}

/// Reads rows one at a time. Lines without quotes are split directly, and a CSV parser gets the others.
pub struct Rows<R> {
    input: R,
    separator: u8,
    newline: u8,
    lines_read: u32,
    parser: csv_core::Reader,
}

impl<R: BufRead> Rows<R> {
    /// `sample` is the start of the input, which shows its separator and line ending.
    pub fn new(input: R, sample: &[u8]) -> Self {
        let separator = detect_separator(sample);
        let newline = if !sample.contains(&b'\n') && sample.contains(&b'\r') { b'\r' } else { b'\n' };
        let parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { input, separator, newline, lines_read: 0, parser }
    }

    pub fn separator(&self) -> u8 {
        self.separator
    }

    /// Fills `row` with the next row that is not blank. False at the end of the input.
    pub fn read(&mut self, row: &mut Row) -> io::Result<bool> {
        loop {
            row.text.clear();
            if !self.append_line(&mut row.text)? {
                return Ok(false);
            }
            row.line = self.lines_read;
            if !self.split_plain(row) {
                self.split_quoted(row)?;
            }
            if row.width() > 0 {
                return Ok(true);
            }
        }
    }

    /// Offers the buffered text to `take`, with its first line's number, for as long as that takes a line
    /// and returns its length.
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
        self.lines_read = self.lines_read.saturating_add(1);
        let read = self.input.by_ref().take(MAX_ROW_BYTES).read_until(self.newline, text)?;
        if text.len() as u64 >= MAX_ROW_BYTES {
            let line = self.lines_read;
            return Err(io::Error::other(format!(
                "row {line} is longer than 1 MiB, or a quote is not closed"
            )));
        }
        Ok(read > 0)
    }

    /// False if the line has a quote.
    fn split_plain(&self, row: &mut Row) -> bool {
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

    fn split_quoted(&mut self, row: &mut Row) -> io::Result<()> {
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
