//! Tests whether the best of many combinations owes its result to luck.

mod cscv;
mod neighbours;
#[cfg(test)]
mod tests;

use pineforge_backtest::{Backtest, BacktestDetail, Evaluator};
use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_runtime::broker::{AccountDetail, ResultParts};
use pineforge_runtime::engine::Job;

use super::results::{Overfitting, Verdict};
use super::search::Sampler;
use super::verdict::{self, ReturnPeriods, SelectionBias};
use super::{Method, ParameterStudy};
use crate::sweep::{GridPoint, Sweep, SweepOutput};

/// How many random combinations represent the whole space.
pub(super) const SAMPLE_SIZE: usize = 200;

/// The trials from which the best one was picked.
#[derive(Clone, Copy)]
pub(super) struct TrialSet {
    pub count: u64,
    /// How many symbols or timeframes the trials were spread over.
    pub charts: usize,
    pub seed: u64,
}

/// Judges the best row of a finished sweep, on that row's chart.
pub fn judge_sweep(
    sweep: &Sweep,
    SweepOutput { standings, evaluator }: &mut SweepOutput,
    task: &Task,
) -> Result<Option<Overfitting>> {
    let Some((best, evaluator)) = standings.leaders.first().zip(evaluator.as_mut()) else { return Ok(None) };
    let (point, charts) = (&best.combination.point, sweep.plan.charts.len());
    let overfitting = judge_sweep_point(sweep, evaluator, point, standings.succeeded, charts, task)?;
    if let Some(best) = &mut standings.conclusion {
        overfitting.judgement.apply_to_headline(&mut best.headline, &mut best.findings);
    }
    Ok(Some(overfitting))
}

/// Judges `point`, which was the best of a sweep's `count` runs on `charts` charts. `evaluator` holds its chart.
pub fn judge_sweep_point(
    sweep: &Sweep,
    evaluator: &mut Evaluator,
    point: &[u64],
    count: u64,
    charts: usize,
    task: &Task,
) -> Result<Overfitting> {
    let (study, wanted) = (ParameterStudy::of_sweep(sweep), BacktestDetail::CURVES);
    let run = evaluator.backtest(&study.space.spec(&study.spec, point)?, wanted, task)?;
    judge_best(&study, evaluator, point, &run, TrialSet { count, charts, seed: 0 }, task)
}

/// Runs every overfitting test on the point `best`. `run` is that point's backtest, and must include its curves.
pub(super) fn judge_best(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    best: &[u64],
    run: &Backtest,
    trials: TrialSet,
    task: &Task,
) -> Result<Overfitting> {
    let sample = ReturnPeriods::of(run)
        .map(|periods| sample_returns(study, evaluator, &periods, trials.seed, task))
        .transpose()?;
    let sample = sample.unwrap_or_default();
    // A sample from one chart says nothing of the luck on other charts, so with several it is left out.
    let selection_bias =
        SelectionBias { trials: trials.count, sample: if trials.charts == 1 { &sample } else { &[] } };
    let mut judgement = verdict::judge(evaluator, run, selection_bias, trials.seed, task)?;
    let backtest_overfitting = cscv::cross_validate(&sample);
    if judgement.verdict == Verdict::Passed
        && backtest_overfitting.as_ref().is_some_and(|cscv| cscv.probability > 0.5)
    {
        judgement.verdict = Verdict::Mixed;
        judgement.meaning =
            "The profit is more than luck would give, but the best combination is no better a pick than the others.".into();
    }
    let profit = run.account().map_or(0.0, |account| account.score.profit);
    Ok(Overfitting {
        judgement,
        backtest_overfitting,
        neighbours: neighbours::evaluate_neighbours(study, evaluator, best, profit, task)?,
    })
}

/// Returns the active returns of a random sample of the space. The search's own trials would be biased: they were
/// chosen using all the bars, so no bars are out of sample for them.
fn sample_returns(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    periods: &ReturnPeriods,
    seed: u64,
    task: &Task,
) -> Result<Vec<Vec<f64>>> {
    let (mut sampler, mut sample) =
        (Sampler::new(&study.space, &study.criteria, Method::Random, seed), Vec::new());
    let job = |point: &GridPoint| {
        let (parts, account, equity_at) = (ResultParts::SCORE, AccountDetail::Risk, periods.ends.clone());
        Ok(Job { parts, account, equity_at, ..study.job(point)? })
    };
    evaluator.run_many((0..SAMPLE_SIZE).map_while(|_| sampler.random()), job, task, |_, outcome| {
        let account =
            outcome.ok().and_then(|outcome| outcome.account).filter(|account| account.score.trades > 0);
        sample.extend(account.map(|account| periods.active_returns(&account, &account.equity_at)));
        task.count(sample.len() as u64, SAMPLE_SIZE as u64, "runs of the test for overfitting");
        Ok(())
    })?;
    Ok(sample)
}
