//! `pineforge desktop`: saves the chart that is open in TradingView Desktop.

use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::format::{count, plain};
use pineforge_chart::desktop::{self, PullRequest, PullSummary};

use super::chart_args::DesktopArgs;
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: DesktopAction,
}

#[derive(clap::Subcommand)]
enum DesktopAction {
    /// Save the open chart's bars, instrument, script and trades, ready for `parity`
    Pull {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        connection: DesktopArgs,
        /// Load no more than this many bars
        #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(2..=500_000))]
        max_bars: u32,
        /// Replace the files of an earlier pull
        #[arg(long)]
        force: bool,
        /// Print what was saved as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let DesktopAction::Pull { folder, connection, max_bars, force, json } = args.action;
    let request = PullRequest { folder: &folder, max_bars: max_bars as usize, replace: force };
    let pulled = desktop::pull(&mut connection.desktop(), &Call::for_command()?, &request)?;
    terminal::print_result(&pulled, json, describe)?;
    pulled.warnings.iter().filter(|_| !json).for_each(|warning| terminal::warn(warning));
    Ok(ExitCode::SUCCESS)
}

fn describe(pulled: &PullSummary) -> String {
    let PullSummary { symbol, timeframe, bars, strategy, trades, files, parity, .. } = pulled;
    let mut lines = vec![format!("{} of {symbol}, timeframe {timeframe}", count(*bars as u64, "bar"))];
    lines.extend(strategy.iter().map(|name| format!("{} of {name}", count(*trades as u64, "trade"))));
    lines.extend(files.iter().map(|file| format!("  {}", file.display())));
    let command = shlex::try_join(parity.iter().map(String::as_str)).ok().filter(|words| !words.is_empty());
    lines.extend(command.map(|words| format!("Compare them with: pineforge {words}")));
    lines.iter().map(|line| plain(line)).collect::<Vec<_>>().join("\n")
}
