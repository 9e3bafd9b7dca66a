//! `pineforge lookahead`: tests whether a script uses future data.

use std::process::ExitCode;

use pineforge_backtest::{Evaluator, RunSpec};
use pineforge_base::error::Result;
use pineforge_research::lookahead;

use super::market_args::MarketArgs;
use super::report_args::ReportArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report::{html, research};

#[derive(clap::Args)]
#[command(after_help = "The exit code is 1 if the script sees the future.")]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// A file of bars, `-` for stdin, or EXCHANGE:SYMBOL
    bars: String,

    #[command(flatten)]
    overrides: OverrideArgs,

    /// At how many places to cut the history short
    #[arg(long, value_name = "N", default_value_t = lookahead::DEFAULT_CUTS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(lookahead::MAX_CUTS)))]
    cuts: u32,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.report.reserve()?;
    let script = args.script.load()?;
    let overrides = args.overrides.split(&script)?;
    let spec = RunSpec::new(script, overrides, args.job.options()?)?;
    let mut evaluator = Evaluator::compile(&spec.script, args.market.load(&args.bars)?, Some(1), &TASK)?;
    let result = lookahead::check(&mut evaluator, &spec, args.cuts as usize, &TASK)?;
    terminal::print_result(&result, args.json, research::lookahead)?;
    args.report.save(|| html::lookahead(&result))?;
    Ok(if result.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
