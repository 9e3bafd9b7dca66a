//! Tests `fetch`, `symbols`, the cache of bars and the following of streams against local servers.

mod following;
mod funding;
mod server;
mod streaming;

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use server::{HOUR, InjectedFault, MockExchange, candle};

/// The start of 2024 in Unix milliseconds.
const START: i64 = 1_704_067_200_000;
const LISTINGS: [&str; 7] = [
    "BINANCE:ABCUSDT",
    "BINANCE:ABCUSDT.P",
    "BYBIT:ABCUSDT",
    "BYBIT:ABCUSDT.P",
    "OKX:ABCUSDT",
    "OKX:ABCUSDT.P",
    "COINBASE:ABCUSDT",
];

/// A mock exchange, and a temporary folder in which to run `pineforge` against it.
struct ExchangeFixture {
    server: MockExchange,
    folder: tempfile::TempDir,
}

impl ExchangeFixture {
    fn new(opens: impl IntoIterator<Item = i64>) -> Self {
        Self { server: MockExchange::start(opens), folder: tempfile::tempdir().unwrap() }
    }

    fn run(&self, arguments: &str) -> Output {
        let services = ["BINANCE_SPOT", "BINANCE_FAPI", "BYBIT", "OKX", "COINBASE"];
        Command::new(env!("CARGO_BIN_EXE_pineforge"))
            .current_dir(&self.folder)
            .envs(services.map(|service| (format!("PINEFORGE_{service}_URL"), &self.server.url)))
            .env("PINEFORGE_CACHE_DIR", self.folder.path().join("cache"))
            .env("NO_PROXY", "*")
            .args(arguments.split_whitespace())
            .output()
            .unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        let output = self.run(&format!("{arguments} --json"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn fetch(&self, listing: &str, options: &str) -> Value {
        self.json(&format!("fetch {listing} --timeframe 1h -o bars.csv {options}"))
    }

    #[track_caller]
    fn assert_fails(&self, listing: &str, options: &str, cause: &str) {
        let output = self.run(&format!("fetch {listing} --timeframe 1h -o bars.csv {options}"));
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(cause), "{stderr}");
    }

    fn file(&self) -> String {
        fs::read_to_string(self.folder.path().join("bars.csv")).unwrap()
    }

    fn inject_faults(&self, faults: impl IntoIterator<Item = InjectedFault>) {
        self.server.state().faults = faults.into_iter().collect();
    }
}

fn hours(range: impl Iterator<Item = i64>) -> Vec<i64> {
    range.map(|hour| START + hour * HOUR).collect()
}

fn csv(opens: &[i64]) -> String {
    let row = |&time: &i64| format!("{time},{}\n", candle(time).map(|value| value.to_string()).join(","));
    "timestamp,open,high,low,close,volume\n".to_owned() + &opens.iter().map(row).collect::<String>()
}

#[test]
fn pages_through_short_pages_and_gaps_on_every_exchange() {
    for listing in LISTINGS {
        let fixture = ExchangeFixture::new(hours((0..400).chain(1100..1500)));
        fixture.server.state().page_cap = Some(250);
        let fetched = fixture.fetch(listing, "--from 2024-01-02 --to 2024-03-01");
        assert_eq!(fixture.file(), csv(&hours((24..400).chain(1100..1440))), "{listing}");
        assert_eq!(
            fetched["gaps"],
            json!([{"from": START + 400 * HOUR, "to": START + 1100 * HOUR, "missing_bars": 700}])
        );

        let read = fixture.json("bars bars.csv");
        let instrument =
            ["tickerid", "mintick", "mincontract", "basecurrency"].map(|key| &read["instrument"][key]);
        // TradingView's lot steps are known for Binance alone.
        let (step, origin) =
            if listing.starts_with("BINANCE") { (0.001, "catalogue") } else { (0.003, "sidecar") };
        assert_eq!(
            (json!(instrument), &read["origins"]["mincontract"]),
            (json!([listing, 0.5, step, "ABC"]), &json!(origin))
        );
        assert_eq!(fixture.json("bars bars.csv --as-given")["instrument"]["mincontract"], 0.003);
    }
}

#[test]
fn drops_the_unfinished_candle() {
    for listing in LISTINGS {
        let this_hour = || jiff::Timestamp::now().as_millisecond() / HOUR * HOUR;
        let before = this_hour();
        let fixture = ExchangeFixture::new((-20..=1).map(|hour| before + hour * HOUR));
        let fetched = fixture.fetch(listing, "--limit 5");
        let closed_at = fetched["last_open_time"].as_i64().unwrap() + HOUR;
        assert!((before..=this_hour()).contains(&closed_at) && fetched["bars"] == 5, "{fetched}");
    }
}

#[test]
fn extends_a_file_at_both_ends() {
    for listing in ["BINANCE:ABCUSDT", "OKX:ABCUSDT", "COINBASE:ABCUSDT"] {
        let fixture = ExchangeFixture::new(hours(0..96));
        fixture.fetch(listing, "--from 2024-01-02 --to 2024-01-03");
        assert_eq!(fixture.fetch(listing, "--to 2024-01-04")["added"], 24);
        assert_eq!(fixture.fetch(listing, "--from 2023-12-25 --to 2024-01-06")["added"], 48);
        assert_eq!(fixture.file(), csv(&hours(0..96)));
        assert_eq!(fixture.fetch(listing, "--from 2023-12-25 --to 2024-01-05")["pages"], 0);
    }
}

#[test]
fn does_not_extend_other_bars() {
    let fixture = ExchangeFixture::new(hours(0..96));
    fixture.fetch("BINANCE:ABCUSDT", "--from 2024-01-01 --to 2024-01-02");
    fixture.assert_fails("BYBIT:ABCUSDT", "", "it holds BINANCE:ABCUSDT");

    fs::remove_file(fixture.folder.path().join("bars.csv.instrument.json")).unwrap();
    for (content, cause) in
        [(fixture.file().replace(".5,", ".25,"), "is not that of"), ("notes".into(), "its header")]
    {
        fs::write(fixture.folder.path().join("bars.csv"), &content).unwrap();
        fixture.assert_fails("BYBIT:ABCUSDT", "", cause);
        assert_eq!(fixture.file(), content);
    }
    assert_eq!(fixture.fetch("BYBIT:ABCUSDT", "--from 2024-01-01 --limit 10 --replace")["bars"], 10);
}

#[test]
fn retries_after_throttling_and_cut_connections() {
    for (listing, status, body) in [
        ("BINANCE:ABCUSDT", 429, json!({"code": -1003, "msg": "Too many requests."})),
        ("BYBIT:ABCUSDT", 200, json!({"retCode": 10006, "retMsg": "Too many visits."})),
        ("OKX:ABCUSDT", 200, json!({"code": "50011", "msg": "Too Many Requests"})),
        ("COINBASE:ABCUSDT", 429, json!({"message": "Slow down"})),
    ] {
        let fixture = ExchangeFixture::new(hours(0..24));
        let retry_after = listing.starts_with("BINANCE").then_some(2);
        fixture.inject_faults([
            InjectedFault::Reply(status, retry_after, body),
            InjectedFault::Cut,
            InjectedFault::Reply(503, None, json!("")),
        ]);
        let started = Instant::now();
        fixture.fetch(listing, "--from 2024-01-01 --to 2024-01-02");
        assert!(started.elapsed() >= Duration::from_secs(retry_after.unwrap_or(1).into()));
        assert_eq!(fixture.file(), csv(&hours(0..24)));
    }
}

#[test]
fn retries_a_transient_error_that_has_no_5xx_status() {
    for (listing, status, body) in [
        ("BINANCE:ABCUSDT", 400, json!({"code": -1001, "msg": "Internal error."})),
        ("BYBIT:ABCUSDT", 200, json!({"retCode": 10000, "retMsg": "Server timeout."})),
        ("BYBIT:ABCUSDT", 200, json!({"retCode": 10016, "retMsg": "Server error."})),
        ("BYBIT:ABCUSDT", 200, json!({"retCode": 10429, "retMsg": "Frequency protection."})),
        ("OKX:ABCUSDT", 400, json!({"code": "50004", "msg": "Timeout."})),
    ] {
        let fixture = ExchangeFixture::new(hours(0..24));
        fixture.inject_faults([InjectedFault::Reply(status, None, body)]);
        fixture.fetch(listing, "--from 2024-01-01 --to 2024-01-02");
        assert_eq!(fixture.file(), csv(&hours(0..24)));
    }
}

#[test]
fn a_failure_leaves_the_file_alone() {
    let fixture = ExchangeFixture::new(hours(0..96));
    fixture.fetch("BINANCE:ABCUSDT", "--from 2024-01-01 --to 2024-01-02");
    fixture.server.state().page_cap = Some(10);
    let reply = |status, retry_after| {
        vec![InjectedFault::Reply(status, retry_after, json!({"code": 0, "msg": "No."}))]
    };
    for (faults, cause) in [
        (reply(418, Some(120)), "try another exchange: BYBIT, OKX, COINBASE"),
        (reply(451, None), "does not serve this region"),
        (reply(429, Some(86_400)), "is limiting requests"),
        (vec![InjectedFault::Reply(200, None, json!([[1, "x"]]))], "not in its documented form"),
        (vec![InjectedFault::Cut; 5], "cannot get an answer from Binance"),
    ] {
        let expected = fixture.server.state().requests + 1 + faults.len();
        fixture.inject_faults([InjectedFault::None].into_iter().chain(faults));
        fixture.assert_fails("BINANCE:ABCUSDT", "", cause);
        assert_eq!((fixture.file(), fixture.server.state().requests), (csv(&hours(0..24)), expected));
    }
}

#[test]
fn bars_are_kept_when_the_instrument_is_unknown() {
    let fixture = ExchangeFixture::new(hours(0..24));
    fixture.inject_faults([InjectedFault::None, InjectedFault::Reply(404, None, json!(""))]);
    let fetched = fixture.fetch("BINANCE:ABCUSDT", "--from 2024-01-01 --to 2024-01-02");
    assert_eq!((&fetched["bars"], &fetched["instrument"]["resolved"]), (&json!(24), &json!(false)));
    assert_eq!(fixture.json("bars bars.csv")["origins"]["mintick"], "inferred");
}

#[test]
fn explains_what_cannot_be_fetched() {
    let fixture = ExchangeFixture::new(hours(0..24));
    for (listing, cause) in [
        ("BINANCE:NOPE", "Invalid symbol"),
        ("BYBIT:NOPE", "Invalid symbol"),
        ("OKX:NOPE", "Invalid symbol"),
        ("COINBASE:NOPE", "NotFound"),
        ("COINBASE:ABCUSDT.P", "only spot"),
        ("COINBASE:../x", "is not a symbol"),
        ("NASDAQ:AAPL", "the exchanges are"),
        ("BINANCE:ABCUSDT", "no finished bars"),
    ] {
        fixture.assert_fails(listing, "--from 2023-01-01 --to 2023-01-02", cause);
    }
    assert_eq!(fs::read_dir(&fixture.folder).unwrap().count(), 0);
}

#[test]
fn a_symbol_in_place_of_a_file_is_downloaded_through_the_cache() {
    let fixture = ExchangeFixture::new(hours(0..96));
    let first = fixture.json("bars coinbase:abc-usdt --timeframe 4h --from 2024-01-01 --to 2024-01-04");
    assert_eq!(
        json!([first["input_bars"], first["bars"], first["origins"]["mintick"]]),
        json!([72, 18, "exchange"])
    );
    let requests = fixture.server.state().requests;
    let again = fixture.json("bars COINBASE:ABCUSDT --timeframe 1h --from 2024-01-02 --to 2024-01-04");
    assert_eq!((&again["bars"], fixture.server.state().requests), (&json!(48), requests));

    let longer = fixture
        .json("bars COINBASE:ABCUSDT --timeframe 1h --from 2024-01-02 --to 2024-01-05 --feed BYBIT:ABCUSDT");
    assert_eq!(json!([longer["bars"], longer["feeds"][0]["symbol"]]), json!([72, "BYBIT:ABCUSDT"]));
}

#[test]
fn lists_symbols() {
    let fixture = ExchangeFixture::new([]);
    for listing in LISTINGS {
        let (venue, symbol) = listing.split_once(':').unwrap();
        let flag = if symbol.ends_with(".P") { "--perpetual" } else { "" };
        let result = fixture.json(&format!("symbols {venue} abcus --quote usdt {flag}"));
        assert_eq!(
            json!([result["total_symbols"], result["matched"], result["symbols"][0]["tickerid"]]),
            json!([2, 1, listing])
        );
    }
    assert_eq!(fixture.json("symbols binance --limit 1")["truncated"], true);
}

#[test]
fn starts_a_tls_handshake_for_https() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut fixture = ExchangeFixture::new([]);
    fixture.server.url = format!("https://{}", listener.local_addr().unwrap());
    let first_byte = std::thread::spawn(move || {
        let mut record_type = [0];
        listener.accept().unwrap().0.read_exact(&mut record_type).unwrap();
        // Keeps the port for the attempts that follow.
        std::thread::spawn(move || listener.incoming().for_each(drop));
        record_type
    });
    fixture.assert_fails("BINANCE:ABCUSDT", "", "cannot get an answer from Binance");
    // 22 is the type of a TLS handshake record.
    assert_eq!(first_byte.join().unwrap(), [22]);
}
