//! Lists the symbols that some sources of bars hold.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use pineforge_base::error::Result;
use pineforge_base::task::Task;

use super::{BarSource, SymbolInFile};
use crate::bars::{Dialect, unreadable};

const PARQUET_EXTENSIONS: &str = "parquet parq pq";
const OTHER_DATA_EXTENSIONS: &str = "csv tsv txt dat json feather arrow ipc xlsx xls zip gz bz2 xz zst";
/// A folder's files with these extensions are not bars. Any other is listed, so that no symbol is silently lost.
const SKIPPED_EXTENSIONS: &str = "pine toml yaml yml ini cfg html htm md rst pdf doc docx png jpg jpeg gif svg py \
    ipynb r rs sh bat log journal jsonl lock bak tmp checksum sha256";
const SKIPPED_ENDINGS: [&str; 4] = [".instrument.json", ".manifest.json", ".funding.csv", "~"];
const SKIPPED_STEMS: &str = "readme license licence notes changelog makefile thumbs.db";

/// One symbol's bars, under the name that reports give it.
pub struct SymbolSource {
    pub name: String,
    pub bars: BarSource,
}

/// Returns the symbols of `sources`, in order. Those of one folder or one file are in name order.
///
/// Each file of a folder is one symbol, and is not opened. Of a file that is named by itself, only the first rows
/// are read, unless they show symbols. A file that cannot be read is listed, and fails when it is loaded.
pub fn list_symbols(sources: Vec<BarSource>, dialect: &Dialect, task: &Task) -> Result<Vec<SymbolSource>> {
    let mut listed = Vec::new();
    for source in sources {
        task.check_cancelled()?;
        match source.into_rereadable()? {
            BarSource::File(folder) if folder.is_dir() && !is_data_set(&folder) => {
                listed.extend(bar_files(&folder)?.into_iter().map(BarSource::File));
            }
            source @ (BarSource::Exchange(_) | BarSource::Symbol(_)) => listed.push(source),
            source => match SymbolInFile::list(&source, dialect) {
                symbols if symbols.is_empty() => listed.push(source),
                symbols => listed.extend(symbols.into_iter().map(BarSource::Symbol)),
            },
        }
    }
    let names = unique_names(listed.iter().map(name_of).collect());
    Ok(names.into_iter().zip(listed).map(|(name, bars)| SymbolSource { name, bars }).collect())
}

/// Numbers each repeat of a name, as in `AAPL (2)`.
pub fn unique_names(mut names: Vec<String>) -> Vec<String> {
    let (mut taken, mut seen): (HashSet<_>, _) = (names.iter().cloned().collect(), HashSet::new());
    for name in names.iter_mut().filter(|name| !seen.insert(String::clone(name))) {
        let mut numbered = (2..=usize::MAX).map(|number| format!("{name} ({number})"));
        *name = numbered.find(|numbered| taken.insert(numbered.clone())).unwrap_or_default();
    }
    names
}

fn name_of(source: &BarSource) -> String {
    match source {
        BarSource::File(path) => stem(path),
        BarSource::Symbol(bars) => bars.symbol.clone(),
        other => other.to_string(),
    }
}

fn bar_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let refuse = |reason, why: String| unreadable(reason, format!("cannot load {}: {why}", folder.display()));
    let mut paths = entries(folder).map_err(|error| refuse("io", error.to_string()))?;
    paths.retain(|path| match path.is_dir() {
        true => is_data_set(path) || partition_symbol(&file_name(path)).is_some(),
        false => may_hold_bars(path),
    });
    paths.sort_by_cached_key(|path| (stem(path), path.clone()));
    if paths.is_empty() {
        return Err(refuse("empty", "the folder holds no file of bars".into())
            .hint("folders inside it are not searched, so name those"));
    }
    Ok(paths)
}

/// Lists a folder, without what systems and programs hide in it. Excel's lock files begin with `~$`.
fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    paths.retain(|path| ![".", "~$", "_SUCCESS"].iter().any(|start| file_name(path).starts_with(start)));
    Ok(paths)
}

fn may_hold_bars(path: &Path) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    // A ticker's suffix is in capitals, so `ABC.R` with no extension is no script.
    let has_skipped_extension = path.extension().and_then(|it| it.to_str()).is_some_and(|extension| {
        is_one_of(extension, SKIPPED_EXTENSIONS) && (extension.len() > 2 || name.ends_with(extension))
    });
    // freqtrade keeps funding rates and mark prices beside the bars.
    let is_freqtrade_extra = ["-funding_rate", "-mark"].iter().any(|ending| stem(path).ends_with(ending));
    // A pipe or a device could block for ever. A broken link is listed, so that it is reported.
    path.metadata().ok().is_none_or(|kind| kind.is_file())
        && !(has_skipped_extension || is_freqtrade_extra || is_one_of(&stem(path), SKIPPED_STEMS))
        && !SKIPPED_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a folder is one Parquet table in parts, and not a file or a partition for each symbol.
fn is_data_set(folder: &Path) -> bool {
    let names: Vec<_> = entries(folder).unwrap_or_default().iter().map(|path| file_name(path)).collect();
    let is_parquet =
        |name: &str| name.rsplit_once('.').is_some_and(|(_, end)| is_one_of(end, PARQUET_EXTENSIONS));
    let is_part = |name: &String| match name.starts_with("part-") || name.starts_with("part.") {
        true => is_parquet(name),
        false => name.contains('=') && folder.join(name).is_dir(),
    };
    !names.is_empty()
        && !names.iter().any(|name| partition_symbol(name).is_some())
        && (is_parquet(&file_name(folder)) || names.iter().all(is_part))
}

/// Returns the symbol in the name of a Parquet partition, such as `symbol=AAPL`.
fn partition_symbol(name: &str) -> Option<&str> {
    name.split_once('=').filter(|(key, _)| is_one_of(key, "symbol ticker")).map(|(_, symbol)| symbol)
}

/// Returns a file's name without the extensions of data, so that `VOD.L.csv.gz` keeps its `.L`.
fn stem(path: &Path) -> String {
    let name = file_name(path);
    let mut stem = partition_symbol(&name).unwrap_or(&name);
    while let Some((start, extension)) = stem.rsplit_once('.')
        && !start.is_empty()
        && (is_one_of(extension, PARQUET_EXTENSIONS) || is_one_of(extension, OTHER_DATA_EXTENSIONS))
    {
        stem = start;
    }
    stem.into()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into()
}

fn is_one_of(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}
