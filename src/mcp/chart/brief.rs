//! `morning_brief`, which surveys a list of symbols, and the file of rules that can hold that list.

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::files::read_text;
use pineforge_base::json::{Object, joined};
use pineforge_chart::analysis::brief;
use pineforge_chart::analysis::closed_bars::DEFAULT_WINDOW;
use pineforge_chart::source::SymbolTimeframe;
use pineforge_data::market::parse_timeframe;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::analysis::analyse;
use super::arguments::ExpectedChart;
use super::context::ChartToolContext;
use super::{ChartTool, Risk};

const MAX_SYMBOLS: usize = 50;
const RULES_FILE: &str = "rules.json";

pub fn tools() -> Vec<ChartTool> {
    vec![ChartTool::new("morning_brief", "Survey several symbols", Risk::Read, morning_brief)]
}

/// For each symbol: the last closed bar, trend, regime, RSI, ATR, relative volume, last break and nearest
/// zones. One that fails gets an `error`, and the chart is left as it was.
#[derive(Deserialize, JsonSchema)]
struct BriefArgs {
    /// Up to 50, as chart_set_symbol takes them. Default: those of the file of rules, or else the watchlist.
    symbols: Option<Vec<String>>,
    /// Such as 4h or 1D. Default: that of the rules, or else the chart's.
    timeframe: Option<String>,
    /// A JSON file with a `watchlist` and a `default_timeframe`. The rest of it comes back as `rules`. Default:
    /// rules.json.
    rules_path: Option<String>,
}

#[derive(Default)]
struct BriefRules {
    symbols: Option<Vec<String>>,
    timeframe: Option<String>,
    /// The user's own criteria, which are for the assistant to apply.
    rest: Object,
}

fn morning_brief(cx: &mut ChartToolContext, args: BriefArgs) -> Result<Value> {
    let has_default = args.symbols.is_none() && cx.call.workspace().resolve(RULES_FILE.as_ref())?.is_file();
    let path = args.rules_path.as_deref().or(has_default.then_some(RULES_FILE));
    let rules = path.map(|path| read_rules(cx.call, path)).transpose()?.unwrap_or_default();
    let symbols = match args.symbols.or(rules.symbols) {
        Some(symbols) => symbols,
        None => {
            let watched = cx.source.watchlist(cx.call)?.symbols;
            watched.iter().filter_map(|entry| entry["symbol"].as_str().map(Into::into)).collect()
        }
    };
    if !(1..=MAX_SYMBOLS).contains(&symbols.len()) {
        return Err(invalid(
            "symbols",
            format!("a brief is of 1 to {MAX_SYMBOLS} symbols, not {}", symbols.len()),
        )
        .hint(format!("give `symbols`, or list them as the `watchlist` of {RULES_FILE}")));
    }
    let timeframe = args.timeframe.or(rules.timeframe).as_deref().map(parse_timeframe).transpose()?;
    let summarise =
        |cx: &mut ChartToolContext| analyse(cx, &ExpectedChart::default(), |_| DEFAULT_WINDOW, brief::brief);
    let mut briefs = Vec::new();
    for symbol in &symbols {
        let summary = cx.visit(SymbolTimeframe { symbol: Some(symbol), timeframe }, summarise);
        briefs.push(joined([json!({"symbol": symbol}), cx.entry(summary)?]));
    }
    let mut reply = json!({"symbols": briefs});
    if path.is_some() {
        reply["rules"] = rules.rest.into();
    }
    Ok(reply)
}

fn read_rules(call: &Call, path: &str) -> Result<BriefRules> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::input("file_unreadable", format!("cannot read {path} as rules: {cause}"))
    };
    let mut rest: Object =
        serde_json::from_str(&read_text(&call.input(path)?)?).map_err(|error| unreadable(&error))?;
    let mut take = |name: &str| {
        let plain = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
        let key = rest.keys().find(|key| plain(key) == plain(name))?.clone();
        rest.shift_remove(&key)
    };
    let symbols = take("watchlist").ok_or_else(|| unreadable(&"it has no `watchlist`"))?;
    let symbols = serde_json::from_value(symbols)
        .map_err(|_| unreadable(&"its `watchlist` must be a list of texts"))?;
    let timeframe = take("default_timeframe").filter(|value| !value.is_null());
    let timeframe = timeframe.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
    Ok(BriefRules { symbols: Some(symbols), timeframe, rest })
}
