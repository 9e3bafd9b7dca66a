//! `pineforge parity`, as a user runs it. The exports are our own runs, written in TradingView's layout.

mod common;

use std::fs;

use common::{SAMPLE_BARS, exits, pineforge};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";

/// A strategy that trades by `bar_index`, so it depends on where history began. It leaves size and capital at their
/// defaults.
const COUNTER: &str = r#"//@version=6
strategy("Counter")
if bar_index % 37 == 20
    strategy.entry("Buy", strategy.long)
    strategy.exit("Bracket", profit = 4000, loss = 4000)
if bar_index % 37 == 30
    strategy.close_all()
"#;

const PROPERTIES: &str = "name,value\nTrading range,2024-02-03 - 2024-05-01
Backtesting range,\"Feb 1, 2024, 00:00 — May 1, 2024, 00:00\"\nSymbol,ABC:XYZ\nTimeframe,1 hour\nPoint value,1
Chart type,Candles\nCurrency,USD\nTick size,0.01\nPrecision,Default\nFast,12\nSlow,50\nInitial capital,5000
Order size,2 contracts\nPyramiding,1 orders\nCommission,0.1\nSlippage,3 ticks\nVerify price for limit orders,0 ticks
Margin for long positions,0%\nMargin for short positions,0%\nRecalculate after order is filled,Off
Recalculate on every tick,Off\nRecalculate on bar close,Off\nBacktesting precision. Use bar magnifier,Off\n";

struct ParityCase {
    folder: TempDir,
    script: String,
    export: String,
}

impl ParityCase {
    /// Exports the trades of `script`, as if TradingView had been set up with `options`.
    fn of(script: &str, options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let export = folder.path().join("trades.csv").to_str().unwrap().to_owned();
        exits(
            0,
            pineforge(&["run", script, SAMPLE_BARS, "--trades", &export]).args(options.split_whitespace()),
        );
        Self { folder, script: script.into(), export }
    }

    fn save(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Changes the cells of each row under the header.
    fn edit(self, change: impl Fn(&mut [String])) -> Self {
        let text = fs::read_to_string(&self.export).unwrap();
        let rows = text.lines().enumerate().map(|(line, row)| {
            let mut cells: Vec<String> = row.split(',').map(String::from).collect();
            if line > 0 {
                change(&mut cells);
            }
            cells.join(",") + "\n"
        });
        fs::write(&self.export, rows.collect::<String>()).unwrap();
        self
    }

    fn in_zone(self, zone: &str) -> Self {
        self.edit(|cells| {
            cells[2] = shown(instant(&cells[2]), TimeZone::get(zone).unwrap());
        })
    }

    #[track_caller]
    fn output(&self, code: i32, options: &[&str]) -> (String, String) {
        exits(code, pineforge(&["parity", &self.script, SAMPLE_BARS, &self.export]).args(options))
    }

    #[track_caller]
    fn json(&self, code: i32, options: &[&str]) -> Value {
        serde_json::from_str(&self.output(code, &[options, &["--json"]].concat()).0).unwrap()
    }
}

fn instant(utc: &str) -> Timestamp {
    format!("{utc}Z").parse().unwrap()
}

fn shown(instant: Timestamp, zone: TimeZone) -> String {
    zone.to_offset(instant).to_datetime(instant).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Joins the options of a list of assumptions or causes.
fn options(explanations: &Value) -> String {
    let words = explanations
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|explanation| explanation["options"].as_array().unwrap());
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_run_is_exact_against_its_own_trades_in_any_zone() {
    let result = ParityCase::of(SMA_CROSS, "").in_zone("America/New_York").json(0, &[]);
    assert_eq!((&result["exact"], &result["tier"]), (&json!(true), &json!("excellent")));
    assert_eq!(result["trades"]["identical"], result["trades"]["tradingview"]);
    assert_eq!(result["timezone"]["given"], "America/New_York");
    assert_eq!((&result["causes"], &result["mismatches"]), (&json!([]), &json!([])));
}

#[test]
fn the_start_of_history_and_the_older_defaults_are_worked_out() {
    let scripts = ParityCase::of(SMA_CROSS, "");
    let older = "--set initial_capital=1000000 --set default_qty_type=fixed --set default_qty_value=1";
    let case = ParityCase::of(&scripts.save("counter.pine", COUNTER), &format!("--from 2024-02-10 {older}"));
    let assumed = options(&case.json(0, &[])["assumptions"]);
    assert_eq!(assumed, format!("--timezone UTC --from 2024-02-10T00:00 {older}"));
}

#[test]
fn a_setting_that_differed_on_tradingview_is_named() {
    for (kind, set) in [
        ("commission", "--set commission_value=0.075"),
        ("commission", "--set commission_type=cash_per_contract --set commission_value=1.5"),
        ("slippage", "--set slippage=4"),
        ("size", "--set default_qty_type=fixed --set default_qty_value=2"),
        ("capital", "--set initial_capital=25000"),
        ("input", "--input Slow=65"),
        ("chart_type", "--chart-type heikin-ashi"),
    ] {
        let result = ParityCase::of(SMA_CROSS, set).json(1, &[]);
        assert_eq!((&result["causes"][0]["kind"], options(&result["causes"])), (&json!(kind), set.into()));
        assert_eq!(result["trades_after_causes"]["identical"], result["trades"]["tradingview"], "{set}");
    }
}

/// On bars without gaps, a fill at the close looks like one at the next open in the next zone.
#[test]
fn a_zone_that_was_given_is_trusted_over_a_setting() {
    let result =
        ParityCase::of(SMA_CROSS, "--set process_orders_on_close=true").json(1, &["--timezone", "UTC"]);
    assert_eq!(options(&result["causes"]), "--set process_orders_on_close=true");
}

#[test]
fn a_wrong_time_zone_is_named() {
    let result = ParityCase::of(SMA_CROSS, "").in_zone("Asia/Tokyo").json(1, &["--timezone", "UTC+3"]);
    assert_eq!(options(&result["causes"]), "--timezone UTC+9");
    assert_eq!(result["timezone"]["better"]["zone"], "UTC+9");
}

#[test]
fn one_late_exit_is_excellent_but_not_exact_and_is_shown() {
    let case = ParityCase::of(SMA_CROSS, "").edit(|cells| {
        if cells[0] == "40" && cells[1].starts_with("Exit") {
            cells[2] = shown(instant(&cells[2]) + SignedDuration::from_hours(1), TimeZone::UTC);
        }
    });
    let (text, _) = case.output(1, &[]);
    for expected in [
        "Not exact",
        "Tier: excellent",
        "TradingView #40",
        "pineforge #40",
        "exit time",
        "Path: ",
        "Order: entry",
    ] {
        assert!(text.contains(expected), "{expected} is not in:\n{text}");
    }
}

#[test]
fn rates_read_off_the_export_never_make_it_exact() {
    let scratch = ParityCase::of(SMA_CROSS, "");
    let days = (0..200_i64)
        .map(|day| format!("{},{}\n", 1_703_980_800_000 + day * 86_400_000, 0.9 + day as f64 / 1e4));
    let rates = scratch.save("rates.csv", &format!("timestamp,close\n{}", days.collect::<String>()));
    let sized =
        ["--set", "default_qty_type=fixed", "--set", "default_qty_value=1", "--set", "commission_value=0"];
    let case = ParityCase::of(SMA_CROSS, &format!("--set currency=EUR --fx {rates} {}", sized.join(" ")));

    let result = case.json(1, &sized);
    assert_eq!(
        (&result["tier"], &result["causes"][0]["kind"]),
        (&json!("excellent"), &json!("missing_rate"))
    );
    assert_eq!(result["trades"]["identical"], result["trades"]["tradingview"]);
    case.output(0, &[&sized[..], &["--fx", &rates]].concat());
}

#[test]
fn the_properties_of_a_workbook_are_applied() {
    let case = ParityCase::of(
        SMA_CROSS,
        "--from 2024-02-01 --to 2024-05-01T01:00 --input Fast=12 --set initial_capital=5000 --set slippage=3 \
         --set default_qty_type=fixed --set default_qty_value=2 --set commission_value=0.1 --set margin_long=0 \
         --set margin_short=0",
    );
    let properties = case.save("properties.csv", PROPERTIES);
    let result = case.json(0, &["--properties", &properties]);
    assert_eq!(result["export"]["settings_from_export"]["Fast"], "12");
    assert_eq!(result["window"]["range_start"], "2024-02-01T00:00Z");
    assert_eq!(result["warnings"], json!([]));
    case.output(0, &["--properties", &properties, "--input", "fastLength=12"]);

    for contradiction in [["--input", "Fast=13"], ["--set", "slippage=0"], ["--timeframe", "4h"]] {
        let (_, error) = case.output(2, &[&["--properties", &properties], &contradiction[..]].concat());
        assert!(error.contains("but the workbook says"), "{error}");
    }
    let renko = case.save("renko.csv", &PROPERTIES.replace("Candles", "Renko"));
    assert!(case.output(2, &["--properties", &renko]).1.contains("from a Renko chart"));
}

#[test]
fn a_daily_export_has_dates_alone() {
    let daily = ["--timeframe", "1D", "--input", "Fast=2", "--input", "Slow=5"];
    let case = ParityCase::of(SMA_CROSS, &daily.join(" ")).edit(|cells| cells[2].truncate(10));
    case.output(0, &daily);
    assert!(case.output(2, &daily[2..]).1.contains("--timeframe 1D"));
}

#[test]
fn bars_that_miss_trades_are_named() {
    let case = ParityCase::of(SMA_CROSS, "");
    assert!(case.output(2, &["--from", "2024-03-01"]).1.contains("the export's first trade is at"));
    assert_eq!(case.json(1, &["--to", "2024-05-01"])["causes"][0]["kind"], "range");
    assert!(case.output(2, &["--timezone", "Exchange"]).1.contains("is not a time zone"));
}
