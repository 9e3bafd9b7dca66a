//! Runs a script on a market. The commands, the MCP server and the Python package all come here.
//!
//! A front end turns its arguments into a [`RunSpec`]: a checked [`Script`] with its overrides and
//! limits. An [`Evaluator`] holds the compiled program with a market loaded. It runs any number of
//! jobs, and gives a [`Backtest`], which is one run with its account, its findings and its headline.

pub mod build;
mod compile;
mod evaluator;
pub mod findings;
mod headline;
pub mod inputs;
pub mod json;
mod money;
mod process;
mod run;
mod script;
mod session;
mod setup;
mod spec;

pub use evaluator::Evaluator;
pub use headline::headline;
pub use money::check_money;
pub use run::{Backtest, Wanted};
pub use script::{Script, library_folder};
pub use session::Session;
pub use setup::{Overrides, Setup};
pub use spec::{Magnifier, RunOptions, RunSpec};

/// Starts the program and ends it, to show that this machine can run it.
pub fn try_program(program: &build::Program) -> pineforge_base::error::Result<()> {
    process::Process::start(program, 1).map(drop)
}

/// Returns "did you mean ...?" for the candidate nearest to `given`, or for both if two begin with it.
fn suggest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let given = given.to_lowercase();
    let candidates: Vec<_> = candidates.into_iter().map(|name| (name, name.to_lowercase())).collect();
    let longer = candidates.iter().filter(|(_, lower)| lower.starts_with(&given)).map(|(name, _)| *name);
    if let longer @ [_, _] = &longer.collect::<Vec<_>>()[..] {
        return Some(format!("did you mean `{}`?", longer.join("` or `")));
    }
    let scored = candidates.iter().map(|(name, lower)| (strsim::jaro_winkler(&given, lower), name));
    let (_, nearest) = scored.filter(|&(score, _)| score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{nearest}`?"))
}

fn rejected(reason: &str, key: &str, message: String) -> pineforge_base::error::Error {
    pineforge_base::error::Error::input("setting_rejected", message).arg("reason", reason).arg("key", key)
}
