//! Tests the download of funding rates, and how loading finds them again.

use std::fs;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::server::funding_rate;
use super::{ExchangeFixture, hours};

const FUNDING_FILE: &str = "bars.csv.funding.csv";

/// The funding from one of the hours since the start to another.
fn rates(range: RangeInclusive<i64>) -> Value {
    hours(range.step_by(8)).into_iter().map(|time| json!([time, funding_rate(time)])).collect()
}

fn download_warnings(result: &Value) -> String {
    let findings = result["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["code"] == "download").map(|it| it["message"].to_string()).collect()
}

#[test]
fn a_perpetual_is_saved_with_its_funding_and_extended_at_both_ends() {
    for listing in ["BINANCE:ABCUSDT.P", "BYBIT:ABCUSDT.P", "OKX:ABCUSDT.P"] {
        let fixture = ExchangeFixture::new(hours(0..200));
        fixture.server.state().page_cap = Some(6);
        let fetched = fixture.fetch(listing, "--from 2024-01-02 --to 2024-01-04");
        assert_eq!(json!([fetched["funding_rates"], fetched["funding_path"]]), json!([7, FUNDING_FILE]));
        assert_eq!(fixture.json("bars bars.csv")["funding"], rates(24..=72), "{listing}");

        fixture.server.state().page_cap = None;
        assert_eq!(fixture.fetch(listing, "--from 2024-01-01 --to 2024-01-06")["warnings"], json!([]));
        let read = fixture.json("bars bars.csv");
        assert_eq!((&read["funding"], download_warnings(&read).as_str()), (&rates(0..=120), ""), "{listing}");
        assert_eq!(
            fixture.json("bars bars.csv --from 2024-01-03 --to 2024-01-04")["funding"],
            rates(48..=72)
        );
        assert_eq!(
            fixture.json(&format!("bars bars.csv --funding {FUNDING_FILE}"))["funding"],
            rates(0..=120)
        );
    }
}

#[test]
fn a_failed_download_keeps_the_bars_and_is_made_up_later() {
    let fixture = ExchangeFixture::new(hours(0..200));
    fixture.fetch("BYBIT:ABCUSDT.P", "--from 2024-01-01 --to 2024-01-02");
    fixture.server.state().refuses_funding = true;
    let fetched = fixture.fetch("BYBIT:ABCUSDT.P", "--to 2024-01-03");
    assert!(
        fetched["bars"] == 48 && fetched["warnings"][0].to_string().contains("not up to date"),
        "{fetched}"
    );
    let read = fixture.json("bars bars.csv");
    assert_eq!(read["funding"], rates(0..=24));
    assert!(download_warnings(&read).contains("ends at 2024-01-02"), "{read}");
    let direct = fixture.json("bars BYBIT:ABCUSDT.P --timeframe 1h --from 2024-01-01 --to 2024-01-02");
    assert!(direct["bars"] == 24 && download_warnings(&direct).contains("(403)"), "{direct}");

    fixture.server.state().refuses_funding = false;
    fixture.fetch("BYBIT:ABCUSDT.P", "--to 2024-01-03");
    assert_eq!(fixture.json("bars bars.csv")["funding"], rates(0..=48));
}

#[test]
fn changed_rates_and_changed_bars_are_not_paired_silently() {
    for (name, cause) in [(FUNDING_FILE, "has changed"), ("bars.csv", "not downloaded with these bars")] {
        let fixture = ExchangeFixture::new(hours(0..200));
        fixture.fetch("BYBIT:ABCUSDT.P", "--from 2024-01-01 --to 2024-01-02");
        let path = fixture.folder.path().join(name);
        fs::write(&path, fs::read_to_string(&path).unwrap() + "\n").unwrap();
        let read = fixture.json("bars bars.csv");
        assert!(read["funding"].is_null() && download_warnings(&read).contains(cause), "{read}");
    }
}

#[test]
fn replacing_the_bars_keeps_only_the_same_listings_rates() {
    let fixture = ExchangeFixture::new(hours(0..200));
    let options = "--from 2024-01-01 --to 2024-01-04 --replace";
    fixture.fetch("OKX:ABCUSDT.P", options);
    fixture.server.state().funding_start = hours(48..49)[0];
    assert_eq!(fixture.fetch("OKX:ABCUSDT.P", options)["funding_rates"], 10);
    assert_eq!(fixture.json("bars bars.csv")["funding"], rates(0..=72));

    assert_eq!(fixture.fetch("OKX:ABCUSDT", options)["funding_path"], Value::Null);
    assert!(!fixture.folder.path().join(FUNDING_FILE).exists());
    let warning = fixture.fetch("OKX:ABCUSDT.P", options)["warnings"].to_string();
    assert!(warning.contains("before 2024-01-03 00:00 UTC, since OKX keeps only three months"), "{warning}");
}

#[test]
fn a_users_own_file_of_rates_is_not_overwritten() {
    let fixture = ExchangeFixture::new(hours(0..200));
    let path = fixture.folder.path().join(FUNDING_FILE);
    fs::write(&path, "mine").unwrap();
    let fetched = fixture.fetch("BYBIT:ABCUSDT.P", "--from 2024-01-01 --to 2024-01-02");
    assert!(fetched["warnings"].to_string().contains("delete it"), "{fetched}");
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
}

#[test]
fn a_symbols_funding_comes_through_the_cache() {
    let fixture = ExchangeFixture::new(hours(0..200));
    let range = "--timeframe 1h --from 2024-01-01 --to 2024-01-03";
    assert_eq!(fixture.json(&format!("bars BYBIT:ABCUSDT.P {range}"))["funding"], rates(0..=48));
    let requests = fixture.server.state().requests;
    assert_eq!(fixture.json(&format!("bars BYBIT:ABCUSDT.P {range}"))["funding"], rates(0..=48));
    assert_eq!(fixture.server.state().requests, requests);
    assert_eq!(
        fixture.json(&format!("bars BYBIT:ABCUSDT {range} --funding BYBIT:ABCUSDT.P"))["funding"],
        rates(0..=48)
    );

    fixture.server.state().refuses_funding = true;
    let spot =
        fixture.json(&format!("bars OKX:ABCUSDT {range} --feed OKX:ABCUSDT.P --benchmark OKX:ABCUSDT.P"));
    assert!(spot["funding"].is_null() && download_warnings(&spot).is_empty(), "{spot}");
}
