//! A sweep from start to end: read back what is done, run the rest, and look closely at the best.

use std::ops::Range;
use std::time::Duration;

use pineforge_backtest::{Evaluator, RunSpec, Wanted};
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::task::Task;
use pineforge_runtime::broker::AccountDetail;
use pineforge_runtime::engine::Job;

use super::charts::Charts;
use super::store::{Manifest, Writer};
use super::{
    Chart, ChartSource, Combination, Conclusion, Criteria, Destination, Figures, Leader, Plan, Row, Shard,
    Space, Standings,
};

/// The most trades that the leaders may hold between them.
const MOST_TRADES: usize = 2_000_000;

pub struct Sweep {
    /// What all the runs have in common.
    pub spec: RunSpec,
    pub plan: Plan,
    pub criteria: Criteria,
}

pub struct SweepOptions {
    /// How many of the best rows to keep.
    pub top: usize,
    /// How many of those get the metrics that take a pass over the bars.
    pub shown: usize,
    pub keeps_trades: bool,
    pub shard: Shard,
    pub threads: Option<usize>,
    pub out: Option<Destination>,
    /// The script's path, then the options that make `pineforge run` do as the sweep does.
    pub arguments: Vec<String>,
}

pub struct Swept {
    pub standings: Standings,
    /// On the chart of the best row, if the sweep is complete.
    pub evaluator: Option<Evaluator>,
}

impl Sweep {
    /// Without a `rank`, the best row is the one whose account gained most.
    pub fn new(
        spec: RunSpec,
        charts: Vec<Chart>,
        space: Space,
        rank: Option<&str>,
        conditions: &[String],
    ) -> Result<Self> {
        spec.require_strategy()?;
        let has_one_history = charts.iter().all(|chart| chart.bars == charts[0].bars);
        let usual = Criteria::usual_rank(&spec, has_one_history);
        let criteria = Criteria::parse(&space, rank.unwrap_or(usual), conditions)?;
        Ok(Self { plan: Plan::new(charts, space, &criteria), spec, criteria })
    }

    /// Takes the columns of the rows that `out` holds, if any, and their ranking unless it has its own.
    pub fn go_on_from(&mut self, out: &Destination, has_own_rank: bool) -> Result<()> {
        let Some(earlier) = out.manifest()?.filter(|earlier| earlier.plan.space == self.plan.space) else {
            return Ok(());
        };
        if !has_own_rank {
            self.criteria =
                Criteria::parse(&self.plan.space, &earlier.rank, &self.criteria.condition_texts())?;
        }
        (self.plan.has_equity_metrics, self.plan.has_account) =
            (earlier.plan.has_equity_metrics, earlier.plan.has_account);
        self.plan.check_records(&self.criteria)
    }

    /// Runs the combinations at `indices`, which belong to the evaluator's chart.
    pub fn run_rows(
        &self,
        evaluator: &mut Evaluator,
        indices: Range<u64>,
        task: &Task,
        on_row: &mut dyn FnMut(Row, Option<Error>) -> Result<()>,
    ) -> Result<()> {
        let job = |combination: &Combination| {
            let job = self.plan.space.job(&self.spec, &combination.point, self.plan.has_equity_metrics)?;
            Ok(Job {
                account: if self.plan.has_account { job.account } else { AccountDetail::Nothing },
                ..job
            })
        };
        evaluator.run(self.plan.combinations(indices, task)?, job, task, |combination, outcome| match outcome
        {
            Ok(outcome) => {
                let elapsed = Duration::from_nanos(outcome.samples_ns.iter().sum());
                on_row(Row { combination, figures: Ok(Figures::of(&outcome)), elapsed }, None)
            }
            Err(error) => on_row(
                Row { combination, figures: Err(error.message.clone()), elapsed: Duration::ZERO },
                Some(error),
            ),
        })
    }

    /// What a single run says of a combination on the evaluator's chart.
    pub fn conclude(
        &self,
        evaluator: &mut Evaluator,
        combination: &Combination,
        task: &Task,
    ) -> Result<Conclusion> {
        let run = evaluator.backtest(
            &self.plan.space.spec(&self.spec, &combination.point)?,
            Wanted::FIGURES,
            task,
        )?;
        Ok(Conclusion { index: combination.index, headline: run.headline(), findings: run.findings })
    }

    /// `sources` are those of the plan's charts. `on_row` sees every row in order, those of a resumed
    /// file too. A sweep that is cancelled once it runs returns what it has.
    pub fn run(
        &self,
        sources: Vec<ChartSource>,
        options: &SweepOptions,
        task: &Task,
        on_row: &mut dyn FnMut(&Row),
    ) -> Result<Swept> {
        let (plan, shard) = (&self.plan, options.shard);
        let mut standings =
            Standings::new(plan.clone(), shard, plan.rows(shard, task)?, self.criteria.clone(), options.top);
        let mut left = shard.range(plan.size());
        let reached = (left.start / plan.per_chart()) as usize..left.end.div_ceil(plan.per_chart()) as usize;
        let charts = Charts::read(sources, reached.clone(), task)?;
        (standings.arguments, standings.of_sweep) = (options.arguments.clone(), charts.findings.clone());
        let program = self.spec.script.compile(task)?;

        let mut writer = None;
        if let Some(out) = &options.out {
            let manifest = Manifest::new(&self.spec, charts.digests.clone(), &standings)?;
            let opened = Writer::open(out, manifest, &mut |row| {
                left.start = row.combination.index + 1;
                on_row(&row);
                standings.add(row);
            })?;
            standings.of_sweep = standings.of_sweep.join(opened.findings());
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
        let mut evaluators = Evaluators { start: &start, current: None };
        let mut ran = reached.into_iter().try_for_each(|chart| {
            let indices = plan.of_chart(chart).start.max(left.start)..plan.of_chart(chart).end.min(left.end);
            if indices.is_empty() {
                return Ok(());
            }
            self.run_rows(evaluators.on(chart)?, indices, task, &mut |row, _| {
                writer.iter_mut().try_for_each(|writer| writer.write(&row))?;
                on_row(&row);
                standings.add(row);
                task.count(standings.done(), standings.rows, "combinations");
                Ok(())
            })
        });
        standings.rank();
        ran = ran.and_then(|()| self.examine(&mut standings, options, &mut evaluators, task));
        let closed = writer.map_or(Ok(()), |writer| writer.close(&standings));
        ran.or_else(|error| if error.code == "cancelled" { Ok(()) } else { Err(error) }).and(closed)?;
        let evaluator =
            evaluators.current.filter(|_| standings.conclusion.is_some()).map(|(_, evaluator)| evaluator);
        Ok(Swept { standings, evaluator })
    }

    /// Runs the leaders again for what the ranking did not need, and ends on the chart of the best.
    fn examine(
        &self,
        standings: &mut Standings,
        options: &SweepOptions,
        evaluators: &mut Evaluators,
        task: &Task,
    ) -> Result<()> {
        let Some(best) = standings.leaders.first().map(|best| best.combination.clone()) else {
            return Ok(());
        };
        let count = if options.keeps_trades { usize::MAX } else { options.shown };
        let mut leaders: Vec<_> = standings.leaders.iter_mut().take(count).collect();
        leaders.sort_by_key(|leader| (leader.combination.chart == best.chart, leader.combination.chart));
        let mut trades = 0;
        for on_one_chart in leaders.chunk_by_mut(|a, b| a.combination.chart == b.combination.chart) {
            let evaluator = evaluators.on(on_one_chart[0].combination.chart)?;
            let job = |leader: &&mut &mut Leader| {
                let mut job = self.plan.space.job(&self.spec, &leader.combination.point, true)?;
                job.parts.trades = options.keeps_trades;
                Ok(job)
            };
            evaluator.run(on_one_chart.iter_mut(), job, task, |leader, outcome| {
                // A run that only just met its time limit may miss it now, and keeps the figures that it has.
                let Ok(outcome) = outcome else { return Ok(()) };
                (leader.figures, leader.trades) = (Figures::of(&outcome), outcome.results.trades);
                trades += leader.trades.len();
                (trades <= MOST_TRADES).then_some(()).ok_or_else(|| {
                    invalid("include_trades", "the rows hold more than two million trades")
                        .hint("keep fewer rows with `top`, or leave the trades out")
                })
            })?;
        }
        standings.conclusion = self.conclude(evaluators.on(best.chart)?, &best, task).ok();
        task.check_wanted()
    }
}

/// Keeps the program of one chart alive at a time.
struct Evaluators<'a> {
    start: &'a dyn Fn(usize) -> Result<Evaluator>,
    current: Option<(usize, Evaluator)>,
}

impl Evaluators<'_> {
    fn on(&mut self, chart: usize) -> Result<&mut Evaluator> {
        let evaluator = match self.current.take().filter(|(current, _)| *current == chart) {
            Some((_, evaluator)) => evaluator,
            None => (self.start)(chart)?,
        };
        Ok(&mut self.current.insert((chart, evaluator)).1)
    }
}
