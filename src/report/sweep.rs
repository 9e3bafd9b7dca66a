//! Formats a sweep's results as text and as JSON, and builds the command that repeats one of its runs.

use std::time::Duration;

use pineforge_base::format::{NONE, count, grouped, plain, table};
use pineforge_base::json::joined;
use pineforge_research::sweep::figures::json_number;
use pineforge_research::sweep::{Combination, Metric, RankedResult, Shard, Standings};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::report::command;
use crate::report::summary::{BOLD, headline_and_findings, sections};

/// The metrics that the table shows by default, with their titles. One that no row has is left out.
const ACCOUNT_COLUMNS: [(&str, &str); 5] = [
    ("account.return_pct", "Return %"),
    ("account.profit", "Profit"),
    ("account.max_drawdown_pct", "Drawdown %"),
    ("account.sharpe", "Sharpe"),
    ("account.trades", "Trades"),
];
/// The default metrics for a sweep that was stored without the account's figures.
const TRADINGVIEW_COLUMNS: [(&str, &str); 5] = [
    ("net_profit", "Net profit"),
    ("num_trades", "Closed trades"),
    ("percent_profitable", "Won %"),
    ("profit_factor", "Profit factor"),
    ("max_equity_drawdown_pct", "Drawdown %"),
];

/// Returns the arguments of the `pineforge run` command that gives this combination's results.
pub fn arguments(standings: &Standings, combination: &Combination) -> Vec<String> {
    let (chart, overrides) =
        (&standings.plan.charts[combination.chart], standings.plan.space.overrides(&combination.point));
    command::run(&standings.arguments, &chart.bars, chart.timeframe.as_deref(), &overrides)
}

/// A sweep as JSON. The best results are converted one at a time as they are written, since a `Value` of them all
/// would take 20 times their memory.
#[derive(Serialize)]
pub struct SweepJson<'a> {
    #[serde(flatten)]
    head: Value,
    #[serde(serialize_with = "serialize_leaders")]
    top: &'a Standings,
    /// The result of the test for overfitting, if it was requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overfitting: Option<Value>,
}

fn serialize_leaders<S: Serializer>(standings: &Standings, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(standings.leaders.iter().map(|leader| leader_json(standings, leader)))
}

pub fn json(standings: &Standings, elapsed: Duration) -> SweepJson<'_> {
    let criteria = &standings.criteria;
    let failure = standings.failures.first();
    let opening = json!({"engine": "pineforge", "headline": standings.headline()});
    let rest = json!({
        "complete": standings.is_complete(),
        "shard": (standings.shard != Shard::WHOLE).then_some(standings.shard),
        "total_combinations": standings.size(),
        "skipped": standings.size() - standings.rows,
        "succeeded": standings.succeeded,
        "failed": standings.failed,
        "matched": standings.matched,
        "rank": criteria.rank(),
        "where": criteria.condition_texts(),
        "elapsed_seconds": (elapsed.as_secs_f64() * 1e4).round() / 1e4,
        "first_failure": failure.map(|(combination, error)| row_json(standings, combination, [json!({"error": error})])),
        "best": standings.leaders.first().map(|best| leader_json(standings, best)),
    });
    SweepJson {
        head: joined([opening, json!(standings.findings()), rest]),
        top: standings,
        overfitting: None,
    }
}

fn leader_json(standings: &Standings, leader: &RankedResult) -> Value {
    let value = json!({"rank_value": objective_value(standings, leader).map(json_number)});
    row_json(standings, &leader.combination, [value, leader.figures.to_json()])
}

/// Describes the combination, followed by the fields of the objects in `extra_fields`.
fn row_json(
    standings: &Standings,
    combination: &Combination,
    extra_fields: impl IntoIterator<Item = Value>,
) -> Value {
    let (chart, run_arguments) =
        (&standings.plan.charts[combination.chart], arguments(standings, combination));
    let values = |is_input: bool| {
        let axes = standings.plan.space.axes.iter().zip(&combination.point);
        let axes = axes.filter(|(axis, _)| axis.slot.is_some() == is_input);
        axes.map(|(axis, &position)| (axis.name.clone(), axis.json(position))).collect::<Map<_, _>>()
    };
    let row = json!({
        "combination": combination.index + 1,
        "bars": chart.bars,
        "timeframe": chart.timeframe,
        "inputs": values(true),
        "overrides": values(false),
        "command": command::line(&run_arguments),
        "arguments": run_arguments,
    });
    joined([row].into_iter().chain(extra_fields))
}

/// Returns the value by which `leader` is ranked.
pub fn objective_value(standings: &Standings, leader: &RankedResult) -> Option<f64> {
    standings.criteria.objective.value(&standings.plan.space, &leader.combination.point, &leader.figures)
}

/// Formats the standings for a terminal. The text holds colour codes, for `anstream` to pass on or strip.
pub fn render(standings: &Standings, elapsed: Duration) -> String {
    let mut parts = vec![
        headline_and_findings(standings.headline().as_deref(), &standings.findings()),
        describe_counts(standings, elapsed),
    ];
    let command = |combination| plain(&command::line(&arguments(standings, combination)));
    if let Some(best) = standings.leaders.first() {
        let (criteria, best) = (&standings.criteria, command(&best.combination));
        let order = if criteria.ascending { "Lowest" } else { "Highest" };
        parts.push(format!(
            "{BOLD}{order} {}{BOLD:#}\n{}",
            plain(&criteria.objective.text),
            leaders_table(standings)
        ));
        parts.push(format!("To run the best:\n{best}"));
    }
    parts.extend(
        standings
            .failures
            .first()
            .map(|(failed, _)| format!("To run the first failure:\n{}", command(failed))),
    );
    sections(parts)
}

fn describe_counts(standings: &Standings, elapsed: Duration) -> String {
    let number = |count: u64| grouped(count as f64, 0);
    let others = [
        (standings.size() - standings.rows, "skipped"),
        (standings.failed, "failed"),
        (standings.rows - standings.done(), "not run yet"),
    ];
    let others = others.into_iter().filter(|&(count, _)| count > 0);
    let others: String = others.map(|(count, state)| format!(", {} {state}", number(count))).collect();
    let shard = if standings.shard == Shard::WHOLE {
        String::new()
    } else {
        format!(" in shard {}", standings.shard)
    };
    let (size, done) = (count(standings.size(), "combination"), number(standings.succeeded));
    let mut text =
        format!("{BOLD}{size}{shard}{BOLD:#}: {done} done{others} ({:.1} s)", elapsed.as_secs_f64());
    let conditions = standings.criteria.conditions.iter().map(|condition| plain(&condition.text));
    if standings.criteria.conditions.len() > standings.plan.conditions.len()
        || standings.matched < standings.succeeded
    {
        let conditions = conditions.collect::<Vec<_>>().join(" and ");
        text += &format!("\n{} with {conditions}", count(standings.matched, "result"));
    }
    text
}

/// A column's title, and a function that gives its cell for a leader.
type LeaderColumn<'a> = (String, Box<dyn Fn(&RankedResult) -> String + 'a>);

fn leaders_table(standings: &Standings) -> String {
    let (plan, ranked_by) = (&standings.plan, &standings.criteria.objective);
    let chart = |leader: &RankedResult| &plan.charts[leader.combination.chart];
    let mut columns: Vec<LeaderColumn> = Vec::new();
    if plan.charts.iter().any(|chart| chart.bars != plan.charts[0].bars) {
        columns.push(("Bars".into(), Box::new(move |leader| chart(leader).bars.clone())));
    }
    if plan.charts.iter().any(|chart| chart.timeframe != plan.charts[0].timeframe) {
        columns.push((
            "Timeframe".into(),
            Box::new(move |leader| chart(leader).timeframe.clone().unwrap_or_default()),
        ));
    }
    for (axis_index, axis) in plan.space.axes.iter().enumerate().filter(|(_, axis)| axis.values.count() > 1) {
        let value =
            move |leader: &RankedResult| axis.values.text(leader.combination.point[axis_index]).into_owned();
        columns.push((axis.name.clone(), Box::new(value)));
    }
    let defaults = if plan.has_account { ACCOUNT_COLUMNS } else { TRADINGVIEW_COLUMNS };
    let mut shown: Vec<_> =
        defaults.iter().filter_map(|&(name, title)| Some((Metric::find(name)?, title))).collect();
    shown.retain(|&(metric, _)| standings.leaders.iter().any(|leader| leader.figures.get(metric).is_some()));
    for metric in standings.criteria.metrics() {
        if !shown.iter().any(|&(listed, _)| listed == metric) {
            shown.push((metric, metric.short_name()));
        }
    }
    for (metric, title) in shown {
        columns.push(figure_column(standings, title, move |leader| leader.figures.get(metric)));
    }
    if ranked_by.as_metric().is_none() {
        columns.push(figure_column(standings, &ranked_by.text, |leader| objective_value(standings, leader)));
    }

    let titles = ["#".into()].into_iter().chain(columns.iter().map(|(title, _)| title.clone())).collect();
    let rows = standings.leaders.iter().zip(1..).map(|(leader, rank): (_, u32)| {
        [rank.to_string()].into_iter().chain(columns.iter().map(|(_, cell)| cell(leader))).collect()
    });
    table([titles].into_iter().chain(rows), 0)
}

/// Makes a column of numbers. Whole numbers get no decimals, and a column of small numbers gets more of them.
fn figure_column<'a>(
    standings: &Standings,
    title: &str,
    figure: impl Fn(&RankedResult) -> Option<f64> + 'a,
) -> LeaderColumn<'a> {
    let all: Vec<_> = standings.leaders.iter().filter_map(&figure).collect();
    let decimals = match all.iter().fold(0.0, |largest: f64, figure| largest.max(figure.abs())) {
        _ if all.iter().all(|figure| figure.fract() == 0.0) => 0,
        10.0.. => 2,
        0.1.. => 3,
        _ => 6,
    };
    (
        title.into(),
        Box::new(move |leader| figure(leader).map_or(NONE.into(), |figure| grouped(figure, decimals))),
    )
}
