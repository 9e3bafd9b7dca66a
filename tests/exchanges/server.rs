//! A loopback server that answers as the four exchanges document, with synthetic hourly candles.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::Timestamp;
use serde_json::{Value, json};

pub const HOUR: i64 = 3_600_000;

/// A fault that replaces the normal answer to one request.
#[derive(Clone)]
pub enum InjectedFault {
    None,
    /// The server replies with this status, `Retry-After` and body.
    Reply(u16, Option<u32>, Value),
    /// The connection ends halfway through the body.
    Cut,
}

#[derive(Default)]
pub struct MockExchangeState {
    /// The open time of each candle, oldest first.
    pub opens: Vec<i64>,
    /// A limit that makes pages shorter than was requested.
    pub page_cap: Option<usize>,
    pub faults: VecDeque<InjectedFault>,
    pub requests: usize,
    /// The time before which the exchange has forgotten its funding rates.
    pub funding_start: i64,
    pub refuses_funding: bool,
}

pub struct MockExchange {
    pub url: String,
    state: Arc<Mutex<MockExchangeState>>,
}

impl MockExchange {
    pub fn start(opens: impl IntoIterator<Item = i64>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(MockExchangeState {
            opens: opens.into_iter().collect(),
            ..MockExchangeState::default()
        }));
        let shared = state.clone();
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| shared.lock().unwrap().serve(stream.unwrap()));
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, MockExchangeState> {
        self.state.lock().unwrap()
    }
}

/// Returns the open, high, low, close and volume of the candle that opens at `open_time`.
pub fn candle(open_time: i64) -> [f64; 5] {
    let base = (open_time / HOUR % 1000 + 100) as f64;
    [base + 0.5, base + 2.0, base - 1.0, base + 1.5, 7.25]
}

/// Returns the rate of the funding at `time`, which comes every eight hours.
pub fn funding_rate(time: i64) -> f64 {
    (time / HOUR % 37 - 12) as f64 / 1e5
}

struct QueryParams(BTreeMap<String, String>);

impl QueryParams {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> i64 {
        self.text(name).parse().expect(name)
    }
}

impl MockExchangeState {
    fn serve(&mut self, mut stream: TcpStream) {
        let head: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let target = head[0].split(' ').nth(1).unwrap().replace("%3A", ":");
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let query = QueryParams(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        self.requests += 1;
        let fault = self.faults.pop_front().unwrap_or(InjectedFault::None);
        let ((status, body), retry_after) = match fault.clone() {
            InjectedFault::Reply(status, retry_after, body) => ((status, body), retry_after),
            InjectedFault::None | InjectedFault::Cut => (self.answer(path, &query), None),
        };
        let (body, retry_after) =
            (body.to_string(), retry_after.map(|seconds| format!("Retry-After: {seconds}\r\n")));
        let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        let sent = if matches!(fault, InjectedFault::Cut) { body.len() / 2 } else { body.len() };
        write!(stream, "{head}{}\r\n{}", retry_after.unwrap_or_default(), &body[..sent]).unwrap();
    }

    fn answer(&self, path: &str, query: &QueryParams) -> (u16, Value) {
        match path {
            "/api/v3/klines" | "/fapi/v1/klines" => self.binance(query),
            "/v5/market/kline" => (200, self.bybit(query)),
            "/api/v5/market/history-candles" => (200, self.okx(query)),
            _ if path.contains("funding") && self.refuses_funding => (403, json!("")),
            "/fapi/v1/fundingRate" | "/v5/market/funding/history" | "/api/v5/public/funding-rate-history" => {
                (200, self.funding(path, query))
            }
            "/products/ABC-USDT/candles" => self.coinbase(query),
            _ => instruments(path, query).map_or((404, json!({"message": "NotFound"})), |list| (200, list)),
        }
    }

    fn between(&self, first: i64, last: i64) -> impl DoubleEndedIterator<Item = i64> {
        self.opens.iter().copied().filter(move |open| (first..=last).contains(open))
    }

    fn page_size(&self, query: &QueryParams, max_size: usize) -> usize {
        (query.number("limit") as usize).min(self.page_cap.unwrap_or(max_size))
    }

    fn binance(&self, query: &QueryParams) -> (u16, Value) {
        if (query.text("symbol"), query.text("interval")) != ("ABCUSDT", "1h") {
            return (400, json!({"code": -1121, "msg": "Invalid symbol."}));
        }
        let row = |time| {
            let [open, high, low, close, volume] = candle(time).map(|value| format!("{value:.8}"));
            json!([time, open, high, low, close, volume, time + HOUR - 1, "1", 1, "1", "1", "0"])
        };
        let opens = self.between(query.number("startTime"), query.number("endTime"));
        (200, opens.take(self.page_size(query, 1000)).map(row).collect())
    }

    fn bybit(&self, query: &QueryParams) -> Value {
        if (query.text("symbol"), query.text("interval")) != ("ABCUSDT", "60") {
            return json!({"retCode": 10001, "retMsg": "Invalid symbol.", "result": {}});
        }
        let row = |time: i64| {
            let [open, high, low, close, volume] = candle(time).map(|value| value.to_string());
            json!([time.to_string(), open, high, low, close, volume, "1"])
        };
        let opens = self.between(query.number("start"), query.number("end")).rev();
        json!({"retCode": 0, "result": {"list": opens.take(self.page_size(query, 1000)).map(row).collect::<Value>()}})
    }

    fn okx(&self, query: &QueryParams) -> Value {
        if !matches!((query.text("instId"), query.text("bar")), ("ABC-USDT" | "ABC-USDT-SWAP", "1H")) {
            return json!({"code": "51001", "msg": "Invalid symbol.", "data": []});
        }
        let row = |time: i64| {
            let [open, high, low, close, volume] = candle(time).map(|value| value.to_string());
            let [first, second] =
                if query.text("instId").ends_with("SWAP") { ["9", &volume] } else { [&volume, "9"] };
            let confirm = if time + HOUR > Timestamp::now().as_millisecond() { "0" } else { "1" };
            json!([time.to_string(), open, high, low, close, first, second, "9", confirm])
        };
        let opens = self.between(0, query.number("after") - 1).rev();
        json!({"code": "0", "data": opens.take(self.page_size(query, 300)).map(row).collect::<Value>()})
    }

    fn funding(&self, path: &str, query: &QueryParams) -> Value {
        let is_funding = |time: &i64| time % (8 * HOUR) == 0 && *time >= self.funding_start;
        let until = |end: i64| self.between(0, end).filter(is_funding);
        let rate = |time| format!("{:.8}", funding_rate(time));
        if path.starts_with("/fapi") {
            assert!(query.text("symbol") == "ABCUSDT" && query.number("limit") <= 1000);
            // Binance's times are a few milliseconds late.
            let times =
                until(query.number("endTime") - 3).filter(|time| time + 3 >= query.number("startTime"));
            let row = |time| json!({"fundingTime": time + 3, "fundingRate": rate(time), "markPrice": ""});
            times.take(self.page_size(query, 1000)).map(row).collect()
        } else if path.starts_with("/v5") {
            assert!(query.text("category") == "linear" && query.number("limit") <= 200);
            let row =
                |time: i64| json!({"fundingRateTimestamp": time.to_string(), "fundingRate": rate(time)});
            let rows: Value =
                until(query.number("endTime")).rev().take(self.page_size(query, 200)).map(row).collect();
            json!({"retCode": 0, "result": {"list": rows}})
        } else {
            assert!(query.text("instId") == "ABC-USDT-SWAP" && query.number("limit") <= 100);
            let row = |time: i64| json!({"fundingTime": time.to_string(), "fundingRate": "0.5", "realizedRate": rate(time)});
            let times = until(query.number("after") - 1).rev();
            json!({"code": "0", "data": times.take(self.page_size(query, 100)).map(row).collect::<Value>()})
        }
    }

    fn coinbase(&self, query: &QueryParams) -> (u16, Value) {
        let [start, end] =
            ["start", "end"].map(|name| query.text(name).parse::<Timestamp>().unwrap().as_millisecond());
        if query.text("granularity") != "3600" || end - start > 300 * HOUR {
            return (400, json!({"message": "granularity too small for the requested time range"}));
        }
        let row = |time| {
            let [open, high, low, close, volume] = candle(time);
            json!([time / 1000, low, high, open, close, volume])
        };
        // Some candles may precede `start`.
        (200, self.between(start - HOUR, end).rev().map(row).collect())
    }
}

/// Answers a request for symbols. Every market has a tick of 0.5 and a lot step of 0.003.
fn instruments(path: &str, query: &QueryParams) -> Option<Value> {
    let markets = |entry: &dyn Fn(&str) -> Value| ["XYZ", "ABC"].map(entry);
    Some(match path {
        "/api/v3/exchangeInfo" | "/fapi/v1/exchangeInfo" => json!({"symbols": markets(&|coin| json!({
            "symbol": format!("{coin}USDT"), "baseAsset": coin, "quoteAsset": "USDT", "status": "TRADING",
            "filters": [
                {"filterType": "LOT_SIZE", "stepSize": "0.00300000"},
                {"filterType": "PRICE_FILTER", "tickSize": "0.50000000"},
            ],
        }))}),
        "/v5/market/instruments-info" => {
            const CURSOR: &str = "first%3DXYZUSDT%26last%3DXYZUSDT";
            let (coin, next) = match (query.text("cursor"), query.text("limit")) {
                ("", "1000") => ("XYZ", CURSOR),
                (CURSOR, "1000") => ("ABC", ""),
                _ => return None,
            };
            let step = if query.text("category") == "spot" { "basePrecision" } else { "qtyStep" };
            json!({"retCode": 0, "result": {"nextPageCursor": next, "list": [{
                "symbol": format!("{coin}USDT"), "baseCoin": coin, "quoteCoin": "USDT", "status": "Trading",
                "priceFilter": {"tickSize": "0.5"}, "lotSizeFilter": {step: "0.003"},
            }]}})
        }
        "/api/v5/public/instruments" if query.text("instType") == "SPOT" => {
            json!({"code": "0", "data": markets(&|coin| json!({
                "instId": format!("{coin}-USDT"), "baseCcy": coin, "quoteCcy": "USDT", "state": "live",
                "tickSz": "0.5", "lotSz": "0.003",
            }))})
        }
        "/api/v5/public/instruments" => json!({"code": "0", "data": markets(&|coin| json!({
            "instId": format!("{coin}-USDT-SWAP"), "ctValCcy": coin, "settleCcy": "USDT", "state": "live",
            "ctType": "linear", "tickSz": "0.5", "lotSz": "0.03", "ctVal": "0.1",
        }))}),
        "/products" => json!(markets(&|coin| json!({
            "id": format!("{coin}-USDT"), "base_currency": coin, "quote_currency": "USDT", "status": "online",
            "quote_increment": "0.5", "base_increment": "0.003",
        }))),
        _ => return None,
    })
}
