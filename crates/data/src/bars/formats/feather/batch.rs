//! Decodes the columns of one batch, as <https://arrow.apache.org/docs/format/Columnar.html> lays them out.
//!
//! The batch lists a node for each column and each column nested in one, and its type says how many buffers it has. A
//! flat column's first buffer has a bit for each row, which is clear where the cell is missing.

use std::collections::BTreeMap;

use bytes::Bytes;
use pineforge_runtime::time::civil::DAY;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{
    CompressionType, DateUnit, DictionaryEncodingRef, FieldRef, MessageHeaderRef, MessageRef, Precision,
    RecordBatchRef, TimeUnit, TypeRef, UnionMode,
};

use super::{DAMAGED, Decoded, read_exactly};
use crate::bars::formats::columns::{ColumnData, MISSING, TimeKind, decimal_to_f64, widen_f32};

/// A view holds a text of up to this many bytes itself, and otherwise says where the text is.
const MAX_INLINE_BYTES: usize = 12;

/// The texts of each categorical column, by the id of its dictionary. The column's cells are positions in these.
pub type Categories = BTreeMap<i64, Vec<Bytes>>;

pub struct BatchReader<'a> {
    header: RecordBatchRef<'a>,
    /// The id of the dictionary, if the batch holds part of one in place of rows.
    dictionary: Option<i64>,
    body: Bytes,
    rows: usize,
    next_node: usize,
    next_buffer: usize,
    next_view_column: usize,
}

impl<'a> BatchReader<'a> {
    pub fn new(message: &'a [u8], body: Bytes) -> Decoded<Self> {
        let (header, dictionary) = match MessageRef::read_as_root(message)?.header()? {
            Some(MessageHeaderRef::RecordBatch(header)) => (header, None),
            Some(MessageHeaderRef::DictionaryBatch(part)) => (part.data()?.ok_or(DAMAGED)?, Some(part.id()?)),
            _ => return Err(DAMAGED.into()),
        };
        let rows = header.length()?.try_into().map_err(|_| DAMAGED)?;
        Ok(Self { header, dictionary, body, rows, next_node: 0, next_buffer: 0, next_view_column: 0 })
    }

    /// Adds the texts of a dictionary's batch, if it is that of one of `fields`. In a file, each extends the one before.
    pub fn read_categories(mut self, fields: &[FieldRef], categories: &mut Categories) -> Decoded<()> {
        let id = self.dictionary.ok_or(DAMAGED)?;
        let uses_it = |field: &&FieldRef| matches!(field.dictionary(), Ok(Some(encoding)) if encoding.id().ok() == Some(id));
        self.next_buffer = self.header.buffers()?.ok_or(DAMAGED)?.len();
        if let Some(field) = fields.iter().find(uses_it)
            && let ColumnData::Texts(texts) = self.decode(field.type_()?.ok_or(DAMAGED)?, 1)?
        {
            categories.entry(id).or_default().extend(texts);
        }
        Ok(())
    }

    /// Reads the next column, which `field` describes.
    pub fn read_column(&mut self, field: FieldRef, categories: &Categories) -> Decoded<ColumnData> {
        let node = self.header.nodes()?.and_then(|nodes| nodes.get(self.next_node)).ok_or(DAMAGED)?;
        let first = self.next_buffer;
        self.skip_column(field)?;
        let mut column = match field.dictionary()? {
            Some(encoding) => self.look_up(encoding, categories, first + 1)?,
            None => self.decode(field.type_()?.ok_or(DAMAGED)?, first + 1)?,
        };
        if node.null_count() > 0 && !matches!(column, ColumnData::Other) {
            for (row, _) in self.bits(first)?.enumerate().filter(|&(_, is_present)| !is_present) {
                match &mut column {
                    ColumnData::Numbers(cells) => cells[row] = f64::NAN,
                    ColumnData::Integers(cells) | ColumnData::Times(cells, _) => cells[row] = MISSING,
                    ColumnData::Texts(cells) => cells[row].clear(),
                    ColumnData::Other => {}
                }
            }
        }
        Ok(column)
    }

    /// Moves past the nodes and buffers of a column, and of the columns nested in it.
    fn skip_column(&mut self, field: FieldRef) -> Decoded<()> {
        use TypeRef::*;
        let (mut pending, nodes) = (vec![field], self.header.nodes()?.ok_or(DAMAGED)?.len());
        while let Some(field) = pending.pop() {
            self.next_node += 1;
            if self.next_node + pending.len() > nodes {
                return Err(DAMAGED.into());
            }
            if field.dictionary()?.is_some() {
                self.next_buffer += 2;
                continue;
            }
            self.next_buffer += match field.type_()?.ok_or(DAMAGED)? {
                Null(_) | RunEndEncoded(_) => 0,
                Struct(_) | FixedSizeList(_) => 1,
                Union(union) if union.mode()? == UnionMode::Sparse => 1,
                Binary(_) | LargeBinary(_) | Utf8(_) | LargeUtf8(_) | ListView(_) | LargeListView(_) => 3,
                BinaryView(_) | Utf8View(_) => {
                    let counts = self.header.variadic_buffer_counts()?.ok_or(DAMAGED)?;
                    let count = counts.get(self.next_view_column).ok_or(DAMAGED)?;
                    self.next_view_column += 1;
                    2 + u32::try_from(count).map_err(|_| DAMAGED)? as usize
                }
                _ => 2,
            };
            for child in field.children()?.into_iter().flatten() {
                pending.push(child?);
            }
        }
        Ok(())
    }

    /// Decodes the column that was just skipped, whose values are in the buffer `at`. Missing cells get any value.
    fn decode(&self, kind: TypeRef, at: usize) -> Decoded<ColumnData> {
        let times = |bits, unit, kind| {
            let (multiplier, divisor) = match unit {
                TimeUnit::Second => (1000, 1),
                TimeUnit::Millisecond => (1, 1),
                TimeUnit::Microsecond => (1, 1000),
                TimeUnit::Nanosecond => (1, 1_000_000),
            };
            let mut cells = self.integers(at, bits, true, self.rows)?;
            cells.iter_mut().for_each(|cell| *cell = cell.saturating_mul(multiplier).div_euclid(divisor));
            Decoded::Ok(ColumnData::Times(cells, kind))
        };
        Ok(match kind {
            TypeRef::FloatingPoint(float) => ColumnData::Numbers(match float.precision()? {
                Precision::Double => self.cells(at, self.rows, f64::from_le_bytes)?,
                Precision::Single => self.cells(at, self.rows, |cell| widen_f32(f32::from_le_bytes(cell)))?,
                Precision::Half => return Ok(ColumnData::Other),
            }),
            TypeRef::Decimal(decimal) if decimal.bit_width()? == 128 => {
                let scale = decimal.scale()?;
                ColumnData::Numbers(
                    self.cells(at, self.rows, |cell| decimal_to_f64(i128::from_le_bytes(cell), scale))?,
                )
            }
            TypeRef::Int(int) => {
                ColumnData::Integers(self.integers(at, int.bit_width()?, int.is_signed()?, self.rows)?)
            }
            TypeRef::Bool(_) => ColumnData::Integers(self.bits(at)?.map(i64::from).collect()),
            TypeRef::Timestamp(time) => {
                let kind = if time.timezone()?.is_some() { TimeKind::Instant } else { TimeKind::Wall };
                times(64, time.unit()?, kind)?
            }
            TypeRef::Time(time) => times(time.bit_width()?, time.unit()?, TimeKind::OfDay)?,
            TypeRef::Date(date) if date.unit()? == DateUnit::Day => {
                let days = self.integers(at, 32, true, self.rows)?;
                ColumnData::Times(days.into_iter().map(|day| day * DAY).collect(), TimeKind::Date)
            }
            TypeRef::Utf8(_) => ColumnData::Texts(self.texts(at, 32)?),
            TypeRef::LargeUtf8(_) => ColumnData::Texts(self.texts(at, 64)?),
            TypeRef::Utf8View(_) => ColumnData::Texts(self.viewed_texts(at)?),
            _ => ColumnData::Other,
        })
    }

    /// Decodes a categorical column, whose positions are in the buffer `at`.
    fn look_up(
        &self,
        encoding: DictionaryEncodingRef,
        categories: &Categories,
        at: usize,
    ) -> Decoded<ColumnData> {
        let Some(texts) = categories.get(&encoding.id()?) else { return Ok(ColumnData::Other) };
        let (bits, is_signed) = match encoding.index_type()? {
            Some(int) => (int.bit_width()?, int.is_signed()?),
            None => (32, true),
        };
        // The position of a missing cell may be anything.
        let text = |position: i64| texts.get(position as usize).cloned().unwrap_or_default();
        Ok(ColumnData::Texts(self.integers(at, bits, is_signed, self.rows)?.into_iter().map(text).collect()))
    }

    /// Reads texts that lie end to end in the buffer after that of their offsets.
    fn texts(&self, at: usize, offset_bits: i32) -> Decoded<Vec<Bytes>> {
        let count = if self.rows == 0 { 0 } else { self.rows + 1 };
        let (offsets, bytes) = (self.integers(at, offset_bits, true, count)?, self.buffer(at + 1)?);
        offsets.windows(2).map(|ends| slice(&bytes, ends[0], ends[1].wrapping_sub(ends[0]))).collect()
    }

    /// Reads texts from views of four words: the length, then the text, or its start, buffer and offset.
    fn viewed_texts(&self, at: usize) -> Decoded<Vec<Bytes>> {
        let buffers = (at + 1..self.next_buffer).map(|at| self.buffer(at)).collect::<Decoded<Vec<_>>>()?;
        let text = |view: [u8; 16]| {
            let word = |index: usize| u32::from_le_bytes(view.as_chunks().0[index]);
            match word(0) as usize {
                length @ ..=MAX_INLINE_BYTES => Some(Bytes::copy_from_slice(&view[4..4 + length])),
                _ => slice(buffers.get(word(2) as usize)?, word(3).into(), word(0).into()).ok(),
            }
        };
        // The view of a missing cell may point anywhere.
        self.cells(at, self.rows, |view| text(view).unwrap_or_default())
    }

    fn integers(&self, at: usize, bits: i32, is_signed: bool, count: usize) -> Decoded<Vec<i64>> {
        match (bits, is_signed) {
            (8, true) => self.cells(at, count, |cell| i8::from_le_bytes(cell).into()),
            (8, false) => self.cells(at, count, |cell| u8::from_le_bytes(cell).into()),
            (16, true) => self.cells(at, count, |cell| i16::from_le_bytes(cell).into()),
            (16, false) => self.cells(at, count, |cell| u16::from_le_bytes(cell).into()),
            (32, true) => self.cells(at, count, |cell| i32::from_le_bytes(cell).into()),
            (32, false) => self.cells(at, count, |cell| u32::from_le_bytes(cell).into()),
            (64, _) => self.cells(at, count, i64::from_le_bytes),
            _ => Err(DAMAGED.into()),
        }
    }

    fn cells<const BYTES: usize, T>(
        &self,
        at: usize,
        count: usize,
        convert: impl Fn([u8; BYTES]) -> T,
    ) -> Decoded<Vec<T>> {
        Ok(self
            .buffer(at)?
            .as_chunks()
            .0
            .get(..count)
            .ok_or(DAMAGED)?
            .iter()
            .map(|&cell| convert(cell))
            .collect())
    }

    fn bits(&self, at: usize) -> Decoded<impl Iterator<Item = bool>> {
        let bytes = slice(&self.buffer(at)?, 0, self.rows.div_ceil(8) as i64)?;
        Ok((0..self.rows).map(move |row| bytes[row / 8] >> (row % 8) & 1 == 1))
    }

    /// Returns a buffer's bytes. A compressed one starts with its full length, or with -1 if it was left as it is.
    fn buffer(&self, at: usize) -> Decoded<Bytes> {
        let place = self.header.buffers()?.and_then(|buffers| buffers.get(at)).ok_or(DAMAGED)?;
        let bytes = slice(&self.body, place.offset(), place.length())?;
        let Some((compression, (&length, packed))) =
            self.header.compression()?.zip(bytes.split_first_chunk())
        else {
            return Ok(bytes);
        };
        match (i64::from_le_bytes(length), compression.codec()?) {
            (-1, _) => Ok(bytes.slice_ref(packed)),
            (length, CompressionType::Lz4Frame) => {
                read_exactly(&mut lz4_flex::frame::FrameDecoder::new(packed), length)
            }
            (length, CompressionType::Zstd) => read_exactly(&mut zstd::Decoder::with_buffer(packed)?, length),
        }
    }
}

fn slice(bytes: &Bytes, start: i64, length: i64) -> Decoded<Bytes> {
    let part = bytes.get(start as usize..).and_then(|rest| rest.get(..length as usize));
    Ok(bytes.slice_ref(part.ok_or(DAMAGED)?))
}
