//! The sheets of an Excel workbook.

use std::fmt::Display;
use std::io::{self, Cursor, Read, Seek};

use calamine::{Data, Reader, Xls, Xlsx, XlsxError};
use pineforge_base::error::Result;

use super::{DAMAGED, guarded};
use crate::bars::reader::read_rows;
use crate::bars::rows::Row;
use crate::bars::{Dialect, Table, io_error, quoted, unreadable};

/// A sheet's name, and its rows that are not blank.
pub type Sheet = (String, Vec<Row>);

#[derive(Clone, Copy)]
pub struct Limits {
    pub unpacked_mebibytes: u64,
    pub cells: usize,
}

/// Enough for a full sheet of a million bars.
const OF_BARS: Limits = Limits { unpacked_mebibytes: 1024, cells: 20_000_000 };

/// Reads the one sheet that holds bars.
pub(in crate::bars) fn read(mut stream: impl Read + Seek, dialect: &Dialect) -> Result<Table> {
    let mut bytes = Vec::new();
    stream.rewind().and_then(|()| stream.read_to_end(&mut bytes)).map_err(io_error)?;
    let (mut found, mut errors) = (Vec::new(), Vec::new());
    for (name, rows) in sheets(&bytes, OF_BARS).map_err(io_error)? {
        let (name, size) = (quoted(name.as_bytes()), rows.len());
        match read_rows(rows.into_iter().map(Ok), dialect) {
            Ok(table) => found.push((name, table)),
            // A sheet of bars with a faulty row must not be passed over for another.
            Err(error) if error.args.iter().any(|(_, reason)| reason == "value") => {
                return Err(error.during(name));
            }
            Err(error) => errors.push((size, error.during(name))),
        }
    }
    if found.iter().any(|(_, table)| !table.single_value) {
        found.retain(|(_, table)| !table.single_value);
    }
    match (found.pop(), found.pop()) {
        (Some((_, table)), None) => Ok(table),
        (Some((last, _)), Some((other, _))) => {
            let message = format!("the sheets {other} and {last} both hold bars");
            Err(unreadable("columns", message).hint("save the one to use by itself"))
        }
        (None, _) => {
            let of_largest = errors.into_iter().max_by_key(|&(size, _)| size);
            Err(of_largest
                .map_or_else(|| unreadable("empty", "the workbook has no sheet"), |(_, error)| error))
        }
    }
}

pub fn sheets(bytes: &[u8], limits: Limits) -> Result<Vec<Sheet>, String> {
    guarded(|| read_sheets(bytes, limits)).ok_or(DAMAGED)?
}

fn read_sheets(bytes: &[u8], limits: Limits) -> Result<Vec<Sheet>, String> {
    let (mut sheets, mut cells_left) = (Vec::new(), limits.cells);
    let mut add = |rows: &mut Vec<Row>, (row, column): (u32, u32), value: &Data| {
        let (line, text) = (row.saturating_add(1), text_of(value));
        if !text.is_empty() {
            let mut row = rows.pop_if(|last| last.line == line).unwrap_or_else(|| Row::of(line, [""; 0]));
            let blanks =
                (column as usize).checked_sub(row.cells().len()).ok_or("its cells are out of order")?;
            let too_many = || format!("it has more than {} cells", limits.cells);
            cells_left = cells_left.checked_sub(blanks + 1).ok_or_else(too_many)?;
            std::iter::repeat_n("", blanks).chain([text.as_str()]).for_each(|cell| row.push(cell));
            rows.push(row);
        }
        Ok::<_, String>(())
    };
    if !bytes.starts_with(b"PK") {
        let mut workbook = Xls::new(Cursor::new(bytes)).map_err(|error| damaged("XLS", error))?;
        for (name, range) in workbook.worksheets() {
            let ((top, left), mut rows) = (range.start().unwrap_or_default(), Vec::new());
            let mut cells = range.used_cells();
            cells.try_for_each(|(row, column, value)| {
                add(&mut rows, (top + row as u32, left + column as u32), value)
            })?;
            sheets.push((name, rows));
        }
        return Ok(sheets);
    }
    check_unpacked_size(bytes, limits.unpacked_mebibytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(|error| damaged("XLSX", error))?;
    for name in workbook.sheet_names() {
        // Cell by cell, since a range would fill memory up to a stray cell in the far corner.
        let mut reader = match workbook.worksheet_cells_reader(&name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            other => other.map_err(|error| damaged("XLSX", error))?,
        };
        let mut rows = Vec::new();
        while let Some(cell) = reader.next_cell().map_err(|error| damaged("XLSX", error))? {
            add(&mut rows, cell.get_position(), &cell.get_value().clone().into())?;
        }
        sheets.push((name, rows));
    }
    Ok(sheets)
}

fn text_of(value: &Data) -> String {
    let Data::DateTime(serial) = value else { return value.to_string().trim().into() };
    let (year, month, day, hour, minute, second, milli) = serial.to_ymd_hms_milli();
    let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
    if serial.as_f64() < 1.0 { clock } else { format!("{year}-{month:02}-{day:02} {clock}") }
}

/// Unpacks every part to count its bytes, since the sizes that an archive declares may be false.
fn check_unpacked_size(bytes: &[u8], mebibytes: u64) -> Result<(), String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged("XLSX", error))?;
    let mut left = mebibytes << 20;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| damaged("XLSX", error))?;
        let size =
            io::copy(&mut part.take(left + 1), &mut io::sink()).map_err(|error| damaged("XLSX", error))?;
        left = left
            .checked_sub(size)
            .ok_or_else(|| format!("the workbook unpacks to more than {mebibytes} MiB"))?;
    }
    Ok(())
}

fn damaged(format: &str, error: impl Display) -> String {
    format!("it is not a readable {format} workbook: {error}")
}
