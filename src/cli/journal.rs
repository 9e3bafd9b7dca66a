//! `pineforge journal`: reports the paper account of a live run, its status or its events.

use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_backtest::{BacktestDetail, RunSpec};
use pineforge_base::error::{Error, Result};
use pineforge_base::files::write_output;
use pineforge_base::format::Clock;
use pineforge_live::{JournalStatus, PaperReport, for_each_event};
use pineforge_runtime::output::Level;

use super::report_args::ReportArgs;
use super::terminal::{self, TASK};
use crate::report::{csv, html, live, summary};

#[derive(clap::Args)]
pub struct Args {
    /// The file that `pineforge live --journal` writes; its run may still be going
    journal: PathBuf,

    /// Show only the position, the latest events and the posts that may not have arrived
    #[arg(long, conflicts_with_all = ["events", "trades", "report"])]
    status: bool,

    /// List every event
    #[arg(long, conflicts_with_all = ["trades", "report"])]
    events: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Write the trades as CSV, in TradingView's layout
    #[arg(long, value_name = "FILE")]
    trades: Option<PathBuf>,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    TASK.reads(&args.journal)?;
    if args.status {
        terminal::print_result(&JournalStatus::read(&args.journal)?, args.json, live::journal_status)?;
    } else if args.events {
        let clock = Clock::new(&JournalStatus::read(&args.journal)?.status.timezone);
        for_each_event(&args.journal, &mut |event| match args.json {
            true => terminal::print_json(&event),
            false => terminal::print(&format!("{}  {}", live::event(&event, &clock), event.id)),
        })?;
    } else {
        args.report_account()?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn report_account(&self) -> Result<()> {
        let prints_csv = self.trades.as_ref().is_some_and(|path| path.as_os_str() == "-");
        if self.json && prints_csv {
            return Err(Error::input("bad_arguments", "`--json` and `-` both ask for standard output"));
        }
        self.trades.iter().try_for_each(|path| TASK.writes(path))?;
        self.report.reserve()?;
        let detail = |spec: &RunSpec| {
            if self.report.is_wanted() {
                BacktestDetail::page(spec)
            } else {
                BacktestDetail { outputs: Level::LastValues, ..BacktestDetail::REPORT }
            }
        };
        let report = PaperReport::read(&self.journal, &detail, &TASK)?;
        self.trades
            .iter()
            .try_for_each(|path| write_output(path, |file| csv::write_trades(&report.run, file)))?;
        if self.json {
            terminal::print_json(&live::paper_json(&report))?;
        } else if !prints_csv {
            terminal::print(&summary::sections([summary::render(&report.run), live::comparison(&report)]))?;
        }
        self.report.save(|| html::run(&report.run))
    }
}
