//! Presents a Parquet file as CSV, so that one reader finds the columns and checks the rows of both.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;

pub struct AsCsv {
    rows: RowIter<'static>,
    /// For each column, how it holds times, if it does.
    clocks: Vec<Option<Clock>>,
    pending: VecDeque<u8>,
    pub timezone: Option<String>,
}

#[derive(Clone, Copy)]
struct Clock {
    ticks_per_millisecond: i64,
    utc: bool,
}

impl AsCsv {
    pub fn open(chunks: impl ChunkReader + 'static) -> Result<Self> {
        let file = SerializedFileReader::new(chunks)?;
        let timezone = pandas_timezone(file.metadata().file_metadata());
        let schema = file.metadata().file_metadata().schema();
        let columns: Vec<_> =
            schema.get_fields().iter().filter(|column| is_scalar(column)).cloned().collect();
        let names: Vec<String> = columns.iter().map(|column| quote(column.name())).collect();
        let clocks = columns.iter().map(|column| clock(column)).collect();
        let projection = Type::group_type_builder(schema.name()).with_fields(columns).build()?;
        let rows = RowIter::from_file_into(Box::new(file)).project(Some(projection))?;
        Ok(Self { rows, clocks, pending: (names.join(",") + "\n").into_bytes().into(), timezone })
    }

    fn write_row(&mut self) -> io::Result<()> {
        let Some(row) = self.rows.next().transpose()? else { return Ok(()) };
        let out = &mut self.pending;
        for (index, ((_, field), clock)) in row.get_column_iter().zip(&self.clocks).enumerate() {
            out.extend((index > 0).then_some(b','));
            match (field, clock) {
                (
                    Field::Long(ticks) | Field::TimestampMillis(ticks) | Field::TimestampMicros(ticks),
                    Some(clock),
                ) => {
                    let time = Timestamp::from_millisecond(ticks / clock.ticks_per_millisecond);
                    let text = time.map_or_else(|_| format!("{ticks}?"), |time| time.to_string());
                    out.write_all(if clock.utc { &text } else { text.trim_end_matches('Z') }.as_bytes())
                }
                (Field::TimestampMillis(time) | Field::TimestampMicros(time), None) => write!(out, "{time}"),
                (Field::Date(days), _) => match Timestamp::from_second(i64::from(*days) * 86_400) {
                    Ok(midnight) => write!(out, "{}", midnight.strftime("%Y-%m-%d")),
                    Err(_) => write!(out, "{days}?"),
                },
                (Field::Null | Field::Bytes(_), _) => Ok(()),
                (Field::Str(text), _) => out.write_all(quote(text).as_bytes()),
                (Field::Float(number), _) => write!(out, "{number}"),
                (Field::Double(number), _) => write!(out, "{number}"),
                (other, _) => write!(out, "{other}"),
            }?;
        }
        writeln!(out)
    }
}

impl Read for AsCsv {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending.is_empty() {
            self.write_row()?;
        }
        self.pending.read(buffer)
    }
}

/// Parquet holds times in UTC, and pandas notes their zone beside them.
fn pandas_timezone(file: &FileMetaData) -> Option<String> {
    let notes = file.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    let notes: serde_json::Value = serde_json::from_str(notes.value.as_ref()?).ok()?;
    let zone = notes["columns"].as_array()?.iter().find_map(|column| column["metadata"]["timezone"].as_str());
    zone.map(str::to_owned)
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

fn is_scalar(column: &Type) -> bool {
    let info = column.get_basic_info();
    column.is_primitive()
        && info.repetition() != Repetition::REPEATED
        && info.converted_type() != ConvertedType::INTERVAL
}

fn clock(column: &Type) -> Option<Clock> {
    let Some(LogicalType::Timestamp(timestamp)) = column.get_basic_info().logical_type_ref() else {
        return None;
    };
    let ticks_per_millisecond = match timestamp.unit {
        TimeUnit::MILLIS => 1,
        TimeUnit::MICROS => 1000,
        TimeUnit::NANOS => 1_000_000,
    };
    Some(Clock { ticks_per_millisecond, utc: timestamp.is_adjusted_to_u_t_c })
}
