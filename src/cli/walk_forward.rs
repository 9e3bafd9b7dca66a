//! `pineforge walk-forward`: optimises on each window of bars and trades the next.

use std::process::ExitCode;

use pineforge_base::error::Result;
use pineforge_research::walk_forward::{Schedule, WindowLength, walk_forward};

use super::optimize::{SearchArgs, VALUES_HELP};
use super::report_args::ReportArgs;
use super::terminal::{self, TASK};
use crate::report::{html, research};

#[derive(clap::Args)]
#[command(after_help = VALUES_HELP)]
pub struct Args {
    /// How much each window is optimised on: bars, or a time such as 90d or 6mo [default: 3/8 of the bars]
    #[arg(long, value_name = "LENGTH")]
    train: Option<WindowLength>,

    /// How much each window then trades [default: a fifth of the rest]
    #[arg(long, value_name = "LENGTH")]
    test: Option<WindowLength>,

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
    let result = walk_forward(&study, &mut evaluator, &search, &schedule, &TASK)?;
    terminal::print_result(&result, args.json, research::walk_forward)?;
    args.report.save(|| html::walk_forward(&result))?;
    Ok(ExitCode::SUCCESS)
}
