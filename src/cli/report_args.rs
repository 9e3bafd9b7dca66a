//! The `--report` option, which several commands share.

use std::path::PathBuf;

use pineforge_base::error::Result;

use super::terminal::TASK;
use crate::report::html::{self, Page};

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

    /// Call it before any work, so that the page replaces none of the command's other files.
    pub fn reserve(&self) -> Result<()> {
        self.report.iter().try_for_each(|path| TASK.writes(path))
    }

    /// Call it after printing, so that a page that cannot be written does not cost the result.
    pub fn save(&self, page: impl FnOnce() -> Page) -> Result<()> {
        self.report.as_deref().map_or(Ok(()), |path| page().save(path))
    }
}
