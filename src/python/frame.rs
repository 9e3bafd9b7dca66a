//! A DataFrame, as Python sends it.

use bytes::Bytes;
use pineforge_base::error::Result;
use pineforge_data::bars::Labels;
use pineforge_data::bars::formats::columns::{ColumnData, FrameColumns, TimeKind, widen_f32};
use serde::Deserialize;

use super::table::{Column, Kind};
use super::{garbled, part};

#[derive(Deserialize)]
pub struct Frame {
    /// What messages call it.
    pub name: String,
    pub labels: Labels,
    rows: usize,
    /// False if the columns are only numbered.
    has_header: bool,
    columns: Vec<Column>,
    /// The part of the message that holds the first column. The others follow it.
    first_part: usize,
}

impl Frame {
    pub fn columns(&self, parts: &[Bytes]) -> Result<FrameColumns> {
        let columns = self.columns.iter().zip(self.first_part..);
        let cells =
            columns.map(|(column, at)| self.cells(column.kind, part(parts, at)?)).collect::<Result<_>>()?;
        let names = self.has_header.then(|| self.columns.iter().map(|column| column.name.clone()).collect());
        Ok(FrameColumns { names, cells })
    }

    fn cells(&self, kind: Kind, part: &[u8]) -> Result<ColumnData> {
        Ok(match kind {
            Kind::Float => ColumnData::Numbers(self.fixed(part, f64::from_le_bytes)?),
            Kind::Single => {
                ColumnData::Numbers(self.fixed(part, |cell| widen_f32(f32::from_le_bytes(cell)))?)
            }
            Kind::Int => ColumnData::Integers(self.fixed(part, i64::from_le_bytes)?),
            Kind::Bool => ColumnData::Other,
            Kind::Time => ColumnData::Times(self.fixed(part, i64::from_le_bytes)?, TimeKind::Instant),
            Kind::WallTime => ColumnData::Times(self.fixed(part, i64::from_le_bytes)?, TimeKind::Wall),
            Kind::Text => {
                let texts: Vec<Option<String>> = serde_json::from_slice(part).map_err(garbled)?;
                ColumnData::Texts(
                    self.checked(texts.into_iter().map(|text| text.unwrap_or_default().into()).collect())?,
                )
            }
        })
    }

    fn fixed<const N: usize, T>(&self, part: &[u8], read: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
        self.checked(part.as_chunks().0.iter().copied().map(read).collect())
    }

    fn checked<T>(&self, cells: Vec<T>) -> Result<Vec<T>> {
        if cells.len() == self.rows { Ok(cells) } else { Err(garbled("the columns differ in length")) }
    }
}
