//! Creates or resumes a sweep's file of rows, and appends to it.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, Result};
use pineforge_base::findings::Findings;
use pineforge_base::task::Task;

use super::{Manifest, refused, rows};
use crate::sweep::{Metric, Standings, SweepResult};

const BUFFER_BYTES: usize = 1 << 16;
/// A killed sweep loses the rows of at most this long, plus the wait for the next row.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct SweepFile {
    pub path: PathBuf,
    /// Whether to keep the rows that the file already has.
    pub resume: bool,
}

impl SweepFile {
    /// Registers the file and its manifest as outputs, so that neither can overwrite one of the task's inputs.
    pub fn new(path: PathBuf, resume: bool, task: &Task) -> Result<Self> {
        task.writes(&path).and(task.writes(&Manifest::path(&path))).map(|()| Self { path, resume })
    }

    /// Returns the manifest of the rows to resume, if there are any.
    pub(in crate::sweep) fn manifest(&self) -> Result<Option<Manifest>> {
        let has_rows = self.resume
            && fs::metadata(&self.path).is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
        has_rows.then(|| Manifest::read(&self.path)).transpose()
    }
}

pub struct RowWriter {
    path: PathBuf,
    file: File,
    manifest: Manifest,
    metrics: Vec<Metric>,
    buffer: Vec<u8>,
    last_flush: Instant,
}

impl RowWriter {
    /// Opens and locks the file. When resuming, it calls `on_row` with each stored row.
    pub fn open(
        out: &SweepFile,
        mut manifest: Manifest,
        on_row: &mut dyn FnMut(SweepResult),
    ) -> Result<Self> {
        let (path, name) = (&out.path, out.path.display());
        let mut file = lock(path)?;
        let is_empty = file.metadata().map_err(|error| Error::unwritable(path, error))?.len() == 0;
        let mut length = 0;
        if out.resume && !is_empty {
            let earlier = Manifest::read(path)?;
            check_same_sweep(path, &earlier, &manifest)?;
            manifest.findings = manifest.findings.join(&earlier.findings);
            manifest.findings.extend(earlier.release_warning(&manifest));
            length = rows::read(path, BufReader::new(&file), &manifest, &mut |row| {
                on_row(row);
                Ok(())
            })?;
        } else if !is_empty && Manifest::read(path).is_ok_and(|earlier| !earlier.complete) {
            return Err(refused(format!("{name} holds a sweep that was not finished"))
                .hint("add --resume to go on with it, or delete it to start again"));
        }
        // Truncate before writing the manifest, so that a crash never leaves old rows under a new manifest.
        let cut = file.set_len(length).and_then(|()| file.seek(SeekFrom::End(0)));
        cut.map_err(|error| Error::unwritable(path, error))?;
        manifest.write(path)?;
        let buffer = if length == 0 { rows::header(&manifest.plan) } else { Vec::new() };
        let metrics = manifest.plan.metrics().collect();
        Ok(Self { path: path.clone(), file, manifest, metrics, buffer, last_flush: Instant::now() })
    }

    /// Returns the sweep's findings, including those stored with resumed rows.
    pub fn findings(&self) -> &Findings {
        &self.manifest.findings
    }

    pub fn write(&mut self, row: &SweepResult) -> Result<()> {
        rows::push_row(&mut self.buffer, &self.manifest.plan, &self.metrics, row);
        let is_due = self.buffer.len() >= BUFFER_BYTES || self.last_flush.elapsed() >= FLUSH_INTERVAL;
        if is_due { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.last_flush = Instant::now();
        let written = self.file.write_all(&self.buffer);
        // Clear the buffer even after an error, since part of it may have been written and must not be repeated.
        self.buffer.clear();
        written.map_err(|error| Error::unwritable(&self.path, error))
    }

    pub fn close(mut self, standings: &Standings) -> Result<()> {
        self.flush()?;
        self.manifest.record_outcome(standings);
        self.manifest.write(&self.path)
    }
}

/// Opens the file without truncating it, and locks it against other sweeps.
pub(super) fn lock(path: &Path) -> Result<File> {
    let open = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        File::options().read(true).write(true).create(true).truncate(false).open(path)
    };
    let file = open().map_err(|error| Error::unwritable(path, error))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(refused(format!("another sweep is writing {}", path.display()))),
        // Some cluster file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

fn check_same_sweep(path: &Path, earlier: &Manifest, now: &Manifest) -> Result<()> {
    let shard = (earlier.shard != now.shard).then(|| format!("--shard {}", earlier.shard));
    match now.difference(earlier).or(shard) {
        Some(difference) => {
            Err(refused(format!("cannot resume {}: it was made with {difference}", path.display()))
                .hint("put that back as it was, or choose another --out"))
        }
        None => Ok(()),
    }
}
