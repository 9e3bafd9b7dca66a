//! The stored form of a chart: a saved session, or the state that `pineforge chart` keeps between commands.

use std::path::Path;

use jiff::Timestamp;
use pineforge_base::error::{Error, Result};
use pineforge_base::files::{read_text, write_atomically};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::local::ChartLayout;

const FORMAT: &str = "pineforge-chart";
/// Version 2 adds the style, the visible range, drawings, hidden scripts and the watchlist. Version 1 reads as a chart
/// with none of them.
const VERSION: u64 = 2;

/// The contents of a session file. Its field names, and those of the types in it, are a stored format.
#[derive(Serialize, Deserialize)]
pub struct ChartSession {
    format: String,
    version: u64,
    pub saved_at: Timestamp,
    /// The caller's own notes.
    pub brief: Option<String>,
    /// The reply of `chart_get_state` when the session was saved.
    pub state: Option<Value>,
    /// The time of the latest price that was in view, if known. A replay hides a session that saw past its clock.
    pub seen_until: Option<i64>,
    /// `None` if the chart was not the local one.
    pub layout: Option<ChartLayout>,
}

impl ChartSession {
    pub fn new(layout: Option<ChartLayout>, brief: Option<String>, state: Option<Value>) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            saved_at: Timestamp::now(),
            brief,
            state,
            seen_until: None,
            layout,
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::input("session_unreadable", format!("cannot read {} as a chart: {cause}", path.display()))
        };
        let json: Value = serde_json::from_str(&read_text(path)?).map_err(|error| unreadable(&error))?;
        if json["format"] != FORMAT {
            return Err(unreadable(&"pineforge did not write it"));
        }
        if !json["version"].as_u64().is_some_and(|version| (1..=VERSION).contains(&version)) {
            let cause =
                format!("it is of version {}, and this pineforge reads up to {VERSION}", json["version"]);
            return Err(unreadable(&cause).hint("upgrade pineforge"));
        }
        serde_json::from_value(json).map_err(|error| unreadable(&error))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, |file| Ok(serde_json::to_writer_pretty(file, self)?))
    }
}
