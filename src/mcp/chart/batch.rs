//! One reading over several symbols and timeframes.

use pineforge_base::error::{Result, invalid};
use pineforge_chart::desktop;
use pineforge_chart::reply::failure;
use pineforge_chart::source::Place;
use pineforge_data::market::parse_timeframe;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::prices::{self, OhlcvArgs};
use super::{merged, screenshot, strategy, studies};
use crate::mcp::chart::tool::{Context, Row};

const MOST_CHARTS: usize = 100;
const MOST_PICTURES: usize = 12;

pub fn tools() -> Vec<Row> {
    vec![Row::reads("batch_run", "Read several symbols and timeframes", batch)]
}

/// Does one action on every pair of a symbol and a timeframe, with the chart's scripts, and leaves the chart
/// as it was. A pair that fails has an `error`.
#[derive(Deserialize, JsonSchema)]
struct BatchArgs {
    /// get_ohlcv (a summary), get_quote, get_study_values, get_strategy_results or screenshot.
    action: Action,
    /// As chart_set_symbol takes them. The chart's own if absent.
    #[serde(default)]
    symbols: Vec<String>,
    /// If absent, the chart's. Each file has its own unless one was chosen for the chart.
    #[serde(default)]
    timeframes: Vec<String>,
    /// How many bars get_ohlcv sums up. 100 by default.
    ohlcv_count: Option<usize>,
    /// Which scripts to read: an entity_id, or part of a name.
    study_filter: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    GetOhlcv,
    GetQuote,
    GetStudyValues,
    GetStrategyResults,
    Screenshot,
}

fn batch(cx: &mut Context, args: BatchArgs) -> Result<Value> {
    let symbols = or_own(args.symbols.iter().map(String::as_str).collect());
    let timeframes = or_own(args.timeframes.iter().map(|text| parse_timeframe(text)).collect::<Result<_>>()?);
    let most = if args.action == Action::Screenshot { MOST_PICTURES } else { MOST_CHARTS };
    let total = symbols.len() * timeframes.len();
    if total > most {
        return Err(invalid("symbols", format!("that makes {total} charts, and this action takes {most}")));
    }
    let mut results = Vec::new();
    for &symbol in &symbols {
        for &timeframe in &timeframes {
            let result = match cx.visit(Place { symbol, timeframe }, |cx| args.act(cx)) {
                Err(error) if desktop::is_down(&error) => return Err(error),
                result => result,
            };
            cx.call.check_wanted()?;
            results.push(result.unwrap_or_else(|error| {
                let timeframe = timeframe.map(|timeframe| timeframe.to_string());
                merged(json!({"symbol": symbol, "timeframe": timeframe}), failure(&error))
            }));
        }
    }
    let failed = results.iter().filter(|result| result.get("error").is_some()).count();
    Ok(json!({"total": total, "failed": failed, "results": results}))
}

impl BatchArgs {
    fn act(&self, cx: &mut Context) -> Result<Value> {
        let study_filter = self.study_filter.clone();
        match self.action {
            Action::GetOhlcv => prices::ohlcv(
                cx,
                OhlcvArgs { count: self.ohlcv_count, summary: true, ..OhlcvArgs::default() },
            ),
            Action::GetQuote => prices::quote(cx, Default::default()),
            Action::GetStudyValues => {
                studies::values(cx, studies::Filter { study_filter, ..Default::default() })
            }
            Action::GetStrategyResults => strategy::results(cx, strategy::Which { study_filter }),
            Action::Screenshot => screenshot::capture(cx, Default::default()),
        }
    }
}

fn or_own<T>(given: Vec<T>) -> Vec<Option<T>> {
    if given.is_empty() { vec![None] } else { given.into_iter().map(Some).collect() }
}
