//! OKX's spot market and its linear perpetual swaps.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::{Value, json};

use super::{
    ApiError, Category, ExchangeApi, ExchangeCandle, ExchangeClient, ListedSymbol, PageRequest, Paging,
    Result,
};
use super::{COMMON_TIMEFRAMES, StreamApi, StreamMessage, Subscription, list, number, parse_candles, text};
use super::{FundingApi, FundingPage, parse_funding};
use crate::exchange::interval_name;

pub const API: ExchangeApi = ExchangeApi {
    url_variable: "PINEFORGE_OKX_URL",
    default_url: "https://www.okx.com",
    request_spacing: Duration::from_millis(110),
    timeframes: COMMON_TIMEFRAMES,
    interval_name: |timeframe| match timeframe.seconds() / 3600 {
        0 => interval_name(timeframe),
        // Without `utc`, candles of six hours or more open by Hong Kong time.
        hours => interval_name(timeframe).to_uppercase() + if hours >= 6 { "utc" } else { "" },
    },
    paging: Paging::Backward,
    find_error,
    fetch_page,
    fetch_symbols,
    flags_closed: true,
    stream: Some(StreamApi {
        url_variable: "PINEFORGE_OKX_STREAM_URL",
        default_url: "wss://ws.okx.com:8443",
        subscription,
        ping: Some("ping"),
        parse: parse_message,
    }),
    funding: Some(FundingApi {
        // The limit is 10 requests in two seconds.
        request_spacing: Duration::from_millis(210),
        is_oldest_first: false,
        history: Some("three months"),
        fetch_page: fetch_funding,
    }),
};

fn find_error(reply: &Value) -> Option<ApiError> {
    let code = reply["code"].as_str().filter(|&code| code != "0")?;
    Some(ApiError::from_code(code, &reply["msg"], &["50011"], &["50001", "50004", "50013", "50026"]))
}

fn fetch_page(client: &mut ExchangeClient, page: &PageRequest) -> Result<Vec<ExchangeCandle>> {
    // Despite its name, `after` asks for the candles before a time.
    let end = page.times.end.to_string();
    let query = [("instId", page.symbol), ("bar", page.interval), ("after", &end), ("limit", "300")];
    let reply = client.get("/api/v5/market/history-candles", &query)?;
    parse_rows(&reply["data"], client.category)
}

fn parse_rows(rows: &Value, category: Category) -> Result<Vec<ExchangeCandle>> {
    // A swap's first volume column counts contracts, not coins.
    let volume = if category == Category::Spot { 5 } else { 6 };
    parse_candles(rows, 1.0, [1, 2, 3, 4, volume], |row| row[8] != "1")
}

fn fetch_funding(
    client: &mut ExchangeClient,
    symbol: &str,
    times: &RangeInclusive<i64>,
) -> Result<FundingPage> {
    let end = (times.end() + 1).to_string();
    let query = [("instId", symbol), ("after", &end), ("limit", "100")];
    let reply = client.get("/api/v5/public/funding-rate-history", &query)?;
    // `fundingRate` is only what was predicted.
    parse_funding(&reply["data"], "fundingTime", "realizedRate")
}

fn subscription(_: Category, symbol: &str, interval: &str) -> Subscription {
    let request =
        json!({"op": "subscribe", "args": [{"channel": format!("candle{interval}"), "instId": symbol}]});
    Subscription { path: "/ws/v5/business".into(), request: Some(request) }
}

fn parse_message(message: &Value, category: Category) -> Result<StreamMessage> {
    Ok(match message.get("data") {
        Some(rows) => StreamMessage::Candles(parse_rows(rows, category)?),
        // This notice comes before an upgrade of the service.
        None if message["code"] == "64008" => StreamMessage::Ending,
        None if message["event"] == "error" => StreamMessage::Refusal(text(&message["msg"])),
        None => StreamMessage::Other,
    })
}

fn fetch_symbols(client: &mut ExchangeClient, only: Option<&str>) -> Result<Vec<ListedSymbol>> {
    let is_spot = client.category == Category::Spot;
    let [kind, base, quote] =
        if is_spot { ["SPOT", "baseCcy", "quoteCcy"] } else { ["SWAP", "ctValCcy", "settleCcy"] };
    let mut query = vec![("instType", kind)];
    query.extend(only.map(|symbol| ("instId", symbol)));
    let reply = client.get("/api/v5/public/instruments", &query)?;
    let symbol = |entry: &Value| {
        let contract = if is_spot { Some(1.0) } else { number(&entry["ctVal"]) };
        let step = number(&entry["lotSz"]).zip(contract).map(|(lots, size)| lots * size);
        ListedSymbol {
            contract_type: (!is_spot).then(|| text(&entry["ctType"])),
            mintick: number(&entry["tickSz"]),
            // Rounding removes the float error in the product of two decimals.
            qty_step: step.map(|step| (step * 1e12).round() / 1e12),
            ..ListedSymbol::from_keys(entry, ["instId", base, quote, "state"])
        }
    };
    Ok(list(&reply["data"])?.iter().filter(|entry| entry["ctType"] != "inverse").map(symbol).collect())
}
