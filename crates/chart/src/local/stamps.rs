//! Noticing that a file of bars, or the instrument beside it, has changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pineforge_base::call::Call;
use pineforge_data::instrument::sidecar;

/// Where a name leads, when that file was changed, and its size.
type Stamp = Option<(PathBuf, SystemTime, u64)>;

pub struct Stamps(Vec<(String, [Stamp; 2])>);

impl Stamps {
    /// To be taken before the files are read, so that a change during the reading counts.
    pub fn take<'a>(call: &Call, names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(|name| (name.into(), stamps(call, name))).collect())
    }

    pub fn are_current(&self, call: &Call) -> bool {
        self.0.iter().all(|(name, then)| stamps(call, name) == *then)
    }
}

fn stamps(call: &Call, name: &str) -> [Stamp; 2] {
    let Ok(path) = call.workspace().resolve(Path::new(name)) else { return [None, None] };
    [sidecar::path_for(&path), path].map(|path| {
        let metadata = path.metadata().ok()?;
        Some((path, metadata.modified().ok()?, metadata.len()))
    })
}
