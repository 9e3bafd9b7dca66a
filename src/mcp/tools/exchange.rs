//! Tools that ask an exchange for bars and symbols.

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded};
use pineforge_data::exchange::{self, FetchRequest, Listing, SymbolQuery, Venue, interval_name};
use pineforge_data::instrument::{funding_file, sidecar};
use pineforge_data::market::arguments::CategoryName;
use pineforge_data::market::parse_timeframe;
use pineforge_mcp::{Hints, Tool, ToolReply, page_of_items};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::mcp::report_files::OwnFile;

const MAX_BARS: usize = 100_000;
const MAX_SYMBOLS: usize = 2000;

pub fn tools() -> Vec<Tool> {
    // A download may replace a longer one that the user's backtests read.
    let replaces_bars = Hints { destructive: true, ..Hints::WORK_AND_WRITE };
    vec![
        Tool::new("fetch_binance_ohlcv", "Download bars from Binance", replaces_bars, fetch),
        Tool::new("binance_symbols", "Search Binance's symbols", Hints::WORK, binance_symbols),
        Tool::new("list_symbols", "Search an exchange's symbols", Hints::WORK, list_symbols),
    ]
}

/// Saves bars from Binance as a CSV file, replacing an earlier download.
#[derive(Deserialize, JsonSchema)]
struct FetchArgs {
    /// Such as BTCUSDT.
    symbol: String,
    /// One of Binance's, such as 1m, 15m, 4h, 1d, 1w or 1M.
    interval: String,
    output_path: String,
    /// spot by default.
    #[serde(default)]
    market: CategoryName,
    #[schemars(range(min = 1, max = MAX_BARS), extend("default" = 1000))]
    limit: Option<usize>,
    /// Unix ms. Without it, the latest bars.
    start_time: Option<i64>,
    /// Unix ms.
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
    OwnFile::Download.check_replaceable(&request.path)?;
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
        "funding_rates": fetched.funding_rates,
        "funding_path": fetched.sidecar.funding.as_ref().map(|_| funding_file::path_for(&request.path)),
        "warnings": fetched.warnings,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct SymbolFilters {
    /// Any part of the symbol.
    query: Option<String>,
    quote_asset: Option<String>,
    base_asset: Option<String>,
    /// Such as TRADING.
    status: Option<String>,
    /// Such as PERPETUAL.
    contract_type: Option<String>,
    #[schemars(range(min = 1, max = MAX_SYMBOLS), extend("default" = 200))]
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

/// Searches the symbols that Binance lists.
#[derive(Deserialize, JsonSchema)]
struct BinanceSymbolsArgs {
    market: CategoryName,
    #[serde(flatten)]
    filters: SymbolFilters,
}

/// Searches an exchange's symbols. A `tickerid` serves as a backtest's `symbol`.
#[derive(Deserialize, JsonSchema)]
struct ListSymbolsArgs {
    /// binance (default), bybit, okx or coinbase.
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
    let SymbolFilters { query, quote_asset: quote, base_asset: base, status, contract_type, limit, offset } =
        filters;
    let limit = Some(bounded("limit", limit, 200, MAX_SYMBOLS)?.saturating_add(offset));
    let query = SymbolQuery { query, base, quote, status, contract_type, limit };
    let found = exchange::symbols(venue, market.into(), &query, call)?;
    let page = page_of_items(call, &mut found.symbols.iter().skip(offset).map(|symbol| json!(symbol)));
    let next_offset = Some(offset + page.len()).filter(|&next| next < found.matched);
    ToolReply::json(&json!({
        "market": found.market,
        "total_symbols": found.total_symbols,
        "matched": found.matched,
        "returned": page.len(),
        "truncated": next_offset.is_some(),
        "next_offset": next_offset,
        "symbols": page,
    }))
}
