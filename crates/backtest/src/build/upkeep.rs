//! Measuring and emptying the cache.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::Path;

use pineforge_base::error::Result;
use serde::Serialize;

use super::cache::{self, Cache, at};

#[derive(Serialize)]
pub struct Usage {
    pub path: String,
    pub scripts: u64,
    pub script_bytes: u64,
    pub runtimes: u64,
    pub runtime_bytes: u64,
    /// What cargo keeps to build the next runtime sooner, and what killed builds left.
    pub build_bytes: u64,
    pub bar_bytes: u64,
    pub total_bytes: u64,
}

impl Cache {
    pub fn usage(&self) -> Usage {
        let (script_bytes, runtime_bytes) = (bytes(&self.programs()), bytes(&self.runtimes()));
        let (build_bytes, bar_bytes) =
            (bytes(&self.workshops()) + bytes(&self.scratches()), bytes(&self.bars()));
        Usage {
            path: self.base().display().to_string(),
            scripts: children(&self.programs()).len() as u64,
            script_bytes,
            runtimes: children(&self.runtimes()).len() as u64,
            runtime_bytes,
            build_bytes,
            bar_bytes,
            total_bytes: script_bytes + runtime_bytes + build_bytes + bar_bytes,
        }
    }

    /// Removes everything compiled, and forgets the toolchain. Other files in the folder stay.
    pub fn clear(&self, on_wait: impl Fn()) -> Result<()> {
        let mut locks = Vec::new();
        for workshop in children(&self.workshops()).iter().map(DirEntry::path).filter(|path| path.is_dir()) {
            locks.push(cache::lock(&workshop, &on_wait)?);
            let mut contents =
                children(&workshop).into_iter().filter(|entry| entry.file_name() != cache::LOCK);
            contents.try_for_each(|entry| self.discard(&entry.path()))?;
        }
        for folder in [self.programs(), self.runtimes(), self.scratches()] {
            children(&folder).iter().try_for_each(|entry| self.discard(&entry.path()))?;
        }
        self.discard(&self.toolchain_note())
    }

    pub fn clear_bars(&self) -> Result<()> {
        self.discard(&self.bars())
    }

    /// Moves `path` away before deleting it, so that nobody finds half of it.
    pub(super) fn discard(&self, path: &Path) -> Result<()> {
        let bin = self.scratch()?;
        match fs::rename(path, bin.path().join("old")) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(at(path)(error)),
            _ => bin.close().map_err(at(path)),
        }
    }
}

fn children(folder: &Path) -> Vec<DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten().collect()
}

fn bytes(folder: &Path) -> u64 {
    let size = |entry: &DirEntry| {
        entry.metadata().map_or(0, |found| if found.is_dir() { bytes(&entry.path()) } else { found.len() })
    };
    children(folder).iter().map(size).sum()
}
