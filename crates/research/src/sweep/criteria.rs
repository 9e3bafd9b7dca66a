//! The conditions that filter results, and the objective that ranks them.

use pineforge_backtest::RunSpec;
use pineforge_base::error::{Result, invalid};

use super::formula::Formula;
use super::{Metric, MetricValues, Space};

#[derive(Clone, Debug)]
pub struct Criteria {
    pub objective: Formula,
    /// Whether a lower value of the objective is better.
    pub ascending: bool,
    pub conditions: Vec<Formula>,
}

impl Criteria {
    /// Returns the default ranking. Different histories are compared by yearly return, so that none wins by its
    /// length. An account without capital has no return, so it ranks by profit.
    pub fn default_rank(spec: &RunSpec, has_one_history: bool) -> &'static str {
        match has_one_history {
            _ if spec.job.settings.initial_capital == 0.0 => "account.profit",
            true => "account.return_pct",
            false => "account.annual_return_pct",
        }
    }

    /// `rank` is a metric or a formula, and may end in `:asc` or `:desc`. Without either, losses and
    /// drawdowns rank from the lowest and all else from the highest.
    pub fn parse(space: &Space, rank: &str, conditions: &[String]) -> Result<Self> {
        let (text, ascending) = match rank.trim().rsplit_once(':') {
            Some((text, order)) if order.eq_ignore_ascii_case("asc") => (text, Some(true)),
            Some((text, order)) if order.eq_ignore_ascii_case("desc") => (text, Some(false)),
            _ => (rank, None),
        };
        let objective = Formula::number(text, space)
            .map_err(|why| invalid("rank", format!("cannot rank by `{rank}`: {why}")))?;
        let ascending = ascending.unwrap_or_else(|| objective.as_metric().is_some_and(Metric::is_cost));
        Ok(Self { objective, ascending, conditions: parse_conditions(space, conditions)? })
    }

    /// Returns the ranking in the form that [`Criteria::parse`] reads.
    pub fn rank(&self) -> String {
        format!("{}:{}", self.objective.text, if self.ascending { "asc" } else { "desc" })
    }

    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        [&self.objective]
            .into_iter()
            .chain(&self.conditions)
            .flat_map(|formula| formula.metrics.iter().copied())
    }

    pub fn needs_equity_curve(&self) -> bool {
        self.metrics().any(Metric::needs_equity_curve)
    }

    pub fn condition_texts(&self) -> Vec<String> {
        self.conditions.iter().map(|condition| condition.text.clone()).collect()
    }

    /// Returns the conditions that name no metric, and so can be decided without a run.
    pub fn parameter_conditions(&self) -> impl Iterator<Item = &Formula> {
        self.conditions.iter().filter(|condition| condition.metrics.is_empty())
    }

    /// Whether the point meets the conditions on parameters.
    pub fn allows_point(&self, space: &Space, point: &[u64]) -> bool {
        self.parameter_conditions().all(|condition| condition.holds(space, point, &MetricValues::default()))
    }

    /// Returns the objective with its sign set so that higher is better, or `None` if the result breaks a
    /// condition. An undefined objective is worst.
    pub fn merit(&self, space: &Space, point: &[u64], figures: &MetricValues) -> Option<f64> {
        self.conditions.iter().all(|condition| condition.holds(space, point, figures)).then(|| {
            let value = self.objective.value(space, point, figures);
            value.map_or(f64::NEG_INFINITY, |value| if self.ascending { -value } else { value })
        })
    }
}

fn parse_conditions(space: &Space, texts: &[String]) -> Result<Vec<Formula>> {
    let parse = |text: &String| {
        Formula::condition(text, space)
            .map_err(|why| invalid("where", format!("cannot read the condition `{text}`: {why}")))
    };
    texts.iter().map(parse).collect()
}
