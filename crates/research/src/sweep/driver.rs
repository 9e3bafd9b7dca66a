//! Runs a sweep from start to end: reads back the stored rows, runs the rest, and reruns the best in more detail.

use std::ops::Range;
use std::time::Duration;

use pineforge_backtest::{BacktestDetail, Evaluator, RunSpec};
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::task::Task;
use pineforge_runtime::broker::AccountDetail;
use pineforge_runtime::engine::Job;
use pineforge_runtime::sort::CompactSort;

use super::charts::SweepCharts;
use super::store::{Manifest, RowWriter};
use super::{
    ChartSource, ChartSpec, Combination, Conclusion, Criteria, MetricValues, Plan, RankedResult, Shard,
    Space, Standings, SweepFile, SweepResult,
};

/// The most trades that all the leaders together may hold.
const MAX_TRADES: usize = 2_000_000;

pub struct Sweep {
    /// The script and the options that all the runs share.
    pub spec: RunSpec,
    pub plan: Plan,
    pub criteria: Criteria,
}

pub struct SweepOptions {
    /// How many of the best rows to keep.
    pub top: usize,
    /// How many of the kept rows are rerun for the metrics of the equity curve.
    pub shown: usize,
    pub keeps_trades: bool,
    pub shard: Shard,
    pub threads: Option<usize>,
    pub out: Option<SweepFile>,
    /// The script's path, then the options that make `pineforge run` behave as the sweep does.
    pub arguments: Vec<String>,
}

pub struct SweepOutput {
    pub standings: Standings,
    /// The evaluator for the best row's chart, if that row was run in full.
    pub evaluator: Option<Evaluator>,
}

impl Sweep {
    /// Without a `rank`, the best row is the one whose account gained most.
    pub fn new(
        spec: RunSpec,
        charts: Vec<ChartSpec>,
        space: Space,
        rank: Option<&str>,
        conditions: &[String],
    ) -> Result<Self> {
        spec.require_strategy()?;
        let has_one_history = charts.iter().all(|chart| chart.bars == charts[0].bars);
        let default_rank = Criteria::default_rank(&spec, has_one_history);
        let criteria = Criteria::parse(&space, rank.unwrap_or(default_rank), conditions)?;
        Ok(Self { plan: Plan::new(charts, space, &criteria), spec, criteria })
    }

    /// Adopts the columns of the rows stored in `out`, if any, and also their ranking unless `has_own_rank`.
    pub fn resume_from(&mut self, out: &SweepFile, has_own_rank: bool) -> Result<()> {
        let Some(earlier) = out.manifest()?.filter(|earlier| earlier.plan.space == self.plan.space) else {
            return Ok(());
        };
        if !has_own_rank {
            self.criteria =
                Criteria::parse(&self.plan.space, &earlier.rank, &self.criteria.condition_texts())?;
        }
        (self.plan.has_equity_metrics, self.plan.has_account) =
            (earlier.plan.has_equity_metrics, earlier.plan.has_account);
        self.plan.check_columns(&self.criteria)
    }

    /// Runs the combinations at `indices`, which belong to the evaluator's chart.
    pub fn run_rows(
        &self,
        evaluator: &mut Evaluator,
        indices: Range<u64>,
        task: &Task,
        on_row: &mut dyn FnMut(SweepResult, Option<Error>) -> Result<()>,
    ) -> Result<()> {
        let job = |combination: &Combination| {
            let job = self.plan.space.job(&self.spec, &combination.point, self.plan.has_equity_metrics)?;
            Ok(Job {
                account: if self.plan.has_account { job.account } else { AccountDetail::Nothing },
                ..job
            })
        };
        evaluator.run_many(self.plan.combinations(indices, task)?, job, task, |combination, outcome| {
            match outcome {
                Ok(outcome) => {
                    let elapsed = Duration::from_nanos(outcome.samples_ns.iter().sum());
                    on_row(
                        SweepResult { combination, figures: Ok(MetricValues::of(&outcome)), elapsed },
                        None,
                    )
                }
                Err(error) => on_row(
                    SweepResult { combination, figures: Err(error.message.clone()), elapsed: Duration::ZERO },
                    Some(error),
                ),
            }
        })
    }

    /// Backtests one combination on the evaluator's chart, for its headline and findings.
    pub fn run_in_full(
        &self,
        evaluator: &mut Evaluator,
        combination: &Combination,
        task: &Task,
    ) -> Result<Conclusion> {
        let run = evaluator.backtest(
            &self.plan.space.spec(&self.spec, &combination.point)?,
            BacktestDetail::FIGURES,
            task,
        )?;
        Ok(Conclusion { index: combination.index, headline: run.headline(), findings: run.findings })
    }

    /// Runs the sweep. `sources` has one entry for each chart of the plan. `on_row` sees every row in order,
    /// including those of a resumed file. A sweep that is cancelled after its runs begin returns the rows so far.
    pub fn run(
        &self,
        sources: Vec<ChartSource>,
        options: &SweepOptions,
        task: &Task,
        on_row: &mut dyn FnMut(&SweepResult),
    ) -> Result<SweepOutput> {
        let (plan, shard) = (&self.plan, options.shard);
        let mut standings = Standings::new(
            plan.clone(),
            shard,
            plan.count_rows(shard, task)?,
            self.criteria.clone(),
            options.top,
        );
        let mut remaining = shard.range(plan.size());
        let shard_charts =
            (remaining.start / plan.per_chart()) as usize..remaining.end.div_ceil(plan.per_chart()) as usize;
        let charts = SweepCharts::read(sources, shard_charts.clone(), task)?;
        (standings.arguments, standings.sweep_findings) =
            (options.arguments.clone(), charts.findings.clone());
        let program = self.spec.script.compile(task)?;

        let mut writer = None;
        if let Some(out) = &options.out {
            let manifest = Manifest::new(&self.spec, charts.digests.clone(), &standings)?;
            let opened = RowWriter::open(out, manifest, &mut |row| {
                remaining.start = row.combination.index + 1;
                on_row(&row);
                standings.add(row);
            })?;
            standings.sweep_findings = standings.sweep_findings.join(opened.findings());
            writer = Some(opened);
        }
        let start = |chart| {
            Ok(Evaluator::new(
                self.spec.script.clone(),
                program.clone(),
                charts.get(chart, task)?,
                options.threads,
            ))
        };
        let mut evaluators = EvaluatorCache { start: &start, current: None };
        let mut ran = shard_charts.into_iter().try_for_each(|chart| {
            let indices = plan.chart_indices(chart).start.max(remaining.start)
                ..plan.chart_indices(chart).end.min(remaining.end);
            if indices.is_empty() {
                return Ok(());
            }
            self.run_rows(evaluators.get_or_start(chart)?, indices, task, &mut |row, _| {
                writer.iter_mut().try_for_each(|writer| writer.write(&row))?;
                on_row(&row);
                standings.add(row);
                task.count(standings.done(), standings.rows, "combinations");
                Ok(())
            })
        });
        standings.rank();
        ran = ran.and_then(|()| self.rerun_leaders(&mut standings, options, &mut evaluators, task));
        let closed = writer.map_or(Ok(()), |writer| writer.close(&standings));
        ran.or_else(|error| if error.code == "cancelled" { Ok(()) } else { Err(error) }).and(closed)?;
        let evaluator =
            evaluators.current.filter(|_| standings.conclusion.is_some()).map(|(_, evaluator)| evaluator);
        Ok(SweepOutput { standings, evaluator })
    }

    /// Reruns the leaders for the metrics and trades that ranking did not need. The best row's chart comes last, so
    /// that its evaluator is the one left running.
    fn rerun_leaders(
        &self,
        standings: &mut Standings,
        options: &SweepOptions,
        evaluators: &mut EvaluatorCache,
        task: &Task,
    ) -> Result<()> {
        let Some(best) = standings.leaders.first().map(|best| best.combination.clone()) else {
            return Ok(());
        };
        let count = if options.keeps_trades { usize::MAX } else { options.shown };
        let mut leaders: Vec<_> = standings.leaders.iter_mut().take(count).collect();
        leaders
            .compact_sort_by_key(|leader| (leader.combination.chart == best.chart, leader.combination.chart));
        let mut trades = 0;
        for on_one_chart in leaders.chunk_by_mut(|a, b| a.combination.chart == b.combination.chart) {
            let evaluator = evaluators.get_or_start(on_one_chart[0].combination.chart)?;
            let job = |leader: &&mut &mut RankedResult| {
                let mut job = self.plan.space.job(&self.spec, &leader.combination.point, true)?;
                job.parts.trades = options.keeps_trades;
                Ok(job)
            };
            evaluator.run_many(on_one_chart.iter_mut(), job, task, |leader, outcome| {
                // A run that only just met its time limit may miss it now, and keeps the figures that it has.
                let Ok(outcome) = outcome else { return Ok(()) };
                (leader.figures, leader.trades) = (MetricValues::of(&outcome), outcome.results.trades);
                trades += leader.trades.len();
                (trades <= MAX_TRADES).then_some(()).ok_or_else(|| {
                    invalid("include_trades", "the rows hold more than two million trades")
                        .hint("keep fewer rows with `top`, or leave the trades out")
                })
            })?;
        }
        standings.conclusion = self.run_in_full(evaluators.get_or_start(best.chart)?, &best, task).ok();
        task.check_cancelled()
    }
}

/// Holds the evaluator of one chart at a time, so that only one child process is alive.
struct EvaluatorCache<'a> {
    start: &'a dyn Fn(usize) -> Result<Evaluator>,
    current: Option<(usize, Evaluator)>,
}

impl EvaluatorCache<'_> {
    fn get_or_start(&mut self, chart: usize) -> Result<&mut Evaluator> {
        let evaluator = match self.current.take().filter(|(current, _)| *current == chart) {
            Some((_, evaluator)) => evaluator,
            None => (self.start)(chart)?,
        };
        Ok(&mut self.current.insert((chart, evaluator)).1)
    }
}
