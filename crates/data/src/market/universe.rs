//! Lists the symbols that some sources of bars hold.

use std::path::Path;

use pineforge_base::error::Result;
use pineforge_base::task::Task;

use super::BarSource;
use crate::bars::Dialect;

/// One symbol's bars, under the name that reports give it.
pub struct SymbolSource {
    pub name: String,
    pub bars: BarSource,
}

/// Returns the symbols of `sources`, in order.
pub fn list_symbols(sources: Vec<BarSource>, _: &Dialect, _: &Task) -> Result<Vec<SymbolSource>> {
    let name = |bars: &BarSource| match bars {
        BarSource::File(path) => Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into(),
        other => other.to_string(),
    };
    Ok(sources.into_iter().map(|bars| SymbolSource { name: name(&bars), bars }).collect())
}
