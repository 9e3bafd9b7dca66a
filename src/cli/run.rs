//! `pineforge run`: backtests a strategy or computes an indicator.

use std::process::ExitCode;
use std::{panic, thread};

use pineforge_backtest::{Evaluator, RunSpec};
use pineforge_base::error::{Error, Result};
use pineforge_data::market;

use super::market_args::MarketArgs;
use super::output_args::OutputArgs;
use super::raw_run_args::RawRunArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::TASK;
use crate::report::{command, html};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    raw_run_args: RawRunArgs,

    #[command(flatten)]
    script: ScriptArgs,

    /// A file of bars, `-` for stdin, or EXCHANGE:SYMBOL
    bars: String,

    #[command(flatten)]
    overrides: OverrideArgs,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.output.reserve()?;
    // The bars load on another thread while the script is checked and transpiled. Errors in the script are
    // still reported first.
    let request = args.market.request(&args.bars);
    let loading =
        thread::Builder::new().spawn(|| market::load(&request?, &TASK)).map_err(Error::out_of_resources)?;
    let script = args.script.load()?;
    let overrides = args.overrides.split(&script)?;
    let spec = RunSpec::new(script, overrides, args.job.options()?)?;
    let data = loading.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
    let timeframe = args.market.timeframe.map(|timeframe| timeframe.to_string());
    let explain = command::explain(&args.raw_run_args.0, &args.bars, timeframe.as_deref(), &spec.overrides);
    let page = |run: &_| html::run(run).with_explain_command(&command::line(&explain));
    args.output.run_and_show(Evaluator::compile(&spec.script, data, Some(1), &TASK)?, spec, page)
}
