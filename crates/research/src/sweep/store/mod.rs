//! A sweep on disk: a CSV file of rows in their order, and a manifest beside it.
//!
//! A row is one line, and lines are only ever appended. However the sweep ends, the file holds its first rows and
//! perhaps the start of one more, so the file itself shows where to resume.

mod manifest;
mod merge;
mod rows;
mod writer;

use pineforge_base::error::Error;
use pineforge_base::findings::{Code, Finding};

pub use manifest::Manifest;
pub use merge::ShardFiles;
pub use writer::{RowWriter, SweepFile};

/// Returns the warning for stored results that are combined with those of another release.
pub fn mixed_releases(one: &str, other: &str) -> Finding {
    Code::MixedReleases.warning(format!(
        "these results come from different versions of pineforge ({one} and {other}); \
         if one corrected the other they cannot be compared, so run them all again to be sure"
    ))
}

fn refused(message: String) -> Error {
    Error::input("sweep_file_refused", message)
}
