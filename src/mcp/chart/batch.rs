//! `batch_run`, which repeats one read over several symbols and timeframes.

use std::thread;
use std::time::{Duration, Instant};

use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::joined;
use pineforge_chart::source::SymbolTimeframe;
use pineforge_data::market::parse_timeframe;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::prices::{self, OhlcvArgs};
use super::{ChartTool, Risk, screenshot, strategy, studies};

const MAX_CHARTS: usize = 100;
const MAX_SCREENSHOTS: usize = 12;
const MAX_DELAY_MS: u64 = 60_000;
const CANCELLATION_POLL: Duration = Duration::from_millis(50);

pub fn tools() -> Vec<ChartTool> {
    vec![ChartTool::new("batch_run", "Read several symbols and timeframes", Risk::Read, batch)]
}

/// Does one action on every pair of a symbol and a timeframe, with the chart's scripts, and leaves the chart
/// as it was. A pair that fails has an `error`.
#[derive(Deserialize, JsonSchema)]
struct BatchArgs {
    /// get_ohlcv (a summary), get_quote, get_study_values, get_strategy_results or screenshot.
    action: BatchAction,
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
    /// A pause between two pairs. None is needed, since each waits for its own data.
    #[serde(default)]
    #[schemars(range(max = MAX_DELAY_MS))]
    delay_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BatchAction {
    GetOhlcv,
    GetQuote,
    GetStudyValues,
    GetStrategyResults,
    Screenshot,
}

fn batch(cx: &mut ChartToolContext, args: BatchArgs) -> Result<Value> {
    let symbols = or_chart_default(args.symbols.iter().map(String::as_str).collect());
    let timeframes =
        or_chart_default(args.timeframes.iter().map(|text| parse_timeframe(text)).collect::<Result<_>>()?);
    let limit = if args.action == BatchAction::Screenshot { MAX_SCREENSHOTS } else { MAX_CHARTS };
    let total = symbols.len() * timeframes.len();
    if total > limit {
        return Err(invalid("symbols", format!("that makes {total} charts, and this action takes {limit}")));
    }
    if args.delay_ms > MAX_DELAY_MS {
        return Err(invalid("delay_ms", format!("`delay_ms` must be at most {MAX_DELAY_MS}")));
    }
    let mut results = Vec::new();
    for &symbol in &symbols {
        for &timeframe in &timeframes {
            if !results.is_empty() {
                pause(cx.call, Duration::from_millis(args.delay_ms))?;
            }
            let result = cx.visit(SymbolTimeframe { symbol, timeframe }, |cx| args.run_action(cx));
            let asked =
                json!({"symbol": symbol, "timeframe": timeframe.map(|timeframe| timeframe.to_string())});
            results.push(joined([asked, cx.entry(result)?]));
        }
    }
    let failed = results.iter().filter(|result| result.get("error").is_some()).count();
    Ok(json!({"total": total, "failed": failed, "results": results}))
}

fn pause(call: &Call, length: Duration) -> Result<()> {
    let end = Instant::now() + length;
    while let Some(left) = end.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
        call.check_cancelled()?;
        thread::sleep(left.min(CANCELLATION_POLL));
    }
    Ok(())
}

impl BatchArgs {
    fn run_action(&self, cx: &mut ChartToolContext) -> Result<Value> {
        let study_filter = self.study_filter.clone();
        match self.action {
            BatchAction::GetOhlcv => prices::ohlcv(
                cx,
                OhlcvArgs { count: self.ohlcv_count, summary: true, ..OhlcvArgs::default() },
            ),
            BatchAction::GetQuote => prices::quote(cx, Default::default()),
            BatchAction::GetStudyValues => {
                studies::values(cx, studies::StudyFilter { study_filter, ..Default::default() })
            }
            BatchAction::GetStrategyResults => {
                strategy::results(cx, strategy::StrategyFilter { study_filter })
            }
            BatchAction::Screenshot => screenshot::capture(cx, Default::default()),
        }
    }
}

/// Wraps each value in `Some`. An empty list becomes one `None`, which stands for the chart's own value.
fn or_chart_default<T>(given: Vec<T>) -> Vec<Option<T>> {
    if given.is_empty() { vec![None] } else { given.into_iter().map(Some).collect() }
}
