//! Tools that ask an exchange for bars and symbols.

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded};
use pineforge_data::exchange::{self, FetchRequest, Listing, SymbolQuery, Venue, interval_name};
use pineforge_data::instrument::sidecar;
use pineforge_data::market::arguments::CategoryName;
use pineforge_data::market::parse_timeframe;
use pineforge_mcp::{Hints, Tool, ToolReply};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const MAX_BARS: usize = 100_000;
const MAX_SYMBOLS: usize = 2000;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("fetch_binance_ohlcv", "Download bars from Binance", Hints::WORK_AND_WRITE, fetch),
        Tool::new("binance_symbols", "Search Binance's symbols", Hints::WORK, binance_symbols),
        Tool::new("list_symbols", "Search an exchange's symbols", Hints::WORK, list_symbols),
    ]
}

/// Downloads finished bars from Binance to a CSV file, replacing any that is there. The tick size and
/// lot step are saved beside it, where backtests find them.
#[derive(Deserialize, JsonSchema)]
struct FetchArgs {
    /// Such as BTCUSDT.
    symbol: String,
    /// 1s (spot only), 1m, 3m, 5m, 15m, 30m, 1h, 2h, 4h, 6h, 8h, 12h, 1d, 3d, 1w or 1M.
    interval: String,
    output_path: String,
    /// spot by default.
    #[serde(default)]
    market: CategoryName,
    /// The most bars to fetch. 1000 by default.
    #[schemars(range(min = 1, max = MAX_BARS))]
    limit: Option<usize>,
    /// The earliest open time, in Unix milliseconds. Without it, the latest bars are fetched.
    start_time: Option<i64>,
    /// The latest open time, in Unix milliseconds. Now by default.
    end_time: Option<i64>,
}

fn fetch(call: &Call, args: FetchArgs) -> Result<ToolReply> {
    let request = FetchRequest {
        listing: Listing::new(Venue::Binance, args.market.into(), args.symbol.trim())?,
        timeframe: parse_timeframe(&args.interval)?,
        from: args.start_time,
        to: args.end_time.map(|end| end.saturating_add(1)),
        limit: Some(bounded("limit", args.limit, 1000, MAX_BARS)?),
        path: call.output(&args.output_path)?,
        replace: true,
    };
    let fetched = exchange::fetch(&request, call)?;
    let (first, last) = (fetched.bars[0].time, fetched.bars[fetched.bars.len() - 1].time);
    let iso = |time| Timestamp::from_millisecond(time).ok().map(|time| format!("{time:.3}"));
    ToolReply::json(&json!({
        "output_path": request.path.display().to_string(),
        "market": request.listing.category,
        "symbol": request.listing.native_symbol(),
        "interval": interval_name(request.timeframe),
        "bars": fetched.bars.len(),
        "pages": fetched.pages,
        "first_open_time": first,
        "last_open_time": last,
        "first_open_iso": iso(first),
        "last_open_iso": iso(last),
        "bytes": request.path.metadata().ok().map(|file| file.len()),
        "instrument": fetched.sidecar,
        "instrument_path": sidecar::path_for(&request.path).display().to_string(),
        "warnings": fetched.warnings,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct SymbolFilters {
    /// Any part of the symbol. Every filter ignores case.
    query: Option<String>,
    /// Such as USDT.
    quote_asset: Option<String>,
    /// Such as BTC.
    base_asset: Option<String>,
    /// In the exchange's own word, such as TRADING.
    status: Option<String>,
    /// Such as PERPETUAL.
    contract_type: Option<String>,
    /// The most symbols to return. 200 by default.
    #[schemars(range(min = 1, max = MAX_SYMBOLS))]
    limit: Option<usize>,
}

/// Searches the symbols that Binance lists.
#[derive(Deserialize, JsonSchema)]
struct BinanceSymbolsArgs {
    market: CategoryName,
    #[serde(flatten)]
    filters: SymbolFilters,
}

/// Searches the symbols of Binance, Bybit, OKX or Coinbase. A result's `tickerid` serves as the `symbol`
/// of a backtest.
#[derive(Deserialize, JsonSchema)]
struct ListSymbolsArgs {
    /// binance (the default), bybit, okx or coinbase.
    venue: Option<String>,
    /// spot by default.
    #[serde(default)]
    market: CategoryName,
    #[serde(flatten)]
    filters: SymbolFilters,
}

fn binance_symbols(call: &Call, args: BinanceSymbolsArgs) -> Result<ToolReply> {
    search(call, Venue::Binance, args.market, args.filters)
}

fn list_symbols(call: &Call, args: ListSymbolsArgs) -> Result<ToolReply> {
    search(call, args.venue.as_deref().map_or(Ok(Venue::Binance), Venue::parse)?, args.market, args.filters)
}

fn search(call: &Call, venue: Venue, market: CategoryName, filters: SymbolFilters) -> Result<ToolReply> {
    let SymbolFilters { query, quote_asset: quote, base_asset: base, status, contract_type, .. } = filters;
    let limit = Some(bounded("limit", filters.limit, 200, MAX_SYMBOLS)?);
    let query = SymbolQuery { query, base, quote, status, contract_type, limit };
    ToolReply::json(&exchange::symbols(venue, market.into(), &query, call)?)
}
