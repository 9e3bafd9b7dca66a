//! The `--report` option, which several commands share.

use std::path::PathBuf;

use pineforge_base::error::Result;

use super::terminal::TASK;
use crate::report::html::{self, HtmlPage};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Also write the result as a web page that works offline
    #[arg(long, value_name = "FILE.html", value_parser = |name: &str| html::check_name(name).map(|()| PathBuf::from(name)))]
    report: Option<PathBuf>,
}

impl ReportArgs {
    pub fn is_wanted(&self) -> bool {
        self.report.is_some()
    }

    /// Records the page as an output. Call this before any work, so that a clash with another file is caught early.
    pub fn reserve(&self) -> Result<()> {
        self.report.iter().try_for_each(|path| TASK.writes(path))
    }

    /// Writes the page, if one was asked for. Call this after printing, so that a failed write does not lose
    /// the result.
    pub fn save(&self, page: impl FnOnce() -> HtmlPage) -> Result<()> {
        self.report.as_deref().map_or(Ok(()), |path| page().save(path))
    }
}
