//! Feather files, which are Arrow's file format and freqtrade's default.

use std::io::{Read, Seek};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, types};
use arrow_ipc::reader::FileReader;
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use pineforge_base::error::Result;

use super::columns::{self, Cells, MISSING, TimeKind, decimal, widen};
use super::pandas::PandasNotes;
use super::{DAMAGED, guarded};
use crate::bars::cells::DAY;
use crate::bars::{Dialect, Table, io_error};

pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

pub fn read(source: &mut dyn Source, dialect: &Dialect) -> Result<Table> {
    guarded(|| {
        let file = FileReader::try_new(source, None).map_err(io_error)?;
        let schema = file.schema();
        let notes = PandasNotes::parse(schema.metadata().get("pandas"));
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let convert = |batch: RecordBatch| {
            let columns = names.iter().zip(batch.columns());
            columns.map(|(name, column)| notes.apply(name, cells(column))).collect::<Result<Vec<_>>>()
        };
        let mut table =
            columns::read(Some(&names), file.map(|batch| convert(batch.map_err(io_error)?)), dialect)?;
        table.labels.timezone = schema.fields().iter().find_map(|field| match field.data_type() {
            DataType::Timestamp(_, zone) => zone.as_deref().map(str::to_owned),
            _ => None,
        });
        Ok(table)
    })
    .ok_or_else(|| io_error(DAMAGED))?
}

fn cells(column: &dyn Array) -> Cells {
    use DataType as Type;
    let texts = |cells: &mut dyn Iterator<Item = Option<&str>>| {
        Cells::Texts(cells.map(|cell| Bytes::copy_from_slice(cell.unwrap_or_default().as_bytes())).collect())
    };
    match column.data_type() {
        Type::Float64 => Cells::Numbers(values::<types::Float64Type, _>(column, f64::NAN, |cell| cell)),
        Type::Float32 => Cells::Numbers(values::<types::Float32Type, _>(column, f64::NAN, widen)),
        &Type::Decimal128(_, scale) => {
            Cells::Numbers(values::<types::Decimal128Type, _>(column, f64::NAN, |cell| {
                decimal(cell, scale.into())
            }))
        }
        Type::Int64 => Cells::Integers(whole::<types::Int64Type>(column, 1, 1)),
        Type::Int32 => Cells::Integers(whole::<types::Int32Type>(column, 1, 1)),
        Type::Int16 => Cells::Integers(whole::<types::Int16Type>(column, 1, 1)),
        Type::UInt32 => Cells::Integers(whole::<types::UInt32Type>(column, 1, 1)),
        Type::UInt64 => Cells::Integers(values::<types::UInt64Type, _>(column, MISSING, u64::cast_signed)),
        Type::Timestamp(unit, zone) => {
            let times = match unit {
                TimeUnit::Second => whole::<types::TimestampSecondType>(column, 1000, 1),
                TimeUnit::Millisecond => whole::<types::TimestampMillisecondType>(column, 1, 1),
                TimeUnit::Microsecond => whole::<types::TimestampMicrosecondType>(column, 1, 1000),
                TimeUnit::Nanosecond => whole::<types::TimestampNanosecondType>(column, 1, 1_000_000),
            };
            Cells::Times(times, if zone.is_some() { TimeKind::Instant } else { TimeKind::Wall })
        }
        Type::Date32 => Cells::Times(whole::<types::Date32Type>(column, DAY, 1), TimeKind::Date),
        Type::Time64(TimeUnit::Microsecond) => {
            Cells::Times(whole::<types::Time64MicrosecondType>(column, 1, 1000), TimeKind::OfDay)
        }
        Type::Time64(_) => {
            Cells::Times(whole::<types::Time64NanosecondType>(column, 1, 1_000_000), TimeKind::OfDay)
        }
        Type::Utf8 => texts(&mut column.as_string::<i32>().iter()),
        Type::LargeUtf8 => texts(&mut column.as_string::<i64>().iter()),
        Type::Utf8View => texts(&mut column.as_string_view().iter()),
        _ => Cells::Other,
    }
}

fn whole<T: ArrowPrimitiveType<Native: Into<i64>>>(column: &dyn Array, times: i64, over: i64) -> Vec<i64> {
    values::<T, _>(column, MISSING, |cell| cell.into().saturating_mul(times).div_euclid(over))
}

fn values<T: ArrowPrimitiveType, Cell: Copy>(
    column: &dyn Array,
    missing: Cell,
    convert: impl Fn(T::Native) -> Cell,
) -> Vec<Cell> {
    column.as_primitive::<T>().iter().map(|cell| cell.map_or(missing, &convert)).collect()
}
