//! Coinbase Exchange's spot market.

use std::time::Duration;

use jiff::Timestamp;
use pineforge_runtime::market::Timeframe::{Days, Minutes};
use serde_json::Value;

use super::{Api, Candle, Client, PageRequest, Paging, Refusal, Result, Symbol};
use super::{list, number, parse_candles, text};

pub const API: Api = Api {
    url_variable: "PINEFORGE_COINBASE_URL",
    default_url: "https://api.exchange.coinbase.com",
    request_spacing: Duration::from_millis(110),
    timeframes: &[Minutes(1), Minutes(5), Minutes(15), Minutes(60), Minutes(360), Days(1)],
    interval_name: |timeframe| timeframe.seconds().to_string(),
    paging: Paging::Windows(300),
    find_error: |reply| reply.get("message").map(|message| Refusal::Other(text(message))),
    fetch_page,
    fetch_symbols,
};

fn fetch_page(client: &mut Client, page: &PageRequest) -> Result<Vec<Candle>> {
    let iso = |time: i64| Timestamp::from_second(time / 1000).unwrap_or_default().to_string();
    let [start, end] = page.inclusive_bounds().map(iso);
    let query = [("granularity", page.interval), ("start", &start), ("end", &end)];
    let reply = client.get(&format!("/products/{}/candles", page.symbol), &query)?;
    // A row holds the time in seconds, then the low, high, open, close and volume.
    parse_candles(&reply, 1000.0, [3, 2, 1, 4, 5], |_| false)
}

fn fetch_symbols(client: &mut Client, _: Option<&str>) -> Result<Vec<Symbol>> {
    let symbol = |entry: &Value| Symbol {
        mintick: number(&entry["quote_increment"]),
        qty_step: number(&entry["base_increment"]),
        ..Symbol::from_keys(entry, ["id", "base_currency", "quote_currency", "status"])
    };
    Ok(list(&client.get("/products", &[])?)?.iter().map(symbol).collect())
}
