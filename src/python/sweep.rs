//! Plans a sweep, and runs any chunk of it. The chunks' rows, in order, are those of `pineforge sweep`.

use std::ops::Range;

use bytes::Bytes;
use pineforge_backtest::{Overrides, RunSpec};
use pineforge_base::error::Result;
use pineforge_base::findings::{Finding, Findings};
use pineforge_research::overfitting;
use pineforge_research::sweep::{
    self, AxisKind, ChartSpec, Criteria, Metric, ParameterAxis, Plan, Shard, Space, Standings, Sweep,
    SweepResult,
};
use pineforge_transpiler::interface::{InputKind, Interface};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::message::WireMessage;
use super::script::CompiledScript;
use super::strategies::LoadedStrategy;
use super::table::ReplyTable;
use super::values::GivenValues;
use super::{OptionParsers, error_json, task};

/// A chunk's rows take a kilobyte each, and are held until it ends.
const MAX_CHUNK_SIZE: u64 = 20_000;

#[derive(Deserialize)]
pub struct PlanRequest {
    inputs: Vec<(String, GivenValues)>,
    settings: Vec<(String, GivenValues)>,
    rank: Option<String>,
    conditions: Vec<String>,
    equity_metrics: bool,
    /// Options as words of the command line.
    options: Vec<String>,
    charts: usize,
    max_combinations: u64,
    /// How many chunks are wanted in all, at least.
    chunks: u64,
}

/// The sweep as a whole, which is sent with every chunk.
#[derive(Serialize, Deserialize)]
struct SweepDefinition {
    plan: Plan,
    rank: String,
    conditions: Vec<String>,
    options: Vec<String>,
}

#[derive(Deserialize)]
pub struct ChunkRequest {
    sweep: SweepDefinition,
    /// The position of the chunk's chart among the sweep's.
    chart: u64,
    /// The positions of the chunk's combinations in that chart's grid.
    places: Range<u64>,
}

/// The totals of all the chunks. It is sent with the chart of the best row.
#[derive(Deserialize)]
pub struct ConcludeRequest {
    sweep: SweepDefinition,
    /// The index of the best row.
    best: Option<u64>,
    /// The findings about the bars of all the charts.
    findings: Vec<Finding>,
    /// The length of each chart's history.
    years: Vec<f64>,
    /// How many rows failed, and why the first did.
    failures: Option<(u64, String)>,
    /// How many rows ran without an error.
    succeeded: u64,
    /// Whether to test the best row for overfitting.
    overfitting: bool,
}

impl PlanRequest {
    /// Replies with the sweep's definition, and the ranges into which each chart's grid is divided.
    pub fn plan(&self, script: &Bytes, parsers: OptionParsers) -> Result<WireMessage> {
        let script = CompiledScript::unpack(script)?.script;
        let space = Space::read(script.interface(), &self.inputs, &self.settings, GivenValues::read)?;
        let spec = RunSpec::new(script, Overrides::default(), (parsers.run)(&self.options)?)?;
        let charts =
            (0..self.charts).map(|number| ChartSpec { bars: number.to_string(), timeframe: None }).collect();
        let Sweep { mut plan, criteria, .. } =
            Sweep::new(spec, charts, space, self.rank.as_deref(), &self.conditions)?;
        plan.has_equity_metrics |= self.equity_metrics;
        plan.check_size(Shard::WHOLE, self.max_combinations)?;
        plan.count_rows(Shard::WHOLE, &task())?;

        let chunks: Vec<_> =
            plan.chunks(plan.size().div_ceil(self.chunks.max(1)).min(MAX_CHUNK_SIZE)).collect();
        // Each chunk is sent with its own chart, so the list would only make every request longer.
        plan.charts.clear();
        let definition = SweepDefinition {
            plan,
            rank: criteria.rank(),
            conditions: self.conditions.clone(),
            options: self.options.clone(),
        };
        Ok(WireMessage::new(&json!({"sweep": definition, "places": chunks})))
    }
}

impl SweepDefinition {
    fn sweep(&self, strategy: &LoadedStrategy, parsers: OptionParsers) -> Result<Sweep> {
        let spec = RunSpec::new(strategy.script(), Overrides::default(), (parsers.run)(&self.options)?)?;
        Ok(Sweep {
            spec,
            plan: self.plan.clone(),
            criteria: Criteria::parse(&self.plan.space, &self.rank, &self.conditions)?,
        })
    }
}

impl ChunkRequest {
    /// Replies with the rows that meet the conditions or fail, and names the best with its merit.
    pub fn run(&self, strategy: &mut LoadedStrategy, parsers: OptionParsers) -> Result<WireMessage> {
        let sweep = self.sweep.sweep(strategy, parsers)?;
        let (plan, first) = (&sweep.plan, self.chart * sweep.plan.per_chart());
        let mut standings = Standings::new(plan.clone(), Shard::WHOLE, 0, sweep.criteria.clone(), 1);
        let (mut rows, mut first_error) = (Vec::new(), None);
        let indices = first + self.places.start..first + self.places.end;
        sweep.run_rows(strategy.evaluator()?, indices, &task(), &mut |row, error| {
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

impl ConcludeRequest {
    /// Replies with the headline of the best row, the sweep's findings, and the overfitting test if it is wanted.
    pub fn conclude(&self, strategy: &mut LoadedStrategy, parsers: OptionParsers) -> Result<WireMessage> {
        let (sweep, task) = (self.sweep.sweep(strategy, parsers)?, task());
        let best = sweep.plan.combinations(self.best.map_or(0..0, |index| index..index + 1), &task)?.next();
        let (mut headline, mut findings, mut tested) = (None, Findings::default(), None);
        if let Some(best) = best {
            let evaluator = strategy.evaluator()?;
            let conclusion = sweep.run_in_full(evaluator, &best, &task)?;
            (headline, findings) = (conclusion.headline, conclusion.findings);
            if self.overfitting {
                let charts = self.years.len();
                let test = overfitting::judge_sweep_point(
                    &sweep,
                    evaluator,
                    &best.point,
                    self.succeeded,
                    charts,
                    &task,
                )?;
                test.judgement.apply_to_headline(&mut headline, &mut findings);
                tested = Some(test);
            }
        }
        findings.extend(self.findings.iter().cloned().chain(sweep::unequal_histories(&self.years)));
        findings.extend(self.failures.as_ref().map(|(failed, first)| sweep::failed_runs(*failed, first)));
        Ok(WireMessage::new(&json!({
            "headline": headline.map(|headline| findings.qualify(&headline)),
            "findings": findings.iter().collect::<Vec<_>>(),
            "overfitting": tested,
        })))
    }
}

/// The columns of `--out`, with each metric under its shortest name.
fn table(plan: &Plan, interface: &Interface, rows: &[SweepResult]) -> ReplyTable {
    let mut table = ReplyTable::default();
    table.ints("combination", rows.iter().map(|row| row.combination.index as i64 + 1));
    for (place, axis) in plan.space.axes.iter().enumerate() {
        let (name, positions) =
            (column_name(plan, axis), rows.iter().map(|row| row.combination.point[place]));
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

/// The column name of `axis`. An input whose name is that of another column gets the prefix `input.`.
fn column_name(plan: &Plan, axis: &ParameterAxis) -> String {
    let settings = plan.space.axes.iter().filter(|axis| axis.slot.is_none()).map(|axis| axis.name.as_str());
    let metrics = Metric::all().map(|metric| metric.short_name());
    let mut taken = ["combination", "bars", "error"].into_iter().chain(settings).chain(metrics);
    let is_taken = axis.slot.is_some() && taken.any(|name| name == axis.name);
    if is_taken { format!("input.{}", axis.name) } else { axis.name.clone() }
}
