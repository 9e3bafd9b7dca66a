//! Reads Feather files, which are Arrow's file format and freqtrade's default.

use std::io::{Read, Seek};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, types};
use arrow_ipc::reader::FileReader;
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use pineforge_base::error::Result;
use pineforge_runtime::time::civil::DAY;

use super::columns::{self, ColumnData, MISSING, TimeKind, decimal_to_f64, widen_f32};
use super::pandas::PandasMetadata;
use super::{DAMAGED, catch_panic};
use crate::bars::{BarTable, Dialect, io_error};

pub trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

pub fn read(source: &mut dyn ReadSeek, dialect: &Dialect) -> Result<BarTable> {
    catch_panic(|| {
        let file = FileReader::try_new(source, None).map_err(io_error)?;
        let schema = file.schema();
        let pandas = PandasMetadata::parse(schema.metadata().get("pandas"));
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let convert = |batch: RecordBatch| {
            let columns = names.iter().zip(batch.columns());
            columns
                .map(|(name, column)| pandas.convert_periods(name, convert_column(column)))
                .collect::<Result<Vec<_>>>()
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

fn convert_column(column: &dyn Array) -> ColumnData {
    use DataType as Type;
    let texts = |cells: &mut dyn Iterator<Item = Option<&str>>| {
        ColumnData::Texts(
            cells.map(|cell| Bytes::copy_from_slice(cell.unwrap_or_default().as_bytes())).collect(),
        )
    };
    match column.data_type() {
        Type::Float64 => ColumnData::Numbers(values::<types::Float64Type, _>(column, f64::NAN, |cell| cell)),
        Type::Float32 => ColumnData::Numbers(values::<types::Float32Type, _>(column, f64::NAN, widen_f32)),
        &Type::Decimal128(_, scale) => {
            ColumnData::Numbers(values::<types::Decimal128Type, _>(column, f64::NAN, |cell| {
                decimal_to_f64(cell, scale.into())
            }))
        }
        Type::Int64 => ColumnData::Integers(scaled_integers::<types::Int64Type>(column, 1, 1)),
        Type::Int32 => ColumnData::Integers(scaled_integers::<types::Int32Type>(column, 1, 1)),
        Type::Int16 => ColumnData::Integers(scaled_integers::<types::Int16Type>(column, 1, 1)),
        Type::Int8 => ColumnData::Integers(scaled_integers::<types::Int8Type>(column, 1, 1)),
        Type::Boolean => ColumnData::Integers(
            column.as_boolean().iter().map(|cell| cell.map_or(MISSING, i64::from)).collect(),
        ),
        Type::UInt8 => ColumnData::Integers(scaled_integers::<types::UInt8Type>(column, 1, 1)),
        Type::UInt16 => ColumnData::Integers(scaled_integers::<types::UInt16Type>(column, 1, 1)),
        Type::UInt32 => ColumnData::Integers(scaled_integers::<types::UInt32Type>(column, 1, 1)),
        Type::UInt64 => {
            ColumnData::Integers(values::<types::UInt64Type, _>(column, MISSING, u64::cast_signed))
        }
        Type::Timestamp(unit, zone) => {
            let times = match unit {
                TimeUnit::Second => scaled_integers::<types::TimestampSecondType>(column, 1000, 1),
                TimeUnit::Millisecond => scaled_integers::<types::TimestampMillisecondType>(column, 1, 1),
                TimeUnit::Microsecond => scaled_integers::<types::TimestampMicrosecondType>(column, 1, 1000),
                TimeUnit::Nanosecond => {
                    scaled_integers::<types::TimestampNanosecondType>(column, 1, 1_000_000)
                }
            };
            ColumnData::Times(times, if zone.is_some() { TimeKind::Instant } else { TimeKind::Wall })
        }
        Type::Date32 => {
            ColumnData::Times(scaled_integers::<types::Date32Type>(column, DAY, 1), TimeKind::Date)
        }
        Type::Time64(TimeUnit::Microsecond) => ColumnData::Times(
            scaled_integers::<types::Time64MicrosecondType>(column, 1, 1000),
            TimeKind::OfDay,
        ),
        Type::Time64(_) => ColumnData::Times(
            scaled_integers::<types::Time64NanosecondType>(column, 1, 1_000_000),
            TimeKind::OfDay,
        ),
        Type::Utf8 => texts(&mut column.as_string::<i32>().iter()),
        Type::LargeUtf8 => texts(&mut column.as_string::<i64>().iter()),
        Type::Utf8View => texts(&mut column.as_string_view().iter()),
        _ => ColumnData::Other,
    }
}

/// Reads a column of integers, each scaled by `multiplier / divisor`.
fn scaled_integers<T: ArrowPrimitiveType<Native: Into<i64>>>(
    column: &dyn Array,
    multiplier: i64,
    divisor: i64,
) -> Vec<i64> {
    values::<T, _>(column, MISSING, |cell| cell.into().saturating_mul(multiplier).div_euclid(divisor))
}

fn values<T: ArrowPrimitiveType, Cell: Copy>(
    column: &dyn Array,
    missing: Cell,
    convert: impl Fn(T::Native) -> Cell,
) -> Vec<Cell> {
    column.as_primitive::<T>().iter().map(|cell| cell.map_or(missing, &convert)).collect()
}
