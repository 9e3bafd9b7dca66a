//! Plans a sweep, and runs any chunk of it. The chunks' rows, in order, are those of `pineforge sweep`.

use std::ops::Range;

use bytes::Bytes;
use pineforge_backtest::{Overrides, RunSpec};
use pineforge_base::error::Result;
use pineforge_base::findings::{Finding, Findings};
use pineforge_research::sweep::{
    self, AxisKind, AxisValues, ChartSpec, Criteria, Metric, ParameterAxis, Plan, Shard, Space, Standings,
    Sweep, SweepResult,
};
use pineforge_transpiler::interface::{InputKind, Interface};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::Message;
use super::script::Compiled;
use super::strategies::Bench;
use super::table::Table;
use super::{Options, error_json, task};

/// A chunk's rows take a kilobyte each, and are held until it ends.
const MOST_IN_A_CHUNK: u64 = 20_000;

#[derive(Deserialize)]
pub struct Request {
    inputs: Vec<(String, Given)>,
    settings: Vec<(String, Given)>,
    rank: Option<String>,
    conditions: Vec<String>,
    equity_metrics: bool,
    /// As on the command line.
    options: Vec<String>,
    charts: usize,
    most_combinations: u64,
    /// How many chunks are wanted in all, at least.
    chunks: u64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Given {
    /// As the command line takes them.
    Text(String),
    List(Vec<String>),
}

/// What every chunk is told about the sweep.
#[derive(Serialize, Deserialize)]
struct Common {
    plan: Plan,
    rank: String,
    conditions: Vec<String>,
    options: Vec<String>,
}

#[derive(Deserialize)]
pub struct Chunk {
    sweep: Common,
    /// Which chart this is, and the places in its grid.
    chart: u64,
    places: Range<u64>,
}

/// What the chunks came to, sent with the chart of the best row.
#[derive(Deserialize)]
pub struct Ending {
    sweep: Common,
    /// The index of the best row.
    best: Option<u64>,
    /// Those of all the charts, and how long each history is.
    findings: Vec<Finding>,
    years: Vec<f64>,
    /// How many rows failed, and why the first did.
    failures: Option<(u64, String)>,
}

impl Request {
    /// The reply has what every chunk has in common, and the places of the chunks of one chart.
    pub fn plan(&self, script: &Bytes, options: Options) -> Result<Message> {
        let script = Compiled::unpack(script)?.script;
        let space =
            Space::read(script.interface(), &self.inputs, &self.settings, |given, step| match given {
                Given::Text(text) => AxisValues::parse(text, step),
                Given::List(texts) => AxisValues::list(texts.clone()),
            })?;
        let spec = RunSpec::new(script, Overrides::default(), (options.run)(&self.options)?)?;
        let charts =
            (0..self.charts).map(|number| ChartSpec { bars: number.to_string(), timeframe: None }).collect();
        let Sweep { mut plan, criteria, .. } =
            Sweep::new(spec, charts, space, self.rank.as_deref(), &self.conditions)?;
        plan.has_equity_metrics |= self.equity_metrics;
        plan.check_size(Shard::WHOLE, self.most_combinations)?;
        plan.count_rows(Shard::WHOLE, &task())?;

        let chunks: Vec<_> =
            plan.chunks(plan.size().div_ceil(self.chunks.max(1)).min(MOST_IN_A_CHUNK)).collect();
        // A chunk is told its chart.
        plan.charts.clear();
        let common = Common {
            plan,
            rank: criteria.rank(),
            conditions: self.conditions.clone(),
            options: self.options.clone(),
        };
        Ok(Message::new(&json!({"common": common, "places": chunks})))
    }
}

impl Common {
    fn sweep(&self, bench: &Bench, options: Options) -> Result<Sweep> {
        let spec = RunSpec::new(bench.script(), Overrides::default(), (options.run)(&self.options)?)?;
        Ok(Sweep {
            spec,
            plan: self.plan.clone(),
            criteria: Criteria::parse(&self.plan.space, &self.rank, &self.conditions)?,
        })
    }
}

impl Chunk {
    /// The reply has the rows that meet the conditions or fail, and names the best with its merit.
    pub fn run(&self, bench: &mut Bench, options: Options) -> Result<Message> {
        let sweep = self.sweep.sweep(bench, options)?;
        let (plan, first) = (&sweep.plan, self.chart * sweep.plan.per_chart());
        let mut standings = Standings::new(plan.clone(), Shard::WHOLE, 0, sweep.criteria.clone(), 1);
        let (mut rows, mut first_error) = (Vec::new(), None);
        let indices = first + self.places.start..first + self.places.end;
        sweep.run_rows(bench.evaluator()?, indices, &task(), &mut |row, error| {
            let listed = standings.matched + standings.failed;
            standings.add(row.clone());
            rows.extend((standings.matched + standings.failed > listed).then_some(row));
            first_error = first_error.take().or(error);
            Ok(())
        })?;
        standings.rank();
        let header = json!({
            "succeeded": standings.succeeded,
            "first_error": first_error.as_ref().map(error_json),
            "best": standings.leaders.first().map(|best| (best.merit.clamp(f64::MIN, f64::MAX), best.combination.index)),
        });
        Ok(table(plan, sweep.spec.script.interface(), &rows).into_message(header))
    }
}

impl Ending {
    pub fn conclude(&self, bench: &mut Bench, options: Options) -> Result<Message> {
        let (sweep, task) = (self.sweep.sweep(bench, options)?, task());
        let mut best = sweep.plan.combinations(self.best.map_or(0..0, |index| index..index + 1), &task)?;
        let conclusion =
            best.next().map(|best| sweep.run_in_full(bench.evaluator()?, &best, &task)).transpose()?;
        let (headline, mut findings): (_, Findings) =
            conclusion.map(|it| (it.headline, it.findings)).unwrap_or_default();
        findings.extend(self.findings.iter().cloned().chain(sweep::unequal_histories(&self.years)));
        findings.extend(self.failures.as_ref().map(|(failed, first)| sweep::failed_runs(*failed, first)));
        let headline = headline.map(|headline: String| findings.qualify(&headline));
        Ok(Message::new(&json!({"headline": headline, "findings": findings.iter().collect::<Vec<_>>()})))
    }
}

/// The columns of `--out`, with each metric under its shortest name.
fn table(plan: &Plan, interface: &Interface, rows: &[SweepResult]) -> Table {
    let mut table = Table::default();
    table.ints("combination", rows.iter().map(|row| row.combination.index as i64 + 1));
    for (place, axis) in plan.space.axes.iter().enumerate() {
        let (name, positions) = (title(plan, axis), rows.iter().map(|row| row.combination.point[place]));
        let is_whole = axis
            .slot
            .is_some_and(|slot| matches!(interface.inputs[slot].kind, InputKind::Int | InputKind::Time));
        match axis.kind {
            AxisKind::Number if is_whole => table.ints(&name, positions.map(|at| axis.number(at) as i64)),
            AxisKind::Number => table.floats(&name, positions.map(|at| Some(axis.number(at)))),
            AxisKind::Bool => table.bools(&name, positions.map(|at| axis.number(at) == 1.0)),
            AxisKind::Text => table.texts(&name, positions.map(|at| axis.values.text(at))),
        }
    }
    for metric in plan.metrics() {
        table.floats(metric.short_name(), rows.iter().map(|row| row.figures.as_ref().ok()?.get(metric)));
    }
    table.texts("error", rows.iter().map(|row| Value::from(row.figures.as_ref().err().map(String::as_str))));
    table
}

fn title(plan: &Plan, axis: &ParameterAxis) -> String {
    let settings = plan.space.axes.iter().filter(|axis| axis.slot.is_none()).map(|axis| axis.name.as_str());
    let metrics = Metric::all().map(|metric| metric.short_name());
    let mut taken = ["combination", "bars", "error"].into_iter().chain(settings).chain(metrics);
    let is_taken = axis.slot.is_some() && taken.any(|name| name == axis.name);
    if is_taken { format!("input.{}", axis.name) } else { axis.name.clone() }
}
