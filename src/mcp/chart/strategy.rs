//! The tools that read a strategy's results, trades and equity.

use pineforge_base::error::{Error, Result, bounded};
use pineforge_base::json::joined;
use pineforge_chart::reply::time;
use pineforge_chart::source::ChartTrade;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::studies::{matching, names};
use super::{ChartKind, ChartTool, Risk, last, with_list};

const MAX_TRADES: usize = 200;
const MAX_POINTS: usize = 2000;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("data_get_strategy_results", "Read a strategy's results", Risk::Read, results).described(
            "Gives the Strategy Tester's figures for a strategy on the chart, or for a replay's account. \
             Read `warnings` before trusting them.",
        ),
        ChartTool::new("data_get_trades", "Read a strategy's trades", Risk::Read, trades),
        ChartTool::new("data_get_equity", "Read a strategy's equity curve", Risk::Read, equity).only_on(ChartKind::Local),
        ChartTool::new("data_get_equity", "Read a strategy's equity curve", Risk::Read, closed_profit)
            .only_on(ChartKind::Desktop)
            .described(
                "Gives a strategy's net profit after evenly spaced closed trades, with its highest and lowest. The \
                 app has no curve for each bar, so open profit and the initial capital are not in it.",
            ),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct StrategyFilter {
    /// An entity_id or part of a name, if the chart has several strategies. A replay's account is `replay`.
    pub study_filter: Option<String>,
}

impl StrategyFilter {
    /// Returns the id of the one matching strategy, and the fields that begin a reply about it.
    fn find(&self, cx: &mut ChartToolContext) -> Result<(String, Value)> {
        let mut state = cx.source.state(cx.call)?;
        state.studies.retain(|study| study.is_strategy);
        if state.studies.is_empty() {
            return Err(Error::input("study_unknown", "there is no strategy on the chart"));
        }
        let [study] = matching(&state.studies, self.study_filter.as_deref().unwrap_or_default())?[..] else {
            return Err(Error::input("study_ambiguous", "there are several strategies on the chart")
                .hint(format!("set `study_filter` to one of {}", names(&state.studies))));
        };
        let heading = json!({"symbol": state.symbol, "timeframe": state.timeframe, "entity_id": study.id, "name": study.name});
        Ok((study.id.clone(), heading))
    }
}

pub fn results(cx: &mut ChartToolContext, strategy: StrategyFilter) -> Result<Value> {
    let (id, heading) = strategy.find(cx)?;
    let results = cx.source.results(cx.call, &id)?;
    let reply = joined([
        heading,
        results.run_summary,
        json!({"currency": results.currency, "metrics": results.metrics}),
    ]);
    Ok(with_list(reply, "warnings", &results.warnings))
}

/// Gives a strategy's latest trades, oldest first. An open trade has no `exit`.
#[derive(Deserialize, JsonSchema)]
struct StrategyTradesArgs {
    #[serde(flatten)]
    strategy: StrategyFilter,
    /// 20 by default.
    #[schemars(range(min = 1, max = MAX_TRADES))]
    max_trades: Option<usize>,
    /// How many of the latest to skip, to page back.
    #[serde(default)]
    offset: usize,
}

fn trades(cx: &mut ChartToolContext, args: StrategyTradesArgs) -> Result<Value> {
    let count = bounded("max_trades", args.max_trades, 20, MAX_TRADES)?;
    let (id, heading) = args.strategy.find(cx)?;
    let results = cx.source.results(cx.call, &id)?;
    let page = numbered(&results.trades[..results.trades.len().saturating_sub(args.offset)], count);
    Ok(joined([
        heading,
        json!({"currency": results.currency, "total_trades": results.trades.len(), "trades": page}),
    ]))
}

/// Returns the last `count` trades, each with its number.
pub fn numbered(trades: &[ChartTrade], count: usize) -> Value {
    let page = last(trades, count);
    let numbers = trades.len() - page.len() + 1..;
    page.iter().zip(numbers).map(|(trade, number)| joined([json!({"n": number}), json!(trade)])).collect()
}

/// Gives a strategy's equity at the close of evenly spaced bars, with its highest and lowest over all of them.
#[derive(Deserialize, JsonSchema)]
struct EquityArgs {
    #[serde(flatten)]
    strategy: StrategyFilter,
    /// 50 by default.
    #[schemars(range(min = 1, max = MAX_POINTS))]
    max_points: Option<usize>,
}

fn equity(cx: &mut ChartToolContext, args: EquityArgs) -> Result<Value> {
    let (call, (id, heading)) = (cx.call, args.strategy.find(cx)?);
    Ok(joined([heading, curve_json(&cx.local()?.equity(call, &id)?, "equity", args.max_points)?]))
}

fn closed_profit(cx: &mut ChartToolContext, args: EquityArgs) -> Result<Value> {
    let (id, heading) = args.strategy.find(cx)?;
    let results = cx.source.results(cx.call, &id)?;
    let mut curve: Vec<_> =
        results.trades.iter().filter_map(|trade| Some((trade.exit.as_ref()?.time, trade.profit?))).collect();
    curve.sort_by_key(|&(time, _)| time);
    // The app may list only the latest trades, so the sum is counted back from its total.
    let listed: f64 = curve.iter().map(|&(_, profit)| profit).sum();
    let total = results.metrics.get("net_profit").and_then(Value::as_f64);
    let mut sum =
        total.filter(|_| !results.metrics.contains_key("num_trades")).map_or(0.0, |total| total - listed);
    for (_, profit) in &mut curve {
        sum += *profit;
        *profit = sum;
    }
    let reply = joined([
        heading,
        json!({"currency": results.currency}),
        curve_json(&curve, "net_profit", args.max_points)?,
    ]);
    Ok(with_list(reply, "warnings", &results.warnings))
}

fn curve_json(curve: &[(i64, f64)], column: &str, max_points: Option<usize>) -> Result<Value> {
    let limit = bounded("max_points", max_points, 50, MAX_POINTS)?;
    let row = |&(at, equity): &(i64, f64)| json!([time(at), equity]);
    let count = limit.min(curve.len());
    // The points are spaced back from the last one, so that it is always included.
    let points = (0..count).rev().map(|back| curve.len() - 1 - back * (curve.len() - 1) / (count - 1).max(1));
    let by_equity = |one: &&(i64, f64), other: &&(i64, f64)| one.1.total_cmp(&other.1);
    Ok(json!({
        "total_points": curve.len(),
        "columns": ["time", column],
        "highest": curve.iter().max_by(by_equity).map(row),
        "lowest": curve.iter().min_by(by_equity).map(row),
        "points": points.map(|index| row(&curve[index])).collect::<Value>(),
    }))
}
