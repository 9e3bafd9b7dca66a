//! Gets at the text inside a plain, gzip, zip or Parquet file, whatever the file is called.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;

use bytes::Bytes;
use parquet::file::reader::ChunkReader;

use super::cells::format_time;
use super::parquet::AsCsv;
use super::{Dialect, Table, io_error, quoted, reader, unreadable};
use crate::error::{Error, Result};

pub fn read_file(path: &Path, dialect: &Dialect) -> Result<Table> {
    let attempt = || {
        let mut file = File::open(path).map_err(|error| io_error(error).hint("check the path"))?;
        if file.metadata().map_err(io_error)?.is_file() {
            return unpack(file.try_clone().map_err(io_error)?, file, dialect);
        }
        // A pipe cannot be rewound.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(io_error)?;
        let bytes = Bytes::from(bytes);
        unpack(Cursor::new(bytes.clone()), bytes, dialect)
    };
    named(attempt(), &path.display().to_string())
}

/// Reads a file's content. `name` is what messages call it.
pub fn read_bytes(name: &str, bytes: Bytes, dialect: &Dialect) -> Result<Table> {
    named(unpack(Cursor::new(bytes.clone()), bytes, dialect), name)
}

fn named(table: Result<Table>, name: &str) -> Result<Table> {
    let mut table = table.map_err(|error| error.during(format_args!("cannot load {name}")))?;
    table.warnings.iter_mut().for_each(|warning| *warning = format!("{name}: {warning}"));
    Ok(table)
}

/// `stream` and `chunks` are the same content, as the different decoders want it.
fn unpack(
    mut stream: impl Read + Seek,
    chunks: impl ChunkReader + 'static,
    dialect: &Dialect,
) -> Result<Table> {
    let mut magic = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut magic).map_err(io_error)?;
    stream.rewind().map_err(io_error)?;
    match &magic[..] {
        [0x1f, 0x8b, ..] => reader::read(&mut flate2::read::MultiGzDecoder::new(stream), dialect),
        b"PK\x03\x04" | b"PK\x05\x06" => read_zip(BufReader::new(stream), dialect),
        b"PAR1" => {
            let mut text = AsCsv::open(chunks).map_err(io_error)?;
            let mut table = reader::read(&mut text, dialect)?;
            table.labels.timezone = text.timezone;
            Ok(table)
        }
        b"\xd0\xcf\x11\xe0" => Err(workbook()),
        _ => reader::read(&mut stream, dialect),
    }
}

fn workbook() -> Error {
    unreadable("io", "this is a spreadsheet workbook").hint("save the sheet of bars as CSV")
}

/// Joins the files of an archive, in the order of their times.
fn read_zip(stream: impl Read + Seek, dialect: &Dialect) -> Result<Table> {
    let mut archive = zip::ZipArchive::new(stream).map_err(io_error)?;
    if archive.index_for_name("[Content_Types].xml").is_some() {
        return Err(workbook());
    }
    let mut tables = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(io_error)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let is_hidden = name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
        if !member.is_dir() && !is_hidden && !name.ends_with(".CHECKSUM") {
            let name = quoted(name.as_bytes());
            let mut table = reader::read(&mut member, dialect).map_err(|error| error.during(&name))?;
            table.warnings.iter_mut().for_each(|warning| *warning = format!("{name}: {warning}"));
            tables.push((name, table));
        }
    }
    tables.sort_by_key(|(_, table)| table.bars[0].time);
    let mut tables = tables.into_iter();
    let (mut last, mut whole) = tables.next().ok_or_else(|| unreadable("empty", "the archive is empty"))?;
    for (name, table) in tables {
        let start = table.bars[0].time;
        if whole.bars.last().is_some_and(|bar| bar.time >= start) {
            return Err(unreadable("value", format!("{last} and {name} overlap at {}", format_time(start))));
        }
        let format = |table: &Table| (table.times, table.single_value, table.adjustments.is_empty());
        if format(&table) != format(&whole) {
            return Err(unreadable("columns", format!("{last} and {name} are in different formats")));
        }
        whole.bars.extend(table.bars);
        whole.adjustments.extend(table.adjustments);
        whole.offsets.extend(table.offsets);
        whole.warnings.extend(table.warnings);
        last = name;
    }
    Ok(whole)
}
