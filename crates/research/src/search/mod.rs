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
use pineforge_runtime::engine::Outcome;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use journal::{Journal, JournalFile};
pub use sampler::Sampler;

use super::Study;
use super::results::KeyFigures;
use crate::sweep::{Figures, Point, failed_runs};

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
pub struct Search {
    pub method: Method,
    pub seed: u64,
    /// The most combinations to run.
    pub trials: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub point: Point,
    /// Whether it ran and met the conditions.
    pub matched: bool,
    pub figures: KeyFigures,
    pub error: Option<String>,
}

#[derive(Default)]
pub struct Found {
    pub trials: Vec<Trial>,
    /// The places of the trials that met the conditions, the best first. Of two equals, the earlier wins.
    pub ranking: Vec<usize>,
    pub resumed: usize,
    pub failed: usize,
    pub findings: Findings,
}

impl Search {
    pub const USUAL_TRIALS: u32 = 500;
    pub const MOST_TRIALS: u32 = 1_000_000;

    /// How many it will run at the most.
    pub(super) fn runs(&self, study: &Study) -> u64 {
        study.space.size().min(self.trials as f64) as u64
    }

    pub(super) fn run(
        &self,
        study: &Study,
        evaluator: &mut Evaluator,
        mut journal: Option<&mut Journal>,
        task: &Task,
    ) -> Result<Found> {
        let mut sampler = Sampler::new(&study.space, &study.criteria, self.method, self.seed);
        let (mut found, mut first_error) = (Found::default(), None);
        found.findings.extend(journal.as_ref().and_then(|journal| journal.caution.clone()));
        while found.trials.len() < self.trials {
            let mut batch = sampler.propose();
            batch.truncate(self.trials - found.trials.len());
            if batch.is_empty() {
                break;
            }
            let recall = |point: &Point| journal.as_mut()?.recall(point);
            let stored: Vec<_> = batch.iter().map(recall).collect();
            let unknown = batch.into_iter().zip(&stored).filter(|(_, stored)| stored.is_none());
            let mut fresh = Vec::new();
            evaluator.run(
                unknown.map(|(point, _)| point),
                |point| study.job(point),
                task,
                |point, outcome| {
                    let trial = Trial::new(study, point, &outcome);
                    journal.iter_mut().try_for_each(|journal| journal.append(&trial))?;
                    fresh.push(trial);
                    first_error = first_error.take().or(outcome.err());
                    task.count((found.trials.len() + fresh.len()) as u64, self.runs(study), "trials");
                    Ok(())
                },
            )?;
            found.resumed += stored.len() - fresh.len();
            let mut fresh = fresh.into_iter();
            for trial in stored.into_iter().filter_map(|stored| stored.or_else(|| fresh.next())) {
                sampler.learn(trial.point.clone(), trial.merit(study));
                found.trials.push(trial);
            }
        }
        found.conclude(study, first_error)
    }
}

impl Trial {
    fn new(study: &Study, point: Point, outcome: &Result<Box<Outcome>>) -> Self {
        match outcome {
            Ok(outcome) => {
                let figures = Figures::of(outcome);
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

    /// Higher is better.
    fn merit(&self, study: &Study) -> f64 {
        let value = self.figures.rank_value.filter(|_| self.matched);
        value.map_or(f64::NEG_INFINITY, |value| if study.criteria.ascending { -value } else { value })
    }
}

impl Found {
    pub fn best(&self) -> Option<&Trial> {
        self.ranking.first().map(|&place| &self.trials[place])
    }

    fn conclude(mut self, study: &Study, first_error: Option<Error>) -> Result<Self> {
        if self.trials.is_empty() {
            let conditions: Vec<_> = study.criteria.on_parameters().map(|each| each.text.as_str()).collect();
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
        let merit = |place: usize| self.trials[place].merit(study);
        let mut ranking: Vec<_> =
            (0..self.trials.len()).filter(|&place| self.trials[place].matched).collect();
        ranking.sort_by(|&a, &b| merit(b).total_cmp(&merit(a)));
        Ok(Self { ranking, ..self })
    }
}
