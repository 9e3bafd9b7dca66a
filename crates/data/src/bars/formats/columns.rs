//! Reads typed columns, as Parquet, Feather and DataFrames hold them.
//!
//! Most rows are never converted to text. Only the first rows are, to detect the layout, and any unusual row, which
//! goes to the general reader.

use std::borrow::Borrow;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::Offset;
use pineforge_base::error::Result;
use pineforge_runtime::time::civil::DAY;

use crate::bars::cells::{DateOrderClue, ParsedTime};
use crate::bars::extra_columns::ExtraColumn;
use crate::bars::reader::{BarReader, SAMPLE_ROWS, ValidRow};
use crate::bars::rows::CellRow;
use crate::bars::table_reader::TableReader;
use crate::bars::{BarTable, Dialect, unreadable};

/// Stands for a missing whole number or time, as in numpy.
pub const MISSING: i64 = i64::MIN;

#[derive(Debug)]
pub struct FrameColumns {
    /// The column names, or `None` if the columns are only numbered.
    pub names: Option<Vec<String>>,
    pub cells: Vec<ColumnData>,
}

#[derive(Debug)]
pub enum ColumnData {
    /// Floats, with NaN for a missing value.
    Numbers(Vec<f64>),
    Integers(Vec<i64>),
    /// Times in milliseconds.
    Times(Vec<i64>, TimeKind),
    Texts(Vec<Bytes>),
    /// A column of a type that no bar uses.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeKind {
    Instant,
    /// A local time in an unknown zone.
    Wall,
    Date,
    OfDay,
}

/// Reads bars from batches of rows. Each batch holds every column.
pub(in crate::bars) fn read(
    names: Option<&[String]>,
    mut batches: impl Iterator<Item = Result<impl Borrow<Vec<ColumnData>>>>,
    dialect: &Dialect,
) -> Result<BarTable> {
    let (mut sample, mut sampled): (Vec<CellRow>, _) =
        (names.map(|names| CellRow::of(1, names)).into_iter().collect(), Vec::new());
    let mut line = sample.len() as u32 + 1;
    let mut first_line = line;
    while sample.len() < SAMPLE_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        let rows =
            (0..row_count(batch.borrow())).map(|at| text_row(batch.borrow(), at, first_line + at as u32));
        sample.extend(rows.filter(|row| row.width() > 0).take(SAMPLE_ROWS));
        first_line = first_line.saturating_add(row_count(batch.borrow()) as u32);
        sampled.push(Ok(batch));
    }
    let mut reader = TableReader::new(&sample, b',', dialect)?;
    for batch in sampled.into_iter().chain(batches) {
        let batch = batch?;
        let batch: &[ColumnData] = batch.borrow();
        let is_unread = |column: &&ExtraColumn| matches!(batch.get(column.position), Some(ColumnData::Other));
        let extra_columns = reader.layout().map_or(&[][..], |layout| &layout.extra_columns);
        if let Some(ExtraColumn { name, .. }) = extra_columns.iter().find(is_unread) {
            let message = format!("the column `{name}` is of a type that cannot be read");
            return Err(unreadable("columns", message).hint("save it as 64-bit floats"));
        }
        for at in 0..row_count(batch) {
            let text = |column: usize| match &batch[column] {
                ColumnData::Texts(cells) => cells.get(at).map(|cell| &cell[..]),
                _ => None,
            };
            let push_valid = |bars: &mut BarReader| {
                valid_row(batch, at, bars).is_some_and(|row| bars.push_valid(row, line))
            };
            if !reader.bar_reader(text).is_some_and(push_valid) {
                reader.push(&text_row(batch, at, line));
                if !reader.wants_more() {
                    return reader.finish(dialect);
                }
            }
            line = line.saturating_add(1);
        }
    }
    reader.finish(dialect)
}

fn row_count(batch: &[ColumnData]) -> usize {
    let length = |cells: &ColumnData| match cells {
        ColumnData::Numbers(cells) => cells.len(),
        ColumnData::Integers(cells) | ColumnData::Times(cells, _) => cells.len(),
        ColumnData::Texts(cells) => cells.len(),
        ColumnData::Other => 0,
    };
    batch.iter().map(length).max().unwrap_or(0)
}

#[inline]
fn valid_row(batch: &[ColumnData], at: usize, reader: &mut BarReader) -> Option<ValidRow> {
    let (layout, tracker) = (&mut reader.layout, &reader.symbols);
    let mut stamp = match &batch[layout.time] {
        ColumnData::Times(times, kind) => convert_time(*times.get(at)?, *kind)?,
        ColumnData::Integers(times) if layout.numeric_time.is_epoch() => {
            layout.numeric_time.read_epoch(*times.get(at).filter(|&&time| time != MISSING)?, 0.0)?
        }
        ColumnData::Texts(times) => layout.numeric_time.read(times.get(at)?.trim_ascii())?,
        _ => return None,
    };
    if let Some(column) = layout.clock {
        stamp = stamp.with_time_of_day(match &batch[column] {
            ColumnData::Times(times, TimeKind::OfDay) => {
                *times.get(at).filter(|time| (0..DAY).contains(time))?
            }
            cells => layout.time_of_day(cell_text(cells, at).as_bytes())?,
        });
    }
    if let Some(ColumnData::Texts(symbols)) = layout.symbol.map(|column| &batch[column]) {
        tracker.is_current(symbols.get(at)?).then_some(())?;
    }
    let mut numbers = [f64::NAN; 8];
    for (number, column) in numbers.iter_mut().zip(layout.number_columns()) {
        *number = match column.map(|column| &batch[column]) {
            None => continue,
            Some(ColumnData::Numbers(cells)) => *cells.get(at).filter(|cell| !cell.is_infinite())?,
            Some(ColumnData::Integers(cells)) => *cells.get(at).filter(|&&cell| cell != MISSING)? as f64,
            Some(ColumnData::Texts(cells)) => layout.decimal.parse(cells.get(at)?)?,
            Some(_) => return None,
        };
    }
    ValidRow::new(stamp, numbers)
}

/// Converts a typed time. Only the years 1700 to 2199 are accepted, as in text.
#[inline]
fn convert_time(time: i64, kind: TimeKind) -> Option<ParsedTime> {
    let (offset, has_clock) = ((kind == TimeKind::Instant).then_some(0), kind != TimeKind::Date);
    let is_time = kind != TimeKind::OfDay && (-8_520_336_000_000..7_258_118_400_000).contains(&time);
    is_time.then_some(ParsedTime {
        wall: time,
        offset,
        has_clock,
        order_clue: DateOrderClue::Irrelevant,
        has_short_year: false,
    })
}

fn text_row(batch: &[ColumnData], at: usize, line: u32) -> CellRow {
    CellRow::of(line, batch.iter().map(|cells| cell_text(cells, at)))
}

fn cell_text(cells: &ColumnData, at: usize) -> String {
    let whole = |cells: &[i64]| cells.get(at).copied().filter(|&cell| cell != MISSING);
    let text = match cells {
        ColumnData::Numbers(cells) => cells.get(at).filter(|cell| !cell.is_nan()).map(f64::to_string),
        ColumnData::Integers(cells) => whole(cells).map(|cell| cell.to_string()),
        ColumnData::Times(cells, kind) => whole(cells).map(|time| {
            let Ok(time) = Timestamp::from_millisecond(time) else { return format!("{time}?") };
            let time = Offset::UTC.to_datetime(time);
            match kind {
                TimeKind::Instant => format!("{time}Z"),
                TimeKind::Wall => time.to_string(),
                TimeKind::Date => time.date().to_string(),
                TimeKind::OfDay => time.time().to_string(),
            }
        }),
        ColumnData::Texts(cells) => cells.get(at).map(|cell| String::from_utf8_lossy(cell).into()),
        ColumnData::Other => None,
    };
    text.unwrap_or_default()
}

/// Reads a column of little-endian floats, as numpy holds them.
pub fn read_f64s(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|&cell| f64::from_le_bytes(cell)).collect()
}

pub fn read_f32s(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|&cell| widen_f32(f32::from_le_bytes(cell))).collect()
}

pub fn read_i64s(bytes: &[u8]) -> Vec<i64> {
    bytes.as_chunks().0.iter().map(|&cell| i64::from_le_bytes(cell)).collect()
}

/// Converts `single` to the `f64` of its shortest decimal form, so that a price of 0.1 stays on its tick.
#[inline]
pub fn widen_f32(single: f32) -> f64 {
    // Below 1e7, an `f32` holds every whole number exactly. Trying each number of decimals avoids formatting.
    if single.abs() < 1e7 {
        let scales = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];
        let rounded = scales
            .into_iter()
            .map(|scale| (f64::from(single) * scale + 0.5_f64.copysign(single.into())) as i64 as f64 / scale);
        if let Some(short) = rounded.clone().find(|&short| short as f32 == single) {
            return short;
        }
    }
    fast_float2::parse(zmij::Buffer::new().format(single)).unwrap_or(f64::NAN)
}

/// Converts a decimal to a float. The last `scale` of its `digits` follow the point.
pub(super) fn decimal_to_f64(digits: i128, scale: i32) -> f64 {
    match (i64::try_from(digits), scale) {
        // The digits and the power of ten are both exact as floats, so one division rounds correctly.
        (Ok(digits @ -999_999_999_999_999..=999_999_999_999_999), 0..=18) => {
            digits as f64 / 10_i64.pow(scale as u32) as f64
        }
        _ => fast_float2::parse(format!("{digits}e{}", -i64::from(scale))).unwrap_or(f64::NAN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_f32_widens_to_the_number_that_it_prints_as() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let single = (random.i32(-9_999_999..9_999_999) as f64 / 10_f64.powi(random.i32(-3..12))) as f32;
            assert_eq!(widen_f32(single), single.to_string().parse::<f64>().unwrap());
        }
    }
}
