//! One backtest, and one part of its results. Runs are deterministic, so each part has a run of its own.

use pineforge_backtest::{Backtest, Overrides, RunSpec, Wanted};
use pineforge_base::error::Result;
use pineforge_data::bars::cells::DAY;
use pineforge_research::sweep::{Metric, MetricValues};
use pineforge_runtime::broker::{ResultParts, Side, Trade};
use pineforge_runtime::market::Calendar;
use pineforge_runtime::output::Level;
use serde::Deserialize;
use serde_json::json;

use super::message::Message;
use super::strategies::Bench;
use super::table::{Table, floats};
use super::{Options, garbled, task};
use crate::report::html;

#[derive(Deserialize)]
pub struct Request {
    inputs: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    /// As on the command line.
    options: Vec<String>,
    part: Part,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Figures,
    Account,
    Trades,
    Equity,
    Plots,
    Html,
}

impl Request {
    pub fn run(&self, bench: &mut Bench, options: Options) -> Result<Message> {
        let overrides = Overrides { inputs: self.inputs.clone(), settings: self.settings.clone() };
        let spec = RunSpec::new(bench.script(), overrides, (options.run)(&self.options)?)?;
        self.part.reply(&bench.evaluator()?.backtest(&spec, self.part.wanted(), &task())?)
    }
}

impl Part {
    fn wanted(self) -> Wanted {
        match self {
            Self::Figures => Wanted::FIGURES,
            Self::Account => Wanted { curves: true, ..Wanted::FIGURES },
            Self::Trades => Wanted { parts: ResultParts::TRADES, ..Wanted::FIGURES },
            Self::Equity => {
                Wanted { parts: ResultParts { equity_curve: true, ..ResultParts::SCORE }, ..Wanted::FIGURES }
            }
            Self::Plots => Wanted { outputs: Level::PlotValues, ..Wanted::FIGURES },
            Self::Html => Wanted::PAGE,
        }
    }

    fn reply(self, run: &Backtest) -> Result<Message> {
        let table = match self {
            Self::Figures => {
                let figures = MetricValues::of(&run.outcome);
                let header = json!({
                    "headline": run.headline(),
                    "findings": run.findings.iter().collect::<Vec<_>>(),
                    "waiting_orders": run.account().and_then(|it| it.notes.as_ref()).map(|it| &it.waiting_orders),
                    "simulation_ns": run.outcome.samples_ns.last(),
                });
                return Ok(
                    Message::new(&header).with(floats(Metric::all().map(|metric| figures.get(metric))))
                );
            }
            Self::Html => {
                let mut page = Vec::new();
                html::run(run).write(&mut page).map_err(garbled)?;
                return Ok(Message::new(&json!({})).with(page));
            }
            Self::Trades => trades(&run.outcome.results.trades),
            Self::Account => account(run)?,
            Self::Equity => equity(run)?,
            Self::Plots => plots(run)?,
        };
        Ok(table.into_message(json!({})))
    }
}

/// With the keys of the JSON report.
fn trades(trades: &[Trade]) -> Table {
    let mut table = Table::default();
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

/// A table that starts with the time and the trading day of each bar.
fn by_bar(run: &Backtest, times: impl Iterator<Item = i64> + Clone) -> Result<Table> {
    let (mut table, calendar) = (Table::default(), Calendar::new(run.instrument()).map_err(garbled)?);
    table.times("time", times.clone());
    table.wall_times("day", times.map(|time| calendar.trading_day(time) * DAY));
    Ok(table)
}

fn account(run: &Backtest) -> Result<Table> {
    let account = run.account().cloned().unwrap_or_default();
    let mut table = by_bar(run, run.bars()[account.bars].iter().map(|bar| bar.time))?;
    table.floats("equity", account.equity.into_iter().map(Some));
    table.floats("benchmark", account.benchmark.into_iter().map(Some));
    Ok(table)
}

fn equity(run: &Backtest) -> Result<Table> {
    let curve = &run.outcome.results.equity_curve;
    let mut table = by_bar(run, curve.iter().map(|point| point.time_ms))?;
    table.floats("equity", curve.iter().map(|point| Some(point.equity)));
    table.floats("open_profit", curve.iter().map(|point| Some(point.open_profit)));
    Ok(table)
}

fn plots(run: &Backtest) -> Result<Table> {
    let mut table = by_bar(run, run.bars().iter().map(|bar| bar.time))?;
    for plot in &run.outcome.outputs.plots {
        table.floats(&plot.title, (0..run.bars().len()).map(|index| plot.values.get(index).copied()));
    }
    Ok(table)
}
