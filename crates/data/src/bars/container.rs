//! Detects a file's format from its first bytes, not its name, and joins the parts of an archive or a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use parquet::file::reader::ChunkReader;
use pineforge_base::error::Result;
use pineforge_runtime::sort::CompactSort;

use super::cells::format_time;
use super::formats::columns::{self, FrameColumns};
use super::formats::feather::ReadSeek;
use super::formats::{feather, parquet as parquet_file, text, workbook};
use super::{BarTable, Dialect, io_error, quoted, unreadable};

pub fn read_file(path: &Path, dialect: &Dialect) -> Result<BarTable> {
    let attempt = || {
        if path.is_dir() {
            return read_folder(path, dialect);
        }
        let mut file = File::open(path).map_err(|error| io_error(error).hint("check the path"))?;
        if file.metadata().map_err(io_error)?.is_file() {
            return unpack(&mut file.try_clone().map_err(io_error)?, file, dialect);
        }
        // A pipe cannot be rewound.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(io_error)?;
        let bytes = Bytes::from(bytes);
        unpack(&mut Cursor::new(bytes.clone()), bytes, dialect)
    };
    add_name_to_messages(attempt(), &path.display().to_string())
}

/// Reads a file's content. `name` identifies the file in messages.
pub fn read_bytes(name: &str, bytes: Bytes, dialect: &Dialect) -> Result<BarTable> {
    add_name_to_messages(unpack(&mut Cursor::new(bytes.clone()), bytes, dialect), name)
}

/// Reads a DataFrame.
pub fn read_columns(name: &str, frame: &FrameColumns, dialect: &Dialect) -> Result<BarTable> {
    add_name_to_messages(columns::read(frame.names.as_deref(), [Ok(&frame.cells)].into_iter(), dialect), name)
}

pub fn add_name_to_messages(table: Result<BarTable>, name: &str) -> Result<BarTable> {
    let mut table = table.map_err(|error| error.during(format_args!("cannot load {name}")))?;
    table.warnings.iter_mut().for_each(|warning| *warning = format!("{name}: {warning}"));
    Ok(table)
}

/// Detects the format and reads the bars. `stream` and `chunks` give the same content, since the Parquet reader
/// needs another interface than the other decoders. `stream` is not generic, so each decoder is compiled once.
fn unpack(
    stream: &mut dyn ReadSeek,
    chunks: impl ChunkReader + 'static,
    dialect: &Dialect,
) -> Result<BarTable> {
    let mut magic = Vec::new();
    (&mut *stream).take(6).read_to_end(&mut magic).map_err(io_error)?;
    stream.rewind().map_err(io_error)?;
    let mut stream = BufReader::new(stream);
    // The magic numbers are those of gzip, bzip2, xz, zstd, zip, Parquet, Feather, XLS, 7z and RAR.
    match &magic[..] {
        [0x1f, 0x8b, ..] => text::read(&mut flate2::bufread::MultiGzDecoder::new(stream), dialect),
        [b'B', b'Z', b'h', _, 0x31, 0x41] => {
            text::read(&mut bzip2::bufread::MultiBzDecoder::new(stream), dialect)
        }
        b"\xfd7zXZ\0" => text::read(&mut lzma_rust2::XzReader::new(stream, true), dialect),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            text::read(&mut zstd::Decoder::with_buffer(stream).map_err(io_error)?, dialect)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => read_zip(stream, dialect),
        [b'P', b'A', b'R', b'1', ..] => parquet_file::read(chunks, dialect),
        b"ARROW1" => feather::read(&mut stream, dialect),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::read(stream, dialect),
        b"7z\xbc\xaf\x27\x1c" | b"Rar!\x1a\x07" => {
            Err(unreadable("io", "this is a compressed 7z or RAR archive").hint("unpack it first"))
        }
        _ => text::read_sized(&mut stream, chunks.len(), dialect),
    }
}

fn read_zip(stream: impl Read + Seek, dialect: &Dialect) -> Result<BarTable> {
    let mut archive = zip::ZipArchive::new(stream).map_err(io_error)?;
    if archive.index_for_name("[Content_Types].xml").is_some() {
        return workbook::read(archive.into_inner(), dialect);
    }
    if archive.index_for_name("content.xml").is_some() {
        return Err(unreadable("io", "this is an OpenDocument workbook").hint("save it as XLSX or CSV"));
    }
    let mut parts = TableParts::default();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(io_error)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let is_hidden = name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
        if !member.is_dir() && !is_hidden && !name.ends_with(".CHECKSUM") {
            parts.add(&name, text::read(&mut member, dialect))?;
        }
    }
    parts.join()
}

/// Reads a folder as one Parquet data set, which Spark and pandas write in parts.
fn read_folder(folder: &Path, dialect: &Dialect) -> Result<BarTable> {
    let mut parts = TableParts::default();
    let is_folder = |path: &PathBuf| fs::symlink_metadata(path).is_ok_and(|kind| kind.is_dir());
    for path in paths_inside(folder).into_iter().rev().filter(|path| !is_folder(path)) {
        let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
        if !is_parquet_part(&path) {
            let message = format!("it is a folder, and {} in it is no Parquet file", quoted(name.as_bytes()));
            return Err(unreadable("io", message)
                .hint("name one file; `portfolio`, `screen` and a portfolio file take a folder of symbols"));
        }
        match File::open(&path).map_err(io_error).and_then(|file| parquet_file::read(file, dialect)) {
            Err(error) if error.args.iter().any(|(_, reason)| reason == "empty") => {}
            table => parts.add(&name, table)?,
        }
    }
    parts.join()
}

/// Lists the files and folders below `path`, except those whose names begin with `.` or `_`. The list is empty if
/// `path` is a file. It stops at the first file that cannot be part of a Parquet data set, so that a large
/// unrelated tree is not searched.
pub fn paths_inside(path: &Path) -> Vec<PathBuf> {
    let (mut paths, mut folders) = (Vec::new(), vec![path.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_'])) {
            paths.push(entry.path());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if !is_parquet_part(&entry.path()) {
                return paths;
            }
        }
    }
    paths
}

/// Whether the file can be part of a Parquet data set. A symbolic link cannot, since it could lead out of the
/// folder that a server is confined to.
fn is_parquet_part(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|kind| kind.is_file())
        && path
            .extension()
            .is_none_or(|ending| ["parquet", "parq", "pq"].iter().any(|allowed| ending == *allowed))
}

/// The tables of an archive or a folder, each with its name.
#[derive(Default)]
struct TableParts(Vec<(String, BarTable)>);

impl TableParts {
    fn add(&mut self, name: &str, table: Result<BarTable>) -> Result<()> {
        self.add_quoted(quoted(name.as_bytes()), table)
    }

    fn add_quoted(&mut self, name: String, table: Result<BarTable>) -> Result<()> {
        let mut table = table.map_err(|error| error.during(&name))?;
        table.warnings.iter_mut().for_each(|warning| *warning = format!("{name}: {warning}"));
        self.0.push((name, table));
        Ok(())
    }

    /// Joins each symbol's tables. If a part names no symbols, neither does the whole.
    fn join_symbols(self) -> BarTable {
        if self.0.iter().any(|(_, table)| table.symbols.is_empty()) {
            return BarTable::default();
        }
        let labels = self.0[0].1.labels.clone();
        let mut by_symbol = BTreeMap::<String, Result<Self>>::new();
        for (name, part) in self.0 {
            for (symbol, table) in part.symbols {
                let parts = by_symbol.entry(symbol).or_insert_with(|| Ok(Self::default()));
                if let Ok(Err(error)) = parts.as_mut().map(|parts| parts.add_quoted(name.clone(), table)) {
                    *parts = Err(error);
                }
            }
        }
        let symbols = by_symbol.into_iter().map(|(symbol, parts)| (symbol, parts.and_then(Self::join)));
        BarTable { symbols: symbols.collect(), labels, ..BarTable::default() }
    }

    /// Joins the tables in time order. They must have the same format, and must not overlap.
    fn join(mut self) -> Result<BarTable> {
        // Only a table that was split by symbol has no bars of its own.
        if self.0.iter().any(|(_, table)| table.bars.is_empty()) {
            return Ok(self.join_symbols());
        }
        self.0.compact_sort_by_key(|(_, table)| table.bars[0].time);
        let mut tables = self.0.into_iter();
        let (mut previous_name, mut joined) =
            tables.next().ok_or_else(|| unreadable("empty", "it holds no file of bars"))?;
        for (name, table) in tables {
            let start = table.bars[0].time;
            if joined.bars.last().is_some_and(|bar| bar.time >= start) {
                let message = format!("{previous_name} and {name} overlap at {}", format_time(start));
                return Err(unreadable("value", message).hint("give one symbol and one timeframe at a time"));
            }
            let format = |table: &BarTable| (table.times, table.single_value, table.adjustments.is_empty());
            if format(&table) != format(&joined) {
                return Err(unreadable(
                    "columns",
                    format!("{previous_name} and {name} are in different formats"),
                ));
            }
            joined.bars.extend(table.bars);
            joined.adjustments.extend(table.adjustments);
            for (values, more) in joined.extra_columns.iter_mut().zip(table.extra_columns) {
                values.extend(more);
            }
            joined.offsets.extend(table.offsets);
            joined.warnings.extend(table.warnings);
            previous_name = name;
        }
        Ok(joined)
    }
}
