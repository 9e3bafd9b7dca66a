//! Columns, laid out so that numpy takes them as they are. They travel in both directions.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::Message;

/// How a column's part holds its cells. Numbers are little-endian.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Float,
    /// In single precision.
    Single,
    Int,
    Bool,
    /// Unix milliseconds.
    Time,
    /// The same, by a clock of unknown zone.
    WallTime,
    /// A JSON list of strings and nulls.
    Text,
}

#[derive(Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Default)]
pub struct Table {
    columns: Vec<Column>,
    parts: Vec<Bytes>,
}

impl Table {
    /// An undefined cell becomes NaN.
    pub fn floats(&mut self, name: &str, cells: impl Iterator<Item = Option<f64>>) {
        self.add(name, Kind::Float, floats(cells));
    }

    pub fn ints(&mut self, name: &str, cells: impl Iterator<Item = i64>) {
        self.add(name, Kind::Int, ints(cells));
    }

    pub fn times(&mut self, name: &str, cells: impl Iterator<Item = i64>) {
        self.add(name, Kind::Time, ints(cells));
    }

    pub fn wall_times(&mut self, name: &str, cells: impl Iterator<Item = i64>) {
        self.add(name, Kind::WallTime, ints(cells));
    }

    pub fn bools(&mut self, name: &str, cells: impl Iterator<Item = bool>) {
        self.add(name, Kind::Bool, cells.map(u8::from).collect());
    }

    pub fn texts(&mut self, name: &str, cells: impl Iterator<Item = impl Into<Value>>) {
        self.add(name, Kind::Text, cells.collect::<Value>().to_string().into());
    }

    fn add(&mut self, name: &str, kind: Kind, cells: Vec<u8>) {
        self.columns.push(Column { name: name.into(), kind });
        self.parts.push(cells.into());
    }

    /// `header` is an object, to which the columns are added.
    pub fn into_message(self, mut header: Value) -> Message {
        header["columns"] = json!(self.columns);
        self.parts.into_iter().fold(Message::new(&header), Message::with)
    }
}

fn ints(cells: impl Iterator<Item = i64>) -> Vec<u8> {
    cells.map(i64::to_le_bytes).collect::<Vec<_>>().into_flattened()
}

pub fn floats(cells: impl Iterator<Item = Option<f64>>) -> Vec<u8> {
    let cells = cells.map(|cell| cell.filter(|number| number.is_finite()).unwrap_or(f64::NAN));
    cells.map(f64::to_le_bytes).collect::<Vec<_>>().into_flattened()
}
