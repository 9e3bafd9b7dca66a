//! The page of a sweep.

use pineforge_research::results::{Choice, KeyFigures, Overfitting};
use pineforge_research::sweep::{self, Criteria, Row, Space, Standings};
use serde::Serialize;
use serde_json::json;

use super::landscape::{Landscape, MOST_BANDS};
use super::page::{self, Page};
use crate::report::{command, sweep as report};

/// Gathers a sweep's results as they come.
pub struct Survey {
    space: Space,
    criteria: Criteria,
    charts: Vec<String>,
    landscape: Landscape,
}

#[derive(Serialize)]
struct Leader<'a> {
    /// Absent if there is only one.
    chart: Option<&'a String>,
    #[serde(flatten)]
    choice: Choice,
    #[serde(flatten)]
    figures: KeyFigures,
}

impl Survey {
    /// `charts` names each chart that gets the whole grid.
    pub fn new(space: &Space, criteria: &Criteria, charts: Vec<String>) -> Self {
        let landscape = Landscape::new(space, &charts, MOST_BANDS);
        Self { space: space.clone(), criteria: criteria.clone(), charts, landscape }
    }

    /// A result counts if it meets the conditions.
    pub fn add(&mut self, Row { combination, figures, .. }: &Row) {
        let merit = figures
            .as_ref()
            .ok()
            .and_then(|figures| self.criteria.merit(&self.space, &combination.point, figures));
        if let Some(merit) = merit {
            self.landscape.add(
                combination.chart,
                &combination.point,
                if self.criteria.ascending { -merit } else { merit },
            );
        }
    }

    /// Lists the first `shown` leaders.
    pub fn page(
        &self,
        title: &str,
        standings: &Standings,
        shown: usize,
        overfitting: Option<&Overfitting>,
    ) -> Page {
        let leader = |sweep::Leader { combination, figures, .. }: &sweep::Leader| Leader {
            chart: self.charts.get(combination.chart).filter(|_| self.charts.len() > 1),
            choice: Choice::of(&self.space, &combination.point),
            figures: KeyFigures::of(&self.space, &self.criteria, &combination.point, figures),
        };
        let best = standings.leaders.first().map(|best| &best.combination);
        let words =
            best.filter(|_| !standings.arguments.is_empty()).map(|best| report::arguments(standings, best));
        page::SEARCH.with(json!({
            "title": title,
            "headline": standings.headline(),
            "findings": standings.findings().iter().collect::<Vec<_>>(),
            "market": self.charts.first().filter(|_| self.charts.len() == 1),
            "rank": self.criteria.rank(),
            "where": self.criteria.condition_texts(),
            "total_combinations": standings.size(),
            "top": standings.leaders.iter().take(shown).map(leader).collect::<Vec<_>>(),
            "command": words.map(|words| command::line(&words)),
            "overfitting": overfitting,
            "landscape": self.landscape.data(best.map(|best| (best.chart, &best.point[..]))),
        }))
    }
}
