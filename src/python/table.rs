//! Columns, laid out so that numpy takes them as they are. They travel in both directions.

use bytes::Bytes;
use pineforge_base::columns::{float_bytes, int_bytes};
use pineforge_base::error::Result;
use pineforge_runtime::market::{Calendar, Instrument};
use pineforge_runtime::time::civil::DAY;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::WireMessage;
use super::protocol_error;

/// How a column's part holds its cells. Numbers are little-endian.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnKind {
    Float,
    /// A float in single precision.
    Single,
    Int,
    Bool,
    /// Unix milliseconds.
    Time,
    /// Milliseconds since 1970 on a clock of unknown zone.
    WallTime,
    /// A JSON list of strings and nulls.
    Text,
}

#[derive(Serialize, Deserialize)]
pub struct ColumnHeader {
    pub name: String,
    pub kind: ColumnKind,
}

#[derive(Default)]
pub struct ReplyTable {
    columns: Vec<ColumnHeader>,
    parts: Vec<Bytes>,
}

impl ReplyTable {
    /// A table whose first columns are the `time` and the trading `day` of each bar.
    pub fn by_bar(instrument: &Instrument, times: &[i64]) -> Result<Self> {
        let (mut table, calendar) = (Self::default(), Calendar::new(instrument).map_err(protocol_error)?);
        table.times("time", times.iter().copied());
        table.wall_times("day", times.iter().map(|&time| calendar.trading_day(time) * DAY));
        Ok(table)
    }

    /// An undefined cell becomes NaN.
    pub fn floats(&mut self, name: &str, cells: impl Iterator<Item = Option<f64>>) {
        self.add(name, ColumnKind::Float, float_bytes(&mut { cells }));
    }

    pub fn ints(&mut self, name: &str, cells: impl Iterator<Item = i64>) {
        self.add(name, ColumnKind::Int, int_bytes(&mut { cells }));
    }

    pub fn times(&mut self, name: &str, cells: impl Iterator<Item = i64>) {
        self.add(name, ColumnKind::Time, int_bytes(&mut { cells }));
    }

    fn wall_times(&mut self, name: &str, cells: impl Iterator<Item = i64>) {
        self.add(name, ColumnKind::WallTime, int_bytes(&mut { cells }));
    }

    pub fn bools(&mut self, name: &str, cells: impl Iterator<Item = bool>) {
        self.add(name, ColumnKind::Bool, cells.map(u8::from).collect());
    }

    pub fn texts(&mut self, name: &str, cells: impl Iterator<Item = impl Into<Value>>) {
        self.add(name, ColumnKind::Text, cells.collect::<Value>().to_string().into());
    }

    fn add(&mut self, name: &str, kind: ColumnKind, cells: Vec<u8>) {
        self.columns.push(ColumnHeader { name: name.into(), kind });
        self.parts.push(cells.into());
    }

    /// The reply that carries the table. `header` must be an object, and gains the key `columns`.
    pub fn into_message(self, mut header: Value) -> WireMessage {
        header["columns"] = json!(self.columns);
        self.parts.into_iter().fold(WireMessage::new(&header), WireMessage::with)
    }
}
