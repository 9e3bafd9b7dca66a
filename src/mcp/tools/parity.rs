//! The tool that compares a run with TradingView's export.

use pineforge_backtest::{BUILD_IN_PROGRESS, Overrides, RunOptions, RunSpec};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_base::json::{Object, joined, pairs};
use pineforge_data::exchange::Listing;
use pineforge_data::market::arguments::{FeedArgs, Syminfo, file_source};
use pineforge_data::market::{BarSource, FeedRequest, MarketRequest, parse_instant, parse_timeframe};
use pineforge_mcp::{Hints, Tool, ToolReply};
use pineforge_parity::Export;
use pineforge_runtime::engine::{Job, Limits};
use pineforge_runtime::market::Timeframe;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::compat::params::{self, Runtime};
use crate::mcp::arguments::{PageArgs, load_script};
use crate::report::html;

const MAX_MISMATCHES: usize = 50;

pub fn tools() -> Vec<Tool> {
    vec![Tool::new(
        "check_tradingview_parity",
        "Compare with TradingView's trades",
        Hints::WORK_AND_WRITE,
        check,
    )]
}

/// Compares a strategy's trades with TradingView's export, and explains any
/// difference. An XLSX export brings its symbol, timeframe and settings.
#[derive(Deserialize, JsonSchema)]
struct ParityArgs {
    /// Pine Script. Give this or `pine_path`.
    pine: Option<String>,
    pine_path: Option<String>,
    /// The folder where `import a/b/3` finds a/b/3.pine.
    libraries: Option<String>,
    /// CSV text or base64 XLSX. Give this or its `_path`.
    tradingview_trades: Option<String>,
    tradingview_trades_path: Option<String>,
    /// Such as BINANCE:ETHUSDT.P. Downloaded unless bars are given.
    symbol: Option<String>,
    /// Such as 15, 4h or 1D.
    timeframe: Option<String>,
    /// The first bar's open, as an ISO date or time.
    range_start: Option<String>,
    /// The last bar's open.
    range_end: Option<String>,
    /// The zone of the export's times, such as Asia/Taipei or UTC+8.
    chart_timezone: Option<String>,
    #[serde(default)]
    inputs: Object,
    /// Arguments of strategy().
    #[serde(default)]
    strategy_overrides: Object,
    #[serde(default)]
    #[schemars(schema_with = "params::runtime_schema")]
    runtime: Runtime,
    #[serde(default)]
    syminfo: Syminfo,
    #[schemars(range(max = MAX_MISMATCHES), extend("default" = 10))]
    max_mismatches: Option<usize>,
    /// Bars as CSV text.
    ohlcv_csv: Option<String>,
    ohlcv_csv_path: Option<String>,
    /// Finer bars for the magnifier. Downloaded, given `symbol` and `range_start`.
    magnifier_ohlcv_csv: Option<String>,
    magnifier_ohlcv_csv_path: Option<String>,
    /// Data for request.*: `symbol` as the script names it, downloaded unless `path` is given.
    #[serde(default)]
    feeds: Vec<FeedArgs>,
    fx_path: Option<String>,
    #[serde(default)]
    columns: Vec<String>,
    #[serde(flatten)]
    page: PageArgs,
}

/// On success and on failure, the reply is a block of text followed by the same result as JSON.
fn check(call: &Call, args: ParityArgs) -> Result<ToolReply> {
    let reply = compare(call, &args).unwrap_or_else(|error| ToolReply::from_error(&to_parity_error(error)));
    let json = json!(reply.structured).to_string();
    Ok(reply.with_block(json))
}

fn compare(call: &Call, args: &ParityArgs) -> Result<ToolReply> {
    args.check_limits()?;
    let script = load_script(
        call,
        "pine",
        args.pine.as_deref(),
        args.pine_path.as_deref(),
        args.libraries.as_deref(),
    )?;
    let export = match (&args.tradingview_trades, &args.tradingview_trades_path) {
        (Some(text), None) => Export::from_text(text)?,
        (None, Some(path)) => Export::load(&call.input(path)?)?,
        _ => {
            let message = "give the export as one of `tradingview_trades` and `tradingview_trades_path`";
            return Err(invalid("tradingview_trades", message));
        }
    };
    let (overrides, options) = args.overrides_and_options(call)?;
    let RunSpec { script, overrides, job, .. } = RunSpec::new(script, overrides, options)?;
    let request = pineforge_parity::ParityRequest {
        market: args.market(call, &export, &job)?,
        program: &script.compile(call)?,
        script: &script,
        export: &export,
        overrides,
        chart_timezone: args.chart_timezone.clone(),
        options,
        max_mismatches: args.max_mismatches.unwrap_or(10),
    };
    let page = args.page.prepare(call)?;
    let result = pineforge_parity::check(&request, call)?;
    let words = crate::report::parity::render(&result);
    let mut structured = joined([json!({"summary": words}), json!(result)]);
    let saved = page.save(|| html::parity(&script.interface().title, &result));
    saved.into_iter().for_each(|(field, value)| structured[field] = value);
    // The first difference usually causes the later ones.
    Ok(ToolReply { structured: Some(structured), keeps_oldest: true, ..ToolReply::text(words) })
}

impl ParityArgs {
    fn check_limits(&self) -> Result<()> {
        for (argument, text, max_bytes, limit_text) in [
            ("pine", &self.pine, 256 << 10, "256 KiB"),
            ("tradingview_trades", &self.tradingview_trades, 32 << 20, "32 MiB"),
            ("ohlcv_csv", &self.ohlcv_csv, 64 << 20, "64 MiB"),
            ("magnifier_ohlcv_csv", &self.magnifier_ohlcv_csv, 64 << 20, "64 MiB"),
        ] {
            if text.as_ref().is_some_and(|text| text.len() > max_bytes) {
                return Err(invalid(argument, format!("`{argument}` is longer than {limit_text}"))
                    .hint(format!("save it as a file, and give `{argument}_path`")));
            }
        }
        match self.max_mismatches {
            None | Some(..=MAX_MISMATCHES) => Ok(()),
            Some(_) => {
                Err(invalid("max_mismatches", format!("`max_mismatches` must be at most {MAX_MISMATCHES}")))
            }
        }
    }

    fn overrides_and_options(&self, call: &Call) -> Result<(Overrides, RunOptions)> {
        let inputs = pairs("inputs", &self.inputs)?;
        let mut overrides =
            Overrides { inputs, settings: pairs("strategy_overrides", &self.strategy_overrides)? };
        if self.runtime.bar_magnifier == Some(false) {
            overrides.settings.push(("use_bar_magnifier".into(), "false".into()));
        }
        let (time, memory_bytes) = (Some(call.limits().parity_time), call.limits().memory_bytes);
        let (limits, magnifier) = (Limits { time, loops: true, memory_bytes }, self.runtime.magnifier()?);
        Ok((overrides, RunOptions { limits, magnifier, ..RunOptions::default() }))
    }

    fn market(&self, call: &Call, export: &Export, job: &Job) -> Result<MarketRequest> {
        let with_code = |code| move |error| Error { code, ..error };
        let instant = |text: &Option<String>| {
            text.as_deref().map(parse_instant).transpose().map_err(with_code("bad_range"))
        };
        let symbol = self.symbol.as_deref().or(export.symbol());
        let bars = match (given_bars(call, "ohlcv_csv", &self.ohlcv_csv, &self.ohlcv_csv_path)?, symbol) {
            (Some(bars), _) => bars,
            (None, Some(symbol)) => BarSource::Exchange(Listing::parse(symbol)?),
            (None, None) => {
                return Err(Error::input(
                    "missing_setting",
                    "the export names no symbol, and no bars are given",
                )
                .hint("give `symbol`, `ohlcv_csv` or `ohlcv_csv_path`"));
            }
        };
        let mut request = MarketRequest {
            bars,
            syminfo: self.syminfo.spec()?,
            from: instant(&self.range_start)?,
            to: instant(&self.range_end)?.map(|last| last + 1),
            timeframe: self
                .timeframe
                .as_deref()
                .map(parse_timeframe)
                .transpose()
                .map_err(with_code("bad_timeframe"))?,
            feeds: self.feeds.iter().map(|feed| feed.request(call)).collect::<Result<_>>()?,
            columns: self.columns.clone(),
            fx: self.fx_path.as_deref().map(|path| file_source(call, path)).transpose()?,
            ..MarketRequest::default()
        };
        request.exchange.tickerid = self.symbol.clone();
        self.runtime.apply_to_market(&mut request).map_err(with_code("bad_timeframe"))?;
        let finer = match given_bars(
            call,
            "magnifier_ohlcv_csv",
            &self.magnifier_ohlcv_csv,
            &self.magnifier_ohlcv_csv_path,
        )? {
            Some(given) => Some((given, None)),
            None => minute_bars(&request, job).map(|source| (source, Some(Timeframe::Minutes(1)))),
        };
        request.feeds.extend(finer.map(|(source, timeframe)| FeedRequest {
            source,
            timeframe,
            ..Default::default()
        }));
        Ok(request)
    }
}

/// The source of one-minute bars for the bar magnifier, if the script uses it on a timeframe above one minute
/// and up to one day. The chart's bars must come from an exchange, with a stated start to bound the download.
fn minute_bars(request: &MarketRequest, job: &Job) -> Option<BarSource> {
    let is_magnified =
        job.settings.use_bar_magnifier && (61..=86_400).contains(&request.timeframe?.seconds());
    let can_fetch = matches!(request.bars, BarSource::Exchange(_)) && request.from.is_some();
    (is_magnified && can_fetch).then(|| request.bars.clone())
}

fn given_bars(
    call: &Call,
    argument: &str,
    text: &Option<String>,
    path: &Option<String>,
) -> Result<Option<BarSource>> {
    match (text, path) {
        (Some(_), Some(_)) => {
            Err(invalid(argument, format!("give only one of `{argument}` and `{argument}_path`")))
        }
        (Some(text), None) => Ok(Some(BarSource::Bytes(argument.into(), text.clone().into()))),
        (None, path) => path.as_deref().map(|path| file_source(call, path)).transpose(),
    }
}

/// Maps an error to this tool's own list of codes. A code that is replaced is kept as `args.cause`.
fn to_parity_error(error: Error) -> Error {
    let code = match (error.code, error.kind) {
        (
            "bad_trades_csv"
            | "no_closed_trades"
            | "bad_symbol"
            | "bad_timeframe"
            | "bad_timezone"
            | "bad_range"
            | "missing_setting"
            | "conflicting_setting"
            | "trades_before_range_start"
            | "no_bars"
            | "timeout"
            | BUILD_IN_PROGRESS,
            _,
        ) => return error,
        ("chart_bars_unreadable" | "exchange_failed" | "feed_missing", _) => "no_bars",
        ("harness_internal_error", _) => "internal",
        (_, ErrorKind::Input) => "bad_request",
        (_, ErrorKind::Pine) => "transpile",
        (_, ErrorKind::Build) => "compile",
        (_, ErrorKind::Run) => "backtest",
    };
    let cause = error.code;
    Error { code, ..error }.arg("cause", cause)
}
