//! Typed columns, as Parquet, Feather and DataFrames hold them.
//!
//! Only the first rows are printed, to find the columns in, and then any row with something unusual in it.

use std::borrow::Borrow;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::Offset;
use pineforge_base::error::Result;

use crate::bars::cells::{DAY, Spelling, Stamp};
use crate::bars::reader::{Reader, SAMPLE_ROWS, SoundRow};
use crate::bars::rows::Row;
use crate::bars::{Dialect, Table};

/// Stands for a missing whole number or time, as in numpy.
pub const MISSING: i64 = i64::MIN;

#[derive(Debug)]
pub struct Columns {
    /// `None` if they are only numbered.
    pub names: Option<Vec<String>>,
    pub cells: Vec<Cells>,
}

#[derive(Debug)]
pub enum Cells {
    /// NaN where one is missing.
    Numbers(Vec<f64>),
    Integers(Vec<i64>),
    /// In milliseconds.
    Times(Vec<i64>, TimeKind),
    Texts(Vec<Bytes>),
    /// Of a type that says nothing about a bar.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeKind {
    Instant,
    /// By a clock of unknown zone.
    Wall,
    Date,
    OfDay,
}

/// Each batch has every column, for some rows.
pub(in crate::bars) fn read(
    names: Option<&[String]>,
    mut batches: impl Iterator<Item = Result<impl Borrow<Vec<Cells>>>>,
    dialect: &Dialect,
) -> Result<Table> {
    let (mut sample, mut sampled): (Vec<Row>, _) =
        (names.map(|names| Row::of(1, names)).into_iter().collect(), Vec::new());
    let mut line = sample.len() as u32 + 1;
    let mut first_line = line;
    while sample.len() < SAMPLE_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        let rows = (0..length(batch.borrow())).map(|at| print(batch.borrow(), at, first_line + at as u32));
        sample.extend(rows.filter(|row| row.width() > 0).take(SAMPLE_ROWS));
        first_line = first_line.saturating_add(length(batch.borrow()) as u32);
        sampled.push(Ok(batch));
    }
    let mut reader = Reader::new(&sample, b',', dialect)?;
    for batch in sampled.into_iter().chain(batches) {
        let batch = batch?;
        let batch: &[Cells] = batch.borrow();
        for at in 0..length(batch) {
            if !sound_row(batch, at, &mut reader).is_some_and(|row| reader.push_sound(row, line)) {
                reader.push(&print(batch, at, line));
                if !reader.wants_more() {
                    return reader.finish(dialect);
                }
            }
            line = line.saturating_add(1);
        }
    }
    reader.finish(dialect)
}

fn length(batch: &[Cells]) -> usize {
    let length = |cells: &Cells| match cells {
        Cells::Numbers(cells) => cells.len(),
        Cells::Integers(cells) | Cells::Times(cells, _) => cells.len(),
        Cells::Texts(cells) => cells.len(),
        Cells::Other => 0,
    };
    batch.iter().map(length).max().unwrap_or(0)
}

#[inline]
fn sound_row(batch: &[Cells], at: usize, reader: &mut Reader) -> Option<SoundRow> {
    let (layout, symbol) = (&mut reader.layout, &reader.symbols);
    let mut stamp = match &batch[layout.time] {
        Cells::Times(times, kind) => stamp(*times.get(at)?, *kind)?,
        Cells::Integers(times) if layout.numeric_time.is_epoch() => {
            layout.numeric_time.of_epoch(*times.get(at).filter(|&&time| time != MISSING)?, 0.0)?
        }
        Cells::Texts(times) => layout.numeric_time.read(times.get(at)?.trim_ascii())?,
        _ => return None,
    };
    if let Some(column) = layout.clock {
        stamp = stamp.at_clock(match &batch[column] {
            Cells::Times(times, TimeKind::OfDay) => *times.get(at).filter(|time| (0..DAY).contains(time))?,
            cells => layout.time_of_day(text(cells, at).as_bytes())?,
        });
    }
    if let Some(Cells::Texts(symbols)) = layout.symbol.map(|column| &batch[column]) {
        symbol.is_current(symbols.get(at)?).then_some(())?;
    }
    let mut numbers = [f64::NAN; 8];
    for (number, column) in numbers.iter_mut().zip(layout.numbers()) {
        *number = match column.map(|column| &batch[column]) {
            None => continue,
            Some(Cells::Numbers(cells)) => *cells.get(at).filter(|cell| !cell.is_infinite())?,
            Some(Cells::Integers(cells)) => *cells.get(at).filter(|&&cell| cell != MISSING)? as f64,
            Some(Cells::Texts(cells)) => layout.decimal.parse(cells.get(at)?)?,
            Some(_) => return None,
        };
    }
    SoundRow::new(stamp, numbers)
}

/// Times from 1700 to 2200, as in text.
#[inline]
fn stamp(time: i64, kind: TimeKind) -> Option<Stamp> {
    let (offset, has_clock) = ((kind == TimeKind::Instant).then_some(0), kind != TimeKind::Date);
    let is_time = kind != TimeKind::OfDay && (-8_520_336_000_000..7_258_118_400_000).contains(&time);
    is_time.then_some(Stamp {
        wall: time,
        offset,
        has_clock,
        spelling: Spelling::Plain,
        has_short_year: false,
    })
}

fn print(batch: &[Cells], at: usize, line: u32) -> Row {
    Row::of(line, batch.iter().map(|cells| text(cells, at)))
}

fn text(cells: &Cells, at: usize) -> String {
    let whole = |cells: &[i64]| cells.get(at).copied().filter(|&cell| cell != MISSING);
    let text = match cells {
        Cells::Numbers(cells) => cells.get(at).filter(|cell| !cell.is_nan()).map(f64::to_string),
        Cells::Integers(cells) => whole(cells).map(|cell| cell.to_string()),
        Cells::Times(cells, kind) => whole(cells).map(|time| {
            let Ok(time) = Timestamp::from_millisecond(time) else { return format!("{time}?") };
            let time = Offset::UTC.to_datetime(time);
            match kind {
                TimeKind::Instant => format!("{time}Z"),
                TimeKind::Wall => time.to_string(),
                TimeKind::Date => time.date().to_string(),
                TimeKind::OfDay => time.time().to_string(),
            }
        }),
        Cells::Texts(cells) => cells.get(at).map(|cell| String::from_utf8_lossy(cell).into()),
        Cells::Other => None,
    };
    text.unwrap_or_default()
}

/// The number with the fewest digits that gives `single`, so that a price of 0.1 stays on its tick.
#[inline]
pub fn widen(single: f32) -> f64 {
    // Below this, a float has a digit for every whole number.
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

/// A decimal's digits, `scale` of which follow the point.
pub(super) fn decimal(digits: i128, scale: i32) -> f64 {
    match (i64::try_from(digits), scale) {
        // Both are exact as floats, so one division rounds correctly.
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
    fn a_single_widens_to_what_it_prints_as() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let single = (random.i32(-9_999_999..9_999_999) as f64 / 10_f64.powi(random.i32(-3..12))) as f32;
            assert_eq!(widen(single), single.to_string().parse::<f64>().unwrap());
        }
    }
}
