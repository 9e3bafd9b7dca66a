//! The options that say how to show a backtest, which `run` and `portfolio` share.

use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_backtest::{Backtest, BacktestDetail, Evaluator, RunSpec};
use pineforge_base::error::{Error, Result};
use pineforge_base::files::write_output;
use pineforge_base::findings::Code;
use pineforge_runtime::broker::ResultParts;
use pineforge_runtime::output::Level;

use super::report_args::ReportArgs;
use super::terminal::{self, TASK};
use crate::compat::fingerprint::fingerprinted_report;
use crate::report::html::HtmlPage;
use crate::report::{csv, summary};

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Print the full report as JSON
    #[arg(long)]
    json: bool,

    /// Add plots, shapes, drawings, tables, alerts and logs to the JSON report
    #[arg(long)]
    all_outputs: bool,

    /// Write the trades as CSV, in TradingView's layout
    #[arg(long, value_name = "FILE")]
    trades: Option<PathBuf>,

    /// Write what happened to every order as CSV: placed, changed, filled, cancelled or refused
    #[arg(long, value_name = "FILE")]
    orders: Option<PathBuf>,

    /// Write each bar's time and plot() values as CSV
    #[arg(long, value_name = "FILE")]
    plots: Option<PathBuf>,

    #[command(flatten)]
    report: ReportArgs,

    /// Run N times from scratch, and report the timing
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    repeat: u32,
}

impl OutputArgs {
    /// Records the files to write. Call this before any work, so that a clash is caught early.
    pub fn reserve(&self) -> Result<()> {
        self.csv_paths().try_for_each(|path| TASK.writes(path))?;
        if self.json && self.prints_csv() {
            return Err(Error::input("bad_arguments", "`--json` and `-` both ask for standard output"));
        }
        self.report.reserve()
    }

    /// `page` builds the web page, if one is asked for.
    pub fn run_and_show(
        &self,
        mut evaluator: Evaluator,
        mut spec: RunSpec,
        page: impl FnOnce(&Backtest) -> HtmlPage,
    ) -> Result<ExitCode> {
        if self.orders.is_some() {
            pineforge_explain::require_orders(&spec)?;
        }
        if self.all_outputs && !self.json {
            spec.findings.push(
                Code::UnusedOption.warning("--all-outputs adds to the JSON report, so it needs --json"),
            );
        }
        let run = evaluator.backtest(&spec, self.wanted(&spec), &TASK)?;
        drop(evaluator);
        self.write_outputs(&run)?;
        self.report.save(|| page(&run))?;
        Ok(ExitCode::SUCCESS)
    }

    /// The parts of the result to compute, which are only those that will be shown.
    fn wanted(&self, spec: &RunSpec) -> BacktestDetail {
        let wanted = match self.json {
            // A page draws the account's curve, so only the JSON needs TradingView's.
            _ if self.report.is_wanted() => BacktestDetail {
                parts: ResultParts { equity_curve: self.json, ..ResultParts::ALL },
                ..BacktestDetail::page(spec)
            },
            true => BacktestDetail::REPORT,
            false => BacktestDetail {
                parts: ResultParts { trades: self.trades.is_some(), ..ResultParts::SCORE },
                ..BacktestDetail::FIGURES
            },
        };
        let outputs = match &self.plots {
            _ if self.all_outputs => Level::Everything,
            Some(_) => Level::PlotValues,
            None if !spec.is_strategy() && !self.json => Level::LastValues,
            None => Level::Nothing,
        };
        BacktestDetail {
            // The run that logs the orders is checked against the trades.
            parts: ResultParts { trades: wanted.parts.trades || self.orders.is_some(), ..wanted.parts },
            outputs: outputs.max(wanted.outputs),
            order_alerts: self.all_outputs,
            extra_runs: self.repeat - 1,
            ..wanted
        }
    }

    fn csv_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.trades.iter().chain(&self.orders).chain(&self.plots)
    }

    fn prints_csv(&self) -> bool {
        self.csv_paths().any(|path| path.as_os_str() == "-")
    }

    fn write_outputs(&self, run: &Backtest) -> Result<()> {
        if let Some(path) = &self.orders {
            pineforge_explain::with_order_rows(run, &TASK, |rows| {
                terminal::clear_progress();
                write_output(path, |file| csv::write_orders(rows, file))
            })?;
        }
        if let Some(path) = &self.trades {
            write_output(path, |file| csv::write_trades(run, file))?;
        }
        if let Some(path) = &self.plots {
            write_output(path, |file| csv::write_plots(run, file))?;
        }
        match self.json {
            true if self.all_outputs => {
                terminal::print_line_with(|out| fingerprinted_report(run).with_outputs().write(out))
            }
            true => terminal::print_line_with(|out| fingerprinted_report(run).write(out)),
            false if self.prints_csv() => {
                terminal::show_findings(&run.findings);
                Ok(())
            }
            false => terminal::print(&summary::render(run)),
        }
    }
}
