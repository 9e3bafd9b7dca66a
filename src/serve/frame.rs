//! Presents a DataFrame as CSV, so that the one reader of bars finds its columns and checks its rows.

use std::io::Write;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;

use super::table::{Column, Kind};
use super::{garbled, part};
use crate::bars::Labels;
use crate::error::Result;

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

/// Writes the cell of a row, or nothing if it is missing.
type Cells<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

impl Frame {
    pub fn to_csv(&self, parts: &[Bytes]) -> Result<Bytes> {
        let columns = self.columns.iter().zip(self.first_part..);
        let columns = columns.map(|(column, at)| self.cells(column.kind, part(parts, at)?));
        let (columns, mut csv) = (columns.collect::<Result<Vec<_>>>()?, Vec::new());
        if self.has_header {
            line(&mut csv, &self.columns, |column, csv| quote(&column.name, csv));
        }
        (0..self.rows).for_each(|row| line(&mut csv, &columns, |cells, csv| cells(row, csv)));
        Ok(csv.into())
    }

    fn cells<'a>(&self, kind: Kind, part: &'a [u8]) -> Result<Cells<'a>> {
        match kind {
            Kind::Float => self.fixed(part, |cell, csv| float(f64::from_le_bytes(cell), csv)),
            Kind::Single => self.fixed(part, |cell, csv| float(f32::from_le_bytes(cell), csv)),
            Kind::Int => self.fixed(part, |cell, csv| {
                csv.extend_from_slice(itoa::Buffer::new().format(i64::from_le_bytes(cell)).as_bytes());
            }),
            Kind::Bool => self.fixed(part, |[cell], csv| {
                csv.extend_from_slice([&b"false"[..], b"true"][usize::from(cell != 0)])
            }),
            Kind::Time => self.fixed(part, |cell, csv| time(i64::from_le_bytes(cell), "Z", csv)),
            Kind::WallTime => self.fixed(part, |cell, csv| time(i64::from_le_bytes(cell), "", csv)),
            Kind::Text => {
                let texts: Vec<Option<String>> = serde_json::from_slice(part).map_err(garbled)?;
                self.check(texts.len())?;
                Ok(Box::new(move |row, csv| texts[row].iter().for_each(|text| quote(text, csv))))
            }
        }
    }

    fn fixed<'a, const N: usize>(
        &self,
        part: &'a [u8],
        write: fn([u8; N], &mut Vec<u8>),
    ) -> Result<Cells<'a>> {
        let (cells, _) = part.as_chunks();
        self.check(cells.len())?;
        Ok(Box::new(move |row, csv| write(cells[row], csv)))
    }

    fn check(&self, cells: usize) -> Result<()> {
        if cells == self.rows { Ok(()) } else { Err(garbled("the columns differ in length")) }
    }
}

fn line<T>(csv: &mut Vec<u8>, items: &[T], write: impl Fn(&T, &mut Vec<u8>)) {
    for (at, item) in items.iter().enumerate() {
        csv.extend((at > 0).then_some(b','));
        write(item, csv);
    }
    csv.push(b'\n');
}

/// With the fewest digits that read back the same, and never an exponent.
fn float(number: impl zmij::Float + std::fmt::Display, csv: &mut Vec<u8>) {
    match zmij::Buffer::new().format(number) {
        "NaN" => {}
        text if text.contains('e') => _ = write!(csv, "{number}"),
        text => csv.extend_from_slice(text.as_bytes()),
    }
}

fn time(milliseconds: i64, zone: &str, csv: &mut Vec<u8>) {
    _ = match Timestamp::from_millisecond(milliseconds) {
        Ok(time) => write!(csv, "{}{zone}", jiff::tz::Offset::UTC.to_datetime(time)),
        Err(_) => write!(csv, "NaT"),
    };
}

/// Line breaks become spaces, so that rows keep their numbers.
fn quote(text: &str, csv: &mut Vec<u8>) {
    _ = write!(csv, "\"{}\"", text.replace('"', "\"\"").replace(['\r', '\n'], " "));
}
