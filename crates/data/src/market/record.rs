//! Records how each source of a market was read, so that a live run can read its later rows in the same way.

use std::fmt;
use std::fs::{self, Metadata};
use std::path::Path;
use std::time::SystemTime;

use pineforge_runtime::market::Feed;

use super::actions::CorporateActions;
use super::treatment::RowTreatment;
use crate::bars::BarTable;
use crate::bars::appended::RowFormat;

/// An exchange's candle may still change for this many milliseconds after our clock says that it has closed.
const SETTLING_TIME: i64 = 5000;

#[derive(Default)]
pub struct LoadRecord {
    pub main: SourceRecord,
    /// One record for each of the request's feeds.
    pub feeds: Vec<SourceRecord>,
    pub fx: Option<SourceRecord>,
    /// The benchmark's bars are those before dividends are reinvested.
    pub benchmark: Option<(SourceRecord, Feed)>,
    pub column_names: Vec<String>,
    /// For each of `column_names`, one value for each input bar.
    pub column_values: Vec<Vec<f64>>,
}

impl fmt::Debug for LoadRecord {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("LoadRecord").finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
pub struct SourceRecord {
    pub stamp: Option<FileStamp>,
    /// The time at which an exchange was asked for the bars.
    pub downloaded_at: Option<i64>,
    pub format: RowFormat,
    pub treatment: RowTreatment,
    pub dividends: Vec<(i64, f64)>,
    pub splits: Vec<(i64, f64)>,
}

impl SourceRecord {
    pub(super) fn of(table: &BarTable) -> Self {
        Self { format: table.format.clone(), treatment: RowTreatment::of(table), ..Self::default() }
    }

    pub(super) fn note_actions(&mut self, actions: &CorporateActions) {
        (self.dividends, self.splits) = (actions.dividends.clone(), actions.splits.clone());
        self.treatment.note_actions(actions);
    }

    pub fn snapshot(&self, now: i64) -> Snapshot {
        match self.downloaded_at {
            Some(time) => Snapshot::Download(time),
            None => Snapshot::File { written_at: self.stamp.and_then(FileStamp::written_at), now },
        }
    }
}

/// The moment at which a source was looked at, which tells whether its last bar was still forming.
#[derive(Clone, Copy)]
pub enum Snapshot {
    File { written_at: Option<i64>, now: i64 },
    Download(i64),
}

impl Snapshot {
    /// Whether the bar of `open..close` may be unfinished. A row that was written during its bar stays unfinished
    /// however late it is read. A bar in the future is synthetic, and so is trusted.
    pub fn is_during(self, open: i64, close: i64) -> bool {
        match self {
            Self::File { written_at, now } => {
                written_at.into_iter().chain([now]).any(|time| (open..close).contains(&time))
            }
            Self::Download(time) => time < close + SETTLING_TIME,
        }
    }
}

/// The facts that change whenever a file does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    pub length: u64,
    modified: Option<SystemTime>,
    /// The inode, which changes when another file is renamed into place. It is 0 where there is none.
    pub identity: u64,
}

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    pub fn written_at(self) -> Option<i64> {
        Some(jiff::Timestamp::try_from(self.modified?).ok()?.as_millisecond())
    }
}

impl From<&Metadata> for FileStamp {
    fn from(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let identity = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let identity = 0;
        Self { length: metadata.len(), modified: metadata.modified().ok(), identity }
    }
}

/// Whether the series of this name holds the daily closes of a currency.
pub fn is_rate(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("currency/")
}
