//! Lays out, locks and trims the cache folder, which holds compiled scripts and runtimes.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use pineforge_base::error::{Error, ErrorKind, Result};
use tempfile::TempDir;

/// The version of the folder layout, so that releases which differ in it can share a cache.
const LAYOUT_VERSION: &str = "v1";

/// The file in a folder that [`lock`] locks.
pub const LOCK: &str = "lock";

const MAX_PROGRAM_BYTES: u64 = 2 << 30;
const HOUR: Duration = Duration::from_secs(3600);
const MAX_IDLE_SCRATCH: Duration = HOUR.saturating_mul(24);
const MAX_IDLE_RUNTIME: Duration = HOUR.saturating_mul(24 * 30);

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let chosen = env::var_os("PINEFORGE_CACHE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        let base = chosen.or_else(|| Some(dirs::cache_dir()?.join("pineforge")));
        let base = base.ok_or_else(|| unusable("this account has no cache folder".into()))?;
        let cache =
            Self { root: std::path::absolute(&base).map_err(cannot_write(&base))?.join(LAYOUT_VERSION) };
        for folder in [cache.programs(), cache.runtimes(), cache.build_folders(), cache.scratch_folders()] {
            fs::create_dir_all(&folder).map_err(cannot_write(&folder))?;
        }
        Ok(cache)
    }

    /// Returns the folder that the user chose, or the system's.
    pub fn base(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// Holds the bars downloaded from exchanges.
    pub fn bars(&self) -> PathBuf {
        self.base().join("bars").join("v1")
    }

    /// Holds one executable for each script.
    pub fn programs(&self) -> PathBuf {
        self.root.join("programs")
    }

    /// Holds one folder of libraries for each runtime and toolchain.
    pub fn runtimes(&self) -> PathBuf {
        self.root.join("runtimes")
    }

    /// Holds one folder for each toolchain, in which cargo builds runtimes.
    pub fn build_folders(&self) -> PathBuf {
        self.root.join("workshops")
    }

    /// Returns the path of the file that records the toolchain used last time.
    pub fn toolchain_record(&self) -> PathBuf {
        self.root.join("toolchain.json")
    }

    pub(super) fn scratch_folders(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// Makes a temporary folder on the cache's disk, so that its files can be renamed into the cache.
    pub fn scratch(&self) -> Result<TempDir> {
        tempfile::Builder::new()
            .prefix("build-")
            .tempdir_in(self.scratch_folders())
            .map_err(cannot_write(&self.scratch_folders()))
    }

    /// Removes long-unused folders, and the programs over the size limit. Failures are ignored.
    pub fn trim(&self) {
        trim_to(&self.programs(), MAX_PROGRAM_BYTES);
        for (folder, limit) in [
            (self.scratch_folders(), MAX_IDLE_SCRATCH),
            (self.runtimes(), MAX_IDLE_RUNTIME),
            (self.build_folders(), MAX_IDLE_RUNTIME),
        ] {
            for entry in entries(&folder).into_iter().filter(|entry| entry.idle > limit) {
                self.discard(&entry.path).ok();
            }
        }
    }
}

/// Returns the runtime called `key` if it came with the installation, as it does in the images.
pub fn prebuilt_runtime(key: &str) -> Option<PathBuf> {
    let prefix = std::path::absolute(env::var_os("PINEFORGE_PREFIX")?).ok()?;
    Some(prefix.join("runtimes").join(key)).filter(|folder| folder.is_dir())
}

struct CacheEntry {
    path: PathBuf,
    idle: Duration,
    bytes: u64,
}

fn entries(folder: &Path) -> Vec<CacheEntry> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        let idle = metadata.modified().ok()?.elapsed().unwrap_or_default();
        Some(CacheEntry { path: entry.path(), idle, bytes: metadata.len() })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}

/// Removes the least recently used files. One used in the last five minutes stays, since it may be about to start.
fn trim_to(folder: &Path, max_bytes: u64) {
    let mut files = entries(folder);
    files.sort_by_key(|file| file.idle);
    let mut total = 0;
    for file in files {
        total += file.bytes;
        if total > max_bytes && file.idle > HOUR / 12 {
            fs::remove_file(file.path).ok();
        }
    }
}

/// Records that `path` was just used, so that trimming spares it. Returns whether it exists.
pub fn mark_used(path: &Path) -> bool {
    open_to_set_time(path).and_then(|file| file.set_modified(SystemTime::now())).is_ok() || path.exists()
}

#[cfg(not(windows))]
fn open_to_set_time(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Windows requires the right to write attributes, and a further flag to open a folder.
#[cfg(windows)]
fn open_to_set_time(path: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;

    const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    File::options().access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Locks `folder` against other processes until the result is dropped, or the process ends.
pub fn lock(folder: &Path, on_wait: impl FnOnce()) -> Result<File> {
    fs::create_dir_all(folder).map_err(cannot_write(folder))?;
    let path = folder.join(LOCK);
    let file = File::create(&path).map_err(cannot_write(&path))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            on_wait();
            file.lock().map_err(cannot_write(&path))?;
        }
        Err(TryLockError::Error(error)) => return Err(cannot_write(&path)(error)),
    }
    Ok(file)
}

/// Turns a failure to use `path` in the cache into an error for the user.
pub fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| unusable(format!("cannot write to the build cache at {}: {error}", path.display()))
}

fn unusable(message: String) -> Error {
    Error::new(ErrorKind::Build, "cache_unusable", message)
        .hint("set PINEFORGE_CACHE_DIR to a folder that you can write to")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_programs_are_removed_first() {
        let folder = tempfile::tempdir().unwrap();
        for (name, hours) in [("new", 0), ("recent", 1), ("old", 2), ("reused", 3)] {
            let path = folder.path().join(name);
            fs::write(&path, [0; 100]).unwrap();
            let file = File::options().write(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - HOUR * hours).unwrap();
        }
        assert!(mark_used(&folder.path().join("reused")) && !mark_used(&folder.path().join("absent")));
        trim_to(folder.path(), 300);
        let kept = |name| folder.path().join(name).exists();
        assert!(kept("new") && kept("recent"));
        assert_eq!(entries(folder.path()).len(), 3);
        assert!(kept("reused"));
    }
}
