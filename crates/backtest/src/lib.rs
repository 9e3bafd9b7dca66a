//! Backtests a Pine script on a market. The commands, the MCP server and the Python package all use this crate.
//!
//! # The path of one run
//!
//! ```no_run
//! use pineforge_backtest::{BacktestDetail, CheckedScript, Evaluator, Overrides, RunOptions, RunSpec};
//! use pineforge_base::task::Task;
//! use pineforge_data::market::{self, BarSource, MarketRequest};
//! use pineforge_transpiler::SourceFile;
//!
//! # fn main() -> pineforge_base::error::Result<()> {
//! # let text = String::new();
//! // A task carries progress and cancellation.
//! let task = Task::default();
//! let request = MarketRequest { bars: BarSource::File("bars.csv".into()), ..MarketRequest::default() };
//! let data = market::load(&request, &task)?;
//!
//! let script = CheckedScript::check(SourceFile { name: "sma_cross.pine".into(), text }, None)?;
//! let spec = RunSpec::new(script, Overrides::default(), RunOptions::default())?;
//! let mut evaluator = Evaluator::compile(&spec.script, data, None, &task)?;
//! let backtest = evaluator.backtest(&spec, BacktestDetail::REPORT, &task)?;
//! println!("{}", backtest.headline().unwrap_or_default());
//! # Ok(())
//! # }
//! ```
//!
//! 1. [`CheckedScript::check`] passes the text to the transpiler, which reports Pine errors or accepts the script.
//! 2. [`RunSpec::new`] applies the user's [`Overrides`] to the script's inputs and settings, and makes a *job*: the
//!    description of one backtest that is sent to the compiled script.
//! 3. [`Evaluator::compile`] has [`build`] compile the script's Rust with cargo, unless the program is cached.
//! 4. [`Evaluator::backtest`] starts the program as a child process (a [`ProgramSession`]), and sends it the bars and
//!    the job. It runs further jobs to test the result's assumptions, such as the path of price inside each bar.
//! 5. The [`Backtest`] holds the outcome and its [`findings`], and gives the headline. [`json`] formats parts of it.
//!
//! A sweep shares steps 1 to 3, and then sends all its jobs to one process with [`Evaluator::run_many`]. A
//! [`portfolio`] has a spec and a market of its own kind, and then takes the same path.

mod compile;
mod costs;
mod evaluator;
pub mod findings;
mod headline;
pub mod inputs;
pub mod json;
pub mod json_report;
mod money;
mod orders;
pub mod portfolio;
mod process;
mod run;
mod script;
mod session;
mod setup;
mod spec;

pub use compile::{BUILD_IN_PROGRESS, start_building_runtime};
pub use costs::{parse_borrow_rate, parse_costs, parse_spread};
pub use evaluator::Evaluator;
pub use headline::score_headline;
pub use money::check_profit_conversion;
pub use orders::describe_order;
pub use pineforge_build as build;
pub use run::{Backtest, BacktestDetail, LegBacktest};
pub use script::{CheckedScript, library_folder};
pub use session::ProgramSession;
pub use setup::{Overrides, ScriptSetup};
pub use spec::{MagnifierOptions, RunOptions, RunSpec};

/// Checks that this machine can run `program`, by starting it and letting it exit.
pub fn check_program_starts(program: &build::CompiledProgram) -> pineforge_base::error::Result<()> {
    process::ScriptProcess::start(program, 1).map(drop)
}

/// Returns "did you mean ...?" for the candidate nearest to `given`, if its Jaro-Winkler similarity is over 0.8.
/// If exactly two candidates begin with `given`, both are suggested.
fn suggest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let given = given.to_lowercase();
    let candidates: Vec<_> = candidates.into_iter().map(|name| (name, name.to_lowercase())).collect();
    let completions = candidates.iter().filter(|(_, lower)| lower.starts_with(&given)).map(|(name, _)| *name);
    if let pair @ [_, _] = &completions.collect::<Vec<_>>()[..] {
        return Some(format!("did you mean `{}`?", pair.join("` or `")));
    }
    let scored = candidates.iter().map(|(name, lower)| (strsim::jaro_winkler(&given, lower), name));
    let (_, nearest) = scored.filter(|&(score, _)| score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{nearest}`?"))
}

/// Returns the error for a bad override of the input or setting `key`. `reason` is a code for programs to read.
fn setting_rejected(reason: &str, key: &str, message: String) -> pineforge_base::error::Error {
    pineforge_base::error::Error::input("setting_rejected", message).arg("reason", reason).arg("key", key)
}

/// Whether to run scripts with every optimisation off. Only tests ask for that, to compare the results.
fn is_unoptimised() -> bool {
    std::env::var_os("PINEFORGE_UNOPTIMISED").is_some_and(|value| !value.is_empty())
}
