//! Reads a text file, which holds delimited rows or JSON.

use std::io::{BufReader, Read};

use pineforge_base::error::Result;
use pineforge_base::files::{NOT_TEXT, SAVE_AS_UTF_8};

use super::json;
use super::plain::FastRowParser;
use crate::bars::reader::SAMPLE_ROWS;
use crate::bars::rows::{CellRow, DelimitedReader};
use crate::bars::table_reader::TableReader;
use crate::bars::{BarTable, Dialect, io_error, unreadable};

const SAMPLE_BYTES: u64 = 16 << 10;
/// The bytes of a very short row. They limit the room that a file of any given size can ask for.
const MIN_ROW_BYTES: usize = 24;

pub fn read(input: &mut dyn Read, dialect: &Dialect) -> Result<BarTable> {
    read_sized(input, 0, dialect)
}

/// Reads text of about `bytes` bytes. Knowing that saves copying the bars as their number grows.
pub fn read_sized(input: &mut dyn Read, bytes: u64, dialect: &Dialect) -> Result<BarTable> {
    let mut text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut start = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start).map_err(io_error)?;
    if start.contains(&0) {
        return Err(unreadable("io", format!("it is a binary file of no known format, or {NOT_TEXT}")));
    }
    if json::is_list(&start) {
        return json::read(&mut start.chain(text), dialect);
    }
    let mut rows = DelimitedReader::new(BufReader::with_capacity(64 << 10, start.chain(text)), &start);
    let (mut sample, mut row) = (Vec::new(), CellRow::default());
    let next = |rows: &mut DelimitedReader<_>, row: &mut CellRow| match rows.read(row).map_err(io_error)? {
        true if !row.is_utf8() => {
            Err(unreadable("io", format!("row {}: {NOT_TEXT}", row.line)).hint(SAVE_AS_UTF_8))
        }
        has_row => Ok(has_row),
    };
    while sample.len() < SAMPLE_ROWS && next(&mut rows, &mut row)? {
        sample.push(row.clone());
    }
    let mut reader = TableReader::new(&sample, rows.separator(), dialect)?;
    let row_bytes = start.len() / memchr::memchr_iter(b'\n', &start).count().max(1);
    // Later rows may be shorter, so an eighth is added.
    reader.reserve((bytes as usize / row_bytes.max(MIN_ROW_BYTES)) / 8 * 9);
    sample.iter().for_each(|row| reader.push(row));
    let fast_parser =
        reader.layout().and_then(|layout| FastRowParser::new(layout, rows.separator(), row.cells().len()));
    while reader.wants_more() && next(&mut rows, &mut row)? {
        reader.push(&row);
        if let Some(fast_parser) = &fast_parser {
            let take = |text: &[u8], line| {
                let reader = reader.bar_reader(|column| fast_parser.cell_at(text, column))?;
                let (bar, length) = fast_parser.read(text, reader)?;
                reader.push_valid(bar, line).then_some(length)
            };
            rows.take_lines(take).map_err(io_error)?;
        }
    }
    let layout = reader.layout().cloned();
    let mut table = reader.finish(dialect)?;
    (table.format.text, table.format.lines) = (layout.zip(Some(rows.separator())), rows.lines_read());
    Ok(table)
}
