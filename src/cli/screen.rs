//! `pineforge screen`: shows what a script says on the last bar of many symbols.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_backtest::RunSpec;
use pineforge_base::error::{Error, Result};
use pineforge_base::files::write_output;
use pineforge_data::market::BarSource;
use pineforge_data::market::universe::list_symbols;
use pineforge_research::screen::{ScreenRequest, screen};

use super::market_args::MarketArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report::screen::{render, write_csv};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// Folders, files with one symbol or several, `-` for stdin, or EXCHANGE:SYMBOL
    #[arg(required = true)]
    bars: Vec<String>,

    #[command(flatten)]
    overrides: OverrideArgs,

    /// Keep the symbols that meet this, such as "RSI < 30 and volume > 1e6" or "alerts > 0"; repeatable
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    conditions: Vec<String>,

    /// Sort by a plot, a value or a formula, from the highest unless it ends in :asc
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    rank: Option<String>,

    /// Print only the first N symbols [default: all]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    /// Write every match and every failure as CSV; `-` prints them
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// How many symbols to run at once [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let prints_csv = args.out.as_ref().is_some_and(|path| path.as_os_str() == "-");
    if args.json && prints_csv {
        return Err(Error::input("bad_arguments", "`--json` and `-` both ask for standard output"));
    }
    let script = args.script.load()?;
    let overrides = args.overrides.split(&script)?;
    let spec = RunSpec::new(script, overrides, args.job.options()?)?;
    let market = args.market.request(&args.bars[0])?;
    let sources = args.bars.iter().map(|bars| BarSource::parse(bars)).collect::<Result<_>>()?;
    let symbols = list_symbols(sources, &market.dialect, &TASK)?;
    symbols.iter().filter_map(|symbol| symbol.bars.path()).try_for_each(|path| TASK.reads(path))?;
    args.out.iter().try_for_each(|path| TASK.writes(path))?;

    let request = ScreenRequest {
        spec: &spec,
        program: spec.script.compile(&TASK)?,
        market,
        symbols,
        conditions: &args.conditions,
        rank: args.rank.as_deref(),
        threads: args.threads.map(usize::from),
    };
    let mut result = screen(&request, &TASK)?;
    terminal::clear_progress();
    args.out.iter().try_for_each(|path| write_output(path, |out| write_csv(&result, out)))?;
    result.rows.truncate(args.top.map_or(usize::MAX, usize::from));
    match prints_csv {
        true => terminal::show_findings(&result.findings),
        false => terminal::print_result(&result, args.json, render)?,
    }
    Ok(ExitCode::SUCCESS)
}
