//! Converts a sweep's standings to the rows of the grid tool's reply.

use pineforge_base::json::{Object, joined};
use pineforge_research::sweep::{Combination, RankedResult, Standings};
use pineforge_runtime::broker::Trade;
use serde::Serialize;
use serde_json::{Value, json};

use crate::report::sweep;

#[derive(Serialize)]
pub struct GridRow<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    trades: Option<&'a [Trade]>,
}

/// The reply's fields for the grid as a whole: the headline, the findings and the counts.
pub fn head(standings: &Standings) -> Value {
    let Standings { succeeded, failed, matched, leaders, failures, .. } = standings;
    let counts = json!({
        "total_combinations": standings.size(),
        "succeeded": succeeded,
        "failed": failed,
        "skipped": standings.size() - standings.rows,
        "matched": matched,
        "rows_dropped": matched + failed - (leaders.len() + failures.len()) as u64,
    });
    joined([json!({"headline": standings.headline()}), json!(standings.findings()), counts])
}

/// The first row, with all its metrics.
pub fn best(standings: &Standings, with_trades: bool) -> Option<GridRow<'_>> {
    let leader = standings.leaders.first()?;
    let mut row = success_row(standings, leader, with_trades);
    row.fields["metrics"] = leader.figures.to_json()["metrics"].take();
    Some(row)
}

/// The successes from the best down, then the failures.
pub fn all(standings: &Standings, with_trades: bool) -> impl Iterator<Item = GridRow<'_>> {
    let failures = standings.failures.iter().map(|(combination, error)| {
        let [inputs, overrides] = inputs_and_overrides(standings, combination);
        GridRow {
            fields: json!({"ok": false, "inputs": inputs, "overrides": overrides, "error": error}),
            trades: None,
        }
    });
    standings.leaders.iter().map(move |leader| success_row(standings, leader, with_trades)).chain(failures)
}

fn success_row<'a>(standings: &Standings, leader: &'a RankedResult, with_trades: bool) -> GridRow<'a> {
    let ([inputs, overrides], figures) =
        (inputs_and_overrides(standings, &leader.combination), leader.figures.to_json());
    let fields = json!({
        "ok": true,
        "inputs": inputs,
        "overrides": overrides,
        "sort_value": sweep::objective_value(standings, leader),
        "account": figures["account"],
        "summary": figures["summary"],
        "applied_inputs": inputs,
        "applied_overrides": overrides,
        "elapsed_seconds": (leader.elapsed.as_secs_f64() * 1e4).round() / 1e4,
    });
    GridRow { fields, trades: with_trades.then_some(&leader.trades) }
}

fn inputs_and_overrides(standings: &Standings, combination: &Combination) -> [Object; 2] {
    let given = standings.plan.space.overrides(&combination.point);
    [given.inputs, given.settings]
        .map(|pairs| pairs.into_iter().map(|(key, text)| (key, text.into())).collect())
}
