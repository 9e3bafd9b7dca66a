//! The ids by which compiled code refers to places in a script.

use serde::{Deserialize, Serialize};

/// The ordinal of a call or a loop in a script and its libraries, from 1.
///
/// Only the transpiler knows its line. So a compiled program does not depend on the layout of its
/// source, and is not built again when a comment changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteId(pub u32);

impl SiteId {
    /// No place in the script.
    pub const NONE: Self = Self(0);
}
