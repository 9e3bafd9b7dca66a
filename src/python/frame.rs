//! A DataFrame, as Python sends it.

use bytes::Bytes;
use pineforge_base::error::Result;
use pineforge_data::bars::Labels;
use pineforge_data::bars::formats::columns::{
    ColumnData, FrameColumns, TimeKind, read_f32s, read_f64s, read_i64s,
};
use serde::Deserialize;

use super::table::{ColumnHeader, ColumnKind};
use super::{part, protocol_error};

#[derive(Deserialize)]
pub struct EncodedFrame {
    /// The frame's name in error messages.
    pub name: String,
    pub labels: Labels,
    rows: usize,
    /// False if the columns are only numbered.
    has_header: bool,
    columns: Vec<ColumnHeader>,
    /// The part of the message that holds the first column. The others follow it.
    first_part: usize,
}

impl EncodedFrame {
    pub fn columns(&self, parts: &[Bytes]) -> Result<FrameColumns> {
        let columns = self.columns.iter().zip(self.first_part..);
        let cells =
            columns.map(|(column, at)| self.cells(column.kind, part(parts, at)?)).collect::<Result<_>>()?;
        let names = self.has_header.then(|| self.columns.iter().map(|column| column.name.clone()).collect());
        Ok(FrameColumns { names, cells })
    }

    fn cells(&self, kind: ColumnKind, part: &[u8]) -> Result<ColumnData> {
        Ok(match kind {
            ColumnKind::Float => ColumnData::Numbers(self.check_length(read_f64s(part))?),
            ColumnKind::Single => ColumnData::Numbers(self.check_length(read_f32s(part))?),
            ColumnKind::Int => ColumnData::Integers(self.check_length(read_i64s(part))?),
            ColumnKind::Bool => ColumnData::Texts(self.check_length(
                part.iter().map(|&cell| if cell == 0 { "false".into() } else { "true".into() }).collect(),
            )?),
            ColumnKind::Time => ColumnData::Times(self.check_length(read_i64s(part))?, TimeKind::Instant),
            ColumnKind::WallTime => ColumnData::Times(self.check_length(read_i64s(part))?, TimeKind::Wall),
            ColumnKind::Text => {
                let texts: Vec<Option<String>> = serde_json::from_slice(part).map_err(protocol_error)?;
                ColumnData::Texts(
                    self.check_length(
                        texts.into_iter().map(|text| text.unwrap_or_default().into()).collect(),
                    )?,
                )
            }
        })
    }

    fn check_length<T>(&self, cells: Vec<T>) -> Result<Vec<T>> {
        if cells.len() == self.rows { Ok(cells) } else { Err(protocol_error("the columns differ in length")) }
    }
}
