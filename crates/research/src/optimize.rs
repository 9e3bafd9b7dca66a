//! One search over all the bars, and a judgement of its best result.

use pineforge_backtest::json::account_json;
use pineforge_backtest::{Evaluator, Wanted, findings};
use pineforge_base::error::Result;
use pineforge_base::task::Task;

use super::overfitting::{self, Trials};
use super::ranges::searched;
use super::results::{Choice, KeyFigures, Leader, Optimization, Step};
use super::search::{Journal, Trial};
use super::{JournalFile, Search, Study};

/// The `top` best trials are listed.
pub fn optimize(
    study: &Study,
    evaluator: &mut Evaluator,
    search: &Search,
    top: usize,
    journal: Option<&JournalFile>,
    task: &Task,
) -> Result<Optimization> {
    let mut journal = journal.map(|file| Journal::open(file, study, search, &evaluator.data)).transpose()?;
    let (size, runs) = (study.space.size(), search.runs(study) as f64);
    let searching = runs / (runs + size.min(overfitting::SAMPLE as f64));
    let found = search.run(study, evaluator, journal.as_mut(), &task.part(0.0..searching))?;

    let (task, mut leaders) = (&task.part(searching..1.0), Vec::new());
    let listed = found.ranking.iter().take(top).map(|&place| (place, &found.trials[place]));
    evaluator.run(
        listed,
        |(_, trial)| study.full_job(&trial.point),
        task,
        |(place, trial), outcome| {
            let figures = outcome.map_or(trial.figures, |outcome| study.key_figures(&trial.point, &outcome));
            leaders.push(leader(
                study,
                place,
                trial,
                KeyFigures { rank_value: trial.figures.rank_value, ..figures },
            ));
            Ok(())
        },
    )?;
    let (mut best_run, mut overfitting) = (None, None);
    if let Some(Trial { point, .. }) = found.best() {
        let wanted = Wanted { curves: true, ..Wanted::FIGURES };
        let run = evaluator.backtest(&study.space.spec(&study.spec, point)?, wanted, task)?;
        let trials =
            Trials { count: (found.trials.len() - found.failed) as u64, charts: 1, seed: search.seed };
        overfitting = Some(overfitting::judge(study, evaluator, point, &run, trials, task)?);
        best_run = Some(run);
    }
    let of_best = best_run
        .as_ref()
        .map_or_else(|| findings::of_bars(&evaluator.data).collect(), |run| run.findings.clone());
    let mut findings = of_best.join(&study.findings).join(&found.findings);
    let mut headline = best_run.as_ref().and_then(|run| run.headline());
    overfitting.iter().for_each(|found| found.judgement.lead(&mut headline, &mut findings));
    Ok(Optimization {
        headline,
        findings,
        account: best_run.as_ref().map(account_json),
        terms: study.terms(search, &evaluator.data)?,
        total_combinations: size,
        trials: found.trials.len(),
        resumed: found.resumed,
        failed: found.failed,
        matched: found.ranking.len(),
        best: leaders.first().cloned(),
        command: None,
        top: leaders,
        overfitting,
        history: found.trials.iter().map(|trial| step(study, trial)).collect(),
    })
}

fn leader(study: &Study, place: usize, Trial { point, .. }: &Trial, figures: KeyFigures) -> Leader {
    let options = study.space.overrides(point).to_options();
    Leader { trial: place + 1, choice: Choice::of(&study.space, point), figures, options }
}

fn step(study: &Study, trial: &Trial) -> Step {
    Step {
        values: searched(&study.space).map(|(place, axis)| axis.json(trial.point[place])).collect(),
        point: trial.point.clone(),
        rank_value: trial.figures.rank_value.filter(|_| trial.matched),
    }
}
