//! Tests of the release image's entry point, run on a temporary folder in place of `/in`.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{SAMPLE_BARS, exits, hide_rust, pineforge};
use serde_json::{Value, json};
use tempfile::TempDir;

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";
const HOUR: i64 = 3_600_000;
const FIRST_BAR: i64 = 1_704_067_200_000;

/// A strategy that buys when it is flat at nine o'clock. In `feed` mode it raises an error that shows a feed's
/// value.
const PROBE_SCRIPT: &str = r#"//@version=6
strategy("Probe")
mode = input.string("trade", "Mode", options = ["trade", "feed"])
if mode == "feed"
    other = request.security("OTHER:ABC", "240", close)
    if not na(other)
        runtime.error("saw " + str.tostring(other))
if hour == 9 and strategy.position_size == 0
    strategy.entry("Long", strategy.long, 1)
"#;

struct Mount(TempDir);

impl Mount {
    fn with(script: &str) -> Self {
        let mount = Self(tempfile::tempdir().unwrap());
        mount.write("strategy.pine", script);
        mount.write("ohlcv.csv", &project_file(SAMPLE_BARS));
        mount
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn command(&self, variables: &[(&str, &str)]) -> Command {
        let mut command = pineforge(&["container"]);
        command.env("PINEFORGE_IN_DIR", self.0.path());
        command.envs(variables.iter().map(|(name, value)| (format!("PINEFORGE_{name}"), value)));
        command
    }

    /// Runs the entry point, checks its exit code, and parses its one line of output.
    #[track_caller]
    fn json_output(&self, code: i32, variables: &[(&str, &str)]) -> Value {
        let (stdout, _) = exits(code, &mut self.command(variables));
        assert_eq!(stdout.lines().count(), 1);
        serde_json::from_str(&stdout).unwrap()
    }
}

fn project_file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn the_report_matches_the_same_run_on_the_command_line() {
    let mount = Mount::with(&project_file(SMA_CROSS));
    let plain = mount.write("plain.json", r#"{"mintick": 0.5, "mincontract": 2}"#);
    let nested = mount.write("nested.json", r#"{"syminfo": {"mintick": 0.5, "mincontract": 2, "other": 1}}"#);
    let report = mount.json_output(
        0,
        &[
            ("INPUTS", r#"{"Fast": 10}"#),
            ("OVERRIDES", r#"{"slippage": "2", "process_orders_on_close": "true", "initial_capital": 1e6}"#),
            ("SYMINFO", &nested),
            ("INPUT_TF", "60"),
            ("SCRIPT_TF", "240"),
            ("CHART_TZ", " "),
        ],
    );
    let mut command = pineforge(&["run", SMA_CROSS, &mount.path("ohlcv.csv"), "--syminfo", &plain]);
    command.args("--json --input Fast=10 --timeframe 240 --set slippage=2".split(' '));
    command.args("--set process_orders_on_close=true --set initial_capital=1000000".split(' '));
    let expected: Value = serde_json::from_str(&exits(0, &mut command).0).unwrap();
    assert!(report["summary"]["total_trades"].as_u64() > Some(0));
    assert_eq!(keys(&report).len(), keys(&expected).len());
    for field in ["trades", "summary", "metrics", "equity_curve", "applied_overrides", "fingerprint"] {
        assert_eq!(report[field], expected[field], "{field}");
    }
    let runtime = &report["applied_runtime"];
    assert_eq!(
        json!([runtime["input_tf"], runtime["script_tf"], runtime["chart_tz"]]),
        json!(["60", "240", ""])
    );
}

#[test]
fn the_magnifier_and_the_benchmark_are_set_from_the_environment() {
    let magnifier = [("BAR_MAGNIFIER", "Yes"), ("MAGNIFIER_SAMPLES", "-1"), ("MAGNIFIER_DIST", "4")];
    let report = Mount::with(PROBE_SCRIPT)
        .json_output(0, &[&magnifier[..], &[("BENCH", "1"), ("REPEATS", "2")]].concat());
    let runtime = &report["applied_runtime"];
    assert_eq!(
        json!([runtime["bar_magnifier"], runtime["magnifier_samples"], runtime["magnifier_dist"]]),
        json!([true, 2, "front_loaded"])
    );
    let (timing, throughput) = (&report["diagnostics"]["timing"], &report["diagnostics"]["throughput"]);
    assert_eq!(
        json!([timing["warmup"], timing["repeats"], throughput["items_processed"]]),
        json!([3, 2, 4368])
    );
    assert_eq!(timing["samples_ns"].as_array().unwrap().len(), 2);
}

#[test]
fn the_first_entry_follows_the_start_time_and_the_zone() {
    let mount = Mount::with(PROBE_SCRIPT);
    let entry_hour = |variables: &[(&str, &str)]| {
        (mount.json_output(0, variables)["trades"][0]["entry_time"].as_i64().unwrap() - FIRST_BAR) / HOUR
    };
    let start = |hour: i64| (FIRST_BAR + hour * HOUR).to_string();
    assert_eq!(entry_hour(&[("TRADE_START_MS", &start(10))]), 10);
    assert_eq!(entry_hour(&[("TRADE_START_MS", &start(11))]), 34);
    assert_eq!(entry_hour(&[("CHART_TZ", "Asia/Taipei")]), 2);

    let hours = mount.write("hours.json", r#"{"timezone": "America/New_York", "session": "0900-1600"}"#);
    assert_eq!(entry_hour(&[("SYMINFO", &hours), ("CHART_TZ", "America/Toronto")]), 15);
    assert_eq!(
        mount.json_output(4, &[("SYMINFO", &hours), ("CHART_TZ", "UTC")])["code"],
        "setting_unsupported"
    );
}

#[test]
fn feeds_are_found_beside_their_index() {
    let mount = Mount::with(PROBE_SCRIPT);
    let row =
        |n: i64| format!("{},42,42,42,42,1,{}\n", FIRST_BAR + n * 4 * HOUR, FIRST_BAR + (n + 1) * 4 * HOUR);
    let rows: String = (0..6).map(row).collect();
    mount.write("abc.csv", &format!("timestamp,open,high,low,close,volume,time_close\n{rows}"));
    let index = json!({"symbols": {"OTHER:ABC": {"syminfo": {"mintick": 1}, "feeds": {"240": "abc.csv"}}}});
    let index = mount.write("feeds.json", &index.to_string());

    let applied = &mount.json_output(0, &[("SYMBOL_FEEDS", &index)])["applied_runtime"];
    assert_eq!(applied["symbol_feeds"][0]["rows"], 6);
    let failure = mount.json_output(4, &[("SYMBOL_FEEDS", &index), ("INPUTS", r#"{"Mode": "feed"}"#)]);
    assert_eq!(keys(&failure), ["engine", "error", "code", "args"]);
    assert_eq!(failure["code"], "strategy_runtime_error");
    assert!(failure["error"].as_str().unwrap().contains("saw 42"), "{failure}");
}

#[test]
fn a_bad_setting_fails_the_run_with_its_code() {
    let mount = Mount::with(&project_file(SMA_CROSS));
    let (lots, broken) = (mount.write("lots.json", r#"{"mincontract": 0}"#), mount.write("broken.json", "{"));
    let feeds: Value = (1..=257).map(|minutes| (minutes.to_string(), "ohlcv.csv")).collect();
    let many = mount.write("many.json", &json!({"symbols": {"A:B": {"feeds": feeds}}}).to_string());
    for (name, value, code, args) in [
        ("INPUTS", "[1]", "run_request_invalid", json!({"option": "inputs"})),
        ("INPUTS", r#"{"Fsat": 1}"#, "setting_rejected", json!({"reason": "unknown_key"})),
        ("INPUTS", r#"{"Fast": 1.5}"#, "setting_rejected", json!({"reason": "expected_integer"})),
        ("INPUTS", r#"{"Fast": 0}"#, "setting_rejected", json!({"reason": "value_below_minimum"})),
        ("OVERRIDES", r#"{"slippage": null}"#, "run_request_invalid", json!({"option": "overrides"})),
        ("SCRIPT_TF", "15", "run_request_invalid", json!({"option": "script_tf"})),
        ("BAR_MAGNIFIER", "maybe", "run_request_invalid", json!({"option": "bar_magnifier"})),
        ("MAGNIFIER_DIST", "6", "run_request_invalid", json!({"option": "magnifier_dist"})),
        ("TRADE_START_MS", "today", "run_request_invalid", json!({"option": "trade_start_ms"})),
        ("CHART_TZ", "Mars/Olympus", "run_request_invalid", json!({"option": "chart_tz"})),
        ("REPORT_POLICY", "selected-window/v1", "setting_unsupported", json!({})),
        ("SYMINFO", &broken, "syminfo_unreadable", json!({})),
        ("SYMINFO", &mount.path("absent.json"), "syminfo_unreadable", json!({})),
        ("SYMINFO", &lots, "lot_grid_rejected", json!({})),
        ("SYMBOL_FEEDS", &broken, "symbol_feeds_refused", json!({})),
        ("SYMBOL_FEEDS", &many, "symbol_feeds_refused", json!({})),
    ] {
        let failure = mount.json_output(4, &[(name, value)]);
        assert!(failure["code"] == code && failure["args"].is_object(), "{failure}");
        assert!(keys(&args).iter().all(|key| failure["args"][key] == args[key]), "{failure}");
    }
    let weighted = [("BAR_MAGNIFIER", "on"), ("MAGNIFIER_VOLUME_WEIGHTED", "on")];
    assert_eq!(mount.json_output(4, &weighted)["code"], "setting_unsupported");

    mount.write("ohlcv.csv", "timestamp,open,high,low,close,volume\n");
    let failure = mount.json_output(4, &[]);
    assert_eq!(
        json!([failure["code"], failure["args"]["reason"]]),
        json!(["chart_bars_unreadable", "empty"])
    );
}

#[test]
fn mounts_builds_and_pine_have_exit_codes_of_their_own() {
    let mount = Mount::with(PROBE_SCRIPT);
    let fails = |code, command: &mut Command, expected: &str| {
        let (stdout, stderr) = exits(code, command);
        assert!(stdout.is_empty() && stderr.contains(expected), "{stderr}");
    };
    fails(
        3,
        hide_rust(&mut mount.command(&[("CACHE_DIR", &mount.path("cache"))]), mount.path("").as_ref()),
        "cargo",
    );

    fs::remove_file(mount.path("ohlcv.csv")).unwrap();
    fails(2, &mut mount.command(&[]), "ohlcv.csv");
    assert!(exits(0, &mut mount.command(&[("TRANSPILE_ONLY", "true")])).0.contains("fn main()"));
    fs::create_dir(mount.path("ohlcv.csv")).unwrap();
    fails(2, &mut mount.command(&[]), "is a folder");

    mount.write("strategy.pine", "//@version=6\nstrategy(\"x\")\nplot(clsoe)\n");
    fails(5, &mut mount.command(&[("TRANSPILE_ONLY", "1")]), "clsoe");
    fs::rename(mount.path("strategy.pine"), mount.path("strategy.cpp")).unwrap();
    fails(2, &mut mount.command(&[]), "no C++");
}
