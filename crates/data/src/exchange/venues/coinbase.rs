//! Coinbase Exchange's spot market.

use std::time::Duration;

use jiff::Timestamp;
use pineforge_runtime::market::Timeframe::{Days, Minutes};
use serde_json::Value;

use super::{
    ApiError, ExchangeApi, ExchangeCandle, ExchangeClient, ListedSymbol, PageRequest, Paging, Result,
};
use super::{list, number, parse_candles, text};

pub const API: ExchangeApi = ExchangeApi {
    url_variable: "PINEFORGE_COINBASE_URL",
    default_url: "https://api.exchange.coinbase.com",
    request_spacing: Duration::from_millis(110),
    timeframes: &[Minutes(1), Minutes(5), Minutes(15), Minutes(60), Minutes(360), Days(1)],
    interval_name: |timeframe| timeframe.seconds().to_string(),
    paging: Paging::Windows(300),
    find_error: |reply| reply.get("message").map(|message| ApiError::Other(text(message))),
    fetch_page,
    fetch_symbols,
    flags_closed: false,
    // Its stream has only candles of five minutes, and does not say when one has closed.
    stream: None,
    funding: None,
};

fn fetch_page(client: &mut ExchangeClient, page: &PageRequest) -> Result<Vec<ExchangeCandle>> {
    let iso = |time: i64| Timestamp::from_second(time / 1000).unwrap_or_default().to_string();
    let [start, end] = page.inclusive_bounds().map(iso);
    let query = [("granularity", page.interval), ("start", &start), ("end", &end)];
    let reply = client.get(&format!("/products/{}/candles", page.symbol), &query)?;
    // A row holds the time in seconds, then the low, high, open, close and volume.
    parse_candles(&reply, 1000.0, [3, 2, 1, 4, 5], |_| false)
}

fn fetch_symbols(client: &mut ExchangeClient, _: Option<&str>) -> Result<Vec<ListedSymbol>> {
    let symbol = |entry: &Value| ListedSymbol {
        mintick: number(&entry["quote_increment"]),
        qty_step: number(&entry["base_increment"]),
        ..ListedSymbol::from_keys(entry, ["id", "base_currency", "quote_currency", "status"])
    };
    Ok(list(&client.get("/products", &[])?)?.iter().map(symbol).collect())
}
