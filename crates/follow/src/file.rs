//! Reads what is new in a file that grows, is truncated or is replaced.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use pineforge_base::error::Error;
use pineforge_data::bars::appended::{MAX_ROW_BYTES, is_delimited_text};
use pineforge_data::bars::unreadable;
use pineforge_data::exchange::now_millis;
use pineforge_data::market::BarSource;
use pineforge_data::market::record::{FileStamp, Snapshot};

use super::decoder::{Decoded, Extent, RowDecoder};
use super::queue::{CLOCK_MARGIN, Rows};

/// The most that is read at a time, unless the file has to be read whole. It holds the longest row.
const CHUNK_BYTES: u64 = MAX_ROW_BYTES;
const FINGERPRINT_BYTES: u64 = 256;

/// The part that a file plays in the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
    /// A file of further bars, which are all closed.
    Followed,
    /// The followed file is the one that history came from. An appended row is closed unless its close is still far off.
    FollowedHistory,
    /// The file of another feed, whose last row may always be unfinished.
    Feed,
}

pub struct FileReader {
    path: PathBuf,
    role: FileRole,
    /// Whether the file is read only once, so that a last line without a newline counts.
    once: bool,
    /// The file's stamp when it was last read.
    stamp: Option<FileStamp>,
    /// The end of the last line that was read.
    offset: u64,
    /// The bytes before `offset`. If they change, the file has been rewritten.
    fingerprint: Vec<u8>,
    has_more: bool,
    /// Whether the user has been told that the file cannot be read.
    is_failing: bool,
}

impl FileReader {
    /// `loaded` is the stamp that the file had when history was read from it.
    pub fn new(path: PathBuf, role: FileRole, once: bool, loaded: Option<FileStamp>) -> Self {
        let mut reader = Self {
            path,
            role,
            once,
            stamp: loaded,
            offset: 0,
            fingerprint: Vec::new(),
            has_more: false,
            is_failing: false,
        };
        if let Some(stamp) = loaded {
            let end = File::open(&reader.path).and_then(|mut file| bytes_before(&mut file, stamp.length));
            let is_unchanged = FileStamp::of(&reader.path) == loaded;
            if let Some(end) =
                end.ok().filter(|end| is_unchanged && end.ends_with(b"\n") && is_delimited_text(end))
            {
                (reader.offset, reader.fingerprint) = (stamp.length, end);
            }
        }
        reader
    }

    /// Reads the next part of the file. Returns `None` if there is nothing new, or no file.
    pub fn read(&mut self, decoder: &mut RowDecoder) -> Option<Decoded> {
        let stamp = FileStamp::of(&self.path).filter(|&stamp| self.has_more || Some(stamp) != self.stamp)?;
        let problem = match self.read_changed(stamp, decoder) {
            Ok(decoded) => {
                self.is_failing = false;
                return Some(decoded);
            }
            Err(problem) if self.once => return Some(Err(problem).into()),
            Err(problem) => problem,
        };
        // The file may be in the middle of being written, so it is tried again.
        self.has_more = false;
        (!std::mem::replace(&mut self.is_failing, true)).then(|| {
            let mut rows = Rows::default();
            rows.treated.warnings.push(format!("{}; it will be read again", problem.message));
            Ok(rows).into()
        })
    }

    fn read_changed(&mut self, stamp: FileStamp, decoder: &mut RowDecoder) -> Result<Decoded, Error> {
        let (name, was_read) = (self.path.display().to_string(), self.stamp.is_some());
        let whole = if self.role == FileRole::Followed { Extent::Whole } else { Extent::Reload };
        let text = if self.path.is_dir() { Ok(None) } else { self.read_lines(decoder.is_newest_first()) };
        let text = text.map_err(|error| unreadable("io", format!("cannot follow {name}: {error}")))?;
        let is_afresh = text.as_ref().is_none_or(|lines| lines.is_afresh);
        let mut decoded = match text {
            Some(Lines { text, .. }) if text.is_empty() && self.has_more => {
                Err(unreadable("io", format!("cannot follow {name}: a row is longer than 1 MiB"))).into()
            }
            Some(Lines { text, is_afresh: true }) => {
                decoder.rewind();
                decoder.read_text(&name, &text, whole)
            }
            Some(Lines { text, .. }) => decoder.read_text(&name, &text, Extent::Part),
            None => {
                (self.stamp, self.offset, self.has_more) = (Some(stamp), 0, false);
                decoder.rewind();
                Ok(decoder.read_table(&BarSource::File(self.path.clone()), whole)?).into()
            }
        };
        if let Some(first) = decoded.rows.first_mut() {
            first.should_reach_back = is_afresh && was_read;
        }
        let snapshot = match self.role {
            FileRole::Followed => None,
            FileRole::FollowedHistory if !is_afresh => {
                Some(Snapshot::File { written_at: None, now: now_millis() + CLOCK_MARGIN })
            }
            _ => Some(Snapshot::File {
                written_at: self.stamp.and_then(FileStamp::written_at),
                now: now_millis(),
            }),
        };
        decoded.rows.last_mut().into_iter().for_each(|last| last.snapshot = snapshot);
        Ok(decoded)
    }

    /// Reads the next whole lines. Returns `None` if the file is not delimited text.
    fn read_lines(&mut self, is_newest_first: bool) -> io::Result<Option<Lines>> {
        let mut file = File::open(&self.path)?;
        let stamp = FileStamp::from(&file.metadata()?);
        let is_appended = self.stamp.is_some_and(|old| old.identity == stamp.identity)
            && stamp.length > self.offset
            && bytes_before(&mut file, self.offset)? == self.fingerprint;
        let start = if is_appended { self.offset } else { 0 };
        // Adjusting prices and reversing rows both need the whole file.
        let is_read_whole = start == 0 && (self.role != FileRole::Followed || is_newest_first);
        let length = (stamp.length - start).min(if is_read_whole { u64::MAX } else { CHUNK_BYTES });
        let mut text = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.by_ref().take(length).read_to_end(&mut text)?;
        if start == 0 && !is_delimited_text(&text) {
            return Ok(None);
        }
        self.has_more = start + length < stamp.length;
        if self.has_more || !self.once {
            text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |newline| newline + 1));
        }
        self.fingerprint.retain(|_| start > 0);
        self.fingerprint.extend_from_slice(&text[text.len().saturating_sub(FINGERPRINT_BYTES as usize)..]);
        self.fingerprint.drain(..self.fingerprint.len().saturating_sub(FINGERPRINT_BYTES as usize));
        (self.stamp, self.offset) = (Some(stamp), start + text.len() as u64);
        Ok(Some(Lines { text, is_afresh: start == 0 }))
    }
}

/// Returns a file that is read whole, without a last line that may still be being written.
pub fn whole_lines(path: &Path) -> BarSource {
    match std::fs::read(path) {
        Ok(mut text) if is_delimited_text(&text) => {
            text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |newline| newline + 1));
            BarSource::Bytes(path.display().to_string(), text.into())
        }
        _ => BarSource::File(path.into()),
    }
}

struct Lines {
    text: Vec<u8>,
    /// Whether the text is the start of the file.
    is_afresh: bool,
}

fn bytes_before(file: &mut File, end: u64) -> io::Result<Vec<u8>> {
    let (start, mut bytes) = (end.saturating_sub(FINGERPRINT_BYTES), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(end - start).read_to_end(&mut bytes)?;
    Ok(bytes)
}
