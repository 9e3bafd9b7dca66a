//! Binance's spot market and its USDT-margined futures, which have separate hosts.

use std::ops::RangeInclusive;
use std::time::Duration;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use pineforge_runtime::market::Timeframe::{self, Days, Minutes, Months, Seconds, Weeks};
use serde_json::Value;

use super::{
    ApiError, Category, ExchangeApi, ExchangeCandle, ExchangeClient, ListedSymbol, OHLCV, PageRequest,
    Paging, Result,
};
use super::{FundingApi, FundingPage, parse_funding};
use super::{
    StreamApi, StreamMessage, Subscription, list, number, parse_candles, parse_streamed_candle, text,
};
use crate::exchange::{interval_name, now_millis};

#[rustfmt::skip]
const TIMEFRAMES: &[Timeframe] = &[
    Seconds(1), Minutes(1), Minutes(3), Minutes(5), Minutes(15), Minutes(30), Minutes(60), Minutes(120),
    Minutes(240), Minutes(360), Minutes(480), Minutes(720), Days(1), Days(3), Weeks(1), Months(1),
];

pub const SPOT_API: ExchangeApi = ExchangeApi {
    url_variable: "PINEFORGE_BINANCE_SPOT_URL",
    // Binance's host for public data also serves the regions that its main host blocks.
    default_url: "https://data-api.binance.vision",
    request_spacing: Duration::from_millis(50),
    timeframes: TIMEFRAMES,
    interval_name,
    paging: Paging::Forward,
    find_error,
    fetch_page,
    fetch_symbols,
    flags_closed: false,
    stream: Some(SPOT_STREAM),
    funding: None,
};

const SPOT_STREAM: StreamApi = StreamApi {
    url_variable: "PINEFORGE_BINANCE_SPOT_STREAM_URL",
    default_url: "wss://data-stream.binance.vision",
    subscription,
    ping: None,
    parse: parse_message,
};

pub const FUTURES_API: ExchangeApi = ExchangeApi {
    url_variable: "PINEFORGE_BINANCE_FAPI_URL",
    default_url: "https://fapi.binance.com",
    request_spacing: Duration::from_millis(150),
    // Futures have no one-second candles.
    timeframes: TIMEFRAMES.split_at(1).1,
    stream: Some(StreamApi {
        url_variable: "PINEFORGE_BINANCE_FAPI_STREAM_URL",
        default_url: "wss://fstream.binance.com",
        ..SPOT_STREAM
    }),
    funding: Some(FundingApi {
        // The limit is 500 requests in five minutes.
        request_spacing: Duration::from_millis(600),
        is_oldest_first: true,
        history: None,
        fetch_page: fetch_funding,
    }),
    ..SPOT_API
};

fn path(client: &ExchangeClient, name: &str) -> String {
    format!("{}/{name}", if client.category == Category::Spot { "/api/v3" } else { "/fapi/v1" })
}

fn find_error(reply: &Value) -> Option<ApiError> {
    Some(ApiError::from_code(reply["code"].as_i64()?, &reply["msg"], &[-1003], &[-1001, -1007, -1008]))
}

fn fetch_page(client: &mut ExchangeClient, page: &PageRequest) -> Result<Vec<ExchangeCandle>> {
    let [start, end] = page.inclusive_bounds().map(|time| time.to_string());
    let range = [("startTime", &*start), ("endTime", &end), ("limit", "1000")];
    let query = [&[("symbol", page.symbol), ("interval", page.interval)], &range[..]].concat();
    let reply = client.get(&path(client, "klines"), &query)?;
    parse_candles(&reply, 1.0, OHLCV, |row| {
        row[6].as_i64().is_some_and(|close_time| close_time >= now_millis())
    })
}

fn fetch_funding(
    client: &mut ExchangeClient,
    symbol: &str,
    times: &RangeInclusive<i64>,
) -> Result<FundingPage> {
    let [start, end] = [times.start(), times.end()].map(i64::to_string);
    let query = [("symbol", symbol), ("startTime", &start), ("endTime", &end), ("limit", "1000")];
    parse_funding(&client.get("/fapi/v1/fundingRate", &query)?, "fundingTime", "fundingRate")
}

fn subscription(category: Category, symbol: &str, interval: &str) -> Subscription {
    // Without `/market`, the futures host accepts the subscription and then sends nothing.
    let route = if category == Category::Spot { "" } else { "/market" };
    let symbol = utf8_percent_encode(&symbol.to_lowercase(), CONTROLS).to_string();
    Subscription { path: format!("{route}/ws/{symbol}@kline_{interval}"), request: None }
}

fn parse_message(message: &Value, _: Category) -> Result<StreamMessage> {
    Ok(match message.get("k") {
        Some(candle) => {
            StreamMessage::Candles(parse_streamed_candle(candle, ["t", "o", "h", "l", "c", "v", "x"])?)
        }
        None if message["e"] == "serverShutdown" => StreamMessage::Ending,
        None => StreamMessage::Other,
    })
}

fn fetch_symbols(client: &mut ExchangeClient, only: Option<&str>) -> Result<Vec<ListedSymbol>> {
    let query = only.filter(|_| client.category == Category::Spot).map(|symbol| ("symbol", symbol));
    let reply = client.get(&path(client, "exchangeInfo"), query.as_slice())?;
    let symbol = |entry: &Value| {
        let filter = |kind: &str, key: &str| {
            number(&entry["filters"].as_array()?.iter().find(|filter| filter["filterType"] == kind)?[key])
        };
        ListedSymbol {
            contract_type: entry.get("contractType").map(text),
            mintick: filter("PRICE_FILTER", "tickSize"),
            qty_step: filter("LOT_SIZE", "stepSize"),
            ..ListedSymbol::from_keys(entry, ["symbol", "baseAsset", "quoteAsset", "status"])
        }
    };
    Ok(list(&reply["symbols"])?.iter().map(symbol).collect())
}
