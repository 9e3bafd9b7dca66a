//! A parameter study: a strategy, the values to try, and the criteria that rank the results.

use pineforge_backtest::{Overrides, RunSpec};
use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::engine::{Job, JobOutput};

use super::ranges::{Ranges, SearchScope};
use super::results::{KeyFigures, SearchSetup, SearchedParameter};
use super::{JournalFile, SearchOptions};
use crate::sweep::{Criteria, MetricValues, Space, Sweep};

#[derive(Clone)]
pub struct ParameterStudy {
    /// The script and the options that all the runs share.
    pub spec: RunSpec,
    pub space: Space,
    pub criteria: Criteria,
    pub(super) parameters: Vec<SearchedParameter>,
    pub(super) findings: Findings,
}

pub struct StudyRequest<'a> {
    /// The user's inputs and settings, whose values may be ranges and lists.
    pub given: Overrides,
    /// Whether the other inputs keep their defaults.
    pub only_given: bool,
    pub rank: Option<&'a str>,
    pub conditions: &'a [String],
    /// The journal, if any. A resumed search keeps its scope, and its ranking unless `rank` is given.
    pub journal: Option<&'a JournalFile>,
}

impl ParameterStudy {
    pub fn new(spec: RunSpec, request: &StudyRequest) -> Result<Self> {
        spec.require_strategy()?;
        let earlier = request.journal.and_then(JournalFile::earlier_search);
        let scope = match &earlier {
            _ if request.only_given => SearchScope::Given,
            Some(earlier) => earlier.scope,
            None => SearchScope::Trading,
        };
        let Ranges { space, parameters, findings } = Ranges::new(&spec.script, &request.given, scope)?;
        let rank = request.rank.or(earlier.as_ref().map(|earlier| earlier.rank.as_str()));
        let criteria =
            Criteria::parse(&space, rank.unwrap_or(Criteria::default_rank(&spec, true)), request.conditions)?;
        Ok(Self { spec, space, criteria, parameters, findings })
    }

    pub(super) fn of_sweep(Sweep { spec, plan, criteria }: &Sweep) -> Self {
        let (spec, space, criteria) = (spec.clone(), plan.space.clone(), criteria.clone());
        Self { spec, space, criteria, parameters: Vec::new(), findings: Findings::default() }
    }

    /// Returns the job for `point`, which computes only the metrics that the criteria need.
    pub(super) fn job(&self, point: &[u64]) -> Result<Job> {
        self.space.job(&self.spec, point, self.criteria.needs_equity_curve())
    }

    /// Returns the job for `point`, which computes every metric.
    pub(super) fn full_job(&self, point: &[u64]) -> Result<Job> {
        self.space.job(&self.spec, point, true)
    }

    pub(super) fn key_figures(&self, point: &[u64], outcome: &JobOutput) -> KeyFigures {
        KeyFigures::of(&self.space, &self.criteria, point, &MetricValues::of(outcome))
    }

    pub(super) fn search_setup(&self, search: &SearchOptions, data: &LoadedMarket) -> Result<SearchSetup> {
        let settings = self.job(&self.space.point(0))?.settings;
        Ok(SearchSetup {
            title: self.spec.script.interface().title.clone(),
            currency: settings.account_currency(&data.market.chart.instrument.currency).into(),
            method: search.method.name(),
            seed: search.seed,
            rank: self.criteria.rank(),
            conditions: self.criteria.condition_texts(),
            parameters: self.parameters.clone(),
            space: self.space.clone(),
            market: data.description.clone(),
        })
    }
}
