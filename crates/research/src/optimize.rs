//! Searches for the best parameters over all the bars, and tests the best result for overfitting.

use pineforge_backtest::json::account_json;
use pineforge_backtest::{BacktestDetail, Evaluator, findings};
use pineforge_base::error::Result;
use pineforge_base::task::Task;

use super::overfitting::{self, TrialSet};
use super::ranges::searched_axes;
use super::results::{KeyFigures, Optimization, ParameterChoice, RankedTrial, TrialRecord};
use super::search::{SearchJournal, SearchTrial};
use super::{JournalFile, ParameterStudy, SearchOptions};

/// Runs the search, lists its `top` best trials with every metric, and judges the best one.
pub fn optimize(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    search: &SearchOptions,
    top: usize,
    journal: Option<&JournalFile>,
    task: &Task,
) -> Result<Optimization> {
    let mut journal =
        journal.map(|file| SearchJournal::open(file, study, search, &evaluator.data)).transpose()?;
    let (size, runs) = (study.space.size(), search.max_runs(study) as f64);
    let search_share = runs / (runs + size.min(overfitting::SAMPLE_SIZE as f64));
    let search_results = search.run(study, evaluator, journal.as_mut(), &task.part(0.0..search_share))?;

    let (task, mut leaders) = (&task.part(search_share..1.0), Vec::new());
    let listed = search_results.ranking.iter().take(top).map(|&index| (index, &search_results.trials[index]));
    evaluator.run_many(
        listed,
        |(_, trial)| study.full_job(&trial.point),
        task,
        |(index, trial), outcome| {
            let figures = outcome.map_or(trial.figures, |outcome| study.key_figures(&trial.point, &outcome));
            leaders.push(ranked_trial(
                study,
                index,
                trial,
                KeyFigures { rank_value: trial.figures.rank_value, ..figures },
            ));
            Ok(())
        },
    )?;
    let (mut best_run, mut overfitting) = (None, None);
    if let Some(SearchTrial { point, .. }) = search_results.best() {
        let wanted = BacktestDetail::CURVES;
        let run = evaluator.backtest(&study.space.spec(&study.spec, point)?, wanted, task)?;
        let trials = TrialSet {
            count: (search_results.trials.len() - search_results.failed) as u64,
            charts: 1,
            seed: search.seed,
        };
        overfitting = Some(overfitting::judge_best(study, evaluator, point, &run, trials, task)?);
        best_run = Some(run);
    }
    let of_best = best_run
        .as_ref()
        .map_or_else(|| findings::of_bars(&evaluator.data).collect(), |run| run.findings.clone());
    let mut findings = of_best.join(&study.findings).join(&search_results.findings);
    let mut headline = best_run.as_ref().and_then(|run| run.headline());
    overfitting.iter().for_each(|judged| judged.judgement.apply_to_headline(&mut headline, &mut findings));
    Ok(Optimization {
        headline,
        findings,
        account: best_run.as_ref().map(account_json),
        terms: study.search_setup(search, &evaluator.data)?,
        total_combinations: size,
        trials: search_results.trials.len(),
        resumed: search_results.resumed,
        failed: search_results.failed,
        matched: search_results.ranking.len(),
        best: leaders.first().cloned(),
        command: None,
        top: leaders,
        overfitting,
        history: search_results.trials.iter().map(|trial| trial_record(study, trial)).collect(),
    })
}

fn ranked_trial(
    study: &ParameterStudy,
    index: usize,
    SearchTrial { point, .. }: &SearchTrial,
    figures: KeyFigures,
) -> RankedTrial {
    let options = study.space.overrides(point).to_options();
    RankedTrial { trial: index + 1, choice: ParameterChoice::of(&study.space, point), figures, options }
}

fn trial_record(study: &ParameterStudy, trial: &SearchTrial) -> TrialRecord {
    TrialRecord {
        values: searched_axes(&study.space).map(|(index, axis)| axis.json(trial.point[index])).collect(),
        point: trial.point.clone(),
        figures: trial.figures,
        rank_value: trial.figures.rank_value.filter(|_| trial.matched),
    }
}
