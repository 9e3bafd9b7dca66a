//! A seeded search of a space, in batches whose sizes do not depend on the threads or the budget.

mod journal;
mod parzen;
mod sampler;
#[cfg(test)]
mod tests;

use pineforge_backtest::Evaluator;
use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_base::findings::Findings;
use pineforge_base::task::Task;
use pineforge_runtime::engine::JobOutput;
use pineforge_runtime::sort::CompactSort;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use journal::{JournalFile, SearchJournal};
pub use sampler::Sampler;

use super::ParameterStudy;
use super::results::KeyFigures;
use crate::sweep::{GridPoint, MetricValues, failed_runs};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    #[default]
    Tpe,
    Random,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tpe => "tpe",
            Self::Random => "random",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SearchOptions {
    pub method: Method,
    pub seed: u64,
    /// The maximum number of combinations to run.
    pub trials: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchTrial {
    pub point: GridPoint,
    /// Whether the trial ran and met the conditions.
    pub matched: bool,
    pub figures: KeyFigures,
    pub error: Option<String>,
}

#[derive(Default)]
pub struct SearchResults {
    pub trials: Vec<SearchTrial>,
    /// The indices of the trials that met the conditions, best first. The earlier trial wins a tie.
    pub ranking: Vec<usize>,
    pub resumed: usize,
    pub failed: usize,
    pub findings: Findings,
}

impl SearchOptions {
    pub const DEFAULT_TRIALS: u32 = 500;
    pub const MAX_TRIALS: u32 = 1_000_000;

    /// Returns the number of trials asked for, or the size of the space if that is smaller.
    pub(super) fn max_runs(&self, study: &ParameterStudy) -> u64 {
        study.space.size().min(self.trials as f64) as u64
    }

    pub(super) fn run(
        &self,
        study: &ParameterStudy,
        evaluator: &mut Evaluator,
        mut journal: Option<&mut SearchJournal>,
        task: &Task,
    ) -> Result<SearchResults> {
        let mut sampler = Sampler::new(&study.space, &study.criteria, self.method, self.seed);
        let (mut search_results, mut first_error) = (SearchResults::default(), None);
        search_results.findings.extend(journal.as_ref().and_then(|journal| journal.release_warning.clone()));
        while search_results.trials.len() < self.trials {
            let mut batch = sampler.next_batch();
            batch.truncate(self.trials - search_results.trials.len());
            if batch.is_empty() {
                break;
            }
            let recall = |point: &GridPoint| journal.as_mut()?.take_trial(point);
            let stored: Vec<_> = batch.iter().map(recall).collect();
            let not_stored = batch.into_iter().zip(&stored).filter(|(_, stored)| stored.is_none());
            let mut fresh = Vec::new();
            evaluator.run_many(
                not_stored.map(|(point, _)| point),
                |point| study.job(point),
                task,
                |point, outcome| {
                    let trial = SearchTrial::new(study, point, &outcome);
                    journal.iter_mut().try_for_each(|journal| journal.append(&trial))?;
                    fresh.push(trial);
                    first_error = first_error.take().or(outcome.err());
                    task.count(
                        (search_results.trials.len() + fresh.len()) as u64,
                        self.max_runs(study),
                        "trials",
                    );
                    Ok(())
                },
            )?;
            search_results.resumed += stored.len() - fresh.len();
            let mut fresh = fresh.into_iter();
            for trial in stored.into_iter().filter_map(|stored| stored.or_else(|| fresh.next())) {
                sampler.record_result(trial.point.clone(), trial.merit(study));
                search_results.trials.push(trial);
            }
        }
        search_results.rank_trials(study, first_error)
    }
}

impl SearchTrial {
    fn new(study: &ParameterStudy, point: GridPoint, outcome: &Result<Box<JobOutput>>) -> Self {
        match outcome {
            Ok(outcome) => {
                let figures = MetricValues::of(outcome);
                let matched = study.criteria.merit(&study.space, &point, &figures).is_some();
                Self {
                    matched,
                    figures: KeyFigures::of(&study.space, &study.criteria, &point, &figures),
                    point,
                    error: None,
                }
            }
            Err(error) => Self {
                point,
                matched: false,
                figures: KeyFigures::default(),
                error: Some(error.message.clone()),
            },
        }
    }

    /// Returns the rank value with its sign set so that higher is better. A trial without one is worst.
    fn merit(&self, study: &ParameterStudy) -> f64 {
        let value = self.figures.rank_value.filter(|_| self.matched);
        value.map_or(f64::NEG_INFINITY, |value| if study.criteria.ascending { -value } else { value })
    }
}

impl SearchResults {
    pub fn best(&self) -> Option<&SearchTrial> {
        self.ranking.first().map(|&index| &self.trials[index])
    }

    fn rank_trials(mut self, study: &ParameterStudy, first_error: Option<Error>) -> Result<Self> {
        if self.trials.is_empty() {
            let conditions: Vec<_> =
                study.criteria.parameter_conditions().map(|each| each.text.as_str()).collect();
            return Err(invalid(
                "where",
                format!("found no combination that meets `{}`", conditions.join("` and `")),
            ));
        }
        let errors: Vec<_> = self.trials.iter().filter_map(|trial| trial.error.as_ref()).collect();
        self.failed = errors.len();
        if let Some(&message) = errors.first() {
            if self.failed == self.trials.len() {
                let stored = || Error::new(ErrorKind::Run, "strategy_runtime_error", message);
                return Err(first_error.unwrap_or_else(stored).during("every trial failed"));
            }
            self.findings.push(failed_runs(self.failed as u64, message));
        }
        let merit = |index: usize| self.trials[index].merit(study);
        let mut ranking: Vec<_> =
            (0..self.trials.len()).filter(|&index| self.trials[index].matched).collect();
        ranking.compact_sort_by(|&a, &b| merit(b).total_cmp(&merit(a)));
        Ok(Self { ranking, ..self })
    }
}
