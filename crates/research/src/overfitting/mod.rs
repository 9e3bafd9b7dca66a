//! Whether the best of many combinations is more than luck.

mod cscv;
mod neighbours;
#[cfg(test)]
mod tests;

use pineforge_backtest::{Backtest, Evaluator, Wanted};
use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_runtime::broker::{AccountDetail, ResultParts};
use pineforge_runtime::engine::Job;

use super::results::{Overfitting, Verdict};
use super::search::Sampler;
use super::verdict::{self, Luck, Periods};
use super::{Method, Study};
use crate::sweep::{Point, Sweep, Swept};

/// How many combinations stand for the whole space.
pub(super) const SAMPLE: usize = 200;

/// The runs among which one came best.
#[derive(Clone, Copy)]
pub(super) struct Trials {
    pub count: u64,
    /// How many symbols or timeframes they were spread over.
    pub charts: usize,
    pub seed: u64,
}

/// Judges the best row of a finished sweep, on that row's chart.
pub fn of_sweep(
    sweep: &Sweep,
    Swept { standings, evaluator }: &mut Swept,
    task: &Task,
) -> Result<Option<Overfitting>> {
    let Some((best, evaluator)) = standings.leaders.first().zip(evaluator.as_mut()) else { return Ok(None) };
    let (study, point) = (Study::of_sweep(sweep), &best.combination.point);
    let wanted = Wanted { curves: true, ..Wanted::FIGURES };
    let run = evaluator.backtest(&study.space.spec(&study.spec, point)?, wanted, task)?;
    let trials = Trials { count: standings.succeeded, charts: sweep.plan.charts.len(), seed: 0 };
    let found = judge(&study, evaluator, point, &run, trials, task)?;
    if let Some(best) = &mut standings.conclusion {
        found.judgement.lead(&mut best.headline, &mut best.findings);
    }
    Ok(Some(found))
}

/// `run` is that of the point `best`, with its curves.
pub(super) fn judge(
    study: &Study,
    evaluator: &mut Evaluator,
    best: &[u64],
    run: &Backtest,
    trials: Trials,
    task: &Task,
) -> Result<Overfitting> {
    let sample =
        Periods::of(run).map(|periods| sample(study, evaluator, &periods, trials.seed, task)).transpose()?;
    let sample = sample.unwrap_or_default();
    // Combinations may be much alike on one chart, while each other chart had luck of its own.
    let luck = Luck { trials: trials.count, sample: if trials.charts == 1 { &sample } else { &[] } };
    let mut judgement = verdict::judge(evaluator, run, luck, trials.seed, task)?;
    let backtest_overfitting = cscv::cross_validate(&sample);
    if judgement.verdict == Verdict::Passed
        && backtest_overfitting.as_ref().is_some_and(|it| it.probability > 0.5)
    {
        judgement.verdict = Verdict::Mixed;
        judgement.meaning =
            "The profit is more than luck would give, but the best combination is no better a pick than the others.".into();
    }
    let profit = run.account().map_or(0.0, |account| account.score.profit);
    Ok(Overfitting {
        judgement,
        backtest_overfitting,
        neighbours: neighbours::visit(study, evaluator, best, profit, task)?,
    })
}

/// The active returns of a random sample of the space. A search's own trials will not do: they were
/// chosen with all the bars in view, so no part of the bars is unseen to them.
fn sample(
    study: &Study,
    evaluator: &mut Evaluator,
    periods: &Periods,
    seed: u64,
    task: &Task,
) -> Result<Vec<Vec<f64>>> {
    let (mut sampler, mut sample) =
        (Sampler::new(&study.space, &study.criteria, Method::Random, seed), Vec::new());
    let job = |point: &Point| {
        let (parts, account, equity_at) = (ResultParts::SCORE, AccountDetail::Risk, periods.ends.clone());
        Ok(Job { parts, account, equity_at, ..study.job(point)? })
    };
    evaluator.run((0..SAMPLE).map_while(|_| sampler.random()), job, task, |_, outcome| {
        let account =
            outcome.ok().and_then(|outcome| outcome.account).filter(|account| account.score.trades > 0);
        sample.extend(account.map(|account| periods.active_returns(&account, &account.equity_at)));
        task.count(sample.len() as u64, SAMPLE as u64, "runs of the test for overfitting");
        Ok(())
    })?;
    Ok(sample)
}
