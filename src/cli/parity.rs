//! `pineforge parity`: compares a run with TradingView's exported trades.

use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_base::error::Result;
use pineforge_parity::{Export, ParityRequest};

use super::market_args::MarketArgs;
use super::report_args::ReportArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report::html;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// A file of bars, `-` for stdin, or EXCHANGE:SYMBOL
    bars: String,

    /// TradingView's list of trades as CSV, or its whole report as XLSX
    export: PathBuf,

    /// The time zone of the export, such as Europe/Berlin or UTC+8 [default: worked out from the bars]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,

    /// The report's Properties sheet, if it was saved as a file of its own
    #[arg(long, value_name = "FILE")]
    properties: Option<PathBuf>,

    #[command(flatten)]
    overrides: OverrideArgs,

    #[command(flatten)]
    job: JobArgs,

    /// Print the full result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    report: ReportArgs,

    /// How many mismatches the JSON lists
    #[arg(long, value_name = "N", default_value_t = 10)]
    max_mismatches: usize,

    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.report.reserve()?;
    args.properties.iter().chain([&args.export]).try_for_each(|path| TASK.reads(path))?;
    let market = args.market.request(&args.bars)?;
    let mut export = Export::load_as(&args.export, &market.dialect)?;
    if let Some(path) = &args.properties {
        export.load_properties(path)?;
    }
    let script = args.script.load()?;
    let overrides = args.overrides.split(&script)?;
    let options = args.job.options()?;

    let request = ParityRequest {
        script: &script,
        program: &script.compile(&TASK)?,
        export: &export,
        market,
        overrides,
        chart_timezone: args.timezone,
        options,
        max_mismatches: args.max_mismatches,
    };
    let result = pineforge_parity::check(&request, &TASK)?;
    if args.json {
        terminal::print_json(&result)?;
    } else {
        terminal::print(&crate::report::parity::render(&result))?;
        terminal::show_findings(&result.findings);
    }
    args.report.save(|| html::parity(&script.interface().title, &result))?;
    Ok(if result.exact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
