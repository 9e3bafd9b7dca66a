//! Finds and reads the columns that a user asks for besides the prices, such as a model's signal.

use pineforge_base::error::Result;

use super::cells::{DecimalMark, is_missing};
use super::rows::CellRow;
use super::{quoted, unreadable};

#[derive(Clone)]
pub struct ExtraColumn {
    pub name: String,
    pub position: usize,
}

impl ExtraColumn {
    /// The one cell of `header` that is exactly `name`.
    pub fn find(name: &str, header: Option<&CellRow>) -> Result<Self> {
        let cells = header.into_iter().flat_map(CellRow::cells).enumerate();
        let positions: Vec<_> =
            cells.filter(|(_, cell)| *cell == name.as_bytes()).map(|(at, _)| at).collect();
        let fault = match (&positions[..], header) {
            (&[position], _) => return Ok(Self { name: name.into(), position }),
            ([], Some(header)) => format!("the header {} has no column `{name}`", header.quoted()),
            ([], None) => format!("there is no header, so no column is called `{name}`"),
            _ => format!("several columns are called `{name}`"),
        };
        Err(unreadable("columns", fault))
    }

    /// The column's value in `row`. True is 1, false is 0, and an empty cell is NaN.
    pub fn read(&self, row: &CellRow, decimal: DecimalMark) -> Result<f64, String> {
        let cell = row.cell(self.position);
        match decimal.parse(cell) {
            Some(number) => Ok(number),
            None if cell.eq_ignore_ascii_case(b"true") => Ok(1.0),
            None if cell.eq_ignore_ascii_case(b"false") => Ok(0.0),
            None if is_missing(cell) => Ok(f64::NAN),
            None => Err(format!("{} in the column `{}` is not a number", quoted(cell), self.name)),
        }
    }
}
