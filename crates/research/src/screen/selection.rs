//! Filters and ranks the rows with a sweep's formulas. Each of a row's values stands in for a parameter.

use pineforge_base::error::{Error, Result, invalid};
use pineforge_runtime::sort::CompactSort;

use super::{ScreenRequest, ScreenRow};
use crate::sweep::{AxisKind, AxisValues, Criteria, ParameterAxis, Space};

pub struct Selection {
    criteria: Criteria,
    is_ranked: bool,
}

impl Selection {
    /// Reads the request's formulas. `example` is any row, since all have the same names.
    pub fn parse(request: &ScreenRequest, example: &ScreenRow) -> Result<Self> {
        let space = values_of(example);
        let names: Vec<_> = space.axes.iter().map(|axis| axis.name.as_str()).collect();
        let hint =
            format!("a screen has {}; `plot.`, `alert.` or `symbol.` may go before a name", names.join(", "));
        let explain = |error: Error| Error { message: in_screen_terms(&error.message), ..error }.hint(&hint);
        let criteria =
            Criteria::parse(&space, request.rank.unwrap_or("0"), request.conditions).map_err(explain)?;
        if let Some(metric) = criteria.metrics().next().filter(|_| !request.spec.is_strategy()) {
            let message = format!(
                "`{}` is a metric of strategies, and this script is an indicator",
                metric.short_name()
            );
            return Err(explain(invalid("where", message)));
        }
        Ok(Self { criteria, is_ranked: request.rank.is_some() })
    }

    pub fn rank(&self) -> Option<String> {
        self.is_ranked.then(|| self.criteria.rank())
    }

    /// Returns the rows that meet the conditions, the best first. Ties keep their order, and na comes last.
    pub fn apply(&self, rows: Vec<ScreenRow>) -> Vec<ScreenRow> {
        let judge = |mut row: ScreenRow| {
            let space = values_of(&row);
            let point = vec![0; space.axes.len()];
            let merit = self.criteria.merit(&space, &point, &row.metrics)?;
            row.rank_value =
                self.criteria.objective.value(&space, &point, &row.metrics).filter(|_| self.is_ranked);
            // Adding zero turns -0 into 0, so that the two tie.
            Some((merit + 0.0, row))
        };
        let mut matches: Vec<_> = rows.into_iter().filter_map(judge).collect();
        matches.compact_sort_by(|one, other| other.0.total_cmp(&one.0));
        matches.into_iter().map(|(_, row)| row).collect()
    }
}

/// Rewords the parts of a formula's error that speak of a sweep's inputs and settings.
fn in_screen_terms(message: &str) -> String {
    let message = message.split_once("; the metrics include").map_or(message, |(start, _)| start);
    match message.split_once(" could be the ") {
        Some((start, _)) => format!("{start} has two meanings"),
        None => message.replace("no metric, input or setting", "no plot, value or metric"),
    }
}

/// Returns a space of one point, with an axis for each value that a formula may name.
fn values_of(row: &ScreenRow) -> Space {
    let number = |value: Option<f64>| (AxisKind::Number, value.unwrap_or(f64::NAN).to_string());
    let flag = |value: bool| (AxisKind::Bool, value.to_string());
    let size = |size: usize| number(Some(size as f64));
    let own = [
        ("open", number(Some(row.open))),
        ("high", number(Some(row.high))),
        ("low", number(Some(row.low))),
        ("close", number(Some(row.close))),
        ("volume", number(row.volume)),
        ("change_pct", number(row.change_pct)),
        ("bars", size(row.bars)),
        ("stale", flag(row.stale)),
        ("alerts", size(row.alerts.len())),
    ];
    let of_strategy = [
        ("position", number(row.position)),
        ("open_profit", number(row.open_profit)),
        ("orders", size(row.waiting_orders.len())),
    ];
    let own = own.into_iter().chain(of_strategy.into_iter().filter(|_| row.position.is_some()));
    let plots = row.plots.iter().map(|(title, value)| ("plot.", title.as_str(), number(value.as_f64())));
    let conditions = row.conditions.iter().map(|(title, holds)| ("alert.", title.as_str(), flag(*holds)));

    // Two values of one name make a formula that uses it an error. The prefixes tell them apart.
    let axis = |(prefix, name, (kind, text)): (&str, &str, _)| {
        let aliases = vec![format!("{prefix}{name}")];
        ParameterAxis { name: name.into(), aliases, slot: None, kind, values: AxisValues::one(text) }
    };
    let values = own.map(|(name, value)| ("symbol.", name, value)).chain(plots).chain(conditions);
    Space { axes: values.map(axis).collect(), defaults: Vec::new() }
}
