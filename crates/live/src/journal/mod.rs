//! The journal of a live run: an append-only file of all that the run was given, and all that it did.
//!
//! `frames` holds the file's framing and its lock, and `records` what a frame holds. `run` is the start of a journal,
//! with each leg's `market` and the `portfolio` that they make up. `summary` adds up the rest, and `grown` its bars.

mod frames;
mod grown;
mod market;
mod portfolio;
mod records;
mod run;
mod summary;

use std::path::Path;

pub use frames::is_in_use;
use frames::{FrameReader, FrameWriter, damaged};
pub use grown::GrownMarkets;
pub use market::Closures;
use market::StoredHistory;
use pineforge_base::error::Result;
use pineforge_data::market::LoadedMarket;
pub use records::{DeliveryState, Record};
pub use run::RunRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use summary::JournalSummary;

use crate::Event;

/// The journal that a run writes, or nothing if it keeps none.
pub struct Journal(Option<FrameWriter>);

impl Journal {
    /// Opens or creates the journal. Call [`Self::truncate`] before writing.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        path.map(FrameWriter::open).transpose().map(Self)
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn truncate(&self, end: u64) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |writer| writer.truncate(end))
    }

    /// Appends `records`, of which a crash keeps all or none.
    pub fn append(&self, records: &[Record]) -> Result<()> {
        let Some(writer) = &self.0 else { return Ok(()) };
        let mut frame = Vec::new();
        records.iter().for_each(|record| record.write(&mut frame));
        writer.append(&frame)
    }

    pub fn sync(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), FrameWriter::sync)
    }
}

/// Reads a journal from its start, as far as it had been written when it was opened.
pub struct JournalReader {
    frames: FrameReader,
    pub run: RunRecord,
}

impl JournalReader {
    /// Reads the start of the journal, and returns each leg's history too. Returns `None` if no run has got that far.
    pub fn open(path: &Path) -> Result<Option<(Self, Vec<LoadedMarket>)>> {
        let (mut frames, mut stored, mut run) = (FrameReader::open(path)?, StoredHistory::default(), None);
        while run.is_none() {
            let has_frame = read_frame(&mut frames, &mut |record| {
                stored.add(record);
                if let Record::Run(json) = record {
                    run = Some(from_json::<RunRecord>(path, json)?);
                }
                Ok(())
            })?;
            if !has_frame {
                return Ok(None);
            }
        }
        let history = run.as_ref().and_then(|run| run.histories(stored));
        let (run, history) =
            run.zip(history).ok_or_else(|| damaged(path, "its history does not fit its run"))?;
        Ok(Some((Self { frames, run }, history)))
    }

    /// Like [`Self::open`], for a journal that must hold a run.
    pub fn open_started(path: &Path) -> Result<(Self, Vec<LoadedMarket>)> {
        Self::open(path)?.ok_or_else(|| damaged(path, "no run has finished its warm-up in it"))
    }

    /// Gives `visit` each of the remaining records.
    pub fn read_to_end(&mut self, visit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
        while read_frame(&mut self.frames, visit)? {}
        Ok(())
    }

    /// The end of the last whole frame that has been read.
    pub fn end(&self) -> u64 {
        self.frames.end
    }

    pub fn path(&self) -> &Path {
        self.frames.path()
    }
}

/// Returns false at the end of the journal.
fn read_frame(frames: &mut FrameReader, visit: &mut dyn FnMut(Record) -> Result<()>) -> Result<bool> {
    let Some(mut frame) = frames.next()? else { return Ok(false) };
    while !frame.is_empty() {
        let Some(record) = Record::read(&mut frame) else {
            return Err(damaged(frames.path(), "it holds a record that this release does not know"));
        };
        visit(record)?;
    }
    Ok(true)
}

/// Gives `visit` each event of the journal at `path`, oldest first.
pub fn for_each_event(path: &Path, visit: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
    JournalReader::open_started(path)?.0.read_to_end(&mut |record| match record {
        Record::Event { json, .. } => visit(from_json(path, json)?),
        _ => Ok(()),
    })
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data always encodes")
}

pub fn from_json<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| damaged(path, error))
}
