//! `pineforge explain`: says why a trade happened, or why a bar has none.

use std::process::ExitCode;

use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_explain::{Subject, explain};

use super::market_args::MarketArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// A file of bars, `-` for stdin, or EXCHANGE:SYMBOL
    bars: String,

    /// The trade to explain, by its number in the list of trades; or 3,7 or 3..7 or all
    #[arg(long, value_name = "N", required_unless_present = "at", conflicts_with = "at")]
    trade: Option<String>,

    /// The bar to explain: the one that is open at this time, or else the next. The time is the market's unless it has an offset
    #[arg(long, value_name = "TIME")]
    at: Option<String>,

    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    overrides: OverrideArgs,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let subject = Subject::parse(args.trade.as_deref(), args.at.as_deref())?;
    let script = args.script.load()?;
    let overrides = args.overrides.split(&script)?;
    let spec = RunSpec::new(script, overrides, args.job.options()?)?;
    let explanation = explain(&spec, args.market.load(&args.bars)?, &subject, &TASK)?;
    terminal::print_result(&explanation, args.json, report::explain::render)?;
    Ok(ExitCode::SUCCESS)
}
