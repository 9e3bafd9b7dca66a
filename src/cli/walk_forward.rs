//! `pineforge walk-forward`.

use std::process::ExitCode;

use pineforge_base::error::Result;
use pineforge_research::walk_forward::{Length, Schedule, walk_forward};

use super::optimize::{SearchArgs, VALUES};
use super::report_args::ReportArgs;
use super::terminal::{self, TASK};
use crate::report::{html, research};

#[derive(clap::Args)]
#[command(after_help = VALUES)]
pub struct Args {
    /// How much each window is optimised on: bars, or a time such as 90d or 6mo [default: 3/8 of the bars]
    #[arg(long, value_name = "LENGTH")]
    train: Option<Length>,

    /// How much each window then trades [default: a fifth of the rest]
    #[arg(long, value_name = "LENGTH")]
    test: Option<Length>,

    /// Optimise every window on all the bars before it
    #[arg(long)]
    anchored: bool,

    /// How many earlier bars warm the script up for each stretch [default: all]
    #[arg(long, value_name = "BARS")]
    warmup: Option<usize>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.report.reserve()?;
    let schedule =
        Schedule { train: args.train, test: args.test, anchored: args.anchored, warmup: args.warmup };
    let (study, mut evaluator, search) = args.search.prepare(None)?;
    let found = walk_forward(&study, &mut evaluator, &search, &schedule, &TASK)?;
    terminal::print_result(&found, args.json, research::walk_forward)?;
    args.report.save(|| html::walk_forward(&found))?;
    Ok(ExitCode::SUCCESS)
}
