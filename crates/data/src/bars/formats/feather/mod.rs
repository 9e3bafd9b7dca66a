//! Reads Feather files, which are Arrow's file format and freqtrade's default.
//!
//! A file holds batches of rows, and ends with a footer that describes the columns and says where each batch is.
//! Arrow's own crates would add a twentieth to the first build, mostly for computations that a reader never makes.

mod batch;

use std::io::{Read, Seek, SeekFrom};

use bytes::Bytes;
use pineforge_base::error::{Error, Result};
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{BlockRef, Endianness, FieldRef, FooterRef, TypeRef};

use super::columns::{self, ColumnData};
use super::pandas::PandasMetadata;
use super::{DAMAGED, catch_panic};
use crate::bars::{BarTable, Dialect, io_error};
use batch::{BatchReader, Categories};

const MAGIC: &[u8] = b"ARROW1";
/// The file ends with the footer's length in four bytes, and then `MAGIC`.
const TRAILER_BYTES: i64 = 10;

pub trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

/// The contents of a file's footer.
struct Footer<'a> {
    fields: Vec<FieldRef<'a>>,
    names: Vec<String>,
    /// The zone of the first column of times that has one.
    timezone: Option<String>,
    pandas: PandasMetadata,
    dictionaries: Vec<BlockRef<'a>>,
    batches: Vec<BlockRef<'a>>,
}

pub fn read(source: &mut dyn ReadSeek, dialect: &Dialect) -> Result<BarTable> {
    catch_panic(|| {
        let bytes = read_footer(source).map_err(explain)?;
        let Footer { fields, names, timezone, pandas, dictionaries, batches } =
            Footer::parse(&bytes).map_err(explain)?;
        let categories = read_categories(source, &dictionaries, &fields).map_err(explain)?;
        let batches = batches.into_iter().map(|block| {
            let columns = names.iter().zip(read_batch(source, block, &fields, &categories).map_err(explain)?);
            columns.map(|(name, column)| pandas.convert_periods(name, column)).collect::<Result<Vec<_>>>()
        });
        let mut table = columns::read(Some(&names), batches, dialect)?;
        table.labels.timezone = timezone;
        Ok(table)
    })
    .ok_or_else(|| io_error(DAMAGED))?
}

/// Words a failure for the user, to whom a bad offset in the metadata means nothing.
fn explain(error: Box<dyn std::error::Error>) -> Error {
    if error.is::<planus::Error>() { io_error(DAMAGED) } else { io_error(error) }
}

impl<'a> Footer<'a> {
    fn parse(bytes: &'a [u8]) -> Decoded<Self> {
        let footer = FooterRef::read_as_root(bytes)?;
        let schema = footer.schema()?.ok_or(DAMAGED)?;
        if schema.endianness()? == Endianness::Big {
            return Err("its numbers are big-endian".into());
        }
        let (mut fields, mut names, mut timezone, mut pandas) = (Vec::new(), Vec::new(), None, None);
        for field in schema.fields()?.ok_or(DAMAGED)? {
            let field = field?;
            if let (None, Some(TypeRef::Timestamp(time))) = (&timezone, field.type_()?) {
                timezone = time.timezone()?.map(str::to_owned);
            }
            names.push(field.name()?.unwrap_or_default().to_owned());
            fields.push(field);
        }
        for entry in schema.custom_metadata()?.into_iter().flatten() {
            let entry = entry?;
            if entry.key()? == Some("pandas") {
                pandas = entry.value()?.map(str::to_owned);
            }
        }
        let dictionaries = footer.dictionaries()?.into_iter().flatten().collect();
        let batches = footer.record_batches()?.into_iter().flatten().collect();
        Ok(Self {
            fields,
            names,
            timezone,
            pandas: PandasMetadata::parse(pandas.as_ref()),
            dictionaries,
            batches,
        })
    }
}

fn read_footer(source: &mut dyn ReadSeek) -> Decoded<Bytes> {
    let end = source.seek(SeekFrom::End(0))?.cast_signed() - TRAILER_BYTES;
    let trailer = read_range(source, end, TRAILER_BYTES)?;
    let length = i64::from(i32::from_le_bytes(trailer.strip_suffix(MAGIC).ok_or(DAMAGED)?.try_into()?));
    read_range(source, end - length, length)
}

fn read_categories(
    source: &mut dyn ReadSeek,
    blocks: &[BlockRef],
    fields: &[FieldRef],
) -> Decoded<Categories> {
    let mut categories = Categories::new();
    for &block in blocks {
        let (message, body) = read_block(source, block)?;
        BatchReader::new(&message, body)?.read_categories(fields, &mut categories)?;
    }
    Ok(categories)
}

fn read_batch(
    source: &mut dyn ReadSeek,
    block: BlockRef,
    fields: &[FieldRef],
    categories: &Categories,
) -> Decoded<Vec<ColumnData>> {
    let (message, body) = read_block(source, block)?;
    let mut reader = BatchReader::new(&message, body)?;
    fields.iter().map(|&field| reader.read_column(field, categories)).collect()
}

/// Returns the message that describes a batch, and its body.
fn read_block(source: &mut dyn ReadSeek, block: BlockRef) -> Decoded<(Bytes, Bytes)> {
    let header = read_range(source, block.offset(), block.meta_data_length().into())?;
    let body = read_range(source, block.offset() + header.len() as i64, block.body_length())?;
    // The message follows its length, before which all but the oldest files have a marker.
    let message = header.strip_prefix(&[0xff; 4]).unwrap_or(&header).get(4..).ok_or(DAMAGED)?;
    Ok((header.slice_ref(message), body))
}

fn read_range(source: &mut dyn ReadSeek, start: i64, length: i64) -> Decoded<Bytes> {
    source.seek(SeekFrom::Start(start.try_into().map_err(|_| DAMAGED)?))?;
    read_exactly(source, length)
}

/// Reads `length` bytes. A damaged file may state any length, so memory is filled only as bytes arrive.
fn read_exactly(source: &mut dyn Read, length: i64) -> Decoded<Bytes> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize).ok();
    source.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() as i64 == length { Ok(bytes.into()) } else { Err(DAMAGED.into()) }
}
