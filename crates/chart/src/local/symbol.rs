//! The local chart's symbol, and the loading of its bars from a file or an exchange.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::Object;
use pineforge_data::market::arguments::MarketCallArgs;
use pineforge_data::market::{LoadedMarket, parse_instant, parse_timeframe};
use pineforge_runtime::market::{Feed, Timeframe};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::replay::Replay;
use super::stamps::FileStamps;
use super::view::last_close_time;
use crate::reply::time;
use crate::style::ChartStyle;

/// How many bars are downloaded if `from` is not given.
const DEFAULT_HISTORY_BARS: i64 = 2000;
/// 1 January 2010, which is before any supported exchange opened.
const EARLIEST_DOWNLOAD_MS: i64 = 1_262_304_000_000;
/// An exchange that is late with a bar is not asked again for this long.
const RETRY_MS: i64 = 10_000;

/// Puts a symbol's bars on the chart. Its scripts stay.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChartSymbol {
    /// Such as BINANCE:BTCUSDT or BYBIT:ETHUSDT.P, or the path of a file of bars.
    pub symbol: String,
    /// Such as 15, 4h or 1D. If absent, a file's own, or else the one last chosen, or one hour.
    pub timeframe: Option<String>,
    /// Drop the bars that open before this ISO date or time. If absent, an exchange gives the last 2000.
    from: Option<String>,
    /// Drop the bars that open at or after this date or time.
    to: Option<String>,
    /// Facts of the instrument, as backtest_pine takes them: mintick, mincontract, currency, session and so on.
    syminfo: Option<Object>,
    /// The usual trading hours of us-stocks, forex, cme or crypto.
    preset: Option<String>,
    /// Recognise no market from the file, and adjust and mend no bar.
    as_given: Option<bool>,
    /// candles or heikin-ashi: the bars that scripts and screenshots see.
    pub(super) chart_type: Option<String>,
    /// Data for request.security and its kin: [{"symbol": "NASDAQ:AAPL", "path": "aapl.csv"}].
    feeds: Option<Vec<Object>>,
    /// A file of daily closes of the symbol's currency in the account's.
    fx_path: Option<String>,
    /// The zone of a file's times that state none, such as Europe/London. UTC by default.
    bars_timezone: Option<String>,
    /// day-first, month-first or year-first, if a file does not show how to read 01/02/2024.
    date_order: Option<String>,
    /// point or comma, if a file does not show its decimal mark.
    decimal: Option<String>,
}

/// All the loaded bars of a symbol, and what is needed to tell when they are out of date.
pub struct SymbolData {
    /// The file's path as it was given, or the exchange's name for the symbol.
    pub name: String,
    pub loaded: LoadedMarket,
    origin: BarsOrigin,
    files: FileStamps,
}

enum BarsOrigin {
    File,
    Exchange { next_bar_due: Option<i64> },
}

impl ChartSymbol {
    pub fn bare(symbol: &str) -> Self {
        Self { symbol: symbol.into(), ..Self::default() }
    }

    /// Heikin Ashi is the one style that changes the bars, and so belongs to how they are loaded.
    pub(super) fn set_style(&mut self, style: ChartStyle) {
        self.chart_type = (style == ChartStyle::HEIKIN_ASHI).then(|| style.name());
    }

    /// Whether the symbol names a file. A name with an extension does even if the file is missing, so that a
    /// mistyped path is not sent to an exchange. The exception is `.P`, which marks a perpetual.
    pub(super) fn is_file(&self, call: &Call) -> bool {
        let path = Path::new(&self.symbol);
        path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("p"))
            || call.workspace().resolve(path).is_ok_and(|path| path.is_file())
    }

    /// Returns these options for another symbol, over the same times, without those specific to this instrument.
    pub(super) fn with_symbol(&self, call: &Call, symbol: &str) -> Self {
        if symbol.eq_ignore_ascii_case(&self.symbol) && !self.is_file(call) || symbol == self.symbol {
            return self.clone();
        }
        let is_shared = |feed: &Object| feed.contains_key("symbol");
        let feeds = self.feeds.clone().map(|feeds| feeds.into_iter().filter(is_shared).collect());
        let other = Self { symbol: symbol.into(), syminfo: None, fx_path: None, feeds, ..self.clone() };
        if other.is_file(call) { other } else { Self { preset: None, ..other } }
    }

    pub(super) fn load(&self, call: &Call, replay: Option<&Replay>) -> Result<SymbolData> {
        let timeframe = self.timeframe.as_deref().map(parse_timeframe).transpose()?;
        let mut arguments = json!(self).as_object().cloned().unwrap_or_default();
        arguments.retain(|name, value| !value.is_null() && name != "symbol");
        arguments.extend(timeframe.map(|timeframe| ("interval".into(), json!(timeframe.to_string()))));
        if !self.is_file(call) {
            return self.download(call, arguments, timeframe.unwrap_or(Timeframe::Minutes(60)), replay);
        }
        let files = FileStamps::take(call, self.feed_files().chain([self.symbol.as_str()]));
        arguments.insert("ohlcv_csv_path".into(), json!(self.symbol));
        let loaded = market_arguments(arguments)?.load(call, |_| Ok(()))?;
        Ok(SymbolData { name: self.symbol.clone(), loaded, origin: BarsOrigin::File, files })
    }

    fn feed_files(&self) -> impl Iterator<Item = &str> {
        self.feeds
            .iter()
            .flatten()
            .filter_map(|feed| feed.get("path")?.as_str())
            .chain(self.fx_path.as_deref())
    }

    fn download(
        &self,
        call: &Call,
        mut arguments: Object,
        timeframe: Timeframe,
        replay: Option<&Replay>,
    ) -> Result<SymbolData> {
        // A replay's orders keep filling on the timeframe that it started with.
        let input_tf = replay.and_then(|replay| Some(replay.account.as_ref()?.timeframe.as_str()));
        let input_timeframe = input_tf.map(parse_timeframe).transpose()?;
        let unit = input_timeframe.unwrap_or(timeframe);
        let (now, span) = (Timestamp::now().as_millisecond(), DEFAULT_HISTORY_BARS * unit.millis());
        let to = self.to.as_deref().map(parse_instant).transpose()?.filter(|&to| to < now);
        let end = to.unwrap_or(now);
        let from = (replay.map_or(end, |replay| replay.start) - span).max(EARLIEST_DOWNLOAD_MS);
        arguments.entry("from").or_insert(json!(time(from)));
        if let Some(replay) = replay {
            let ahead = span.max(3 * timeframe.millis());
            arguments.insert("to".into(), json!(time(end.min(replay.clock + ahead))));
        }
        arguments.insert("symbol".into(), json!(self.symbol.trim()));
        arguments.insert("interval".into(), json!(timeframe.to_string()));
        let files = FileStamps::take(call, self.feed_files());
        let loaded = market_arguments(arguments)?.load(call, |request| {
            request.input_timeframe = input_timeframe;
            Ok(())
        })?;

        let finest = finest_feed(&loaded);
        let due = (last_close_time(finest) + finest.timeframe.millis()).max(now + RETRY_MS);
        let origin = BarsOrigin::Exchange { next_bar_due: (to.is_none() && replay.is_none()).then_some(due) };
        Ok(SymbolData { name: loaded.description.source.clone(), loaded, origin, files })
    }
}

impl SymbolData {
    pub fn is_fresh(&self, call: &Call) -> bool {
        let now = Timestamp::now().as_millisecond();
        let is_due = matches!(self.origin, BarsOrigin::Exchange { next_bar_due: Some(due) } if due <= now);
        !is_due && self.files.are_current(call)
    }

    pub fn is_download(&self) -> bool {
        matches!(self.origin, BarsOrigin::Exchange { .. })
    }
}

/// Returns one name for all the ways to write a file's path, such as `a.csv` and `./a.csv`.
pub fn one_spelling(call: &Call, symbol: &str) -> String {
    let path = call.workspace().resolve(Path::new(symbol)).ok().filter(|path| path.is_file());
    path.map_or_else(|| symbol.into(), |path| call.workspace().name(&path))
}

/// Returns the bars as they were read, from which the chart's may have been aggregated.
pub fn finest_feed(LoadedMarket { market, description, .. }: &LoadedMarket) -> &Arc<Feed> {
    if description.input_timeframe == description.timeframe { &market.chart } else { &market.feeds[0] }
}

fn market_arguments(arguments: Object) -> Result<MarketCallArgs> {
    serde_json::from_value(arguments.into()).map_err(|error| invalid("symbol", error.to_string()))
}
