//! Stores a search's trials as JSON lines: a header that identifies the search, then one line per trial.
//!
//! A search is deterministic, so it resumes by starting again and reading back the trials that it has already run.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::PathBuf;

use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::Finding;
use pineforge_data::market::LoadedMarket;
use pineforge_data::market::digest::{AS_GIVEN_HINT, hash_market};
use pineforge_runtime::engine::Limits;
use serde::Serialize;
use serde_json::{Value, json};

use super::{SearchOptions, SearchTrial};
use crate::ParameterStudy;
use crate::ranges::SearchScope;
use crate::sweep::{GridPoint, mixed_releases};

const FORMAT: &str = "pineforge-optimize-journal";
/// A search of version 1 also tried the inputs that change no trade, and kept no figures of the account.
const VERSION: u64 = 2;

/// The header fields that must match in order to resume, each with the message for a mismatch.
const IDENTITY_FIELDS: [(&str, &str); 9] = [
    ("script_sha256", "the script has changed"),
    ("libraries_sha256", "a library that the script imports has changed"),
    ("market_sha256", "the bars or the instrument have changed"),
    ("space_sha256", "the ranges have changed"),
    ("settings_sha256", "the settings have changed"),
    ("rank", "the ranking has changed"),
    ("where", "the conditions have changed"),
    ("method", "the method has changed"),
    ("seed", "the seed has changed"),
];

pub struct JournalFile {
    pub path: PathBuf,
    /// Whether to keep the trials in the file. If not, a file that already has content is refused.
    pub resume: bool,
}

/// The settings that a resumed search takes from its journal.
pub struct EarlierSearch {
    pub rank: String,
    pub scope: SearchScope,
}

impl JournalFile {
    /// Reads the settings of the search to resume. An unreadable journal gives `None`, and is refused later by
    /// [`SearchJournal::open`].
    pub(crate) fn earlier_search(&self) -> Option<EarlierSearch> {
        let file = File::open(Some(&self.path).filter(|path| self.resume && path.is_file())?).ok()?;
        let mut lines = BufReader::new(file).lines().map_while(Result::ok);
        let first = lines.find(|line| !line.trim().is_empty())?;
        let header: Value = serde_json::from_str(first.trim_start_matches('\u{feff}')).ok()?;
        let scope = if header["version"] == 1 { SearchScope::All } else { SearchScope::Trading };
        Some(EarlierSearch { rank: header["rank"].as_str()?.into(), scope })
    }
}

pub struct SearchJournal {
    path: PathBuf,
    file: File,
    stored: HashMap<GridPoint, SearchTrial>,
    /// The warning to give if another release began the journal.
    pub release_warning: Option<Finding>,
}

impl SearchJournal {
    pub fn open(
        JournalFile { path, resume }: &JournalFile,
        study: &ParameterStudy,
        search: &SearchOptions,
        data: &LoadedMarket,
    ) -> Result<Self> {
        let header = header(study, search, data)?;
        let mut bytes = Vec::new();
        let mut open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            file.try_lock().map_err(|_| io::Error::other("another search is writing it"))?;
            file.read_to_end(&mut bytes).map(|_| file)
        };
        let file = open().map_err(|error| Error::unwritable(path, error))?;
        let mut journal = Self { path: path.clone(), file, stored: HashMap::new(), release_warning: None };
        // A file with only part of a header was left by a crash, and counts as empty.
        let opening = format!(r#"{{"format":"{FORMAT}""#).into_bytes();
        let is_blank =
            !bytes.contains(&b'\n') && (bytes.starts_with(&opening) || opening.starts_with(&bytes));
        match (is_blank, resume) {
            (true, _) => {
                let emptied = journal.file.set_len(0).and_then(|()| journal.file.rewind());
                emptied.map_err(|error| Error::unwritable(path, error))?;
                journal.append(&header)?;
            }
            (false, true) => journal.read(&bytes, &header).map_err(|why| {
                Error::input("resume_refused", format!("cannot resume from {}: {why}", path.display()))
                    .hint("to start again, name another journal")
            })?,
            (false, false) => {
                return Err(
                    Error::unwritable(path, "it exists already").hint("resume it, or name another journal")
                );
            }
        }
        Ok(journal)
    }

    /// Removes and returns the stored trial at `point`. Trials are found by point and not by position, so that a
    /// release which searches in another order can reuse them.
    pub fn take_trial(&mut self, point: &[u64]) -> Option<SearchTrial> {
        self.stored.remove(point)
    }

    pub fn append(&mut self, line: &impl Serialize) -> Result<()> {
        let mut write = || {
            let mut bytes = serde_json::to_vec(line)?;
            bytes.push(b'\n');
            self.file.write_all(&bytes)
        };
        write().map_err(|error| Error::unwritable(&self.path, error))
    }

    /// Checks the header and loads the trials. Truncates a last line that was cut short, as by a crash.
    fn read(&mut self, bytes: &[u8], header: &Value) -> Result<(), String> {
        let complete_length = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let text = pineforge_base::files::decode(&bytes[..complete_length])?;
        let mut lines = text.lines().zip(1..).filter(|(line, _): &(&str, u64)| !line.trim().is_empty());
        let stored_header: Value =
            lines.next().and_then(|(line, _)| serde_json::from_str(line).ok()).unwrap_or_default();
        if stored_header["format"] != FORMAT {
            return Err("it is not the journal of a search".into());
        }
        if !stored_header["version"].as_u64().is_some_and(|version| (1..=VERSION).contains(&version)) {
            return Err(format!(
                "it is of version {}, and this pineforge reads up to {VERSION}",
                stored_header["version"]
            ));
        }
        if let Some(&(field, why)) =
            IDENTITY_FIELDS.iter().find(|(field, _)| stored_header[field] != header[field])
        {
            let advice =
                if field == "market_sha256" && stored_header["version"] == 1 { AS_GIVEN_HINT } else { "" };
            return Err(format!("{why}{advice}"));
        }
        let [then, now] =
            [&stored_header, header].map(|header| header["engine"].as_str().unwrap_or_default());
        self.release_warning = (then != now).then(|| mixed_releases(then, now));
        let trial = |(line, number)| {
            let trial: SearchTrial =
                serde_json::from_str(line).map_err(|_| format!("line {number} is damaged"))?;
            Ok((trial.point.clone(), trial))
        };
        self.stored = lines.map(trial).collect::<Result<_, String>>()?;
        let cut =
            self.file.set_len(complete_length as u64).and_then(|()| self.file.seek(io::SeekFrom::End(0)));
        cut.map(drop).map_err(|error| error.to_string())
    }
}

fn header(study: &ParameterStudy, search: &SearchOptions, data: &LoadedMarket) -> Result<Value> {
    let [script_sha256, libraries_sha256] = study.spec.script.digests();
    Ok(json!({
        "format": FORMAT,
        "version": VERSION,
        "engine": study.spec.script.engine_version()?,
        "script_sha256": script_sha256,
        "libraries_sha256": libraries_sha256,
        "market_sha256": hash_market(&data.market),
        "space_sha256": sha256(json!(study.space.axes).to_string().as_bytes()),
        "settings_sha256": study.spec.digest(Limits::default()),
        "rank": study.criteria.rank(),
        "where": study.criteria.condition_texts(),
        "method": search.method.name(),
        "seed": search.seed,
    }))
}
