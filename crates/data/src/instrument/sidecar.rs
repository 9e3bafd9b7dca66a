//! Reads and writes the sidecar `<bars>.instrument.json`, which `fetch` saves beside the bars and `run` reads.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use pineforge_base::digest::Hasher;
use pineforge_base::error::Result;
use pineforge_base::files;
use pineforge_runtime::market::Bar;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::InstrumentSpec;
use super::funding_file::FundingFileInfo;

pub const SCHEMA: &str = "pineforge-instrument/v1";
const MAX_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Sidecar {
    /// Whether the exchange described the instrument.
    pub resolved: bool,
    /// The reason why the instrument is not resolved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(flatten)]
    pub spec: InstrumentSpec,
    pub source: SidecarSource,
    pub csv: BarFileInfo,
    /// The funding rates that were downloaded with the bars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub funding: Option<FundingFileInfo>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SidecarSource {
    /// The source of the lot step, such as `exchange`.
    pub kind: String,
    pub venue: String,
    pub market: String,
    pub symbol: String,
    pub fetched_at: String,
}

/// The facts that identify the bar file which a sidecar describes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
// `expecting` keeps the Rust name of this type out of the warning about a malformed `csv` key.
#[serde(default, expecting = "struct Csv")]
pub struct BarFileInfo {
    pub interval: Option<String>,
    pub first_open_time: Option<i64>,
    pub last_open_time: Option<i64>,
    pub bars: Option<usize>,
    pub sha256: Option<String>,
    /// The exchange has no bars between this time and the first bar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub searched_from: Option<i64>,
}

pub fn path_for(bars: &Path) -> PathBuf {
    let mut name = bars.as_os_str().to_owned();
    name.push(".instrument.json");
    name.into()
}

impl BarFileInfo {
    pub fn describe(path: &Path, bars: &[Bar]) -> io::Result<Self> {
        let mut hash = Hasher::default();
        io::copy(&mut File::open(path)?, &mut hash)?;
        Ok(Self {
            first_open_time: bars.first().map(|bar| bar.time),
            last_open_time: bars.last().map(|bar| bar.time),
            bars: Some(bars.len()),
            sha256: Some(hash.finish()),
            ..Self::default()
        })
    }

    fn agrees_with(&self, actual: &Self) -> bool {
        fn agree<T: PartialEq>(stated: &Option<T>, actual: &Option<T>) -> bool {
            stated.is_none() || stated == actual
        }
        agree(&self.first_open_time, &actual.first_open_time)
            && agree(&self.last_open_time, &actual.last_open_time)
            && agree(&self.sha256, &actual.sha256)
    }
}

impl Sidecar {
    /// Reads the sidecar of the file that `bars` came from. The error is a warning that says why it is ignored.
    pub fn read(bars_path: &Path, bars: &[Bar]) -> Result<Option<Self>, String> {
        let attempt = || {
            let Some(sidecar) = Self::read_unchecked(bars_path)? else { return Ok(None) };
            let actual = BarFileInfo::describe(bars_path, bars).map_err(|error| error.to_string())?;
            if sidecar.csv.agrees_with(&actual) {
                Ok(Some(sidecar))
            } else {
                Err("the bars have changed since it was written; pass it as `--syminfo` if it still applies"
                    .to_owned())
            }
        };
        attempt().map_err(|reason| format!("{} is ignored: {reason}", path_for(bars_path).display()))
    }

    /// Reads the sidecar, whether or not it still describes the bars.
    pub fn read_unchecked(bars_path: &Path) -> Result<Option<Self>, String> {
        let path = path_for(bars_path);
        let Ok(metadata) = fs::symlink_metadata(&path) else { return Ok(None) };
        if !metadata.is_file() {
            return Err("it is not a regular file".into());
        }
        if metadata.len() > MAX_BYTES {
            return Err("it is larger than 64 KiB".into());
        }
        let text = files::read_text(&path).map_err(|error| error.message)?;
        let json: Value = serde_json::from_str(&text).map_err(|error| format!("it is not JSON: {error}"))?;
        if json["schema"] != SCHEMA {
            return Err(format!("its schema is not {SCHEMA}"));
        }
        Ok(Some(Self {
            resolved: json["resolved"] != false,
            reason: json["reason"].as_str().map(str::to_owned),
            spec: InstrumentSpec::from_json(&json, true).map_err(|error| error.message)?,
            source: SidecarSource::deserialize(&json["source"]).unwrap_or_default(),
            csv: Option::deserialize(&json["csv"])
                .map_err(|error| format!("`csv`: {error}"))?
                .unwrap_or_default(),
            funding: FundingFileInfo::deserialize(&json["funding"]).ok(),
        }))
    }

    /// Writes the sidecar by renaming it into place, which replaces a symbolic link and never writes through it.
    pub fn write(&self, bars_path: &Path) -> Result<PathBuf> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            schema: &'static str,
            #[serde(flatten)]
            sidecar: &'a Sidecar,
        }
        let path = path_for(bars_path);
        files::write_atomically(&path, |out| {
            serde_json::to_writer_pretty(&mut *out, &Versioned { schema: SCHEMA, sidecar: self })?;
            writeln!(out)
        })?;
        Ok(path)
    }
}
