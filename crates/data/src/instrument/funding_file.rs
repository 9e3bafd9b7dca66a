//! Reads and writes `<bars>.funding.csv`, in which `fetch` saves a perpetual's funding rates beside its bars.
//!
//! The file is plain `timestamp,rate`. The bars' sidecar holds its digest, which ties the rates to those bars.

use std::fs;
use std::path::{Path, PathBuf};

use pineforge_base::digest::sha256;
use pineforge_base::error::Result;
use pineforge_base::files;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FundingFileInfo {
    /// The file has every rate that the exchange gave from `from` to `to`, both included.
    pub from: i64,
    pub to: i64,
    pub sha256: String,
}

pub fn path_for(bars: &Path) -> PathBuf {
    let mut name = bars.as_os_str().to_owned();
    name.push(".funding.csv");
    name.into()
}

/// Reads the rates beside `bars`, if there is such a file. The error says why it is not the one that `info`
/// describes.
pub fn read(bars: &Path, info: Option<&FundingFileInfo>) -> Result<Option<Vec<(i64, f64)>>, String> {
    let path = path_for(bars);
    let Ok(metadata) = fs::symlink_metadata(&path) else { return Ok(None) };
    let info = info.ok_or("it was not downloaded with these bars")?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    let text = fs::read_to_string(&path).map_err(|error| error.to_string())?;
    let rate = |line: &str| {
        let (time, rate) = line.split_once(',')?;
        Some((time.parse().ok()?, rate.parse().ok()?))
    };
    let rates =
        text.lines().skip(1).map(rate).collect::<Option<_>>().filter(|_| sha256(&text) == info.sha256);
    rates.map(Some).ok_or_else(|| "it has changed since it was downloaded".into())
}

/// Writes the rates beside `bars`, and returns the file's digest.
pub fn write(bars: &Path, rates: &[(i64, f64)]) -> Result<String> {
    let rows = rates.iter().map(|(time, rate)| format!("{time},{rate}\n"));
    let text: String = ["timestamp,rate\n".to_owned()].into_iter().chain(rows).collect();
    files::write_atomically(&path_for(bars), |out| out.write_all(text.as_bytes()))?;
    Ok(sha256(text))
}
