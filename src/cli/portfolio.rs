//! `pineforge portfolio`: backtests several symbols, or several scripts, on one account.

use std::process::ExitCode;

use pineforge_backtest::Evaluator;
use pineforge_backtest::portfolio::{PortfolioRequest, parse_priority};
use pineforge_base::error::Result;
use pineforge_data::market::BarSource;
use pineforge_data::market::universe::list_symbols;
use pineforge_runtime::engine::portfolio::Allocation;

use super::market_args::MarketArgs;
use super::output_args::OutputArgs;
use super::portfolio_args;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::TASK;
use crate::report::html;

#[derive(clap::Args)]
#[command(
    after_help = "SCRIPT may be a portfolio's TOML file, which gives each leg its own script, bars, inputs and weight."
)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// Files of bars, folders of them, files with several symbols, or EXCHANGE:SYMBOL
    bars: Vec<String>,

    /// The most legs that may be in the market at once; with more legs than that, each sizes on 1/N of the equity
    #[arg(long, value_name = "N")]
    max_positions: Option<u32>,

    /// Let the legs together hold this many times the equity. It makes no order larger [default: 1]
    #[arg(long, value_name = "TIMES")]
    leverage: Option<f64>,

    /// The plot whose highest value enters first when capital is short; end it in :asc for the lowest [default: the order given]
    #[arg(long, value_name = "PLOT")]
    priority: Option<String>,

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
    let mut request = match portfolio_args::read_file(&args.script, &args.bars, &args.market)? {
        Some(request) => request,
        None => {
            let (script, market) = (args.script.load()?, portfolio_args::shared_options(&args.market)?);
            let sources = args.bars.iter().map(|bars| BarSource::parse(bars)).collect::<Result<_>>()?;
            PortfolioRequest::of_symbols(
                script.into(),
                list_symbols(sources, &market.dialect, &TASK)?,
                &market,
            )
        }
    };
    let priority = args.priority.as_deref().map(parse_priority);
    request.allocate(Allocation { leverage: args.leverage, max_positions: args.max_positions, priority });
    let portfolio = request.check()?;
    let overrides = args.overrides.split(&portfolio.script)?;
    let spec = portfolio.run_spec(overrides, args.job.options()?)?;
    let data = request.load(&spec, &TASK)?;
    // A file with several symbols holds all their rows until now.
    drop(request);
    let evaluator = Evaluator::compile(&spec.script, data, Some(1), &TASK)?;
    args.output.run_and_show(evaluator, spec, html::run)
}
