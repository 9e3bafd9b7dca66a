//! A loopback exchange that streams a list of bars, serves the closed ones over REST, and can misbehave.
//!
//! One port speaks every exchange's dialect, and has the same bars for any symbol and interval. The file needs no
//! other module, so other tests can include it with `#[path]`.

#![allow(dead_code, reason = "each test that includes this file uses only part of it")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use pineforge_data::exchange::Addresses;
use pineforge_runtime::market::Bar;
use serde_json::{Value, json};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

/// Each bar is streamed three times while it forms, and then once as closed.
pub const TICKS_PER_BAR: usize = 4;

/// The chance of each fault, for each streamed message or REST request.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// The connection is cut.
    pub drop: f64,
    /// The stream loses up to eight messages, or a reply lacks the newest bars.
    pub stall: f64,
    pub repeat: f64,
    /// A message comes after the next one.
    pub reorder: f64,
    /// A request is answered with 429.
    pub throttle: f64,
}

impl Faults {
    pub const NONE: Self = Self { drop: 0.0, stall: 0.0, repeat: 0.0, reorder: 0.0, throttle: 0.0 };
    pub const ALL: Self = Self { drop: 0.02, stall: 0.03, repeat: 0.1, reorder: 0.1, throttle: 0.1 };
}

/// Dropping the exchange stops it.
pub struct StreamingExchange {
    address: SocketAddr,
    state: Arc<Mutex<ExchangeState>>,
}

struct ExchangeState {
    bars: Vec<Bar>,
    /// The number of messages so far, counting those of the bars that were closed at the start.
    ticks: usize,
    faults: Faults,
    random: fastrand::Rng,
    subscribers: Vec<Subscriber>,
    is_muted: bool,
    is_stopped: bool,
}

#[derive(Clone, Copy)]
enum Dialect {
    Binance,
    Bybit,
    Okx { is_swap: bool },
}

struct Subscriber {
    socket: WebSocket<TcpStream>,
    dialect: Dialect,
    /// The number of messages that are still to be lost.
    stalled: usize,
    delayed: Option<String>,
}

impl StreamingExchange {
    /// Starts an exchange on which the first `closed` of `bars` have closed.
    pub fn start(bars: Vec<Bar>, closed: usize, faults: Faults, seed: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (ticks, random, subscribers) =
            (closed * TICKS_PER_BAR, fastrand::Rng::with_seed(seed), Vec::new());
        let state =
            ExchangeState { bars, ticks, faults, random, subscribers, is_muted: false, is_stopped: false };
        let exchange = Self { address: listener.local_addr().unwrap(), state: Arc::new(Mutex::new(state)) };
        let state = exchange.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().is_stopped) {
                let state = state.clone();
                // A client may be killed at any moment, which only ends its connection.
                thread::spawn(move || serve(stream, &state));
            }
        });
        exchange
    }

    pub fn addresses(&self) -> Addresses {
        Addresses { rest: format!("http://{}", self.address), stream: Some(format!("ws://{}", self.address)) }
    }

    /// The variables that send a child process here for every exchange.
    pub fn env(&self) -> Vec<(String, String)> {
        let services = ["BINANCE_SPOT", "BINANCE_FAPI", "BYBIT", "OKX", "COINBASE"];
        let rest = services.map(|name| (format!("PINEFORGE_{name}_URL"), format!("http://{}", self.address)));
        let streams =
            services.map(|name| (format!("PINEFORGE_{name}_STREAM_URL"), format!("ws://{}", self.address)));
        [&rest[..], &streams[..4], &[("NO_PROXY".into(), "*".into())]].concat()
    }

    /// Streams the next message. Returns false if every bar had closed already.
    pub fn tick(&self) -> bool {
        self.state().tick()
    }

    /// Streams the rest of the forming bar. Returns false if every bar had closed already.
    pub fn close_bar(&self) -> bool {
        let closed = self.closed();
        while self.closed() == closed && self.tick() {}
        self.closed() > closed
    }

    /// Ticks every `interval` on a thread of its own, until every bar has closed.
    pub fn run(&self, interval: Duration) {
        let state = self.state.clone();
        thread::spawn(move || {
            while state.lock().unwrap().tick() {
                thread::sleep(interval);
            }
        });
    }

    /// The number of bars that have closed.
    pub fn closed(&self) -> usize {
        self.state().ticks / TICKS_PER_BAR
    }

    pub fn set_faults(&self, faults: Faults) {
        self.state().faults = faults;
    }

    /// Makes the stream accept subscriptions and send nothing.
    pub fn set_muted(&self, is_muted: bool) {
        self.state().is_muted = is_muted;
    }

    /// Cuts every stream.
    pub fn disconnect(&self) {
        self.state().subscribers.clear();
    }

    pub fn wait_for_subscriber(&self) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while self.state().subscribers.is_empty() {
            assert!(Instant::now() < deadline, "nobody has subscribed");
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn state(&self) -> MutexGuard<'_, ExchangeState> {
        self.state.lock().unwrap()
    }
}

impl Drop for StreamingExchange {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            (state.is_stopped, state.subscribers) = (true, Vec::new());
        }
        TcpStream::connect(self.address).ok();
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.socket.get_ref().shutdown(Shutdown::Both).ok();
    }
}

/// Returns what has traded of `bar` at one of its ticks: the open, the low, the high, and then all.
pub fn bar_at_tick(bar: Bar, tick: usize) -> Bar {
    let Bar { open, high, low, volume, .. } = bar;
    match tick {
        0 => Bar { volume: volume / 4.0, ..Bar::flat(bar.time, open) },
        1 => Bar { high: open, close: low, volume: volume / 2.0, ..bar },
        2 => Bar { close: high, volume: volume * 0.75, ..bar },
        _ => bar,
    }
}

fn cells(bar: Bar) -> [String; 6] {
    [bar.time as f64, bar.open, bar.high, bar.low, bar.close, bar.volume].map(|number| number.to_string())
}

fn okx_row(bar: Bar, is_swap: bool, is_closed: bool) -> Value {
    let [time, open, high, low, close, volume] = cells(bar);
    let [first, second] = if is_swap { ["9", &volume] } else { [&volume, "9"] };
    json!([time, open, high, low, close, first, second, "9", if is_closed { "1" } else { "0" }])
}

impl Dialect {
    fn message(self, bar: Bar, is_closed: bool) -> Value {
        let [_, o, h, l, c, v] = cells(bar);
        match self {
            Self::Binance => {
                json!({"e": "kline", "k": {"t": bar.time, "o": o, "h": h, "l": l, "c": c, "v": v, "x": is_closed}})
            }
            Self::Bybit => json!({"topic": "kline", "data": [{
                "start": bar.time, "open": o, "high": h, "low": l, "close": c, "volume": v, "confirm": is_closed,
            }]}),
            Self::Okx { is_swap } => json!({"arg": {}, "data": [okx_row(bar, is_swap, is_closed)]}),
        }
    }
}

impl ExchangeState {
    fn tick(&mut self) -> bool {
        let Some(&bar) = self.bars.get(self.ticks / TICKS_PER_BAR).filter(|_| !self.is_stopped) else {
            return false;
        };
        let (tick, faults, random) = (self.ticks % TICKS_PER_BAR, self.faults, &mut self.random);
        self.ticks += 1;
        self.subscribers.retain_mut(|subscriber| {
            let text =
                subscriber.dialect.message(bar_at_tick(bar, tick), tick + 1 == TICKS_PER_BAR).to_string();
            if random.f64() < faults.stall {
                subscriber.stalled = random.usize(1..=8);
            }
            if subscriber.stalled > 0 || self.is_muted {
                subscriber.stalled = subscriber.stalled.saturating_sub(1);
                return true;
            }
            if subscriber.delayed.is_none() && random.f64() < faults.reorder {
                subscriber.delayed = Some(text);
                return true;
            }
            let repeat = (random.f64() < faults.repeat).then(|| text.clone());
            let mut texts = [Some(text), subscriber.delayed.take(), repeat].into_iter().flatten();
            random.f64() >= faults.drop
                && texts.all(|text| subscriber.socket.send(Message::text(text)).is_ok())
        });
        true
    }

    fn reply(&mut self, path: &str, query: &BTreeMap<&str, &str>) -> Option<Value> {
        let lag = if self.random.f64() < self.faults.stall { self.random.usize(1..=2) } else { 0 };
        let closed = &self.bars[..(self.ticks / TICKS_PER_BAR).saturating_sub(lag)];
        let between = |first: i64, last: i64| {
            closed.iter().copied().filter(move |bar| (first..=last).contains(&bar.time))
        };
        let number = |name: &str| query.get(name)?.parse::<i64>().ok();
        let instant = |name: &str| Some(query.get(name)?.parse::<jiff::Timestamp>().ok()?.as_millisecond());
        let is_swap = query.get("instId").is_some_and(|symbol| symbol.ends_with("SWAP"));
        Some(match path {
            "/api/v3/klines" | "/fapi/v1/klines" => {
                let row = |bar: Bar| {
                    let [_, open, high, low, close, volume] = cells(bar);
                    json!([bar.time, open, high, low, close, volume, bar.time + 999])
                };
                between(number("startTime")?, number("endTime")?).take(1000).map(row).collect()
            }
            "/v5/market/kline" => {
                let rows: Vec<_> =
                    between(number("start")?, number("end")?).rev().take(1000).map(cells).collect();
                json!({"retCode": 0, "result": {"list": rows}})
            }
            "/api/v5/market/history-candles" => {
                let rows =
                    between(0, number("after")? - 1).rev().take(300).map(|bar| okx_row(bar, is_swap, true));
                json!({"code": "0", "data": rows.collect::<Value>()})
            }
            _ if path.ends_with("/candles") => {
                let row =
                    |bar: Bar| json!([bar.time / 1000, bar.low, bar.high, bar.open, bar.close, bar.volume]);
                between(instant("start")?, instant("end")?).rev().map(row).collect()
            }
            _ => return instruments(path, is_swap),
        })
    }
}

/// Lists ABCUSDT, with a tick of 0.01 and a lot step of 0.001.
fn instruments(path: &str, is_swap: bool) -> Option<Value> {
    Some(match path {
        "/api/v3/exchangeInfo" | "/fapi/v1/exchangeInfo" => json!({"symbols": [{
            "symbol": "ABCUSDT", "baseAsset": "ABC", "quoteAsset": "USDT",
            "filters": [{"filterType": "LOT_SIZE", "stepSize": "0.001"}, {"filterType": "PRICE_FILTER", "tickSize": "0.01"}],
        }]}),
        "/v5/market/instruments-info" => json!({"retCode": 0, "result": {"list": [{
            "symbol": "ABCUSDT", "baseCoin": "ABC", "quoteCoin": "USDT",
            "priceFilter": {"tickSize": "0.01"}, "lotSizeFilter": {"qtyStep": "0.001"},
        }]}}),
        "/api/v5/public/instruments" => json!({"code": "0", "data": [{
            "instId": if is_swap { "ABC-USDT-SWAP" } else { "ABC-USDT" }, "baseCcy": "ABC", "quoteCcy": "USDT",
            "ctValCcy": "ABC", "settleCcy": "USDT", "ctVal": "1", "tickSz": "0.01", "lotSz": "0.001",
        }]}),
        "/products" => json!([{
            "id": "ABC-USDT", "base_currency": "ABC", "quote_currency": "USDT",
            "quote_increment": "0.01", "base_increment": "0.001",
        }]),
        _ => return None,
    })
}

fn serve(mut stream: TcpStream, state: &Mutex<ExchangeState>) -> Option<()> {
    stream.set_nodelay(true).and(stream.set_write_timeout(Some(Duration::from_secs(1)))).ok()?;
    let head: Vec<String> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first()?.split(' ').nth(1)?.replace("%3A", ":");
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    if let Some((_, key)) = headers.find(|(name, _)| name.eq_ignore_ascii_case("sec-websocket-key")) {
        let accept = tungstenite::handshake::derive_accept_key(key.as_bytes());
        let head = "HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept";
        stream.write_all(format!("{head}: {accept}\r\n\r\n").as_bytes()).ok()?;
        return serve_stream(stream, path, state);
    }
    let query = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let mut state = state.lock().unwrap();
    let (status, body) = match state.reply(path, &query) {
        _ if state.random.f64() < state.faults.drop => return None,
        _ if state.random.f64() < state.faults.throttle => (429, "{}".into()),
        Some(body) => (200, body.to_string()),
        None => (404, "{}".into()),
    };
    drop(state);
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nRetry-After: 0\r\nContent-Length: {}",
        body.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok()
}

/// Subscribes a client that asks in the documented way, and answers its pings until it leaves.
fn serve_stream(stream: TcpStream, path: &str, state: &Mutex<ExchangeState>) -> Option<()> {
    let mut reader = WebSocket::from_raw_socket(stream.try_clone().ok()?, Role::Server, None);
    let peer = stream.peer_addr().ok()?;
    let dialect = if path.trim_start_matches("/market").starts_with("/ws/abcusdt@kline_") {
        Dialect::Binance
    } else {
        let request: Value = serde_json::from_str(reader.read().ok()?.to_text().ok()?).ok()?;
        let topic = Some(&request["args"][0]).filter(|_| request["op"] == "subscribe")?;
        let (dialect, answer) = match path {
            "/v5/public/spot" | "/v5/public/linear" if topic.as_str()?.starts_with("kline.") => {
                (Dialect::Bybit, json!({"success": true, "op": "subscribe"}))
            }
            "/ws/v5/business" if topic["channel"].as_str()?.starts_with("candle") => (
                Dialect::Okx { is_swap: topic["instId"].as_str()?.ends_with("SWAP") },
                json!({"event": "subscribe"}),
            ),
            _ => return None,
        };
        reader.send(Message::text(answer.to_string())).ok()?;
        dialect
    };
    let socket = WebSocket::from_raw_socket(stream, Role::Server, None);
    state.lock().unwrap().subscribers.push(Subscriber { socket, dialect, stalled: 0, delayed: None });
    while let Ok(message) = reader.read() {
        // The lock keeps the answer from cutting into a candle.
        let _state = state.lock().unwrap();
        match message.to_text() {
            Ok("ping") => reader.send(Message::text("pong")).ok(),
            Ok(r#"{"op":"ping"}"#) => reader.send(Message::text(r#"{"op":"pong"}"#)).ok(),
            _ => reader.flush().ok(),
        };
    }
    let is_other =
        |subscriber: &Subscriber| subscriber.socket.get_ref().peer_addr().is_ok_and(|other| other != peer);
    state.lock().unwrap().subscribers.retain(is_other);
    Some(())
}
