//! Reads a CSV file or the sheets of a workbook as rows of text.

use pineforge_base::error::Result;
use pineforge_base::files;
use pineforge_data::bars::formats::workbook::{self, WorkbookLimits};
use pineforge_data::bars::rows::{self, DelimitedReader};

use super::unreadable;

const MAX_ROWS: usize = 400_000;
const MAX_COLUMNS: usize = 256;
const LIMITS: WorkbookLimits = WorkbookLimits { unpacked_mebibytes: 128, cells: 8_000_000 };

#[derive(Default)]
pub struct ExportSheet {
    /// The sheet's name, which is empty for a CSV file.
    pub name: String,
    /// The rows that are not blank.
    pub rows: Vec<SheetRow>,
}

pub struct SheetRow {
    /// The row's number in the file, from 1.
    pub line: u32,
    pub cells: Vec<String>,
}

impl SheetRow {
    /// Returns a cell's text, which is empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// Returns the name of the file's format, and its sheets.
pub fn read(bytes: &[u8]) -> Result<(&'static str, Vec<ExportSheet>)> {
    // These are the signatures of a ZIP file (XLSX) and of an OLE compound file (XLS).
    if !matches!(bytes, [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]) {
        return Ok(("csv", vec![read_csv(bytes)?]));
    }
    let sheet = |(name, rows): workbook::Worksheet| {
        let mut sheet = ExportSheet { name, rows: Vec::new() };
        rows.iter().try_for_each(|row| sheet.push(row)).map(|()| sheet)
    };
    Ok((
        "xlsx",
        workbook::sheets(bytes, LIMITS).map_err(unreadable)?.into_iter().map(sheet).collect::<Result<_>>()?,
    ))
}

fn read_csv(bytes: &[u8]) -> Result<ExportSheet> {
    let text = files::decode(bytes).map_err(|why| unreadable(why).hint(files::SAVE_AS_UTF_8))?;
    let mut reader = DelimitedReader::new(text.as_bytes(), text.as_bytes());
    let (mut sheet, mut row, mut cells_read) = (ExportSheet::default(), rows::CellRow::default(), 0);
    while reader.read(&mut row).map_err(|error| unreadable(error.to_string()))? {
        cells_read += row.width();
        if cells_read > LIMITS.cells {
            return Err(unreadable(format!("it has more than {} cells", LIMITS.cells)));
        }
        sheet.push(&row)?;
    }
    Ok(sheet)
}

impl ExportSheet {
    fn push(&mut self, row: &rows::CellRow) -> Result<()> {
        if self.rows.len() >= MAX_ROWS || row.width() > MAX_COLUMNS {
            return Err(unreadable(format!("it has more than {MAX_ROWS} rows or {MAX_COLUMNS} columns")));
        }
        let cells = row.cells().take(row.width()).map(|cell| String::from_utf8_lossy(cell).trim().to_owned());
        self.rows.push(SheetRow { line: row.line, cells: cells.collect() });
        Ok(())
    }
}
