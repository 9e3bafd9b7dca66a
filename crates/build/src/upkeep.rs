//! Measures and empties the cache.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::Path;

use pineforge_base::error::Result;
use serde::Serialize;

use super::cache::{self, Cache, cannot_write};

#[derive(Serialize)]
pub struct CacheUsage {
    pub path: String,
    pub scripts: u64,
    pub script_bytes: u64,
    pub runtimes: u64,
    pub runtime_bytes: u64,
    /// cargo's target directories, and the scratch folders that killed builds left.
    pub build_bytes: u64,
    pub bar_bytes: u64,
    pub total_bytes: u64,
}

impl Cache {
    pub fn usage(&self) -> CacheUsage {
        let (script_bytes, runtime_bytes) = (folder_bytes(&self.programs()), folder_bytes(&self.runtimes()));
        let (build_bytes, bar_bytes) = (
            folder_bytes(&self.build_folders()) + folder_bytes(&self.scratch_folders()),
            folder_bytes(&self.bars()),
        );
        CacheUsage {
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
        for build_folder in
            children(&self.build_folders()).iter().map(DirEntry::path).filter(|path| path.is_dir())
        {
            locks.push(cache::lock(&build_folder, &on_wait)?);
            let mut contents =
                children(&build_folder).into_iter().filter(|entry| entry.file_name() != cache::LOCK);
            contents.try_for_each(|entry| self.discard(&entry.path()))?;
        }
        for folder in [self.programs(), self.runtimes(), self.scratch_folders()] {
            children(&folder).iter().try_for_each(|entry| self.discard(&entry.path()))?;
        }
        self.discard(&self.toolchain_record())
    }

    pub fn clear_bars(&self) -> Result<()> {
        self.discard(&self.bars())
    }

    /// Moves `path` away before deleting it, so that no other process finds it half deleted.
    pub(super) fn discard(&self, path: &Path) -> Result<()> {
        let scratch = self.scratch()?;
        let moved = fs::rename(path, scratch.path().join("old")).or_else(|error| match error.kind() {
            // A folder that is on another mount, or in an image's layer, can only be deleted where it is.
            ErrorKind::CrossesDevices if path.is_dir() => fs::remove_dir_all(path),
            ErrorKind::CrossesDevices => fs::remove_file(path),
            _ => Err(error),
        });
        match moved {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot_write(path)(error)),
            _ => scratch.close().map_err(cannot_write(path)),
        }
    }
}

fn children(folder: &Path) -> Vec<DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten().collect()
}

fn folder_bytes(folder: &Path) -> u64 {
    let size = |entry: &DirEntry| {
        entry.metadata().map_or(0, |metadata| {
            if metadata.is_dir() { folder_bytes(&entry.path()) } else { metadata.len() }
        })
    };
    children(folder).iter().map(size).sum()
}
