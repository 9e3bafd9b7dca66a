//! Reads Parquet files, in batches of rows.

use std::iter;

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use pineforge_base::error::Result;
use pineforge_runtime::time::civil::DAY;

use super::columns::{self, ColumnData, MISSING, TimeKind, decimal_to_f64, widen_f32};
use super::pandas::PandasMetadata;
use super::{DAMAGED, catch_panic};
use crate::bars::{BarTable, Dialect, io_error};

const BATCH_ROWS: usize = 8192;

pub fn read(chunks: impl ChunkReader + 'static, dialect: &Dialect) -> Result<BarTable> {
    catch_panic(|| read_file(&SerializedFileReader::new(chunks).map_err(io_error)?, dialect))
        .ok_or_else(|| io_error(DAMAGED))?
}

fn read_file(file: &dyn FileReader, dialect: &Dialect) -> Result<BarTable> {
    let metadata = file.metadata().file_metadata();
    let pandas = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
    let pandas = PandasMetadata::parse(pandas.and_then(|entry| entry.value.as_ref()));
    let mut scalars: Vec<_> = metadata.schema_descr().columns().iter().enumerate().collect();
    scalars.retain(|(_, column)| column.max_rep_level() == 0 && column.path().parts().len() == 1);

    let (mut groups, mut readers, mut rows_left) = (0..file.num_row_groups(), Vec::new(), 0);
    let mut next_batch = || {
        while rows_left == 0 {
            let Some(group) = groups.next() else { return Ok(None) };
            let group = file.get_row_group(group).map_err(io_error)?;
            let opened = scalars.iter().map(|&(index, _)| group.get_column_reader(index).map_err(io_error));
            (readers, rows_left) =
                (opened.collect::<Result<_>>()?, group.metadata().num_rows().max(0) as usize);
        }
        let rows = rows_left.min(BATCH_ROWS);
        rows_left -= rows;
        let columns = readers.iter_mut().zip(&scalars);
        let batch = columns.map(|(reader, (_, column))| {
            pandas.convert_periods(column.name(), read_column(reader, column, rows)?)
        });
        batch.collect::<Result<Vec<_>>>().map(Some)
    };
    let names: Vec<_> = scalars.iter().map(|(_, column)| column.name().to_owned()).collect();
    let mut table = columns::read(Some(&names), iter::from_fn(|| next_batch().transpose()), dialect)?;
    table.labels.timezone = pandas.timezone();
    Ok(table)
}

fn read_column(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Result<ColumnData> {
    let (is_decimal, nullable) =
        (column.converted_type() == ConvertedType::DECIMAL, column.max_def_level() > 0);
    let from_bytes = |bytes: &[u8]| {
        // The digits are a big-endian integer in two's complement.
        let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
        decimal_to_f64(
            bytes.iter().fold(sign, |digits, &byte| digits << 8 | i128::from(byte)),
            column.type_scale(),
        )
    };
    let batch = BatchShape { rows, nullable };
    Ok(match reader {
        ColumnReader::DoubleColumnReader(reader) => {
            ColumnData::Numbers(batch.read(reader, f64::NAN, |cell| cell)?)
        }
        ColumnReader::FloatColumnReader(reader) => {
            ColumnData::Numbers(batch.read(reader, f64::NAN, widen_f32)?)
        }
        ColumnReader::Int64ColumnReader(reader) => {
            convert_integers(batch.read(reader, MISSING, |cell| cell)?, column)
        }
        ColumnReader::Int32ColumnReader(reader) if column.converted_type() == ConvertedType::UINT_32 => {
            ColumnData::Integers(batch.read(reader, MISSING, |cell| cell.cast_unsigned().into())?)
        }
        ColumnReader::Int32ColumnReader(reader) => {
            convert_integers(batch.read(reader, MISSING, i64::from)?, column)
        }
        ColumnReader::Int96ColumnReader(reader) => {
            ColumnData::Times(batch.read(reader, MISSING, |cell| cell.to_millis())?, TimeKind::Instant)
        }
        ColumnReader::ByteArrayColumnReader(reader) if is_decimal => {
            ColumnData::Numbers(batch.read(reader, f64::NAN, |cell| from_bytes(cell.data()))?)
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) if is_decimal => {
            ColumnData::Numbers(batch.read(reader, f64::NAN, |cell| from_bytes(cell.data()))?)
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            ColumnData::Texts(batch.read(reader, Bytes::new(), Bytes::from_owner)?)
        }
        ColumnReader::BoolColumnReader(reader) => {
            ColumnData::Integers(batch.read(reader, MISSING, i64::from)?)
        }
        ColumnReader::FixedLenByteArrayColumnReader(_) => ColumnData::Other,
    })
}

/// Converts stored integers to the times, decimals or plain integers that the column's type says they are.
fn convert_integers(mut cells: Vec<i64>, column: &ColumnDescriptor) -> ColumnData {
    let per_millisecond = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1,
        TimeUnit::MICROS => 1000,
        TimeUnit::NANOS => 1_000_000,
    };
    let (kind, ticks) = match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => (
            if time.is_adjusted_to_u_t_c { TimeKind::Instant } else { TimeKind::Wall },
            per_millisecond(&time.unit),
        ),
        (Some(LogicalType::Time(time)), _) => (TimeKind::OfDay, per_millisecond(&time.unit)),
        (_, ConvertedType::DATE) => (TimeKind::Date, 1),
        (_, ConvertedType::DECIMAL) => {
            let number = |cell: i64| {
                if cell == MISSING { f64::NAN } else { decimal_to_f64(cell.into(), column.type_scale()) }
            };
            return ColumnData::Numbers(cells.into_iter().map(number).collect());
        }
        _ => return ColumnData::Integers(cells),
    };
    for cell in cells.iter_mut().filter(|cell| **cell != MISSING) {
        *cell = if kind == TimeKind::Date { cell.saturating_mul(DAY) } else { cell.div_euclid(ticks) };
    }
    ColumnData::Times(cells, kind)
}

struct BatchShape {
    rows: usize,
    nullable: bool,
}

impl BatchShape {
    fn read<Stored: DataType, Cell: Clone>(
        &self,
        reader: &mut ColumnReaderImpl<Stored>,
        missing: Cell,
        convert: impl Fn(Stored::T) -> Cell,
    ) -> Result<Vec<Cell>> {
        let (mut levels, mut values) = (Vec::new(), Vec::with_capacity(self.rows));
        let read = reader.read_records(self.rows, self.nullable.then_some(&mut levels), None, &mut values);
        if read.map_err(io_error)?.0 < self.rows {
            return Err(io_error("a column ends before the others"));
        }
        // Parquet stores no value for a null. A definition level of 0 marks the row in which one belongs.
        let mut cells = values.into_iter().map(convert);
        if cells.len() == self.rows {
            return Ok(cells.collect());
        }
        let cell =
            |&level: &i16| if level > 0 { cells.next() } else { None }.unwrap_or_else(|| missing.clone());
        Ok(levels.iter().map(cell).collect())
    }
}
