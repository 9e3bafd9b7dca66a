//! Bybit's spot market and its linear contracts.

use std::ops::RangeInclusive;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    ApiError, Category, ExchangeApi, ExchangeCandle, ExchangeClient, ListedSymbol, OHLCV, PageRequest,
    Paging, Result,
};
use super::{COMMON_TIMEFRAMES, exchange_error, list, number, parse_candles, text};
use super::{FundingApi, FundingPage, parse_funding};
use super::{StreamApi, StreamMessage, Subscription, parse_streamed_candle};

const MAX_SYMBOL_PAGES: usize = 100;

pub const API: ExchangeApi = ExchangeApi {
    url_variable: "PINEFORGE_BYBIT_URL",
    default_url: "https://api.bybit.com",
    request_spacing: Duration::from_millis(50),
    timeframes: COMMON_TIMEFRAMES,
    // Bybit spells timeframes as Pine does, but with `D`, `W` and `M` for `1D`, `1W` and `1M`.
    interval_name: |timeframe| timeframe.to_string().split_off(usize::from(!timeframe.is_intraday())),
    paging: Paging::Backward,
    find_error,
    fetch_page,
    fetch_symbols,
    flags_closed: false,
    stream: Some(StreamApi {
        url_variable: "PINEFORGE_BYBIT_STREAM_URL",
        default_url: "wss://stream.bybit.com",
        subscription,
        ping: Some(r#"{"op":"ping"}"#),
        parse: parse_message,
    }),
    funding: Some(FundingApi {
        request_spacing: Duration::from_millis(50),
        is_oldest_first: false,
        history: None,
        fetch_page: fetch_funding,
    }),
};

fn category(client: &ExchangeClient) -> (&'static str, &'static str) {
    ("category", category_name(client.category))
}

fn category_name(category: Category) -> &'static str {
    if category == Category::Spot { "spot" } else { "linear" }
}

fn find_error(reply: &Value) -> Option<ApiError> {
    let code = reply["retCode"].as_i64().filter(|&code| code != 0)?;
    Some(ApiError::from_code(code, &reply["retMsg"], &[429, 10006, 10429], &[10000, 10016]))
}

fn fetch_page(client: &mut ExchangeClient, page: &PageRequest) -> Result<Vec<ExchangeCandle>> {
    let [start, end] = page.inclusive_bounds().map(|time| time.to_string());
    let range = [("start", &*start), ("end", &end), ("limit", "1000")];
    let query = [[category(client), ("symbol", page.symbol), ("interval", page.interval)], range].concat();
    parse_candles(&client.get("/v5/market/kline", &query)?["result"]["list"], 1.0, OHLCV, |_| false)
}

fn fetch_funding(
    client: &mut ExchangeClient,
    symbol: &str,
    times: &RangeInclusive<i64>,
) -> Result<FundingPage> {
    let end = times.end().to_string();
    let query = [category(client), ("symbol", symbol), ("endTime", &end), ("limit", "200")];
    let reply = client.get("/v5/market/funding/history", &query)?;
    parse_funding(&reply["result"]["list"], "fundingRateTimestamp", "fundingRate")
}

fn subscription(category: Category, symbol: &str, interval: &str) -> Subscription {
    let request = json!({"op": "subscribe", "args": [format!("kline.{interval}.{symbol}")]});
    Subscription { path: format!("/v5/public/{}", category_name(category)), request: Some(request) }
}

fn parse_message(message: &Value, _: Category) -> Result<StreamMessage> {
    if message["success"] == false {
        return Ok(StreamMessage::Refusal(text(&message["ret_msg"])));
    }
    let mut candles = Vec::new();
    for candle in message["data"].as_array().into_iter().flatten() {
        candles.extend(parse_streamed_candle(
            candle,
            ["start", "open", "high", "low", "close", "volume", "confirm"],
        )?);
    }
    Ok(if candles.is_empty() { StreamMessage::Other } else { StreamMessage::Candles(candles) })
}

fn fetch_symbols(client: &mut ExchangeClient, only: Option<&str>) -> Result<Vec<ListedSymbol>> {
    let (mut symbols, mut cursor) = (Vec::new(), String::new());
    for _ in 0..MAX_SYMBOL_PAGES {
        let mut query = vec![category(client), ("limit", "1000")];
        query.extend(only.map(|symbol| ("symbol", symbol)));
        query.extend((!cursor.is_empty()).then_some(("cursor", &*cursor)));
        let reply = client.get("/v5/market/instruments-info", &query)?;
        symbols.extend(list(&reply["result"]["list"])?.iter().map(parse_symbol));
        // The cursor comes percent-encoded, and must not be encoded twice.
        cursor = percent_decode_str(&text(&reply["result"]["nextPageCursor"])).decode_utf8_lossy().into();
        if cursor.is_empty() {
            return Ok(symbols);
        }
    }
    Err(exchange_error("Bybit's list of symbols does not end"))
}

fn parse_symbol(entry: &Value) -> ListedSymbol {
    let lots = &entry["lotSizeFilter"];
    ListedSymbol {
        contract_type: entry.get("contractType").map(text),
        mintick: number(&entry["priceFilter"]["tickSize"]),
        qty_step: number(&lots["qtyStep"]).or_else(|| number(&lots["basePrecision"])),
        ..ListedSymbol::from_keys(entry, ["symbol", "baseCoin", "quoteCoin", "status"])
    }
}
