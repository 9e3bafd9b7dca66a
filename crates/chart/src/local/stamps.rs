//! Detects that a file of bars, or its instrument sidecar, has changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pineforge_base::call::Call;
use pineforge_data::instrument::sidecar;

/// A file's resolved path, modification time and size, or `None` if they cannot be read.
type FileStamp = Option<(PathBuf, SystemTime, u64)>;

/// Each file's name, with the stamps of its sidecar and of the file itself.
pub struct FileStamps(Vec<(String, [FileStamp; 2])>);

impl FileStamps {
    /// Call this before reading the files, so that a change during the read is detected.
    pub fn take<'a>(call: &Call, names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(|name| (name.into(), stamps(call, name))).collect())
    }

    pub fn are_current(&self, call: &Call) -> bool {
        self.0.iter().all(|(name, taken)| stamps(call, name) == *taken)
    }
}

fn stamps(call: &Call, name: &str) -> [FileStamp; 2] {
    let Ok(path) = call.workspace().resolve(Path::new(name)) else { return [None, None] };
    [sidecar::path_for(&path), path].map(|path| {
        let metadata = path.metadata().ok()?;
        Some((path, metadata.modified().ok()?, metadata.len()))
    })
}
