//! Parquet files, some thousand rows at a time.

use std::iter;

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use pineforge_base::error::Result;

use super::columns::{self, Cells, MISSING, TimeKind, decimal, widen};
use super::pandas::PandasNotes;
use super::{DAMAGED, guarded};
use crate::bars::cells::DAY;
use crate::bars::{Dialect, Table, io_error};

const BATCH_ROWS: usize = 8192;

pub fn read(chunks: impl ChunkReader + 'static, dialect: &Dialect) -> Result<Table> {
    guarded(|| read_file(&SerializedFileReader::new(chunks).map_err(io_error)?, dialect))
        .ok_or_else(|| io_error(DAMAGED))?
}

fn read_file(file: &dyn FileReader, dialect: &Dialect) -> Result<Table> {
    let about = file.metadata().file_metadata();
    let notes = about.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
    let notes = PandasNotes::parse(notes.and_then(|entry| entry.value.as_ref()));
    let mut scalars: Vec<_> = about.schema_descr().columns().iter().enumerate().collect();
    scalars.retain(|(_, column)| column.max_rep_level() == 0 && column.path().parts().len() == 1);

    let (mut groups, mut readers, mut rows_left) = (0..file.num_row_groups(), Vec::new(), 0);
    let mut next_batch = || {
        while rows_left == 0 {
            let Some(group) = groups.next() else { return Ok(None) };
            let group = file.get_row_group(group).map_err(io_error)?;
            let opened = scalars.iter().map(|&(place, _)| group.get_column_reader(place).map_err(io_error));
            (readers, rows_left) =
                (opened.collect::<Result<_>>()?, group.metadata().num_rows().max(0) as usize);
        }
        let rows = rows_left.min(BATCH_ROWS);
        rows_left -= rows;
        let columns = readers.iter_mut().zip(&scalars);
        let batch =
            columns.map(|(reader, (_, column))| notes.apply(column.name(), cells(reader, column, rows)?));
        batch.collect::<Result<Vec<_>>>().map(Some)
    };
    let names: Vec<_> = scalars.iter().map(|(_, column)| column.name().to_owned()).collect();
    let mut table = columns::read(Some(&names), iter::from_fn(|| next_batch().transpose()), dialect)?;
    table.labels.timezone = notes.timezone();
    Ok(table)
}

fn cells(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Result<Cells> {
    let (is_decimal, nullable) =
        (column.converted_type() == ConvertedType::DECIMAL, column.max_def_level() > 0);
    let from_bytes = |bytes: &[u8]| {
        let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
        decimal(bytes.iter().fold(sign, |digits, &byte| digits << 8 | i128::from(byte)), column.type_scale())
    };
    let batch = Batch { rows, nullable };
    Ok(match reader {
        ColumnReader::DoubleColumnReader(reader) => {
            Cells::Numbers(batch.read(reader, f64::NAN, |cell| cell)?)
        }
        ColumnReader::FloatColumnReader(reader) => Cells::Numbers(batch.read(reader, f64::NAN, widen)?),
        ColumnReader::Int64ColumnReader(reader) => {
            whole_numbers(batch.read(reader, MISSING, |cell| cell)?, column)
        }
        ColumnReader::Int32ColumnReader(reader) if column.converted_type() == ConvertedType::UINT_32 => {
            Cells::Integers(batch.read(reader, MISSING, |cell| cell.cast_unsigned().into())?)
        }
        ColumnReader::Int32ColumnReader(reader) => {
            whole_numbers(batch.read(reader, MISSING, i64::from)?, column)
        }
        ColumnReader::Int96ColumnReader(reader) => {
            Cells::Times(batch.read(reader, MISSING, |cell| cell.to_millis())?, TimeKind::Instant)
        }
        ColumnReader::ByteArrayColumnReader(reader) if is_decimal => {
            Cells::Numbers(batch.read(reader, f64::NAN, |cell| from_bytes(cell.data()))?)
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) if is_decimal => {
            Cells::Numbers(batch.read(reader, f64::NAN, |cell| from_bytes(cell.data()))?)
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            Cells::Texts(batch.read(reader, Bytes::new(), Bytes::from_owner)?)
        }
        ColumnReader::BoolColumnReader(_) | ColumnReader::FixedLenByteArrayColumnReader(_) => Cells::Other,
    })
}

fn whole_numbers(mut cells: Vec<i64>, column: &ColumnDescriptor) -> Cells {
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
                if cell == MISSING { f64::NAN } else { decimal(cell.into(), column.type_scale()) }
            };
            return Cells::Numbers(cells.into_iter().map(number).collect());
        }
        _ => return Cells::Integers(cells),
    };
    for cell in cells.iter_mut().filter(|cell| **cell != MISSING) {
        *cell = if kind == TimeKind::Date { cell.saturating_mul(DAY) } else { cell.div_euclid(ticks) };
    }
    Cells::Times(cells, kind)
}

struct Batch {
    rows: usize,
    nullable: bool,
}

impl Batch {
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
        let mut cells = values.into_iter().map(convert);
        if cells.len() == self.rows {
            return Ok(cells.collect());
        }
        let cell =
            |&level: &i16| if level > 0 { cells.next() } else { None }.unwrap_or_else(|| missing.clone());
        Ok(levels.iter().map(cell).collect())
    }
}
