//! Tools that run one backtest and page through the trades of its report.

use std::fs::File;
use std::io::BufReader;

use pineforge_backtest::{BacktestDetail, Evaluator};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, bounded};
use pineforge_mcp::{Hints, Tool, ToolReply, page_of_items};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::compat::fingerprint::fingerprinted_report;
use crate::compat::image::{ImageArg, meta};
use crate::mcp::arguments::{BacktestArgs, PageArgs};
use crate::mcp::delivery::{DeliveryArgs, FullResult};
use crate::report::html;

const MAX_TRADES_PER_PAGE: usize = 200;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("backtest_pine", "Backtest a Pine strategy", Hints::WORK_AND_WRITE, backtest),
        Tool::new("get_backtest_trades", "Page through a backtest's trades", Hints::LOOKUP, trades),
    ]
}

/// Backtests a Pine strategy. `headline` and `account` say what a trader would have had, `findings` what to beware
/// of, and `metrics.tradingview` what TradingView shows. The short form lacks the trades and curves.
#[derive(Deserialize, JsonSchema)]
struct BacktestToolArgs {
    #[serde(flatten)]
    backtest: BacktestArgs,
    #[serde(flatten)]
    page: PageArgs,
    #[serde(flatten)]
    delivery: DeliveryArgs,
    #[serde(flatten)]
    _image: ImageArg,
}

fn backtest(call: &Call, args: BacktestToolArgs) -> Result<ToolReply> {
    let (spec, data) = (args.backtest.spec(call)?, args.backtest.data(call)?);
    let (delivery, page) = (args.delivery.prepare(call, "backtest")?, args.page.prepare(call)?);
    let wanted = if page.is_wanted() { BacktestDetail::PAGE } else { BacktestDetail::REPORT };
    let run = Evaluator::compile(&spec.script, data, Some(1), &call.work())?.backtest(
        &spec,
        wanted,
        &call.work(),
    )?;

    let mut report = fingerprinted_report(&run);
    args.backtest.run.runtime.record(&mut report.head["applied_runtime"]);
    page.save(|| html::run_with_general_command(&run))
        .into_iter()
        .for_each(|(field, value)| report.head[field] = value);
    report.head["_meta"] = meta(&spec.script)?;
    delivery.deliver(
        FullResult { compact: &|out| report.write(out), indented: &|out| report.write_pretty(out) },
        "The full report is in the file. get_backtest_trades pages through its trades, and read_result the rest.",
        || {
            let mut short =
                without_keys(report.head.clone(), &["fingerprint", "instrument", "instrument_origins"]);
            (short["total_trades"], short["truncated"]) =
                (report.head["summary"]["total_trades"].clone(), json!(true));
            short
        },
    )
}

pub(super) fn without_keys(mut object: Value, keys: &[&str]) -> Value {
    object.as_object_mut().into_iter().for_each(|map| map.retain(|key, _| !keys.contains(&key.as_str())));
    object
}

/// Pages through a saved report's trades, oldest first.
#[derive(Deserialize, JsonSchema)]
struct TradePageArgs {
    report_path: String,
    /// -5 gives the last five.
    #[serde(default)]
    offset: isize,
    #[schemars(range(min = 1, max = MAX_TRADES_PER_PAGE), extend("default" = 50))]
    limit: Option<usize>,
}

fn trades(call: &Call, args: TradePageArgs) -> Result<ToolReply> {
    #[derive(Deserialize)]
    struct StoredReport {
        trades: Vec<Box<RawValue>>,
    }
    let limit = bounded("limit", args.limit, 50, MAX_TRADES_PER_PAGE)?;
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::input(
            "file_unreadable",
            format!("cannot read {} as a backtest's report: {cause}", args.report_path),
        )
    };
    let file = File::open(call.input(&args.report_path)?).map_err(|error| unreadable(&error))?;
    let StoredReport { trades } =
        serde_json::from_reader(BufReader::new(file)).map_err(|error| unreadable(&error))?;
    let offset = usize::try_from(args.offset).unwrap_or(trades.len().saturating_add_signed(args.offset));
    let page = page_of_items(call, &mut trades.iter().skip(offset).take(limit).map(|trade| json!(trade)));
    ToolReply::json(&json!({
        "total_trades": trades.len(),
        "offset": offset,
        "returned": page.len(),
        "next_offset": Some(offset + page.len()).filter(|&next| next < trades.len()),
        "trades": page,
    }))
}
