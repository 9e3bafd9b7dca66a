//! The tool that backtests a portfolio.

use pineforge_backtest::portfolio::{PortfolioRequest, parse_priority};
use pineforge_backtest::{BacktestDetail, Evaluator};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_data::market::arguments::UniverseCallArgs;
use pineforge_mcp::{Hints, Tool, ToolReply};
use pineforge_runtime::engine::portfolio::Allocation;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::backtest::without_keys;
use crate::compat::fingerprint::fingerprinted_report;
use crate::mcp::arguments::{OverrideArgs, PageArgs, RunArgs, ScriptArgs};
use crate::mcp::delivery::{DeliveryArgs, FullResult};
use crate::report::html;

/// Of more legs than this, the short form has the best and the worst.
const MAX_SHORT_LEGS: usize = 20;

pub fn tools() -> Vec<Tool> {
    vec![Tool::new("backtest_portfolio", "Backtest a portfolio", Hints::WORK_AND_WRITE, backtest)]
}

/// Like backtest_pine, on many symbols with one account. `source_path` may be a portfolio's .toml file, without `bars`.
#[derive(Deserialize, JsonSchema)]
struct PortfolioArgs {
    #[serde(flatten)]
    script: ScriptArgs,
    #[serde(flatten)]
    universe: UniverseCallArgs,
    #[serde(flatten)]
    overrides: OverrideArgs,
    #[serde(flatten)]
    run: RunArgs,
    max_positions: Option<u32>,
    leverage: Option<f64>,
    /// The plot whose highest value enters first.
    priority: Option<String>,
    #[serde(flatten)]
    page: PageArgs,
    #[serde(flatten)]
    delivery: DeliveryArgs,
}

fn backtest(call: &Call, args: PortfolioArgs) -> Result<ToolReply> {
    let (mut market, symbols) = args.universe.list(call)?;
    args.run.runtime.apply_to_market(&mut market)?;
    let mut request = match args.script.portfolio_file(call, &market)? {
        Some(_) if !symbols.is_empty() => return Err(invalid("bars", "a portfolio file names its own bars")),
        Some(request) => request,
        None => PortfolioRequest::of_symbols(args.script.load(call)?.into(), symbols, &market),
    };
    let priority = args.priority.as_deref().map(parse_priority);
    request.allocate(Allocation { leverage: args.leverage, max_positions: args.max_positions, priority });
    let spec = request.check()?.run_spec(args.overrides.read()?, args.run.options(call)?)?;
    let data = request.load(&spec, &call.preparation())?;
    let (delivery, page) = (args.delivery.prepare(call, "portfolio")?, args.page.prepare(call)?);
    let wanted = if page.is_wanted() { BacktestDetail::page(&spec) } else { BacktestDetail::REPORT };
    let run = Evaluator::compile(&spec.script, data, Some(1), &call.work())?.backtest(
        &spec,
        wanted,
        &call.work(),
    )?;

    let mut report = fingerprinted_report(&run);
    page.save(|| html::run(&run)).into_iter().for_each(|(field, value)| report.head[field] = value);
    delivery.deliver(
        FullResult { compact: &|out| report.write(out), indented: &|out| report.write_pretty(out) },
        "The full report is in the file. get_backtest_trades pages through its trades, and read_result through /portfolio/legs.",
        || short_form(report.head.clone()),
    )
}

fn short_form(head: Value) -> Value {
    let mut short =
        without_keys(head, &["fingerprint", "instrument", "instrument_origins", "applied_runtime"]);
    let mut legs = short["portfolio"]["legs"].as_array().cloned().unwrap_or_default();
    let profit = |leg: &Value| leg["profit"].as_f64().unwrap_or_default();
    legs.sort_by(|a, b| profit(b).total_cmp(&profit(a)));
    let total = legs.len();
    if total > MAX_SHORT_LEGS {
        legs.drain(MAX_SHORT_LEGS / 2..total - MAX_SHORT_LEGS / 2);
    }
    let keys = ["symbol", "contribution_pct", "trades", "position", "correlation_with_rest"];
    let brief = |leg: &Value| keys.iter().map(|&key| (key, leg[key].clone())).collect::<Value>();
    short["portfolio"] = without_keys(short["portfolio"].take(), &["exposure", "correlations"]);
    (short["portfolio"]["legs"], short["portfolio"]["total_legs"]) =
        (legs.iter().map(brief).collect(), json!(total));
    short["truncated"] = json!(true);
    short
}
