//! A CSV file or the sheets of a workbook, as rows of text.

use pineforge_base::error::Result;
use pineforge_base::files;
use pineforge_data::bars::formats::workbook::{self, Limits};
use pineforge_data::bars::rows::{self, Rows};

use super::unreadable;

const MOST_ROWS: usize = 400_000;
const MOST_COLUMNS: usize = 256;
const LIMITS: Limits = Limits { unpacked_mebibytes: 128, cells: 8_000_000 };

#[derive(Default)]
pub struct Sheet {
    /// Empty for a CSV file.
    pub name: String,
    /// Without the blank ones.
    pub rows: Vec<Row>,
}

pub struct Row {
    /// From 1.
    pub line: u32,
    pub cells: Vec<String>,
}

impl Row {
    /// Empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The name of the format, and the sheets.
pub fn read(bytes: &[u8]) -> Result<(&'static str, Vec<Sheet>)> {
    if !matches!(bytes, [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]) {
        return Ok(("csv", vec![read_csv(bytes)?]));
    }
    let sheet = |(name, rows): workbook::Sheet| {
        let mut sheet = Sheet { name, rows: Vec::new() };
        rows.iter().try_for_each(|row| sheet.push(row)).map(|()| sheet)
    };
    Ok((
        "xlsx",
        workbook::sheets(bytes, LIMITS).map_err(unreadable)?.into_iter().map(sheet).collect::<Result<_>>()?,
    ))
}

fn read_csv(bytes: &[u8]) -> Result<Sheet> {
    let text = files::decode(bytes).map_err(|why| unreadable(why).hint(files::SAVE_AS_UTF_8))?;
    let mut reader = Rows::new(text.as_bytes(), text.as_bytes());
    let (mut sheet, mut row, mut cells_read) = (Sheet::default(), rows::Row::default(), 0);
    while reader.read(&mut row).map_err(|error| unreadable(error.to_string()))? {
        cells_read += row.width();
        if cells_read > LIMITS.cells {
            return Err(unreadable(format!("it has more than {} cells", LIMITS.cells)));
        }
        sheet.push(&row)?;
    }
    Ok(sheet)
}

impl Sheet {
    fn push(&mut self, row: &rows::Row) -> Result<()> {
        if self.rows.len() > MOST_ROWS || row.width() > MOST_COLUMNS {
            return Err(unreadable(format!("it has more than {MOST_ROWS} rows or {MOST_COLUMNS} columns")));
        }
        let cells = row.cells().take(row.width()).map(|cell| String::from_utf8_lossy(cell).trim().to_owned());
        self.rows.push(Row { line: row.line, cells: cells.collect() });
        Ok(())
    }
}
