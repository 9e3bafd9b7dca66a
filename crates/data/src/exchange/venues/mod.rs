//! The requests and replies of each exchange's public API, and the parsing that they share.

mod binance;
mod bybit;
mod coinbase;
mod okx;

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::Bar;
use pineforge_runtime::market::Timeframe::{self, Days, Minutes, Months, Weeks};
use serde_json::Value;

use super::client::ExchangeClient;
use super::symbols::ListedSymbol;
use super::{Addresses, Category, Venue, exchange_error};
use crate::bars::quoted;

#[rustfmt::skip]
const COMMON_TIMEFRAMES: &[Timeframe] = &[
    Minutes(1), Minutes(3), Minutes(5), Minutes(15), Minutes(30), Minutes(60), Minutes(120), Minutes(240),
    Minutes(360), Minutes(720), Days(1), Weeks(1), Months(1),
];

/// The columns of a candle whose time is followed by its open, high, low, close and volume.
const OHLCV: [usize; 5] = [1, 2, 3, 4, 5];

/// The facts and functions that are particular to one exchange's public API.
pub struct ExchangeApi {
    /// The environment variable that replaces `default_url`.
    pub url_variable: &'static str,
    pub default_url: &'static str,
    /// The time between requests that keeps within the exchange's rate limit.
    pub request_spacing: Duration,
    /// The timeframes on offer, finest first.
    pub timeframes: &'static [Timeframe],
    /// Returns the exchange's name for one of `timeframes`.
    pub interval_name: fn(Timeframe) -> String,
    pub paging: Paging,
    /// Returns the error in a reply's body, which may come with any HTTP status.
    pub find_error: fn(&Value) -> Option<ApiError>,
    /// Fetches one page of candles, in any order.
    pub fetch_page: fn(&mut ExchangeClient, &PageRequest) -> Result<Vec<ExchangeCandle>>,
    /// Fetches every symbol or, given a symbol's name, at least that one.
    pub fetch_symbols: fn(&mut ExchangeClient, Option<&str>) -> Result<Vec<ListedSymbol>>,
    /// Whether a page says of each candle that it has closed. Otherwise that is only a guess from the clock.
    pub flags_closed: bool,
    pub stream: Option<StreamApi>,
    pub funding: Option<FundingApi>,
}

/// Funding times as the exchange gives them, each with its rate.
type FundingPage = Vec<(i64, f64)>;

/// The facts and functions that are particular to one exchange's history of funding rates.
pub struct FundingApi {
    /// The time between requests, which have a rate limit of their own.
    pub request_spacing: Duration,
    /// Whether a page holds the oldest rates of its range, and not the newest.
    pub is_oldest_first: bool,
    /// How much history the exchange keeps, if not all.
    pub history: Option<&'static str>,
    /// Fetches one page of a symbol's rates in a range of times, in any order.
    pub fetch_page: fn(&mut ExchangeClient, &str, &RangeInclusive<i64>) -> Result<FundingPage>,
}

impl ExchangeApi {
    /// Returns the addresses that the environment gives, or else the exchange's own. If only the REST address is
    /// replaced there is no stream, since the real one may not have the same candles.
    pub fn addresses(&self) -> Addresses {
        let given = |variable| std::env::var(variable).ok().filter(|url| !url.is_empty());
        let rest = given(self.url_variable);
        let stream = self.stream.as_ref().and_then(|stream| {
            given(stream.url_variable).or_else(|| rest.is_none().then(|| stream.default_url.into()))
        });
        Addresses { rest: rest.unwrap_or_else(|| self.default_url.into()), stream }
    }
}

/// The facts and functions that are particular to one exchange's stream of candles.
pub struct StreamApi {
    /// The environment variable that replaces `default_url`.
    pub url_variable: &'static str,
    pub default_url: &'static str,
    /// Takes the symbol and the interval in the exchange's spelling.
    pub subscription: fn(Category, &str, &str) -> Subscription,
    /// The text that keeps a connection alive. Without one, a ping frame is sent.
    pub ping: Option<&'static str>,
    pub parse: fn(&Value, Category) -> Result<StreamMessage>,
}

pub struct Subscription {
    pub path: String,
    /// The message to send, unless the path is enough.
    pub request: Option<Value>,
}

pub enum StreamMessage {
    Candles(Vec<ExchangeCandle>),
    /// The exchange is about to close the connection.
    Ending,
    Refusal(String),
    Other,
}

/// A request for the candles that open in `times`. The symbol and the interval are in the exchange's spelling.
pub struct PageRequest<'a> {
    pub symbol: &'a str,
    pub interval: &'a str,
    pub times: &'a Range<i64>,
}

impl PageRequest<'_> {
    fn inclusive_bounds(&self) -> [i64; 2] {
        [self.times.start, self.times.end - 1]
    }
}

/// The way in which an exchange splits a range of candles into pages.
#[derive(Clone, Copy)]
pub enum Paging {
    /// A page holds the oldest candles of its range, and an empty one means that there are no more.
    Forward,
    /// A page holds the newest candles of its range, and an empty one means that there are no older ones.
    Backward,
    /// A request may span at most this many candles, and an empty page says nothing about the next.
    Windows(i64),
}

/// An error that an exchange reports in the body of a reply.
pub enum ApiError {
    Throttled,
    /// A temporary failure on the exchange's side, which is worth a retry.
    Transient(String),
    Other(String),
}

impl ApiError {
    /// Classifies an error by the exchange's lists of codes for rate limits and for transient failures.
    fn from_code<T: Display + PartialEq>(code: T, message: &Value, throttled: &[T], transient: &[T]) -> Self {
        let message = format!("{} ({code})", text(message));
        match code {
            _ if throttled.contains(&code) => Self::Throttled,
            _ if transient.contains(&code) => Self::Transient(message),
            _ => Self::Other(message),
        }
    }
}

#[derive(Clone, Copy)]
pub struct ExchangeCandle {
    pub bar: Bar,
    /// Whether the exchange says that the candle has not closed yet.
    pub is_forming: bool,
}

impl Venue {
    pub fn api(self, category: Category) -> &'static ExchangeApi {
        match self {
            Self::Binance if category == Category::Spot => &binance::SPOT_API,
            Self::Binance => &binance::FUTURES_API,
            Self::Bybit => &bybit::API,
            Self::Okx => &okx::API,
            Self::Coinbase => &coinbase::API,
        }
    }
}

impl ListedSymbol {
    /// Reads the name, base currency, quote currency and status under `keys`, and leaves the rest unknown.
    fn from_keys(entry: &Value, keys: [&str; 4]) -> Self {
        let [symbol, base, quote, status] = keys.map(|key| text(&entry[key]));
        Self { symbol, base, quote, status, contract_type: None, mintick: None, qty_step: None }
    }
}

fn malformed_reply(value: &Value) -> Error {
    exchange_error(format!(
        "the exchange's reply is not in its documented form: {}",
        quoted(value.to_string().as_bytes())
    ))
}

fn list(value: &Value) -> Result<&Vec<Value>> {
    value.as_array().ok_or_else(|| malformed_reply(value))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace(char::is_control, " ")
}

/// Reads a finite number. Exchanges send most numbers as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// Reads rows whose first cell is a time in units of `unit_millis`, and whose open, high, low, close and
/// volume are at `columns`.
fn parse_candles(
    rows: &Value,
    unit_millis: f64,
    columns: [usize; 5],
    is_forming: fn(&Value) -> bool,
) -> Result<Vec<ExchangeCandle>> {
    let candle = |row: &Value| {
        let cell = |at: usize| number(&row[at]).ok_or_else(|| malformed_reply(row));
        let [open, high, low, close, volume] = columns.map(cell);
        let time = (cell(0)? * unit_millis) as i64;
        let bar = Bar { time, open: open?, high: high?, low: low?, close: close?, volume: volume? };
        let is_valid = bar.high >= bar.low && bar.volume >= 0.0;
        is_valid
            .then(|| ExchangeCandle { bar, is_forming: is_forming(row) })
            .ok_or_else(|| malformed_reply(row))
    };
    list(rows)?.iter().map(candle).collect()
}

/// Reads objects that have a funding time and its rate under these keys.
fn parse_funding(rows: &Value, time: &str, rate: &str) -> Result<FundingPage> {
    let parse = |row: &Value| Some((number(&row[time])? as i64, number(&row[rate])?));
    list(rows)?.iter().map(|row| parse(row).ok_or_else(|| malformed_reply(row))).collect()
}

/// Reads a streamed candle. `keys` name its time, open, high, low, close, volume, and the flag that it has closed.
fn parse_streamed_candle(candle: &Value, keys: [&str; 7]) -> Result<Vec<ExchangeCandle>> {
    let row = keys.iter().map(|&key| candle[key].clone()).collect();
    parse_candles(&Value::Array(vec![row]), 1.0, OHLCV, |row| row[6] != true)
}

#[test]
fn each_exchange_gets_its_own_interval_names() {
    let names = |api: ExchangeApi| {
        api.timeframes.iter().copied().map(api.interval_name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(binance::SPOT_API), "1s 1m 3m 5m 15m 30m 1h 2h 4h 6h 8h 12h 1d 3d 1w 1M");
    assert_eq!(names(binance::FUTURES_API), "1m 3m 5m 15m 30m 1h 2h 4h 6h 8h 12h 1d 3d 1w 1M");
    assert_eq!(names(bybit::API), "1 3 5 15 30 60 120 240 360 720 D W M");
    assert_eq!(names(okx::API), "1m 3m 5m 15m 30m 1H 2H 4H 6Hutc 12Hutc 1Dutc 1Wutc 1Mutc");
    assert_eq!(names(coinbase::API), "60 300 900 3600 21600 86400");
}
