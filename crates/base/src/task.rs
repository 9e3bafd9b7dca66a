//! Tracks one piece of work for a front end: its progress, its cancellation, and the files it reads and writes.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::format::grouped;

const COUNT_INTERVAL: Duration = Duration::from_millis(100);

/// A handle to one piece of work. Clones and [parts](Task::part) share its listener, cancellation and files.
#[derive(Clone)]
pub struct Task {
    shared: Arc<TaskState>,
    /// The range of the overall progress onto which this handle's 0 to 1 is mapped.
    share: Range<f64>,
    build_deadline: Option<Instant>,
}

pub enum TaskEvent<'a> {
    /// `done` runs from 0 to 1.
    Progress { done: f64, message: &'a str },
    /// The reason for a long wait, which is worth a line even in a log.
    Notice(&'a str),
}

struct TaskState {
    listener: Box<dyn Fn(TaskEvent) + Send + Sync>,
    is_cancelled: AtomicBool,
    last_count: Mutex<Instant>,
    files: Mutex<UsedFiles>,
}

#[derive(Default)]
struct UsedFiles {
    read: HashSet<PathBuf>,
    written: HashSet<PathBuf>,
}

impl Default for Task {
    /// A task that discards its events.
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Task {
    pub fn new(listener: impl Fn(TaskEvent) + Send + Sync + 'static) -> Self {
        let (listener, last_count) = (Box::new(listener), Mutex::new(Instant::now()));
        let shared = TaskState { listener, is_cancelled: false.into(), last_count, files: Mutex::default() };
        Self { shared: Arc::new(shared), share: 0.0..1.0, build_deadline: None }
    }

    /// Sets the time at which the task stops waiting for a build, which then goes on without it.
    pub fn with_build_deadline(self, build_deadline: Option<Instant>) -> Self {
        Self { build_deadline, ..self }
    }

    pub fn build_deadline(&self) -> Option<Instant> {
        self.build_deadline
    }

    /// Returns a handle for one step, whose progress from 0 to 1 covers only `share` of this handle's.
    pub fn part(&self, share: Range<f64>) -> Self {
        Self { share: self.overall(share.start)..self.overall(share.end), ..self.clone() }
    }

    fn overall(&self, done: f64) -> f64 {
        self.share.start + (self.share.end - self.share.start) * done.min(1.0)
    }

    pub fn progress(&self, done: f64, message: &str) {
        (self.shared.listener)(TaskEvent::Progress { done: self.overall(done), message });
    }

    /// Reports how many `things` are done, at most ten times a second.
    pub fn count(&self, done: u64, total: u64, things: &str) {
        let mut last = lock(&self.shared.last_count);
        if last.elapsed() >= COUNT_INTERVAL {
            *last = Instant::now();
            let [done, total] = [done as f64, total.max(1) as f64];
            self.progress(done / total, &format!("{} of {} {things}", grouped(done, 0), grouped(total, 0)));
        }
    }

    pub fn notice(&self, text: &str) {
        (self.shared.listener)(TaskEvent::Notice(text));
    }

    pub fn cancel(&self) {
        self.shared.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.shared.is_cancelled.load(Ordering::Relaxed)
    }

    /// Returns an error if the task has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Records that the task reads `path`. Fails if the file is one of its outputs.
    pub fn reads(&self, path: &Path) -> Result<()> {
        let (mut files, file) = (lock(&self.shared.files), canonical_path(path));
        if files.written.contains(&file) {
            return Err(named_twice_error(path));
        }
        files.read.insert(file);
        Ok(())
    }

    /// Records that the task will write `path`. Fails if the file is already an input or an output.
    pub fn writes(&self, path: &Path) -> Result<()> {
        let (mut files, file) = (lock(&self.shared.files), canonical_path(path));
        if files.read.contains(&file) || !files.written.insert(file) {
            Err(named_twice_error(path))
        } else {
            Ok(())
        }
    }
}

/// Normalises a path so that different spellings of it compare equal, even before the file exists.
fn canonical_path(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}

fn named_twice_error(path: &Path) -> Error {
    Error::unwritable(path, "it is named twice, and would be overwritten")
        .hint("choose another name for the output")
}

/// Locks a mutex, even if a panic has poisoned it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_both_read_and_written_in_either_order_or_any_spelling() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("below")).unwrap();
        let (file, indirect) = (folder.path().join("a.csv"), folder.path().join("below/../a.csv"));
        let [reading, writing] = [(); 2].map(|()| Task::default());
        assert!(reading.reads(&file).is_ok() && reading.reads(&indirect).is_ok());
        assert!(reading.part(0.0..0.5).writes(&indirect).is_err());
        assert!(writing.writes(&file).is_ok());
        assert!(writing.reads(&indirect).is_err() && writing.writes(&indirect).is_err());
    }
}
