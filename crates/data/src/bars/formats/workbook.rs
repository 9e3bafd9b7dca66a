//! Reads the sheets of an Excel workbook.

use std::fmt::Display;
use std::io::{self, Cursor, Read, Seek};

use calamine::{Data, Reader, Xls, Xlsx, XlsxError};
use pineforge_base::error::Result;

use super::{DAMAGED, catch_panic};
use crate::bars::rows::CellRow;
use crate::bars::table_reader::read_rows;
use crate::bars::{BarTable, Dialect, io_error, quoted, unreadable};

/// A sheet's name, and its rows that are not blank.
pub type Worksheet = (String, Vec<CellRow>);

#[derive(Clone, Copy)]
pub struct WorkbookLimits {
    pub unpacked_mebibytes: u64,
    pub cells: usize,
}

/// These limits allow a full sheet of a million bars.
const BAR_FILE_LIMITS: WorkbookLimits = WorkbookLimits { unpacked_mebibytes: 1024, cells: 20_000_000 };

/// Reads the one sheet that holds bars.
pub(in crate::bars) fn read(mut stream: impl Read + Seek, dialect: &Dialect) -> Result<BarTable> {
    let mut bytes = Vec::new();
    stream.rewind().and_then(|()| stream.read_to_end(&mut bytes)).map_err(io_error)?;
    let (mut tables, mut errors) = (Vec::new(), Vec::new());
    for (name, rows) in sheets(&bytes, BAR_FILE_LIMITS).map_err(io_error)? {
        let (name, size) = (quoted(name.as_bytes()), rows.len());
        match read_rows(rows.into_iter().map(Ok), dialect) {
            Ok(table) => tables.push((name, table)),
            // A sheet of bars with a bad row is an error, even if another sheet can be read.
            Err(error) if error.args.iter().any(|(_, reason)| reason == "value") => {
                return Err(error.during(name));
            }
            Err(error) => errors.push((size, error.during(name))),
        }
    }
    if tables.iter().any(|(_, table)| !table.single_value) {
        tables.retain(|(_, table)| !table.single_value);
    }
    match (tables.pop(), tables.pop()) {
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

pub fn sheets(bytes: &[u8], limits: WorkbookLimits) -> Result<Vec<Worksheet>, String> {
    catch_panic(|| read_sheets(bytes, limits)).ok_or(DAMAGED)?
}

fn read_sheets(bytes: &[u8], limits: WorkbookLimits) -> Result<Vec<Worksheet>, String> {
    let (mut sheets, mut cells_left) = (Vec::new(), limits.cells);
    let mut add = |rows: &mut Vec<CellRow>, (row, column): (u32, u32), value: &Data| {
        let (line, text) = (row.saturating_add(1), text_of(value));
        if !text.is_empty() {
            let mut row = rows.pop_if(|last| last.line == line).unwrap_or_else(|| CellRow::of(line, [""; 0]));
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
        let mut workbook = Xls::new(Cursor::new(bytes)).map_err(|error| damaged_message("XLS", error))?;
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
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(|error| damaged_message("XLSX", error))?;
    for name in workbook.sheet_names() {
        // Cells are read one at a time, since a range would allocate every cell up to a stray one far away.
        let mut reader = match workbook.worksheet_cells_reader(&name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            other => other.map_err(|error| damaged_message("XLSX", error))?,
        };
        let mut rows = Vec::new();
        while let Some(cell) = reader.next_cell().map_err(|error| damaged_message("XLSX", error))? {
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
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged_message("XLSX", error))?;
    let mut left = mebibytes << 20;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| damaged_message("XLSX", error))?;
        let size = io::copy(&mut part.take(left + 1), &mut io::sink())
            .map_err(|error| damaged_message("XLSX", error))?;
        left = left
            .checked_sub(size)
            .ok_or_else(|| format!("the workbook unpacks to more than {mebibytes} MiB"))?;
    }
    Ok(())
}

fn damaged_message(format: &str, error: impl Display) -> String {
    format!("it is not a readable {format} workbook: {error}")
}
