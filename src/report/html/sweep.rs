//! The page of a sweep.

use pineforge_research::results::{KeyFigures, Overfitting, ParameterChoice};
use pineforge_research::sweep::{self, Criteria, Space, Standings, SweepResult};
use serde::Serialize;
use serde_json::json;

use super::landscape::{Landscapes, MAX_BANDS};
use super::page::{self, HtmlPage};
use crate::report::{command, sweep as report};

/// Gathers a sweep's rows as they arrive, and then builds its page.
pub struct SweepPageBuilder {
    space: Space,
    criteria: Criteria,
    charts: Vec<String>,
    landscape: Landscapes,
}

#[derive(Serialize)]
struct LeaderboardRow<'a> {
    /// The chart's name, or `None` if the sweep has only one chart.
    chart: Option<&'a String>,
    #[serde(flatten)]
    choice: ParameterChoice,
    #[serde(flatten)]
    figures: KeyFigures,
}

impl SweepPageBuilder {
    /// `charts` names each chart that gets the whole grid.
    pub fn new(space: &Space, criteria: &Criteria, charts: Vec<String>) -> Self {
        let landscape = Landscapes::new(space, &charts, MAX_BANDS);
        Self { space: space.clone(), criteria: criteria.clone(), charts, landscape }
    }

    /// Adds a row, unless its run failed or it breaks a condition.
    pub fn add(&mut self, SweepResult { combination, figures, .. }: &SweepResult) {
        let (space, point) = (&self.space, &combination.point);
        if let Some(figures) =
            figures.as_ref().ok().filter(|figures| self.criteria.merit(space, point, figures).is_some())
        {
            self.landscape.add(
                combination.chart,
                point,
                &KeyFigures::of(space, &self.criteria, point, figures),
            );
        }
    }

    /// Builds the page, with the best `shown` rows in its table.
    pub fn page(
        &self,
        title: &str,
        standings: &Standings,
        shown: usize,
        overfitting: Option<&Overfitting>,
    ) -> HtmlPage {
        let leader =
            |sweep::RankedResult { combination, figures, .. }: &sweep::RankedResult| LeaderboardRow {
                chart: self.charts.get(combination.chart).filter(|_| self.charts.len() > 1),
                choice: ParameterChoice::of(&self.space, &combination.point),
                figures: KeyFigures::of(&self.space, &self.criteria, &combination.point, figures),
            };
        let best = standings.leaders.first().map(|best| &best.combination);
        let words =
            best.filter(|_| !standings.arguments.is_empty()).map(|best| report::arguments(standings, best));
        page::SEARCH.with_data(json!({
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
