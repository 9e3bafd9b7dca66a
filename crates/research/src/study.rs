//! What is being studied: a strategy, the values to try, and what counts as good.

use pineforge_backtest::{Overrides, RunSpec};
use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_data::market::Loaded;
use pineforge_runtime::engine::{Job, Outcome};

use super::ranges::{Ranges, Scope};
use super::results::{KeyFigures, Parameter, Terms};
use super::{JournalFile, Search};
use crate::sweep::{Criteria, Figures, Space, Sweep};

#[derive(Clone)]
pub struct Study {
    /// What all the runs have in common.
    pub spec: RunSpec,
    pub space: Space,
    pub criteria: Criteria,
    pub(super) parameters: Vec<Parameter>,
    pub(super) findings: Findings,
}

pub struct StudyRequest<'a> {
    /// The values may be ranges and lists.
    pub given: Overrides,
    /// Whether the other inputs keep their defaults.
    pub only_given: bool,
    pub rank: Option<&'a str>,
    pub conditions: &'a [String],
    /// A search that goes on from a journal keeps that journal's ranges, and its ranking unless given one.
    pub journal: Option<&'a JournalFile>,
}

impl Study {
    pub fn new(spec: RunSpec, request: &StudyRequest) -> Result<Self> {
        spec.require_strategy()?;
        let earlier = request.journal.and_then(JournalFile::earlier_search);
        let scope = match &earlier {
            _ if request.only_given => Scope::Given,
            Some(earlier) => earlier.scope,
            None => Scope::Trading,
        };
        let Ranges { space, parameters, findings } = Ranges::new(&spec.script, &request.given, scope)?;
        let rank = request.rank.or(earlier.as_ref().map(|earlier| earlier.rank.as_str()));
        let criteria =
            Criteria::parse(&space, rank.unwrap_or(Criteria::usual_rank(&spec, true)), request.conditions)?;
        Ok(Self { spec, space, criteria, parameters, findings })
    }

    pub(super) fn of_sweep(Sweep { spec, plan, criteria }: &Sweep) -> Self {
        let (spec, space, criteria) = (spec.clone(), plan.space.clone(), criteria.clone());
        Self { spec, space, criteria, parameters: Vec::new(), findings: Findings::default() }
    }

    /// Asks for what the criteria need.
    pub(super) fn job(&self, point: &[u64]) -> Result<Job> {
        self.space.job(&self.spec, point, self.criteria.needs_equity_curve())
    }

    /// Asks for every metric.
    pub(super) fn full_job(&self, point: &[u64]) -> Result<Job> {
        self.space.job(&self.spec, point, true)
    }

    pub(super) fn key_figures(&self, point: &[u64], outcome: &Outcome) -> KeyFigures {
        KeyFigures::of(&self.space, &self.criteria, point, &Figures::of(outcome))
    }

    pub(super) fn terms(&self, search: &Search, data: &Loaded) -> Result<Terms> {
        let settings = self.job(&self.space.point(0))?.settings;
        Ok(Terms {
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
