//! One backtest, and one part of its results. Runs are deterministic, so each part has a run of its own.

use pineforge_backtest::{Backtest, BacktestDetail, Overrides, RunSpec};
use pineforge_base::columns::float_bytes;
use pineforge_base::error::Result;
use pineforge_research::sweep::{Metric, MetricValues};
use pineforge_runtime::broker::{ResultParts, Side, Trade};
use pineforge_runtime::output::Level;
use serde::Deserialize;
use serde_json::json;

use super::message::WireMessage;
use super::strategies::LoadedStrategy;
use super::table::ReplyTable;
use super::{OptionParsers, task, with_page};
use crate::compat::fingerprint::fingerprinted_report;
use crate::report::html;

/// The arguments of a single run.
#[derive(Deserialize)]
pub struct RunArguments {
    inputs: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    /// Options as words of the command line.
    pub options: Vec<String>,
}

#[derive(Deserialize)]
pub struct RunRequest {
    arguments: RunArguments,
    part: ResultPart,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ResultPart {
    Figures,
    Account,
    Trades,
    Equity,
    Plots,
    /// Alerts of every kind, and logs.
    Events,
    /// The JSON report with all outputs.
    Report,
    Html,
}

impl RunArguments {
    pub fn overrides(&self) -> Overrides {
        Overrides { inputs: self.inputs.clone(), settings: self.settings.clone() }
    }

    pub fn spec(&self, strategy: &LoadedStrategy, parsers: OptionParsers) -> Result<RunSpec> {
        RunSpec::new(strategy.script(), self.overrides(), (parsers.run)(&self.options)?)
    }
}

impl RunRequest {
    pub fn run(&self, strategy: &mut LoadedStrategy, parsers: OptionParsers) -> Result<WireMessage> {
        let spec = self.arguments.spec(strategy, parsers)?;
        self.part.reply(&strategy.evaluator()?.backtest(&spec, self.part.wanted(), &task())?)
    }
}

impl ResultPart {
    fn wanted(self) -> BacktestDetail {
        match self {
            Self::Figures => BacktestDetail::FIGURES,
            Self::Account => BacktestDetail::CURVES,
            Self::Trades => BacktestDetail { parts: ResultParts::TRADES, ..BacktestDetail::FIGURES },
            Self::Equity => BacktestDetail {
                parts: ResultParts { equity_curve: true, ..ResultParts::SCORE },
                ..BacktestDetail::FIGURES
            },
            Self::Plots => BacktestDetail { outputs: Level::PlotValues, ..BacktestDetail::FIGURES },
            Self::Events => {
                BacktestDetail { outputs: Level::Everything, order_alerts: true, ..BacktestDetail::FIGURES }
            }
            Self::Report => BacktestDetail { order_alerts: true, ..BacktestDetail::PAGE },
            Self::Html => BacktestDetail::PAGE,
        }
    }

    fn reply(self, run: &Backtest) -> Result<WireMessage> {
        let table = match self {
            Self::Figures => {
                let figures = MetricValues::of(&run.outcome);
                let header = json!({
                    "headline": run.headline(),
                    "findings": run.findings.iter().collect::<Vec<_>>(),
                    "waiting_orders": run.account().and_then(|account| account.notes.as_ref()).map(|account| &account.waiting_orders),
                    "simulation_ns": run.outcome.samples_ns.last(),
                });
                return Ok(WireMessage::new(&header)
                    .with(float_bytes(&mut Metric::all().map(|metric| figures.get(metric)))));
            }
            Self::Html => {
                return with_page(WireMessage::new(&json!({})), &html::run_with_general_command(run));
            }
            Self::Report => return Ok(WireMessage::new(&json!(fingerprinted_report(run).with_outputs()))),
            Self::Events => {
                let outputs = &run.outcome.outputs;
                return Ok(WireMessage::new(&json!({
                    "alerts": outputs.alerts,
                    "alerts_dropped": outputs.alerts_dropped,
                    "alert_conditions": outputs.alert_conditions,
                    "order_alerts": run.outcome.results.alerts,
                    "logs": outputs.logs,
                    "logs_dropped": outputs.logs_dropped,
                })));
            }
            Self::Trades => trades(&run.outcome.results.trades),
            Self::Account => account(run)?,
            Self::Equity => equity(run)?,
            Self::Plots => plots(run)?,
        };
        Ok(table.into_message(json!({})))
    }
}

/// The trades, with the keys of the JSON report as column names.
fn trades(trades: &[Trade]) -> ReplyTable {
    let mut table = ReplyTable::default();
    macro_rules! columns {
        ($kind:ident, $convert:expr, $($field:ident)*) => {
            $(table.$kind(stringify!($field), trades.iter().map(|trade| trade.$field.clone()).map($convert));)*
        };
    }
    columns!(ints, u64::cast_signed, n);
    columns!(texts, |side| if side == Side::Long { "long" } else { "short" }, side);
    columns!(times, i64::from, entry_time exit_time);
    columns!(floats, Some, entry_price exit_price qty pnl pnl_pct cumulative_pnl max_runup max_drawdown);
    columns!(floats, Some, commission entry_commission entry_value);
    columns!(bools, bool::from, open_at_end);
    columns!(texts, |text| text.to_string(), entry_id exit_id entry_signal exit_signal);
    columns!(ints, u64::cast_signed, entry_bar_index exit_bar_index entry_incarnation);
    table
}

fn by_bar(run: &Backtest, times: impl Iterator<Item = i64>) -> Result<ReplyTable> {
    ReplyTable::by_bar(run.instrument(), &times.collect::<Vec<_>>())
}

pub fn account(run: &Backtest) -> Result<ReplyTable> {
    let account = run.account().cloned().unwrap_or_default();
    let mut table = by_bar(run, run.bars()[account.bars].iter().map(|bar| bar.time))?;
    table.floats("equity", account.equity.into_iter().map(Some));
    table.floats("benchmark", account.benchmark.into_iter().map(Some));
    Ok(table)
}

fn equity(run: &Backtest) -> Result<ReplyTable> {
    let curve: Vec<_> = run.equity_curve().collect();
    let mut table = by_bar(run, curve.iter().map(|point| point.time_ms))?;
    table.floats("equity", curve.iter().map(|point| Some(point.equity)));
    table.floats("open_profit", curve.iter().map(|point| Some(point.open_profit)));
    Ok(table)
}

fn plots(run: &Backtest) -> Result<ReplyTable> {
    let mut table = by_bar(run, run.bars().iter().map(|bar| bar.time))?;
    for plot in &run.outcome.outputs.plots {
        table.floats(&plot.title, (0..run.bars().len()).map(|index| plot.values.get(index).copied()));
    }
    Ok(table)
}
