//! Tests of `pineforge market`, and of the same analysis through the local chart's tools.

mod common;

use std::fs;

use common::{SAMPLE_BARS, exits, pineforge};
use serde_json::{Value, json};

const INDICATORS: &str = r#"//@version=6
indicator("Indicators")
[macd, signal, histogram] = ta.macd(close, 12, 26, 9)
[basis, upper, lower] = ta.bb(close, 20, 2)
[plus, minus, adx] = ta.dmi(14, 14)
plot(ta.rsi(close, 14), "rsi")
plot(macd, "macd")
plot(signal, "macdSignal")
plot(histogram, "macdHistogram")
plot(ta.ema(close, 9), "ema9")
plot(ta.ema(close, 20), "ema20")
plot(ta.ema(close, 50), "ema50")
plot(ta.ema(close, 200), "ema200")
plot(basis, "bollingerBasis")
plot(upper, "bollingerUpper")
plot(lower, "bollingerLower")
plot(ta.atr(14), "atr")
plot(adx, "adx")
plot(plus, "plusDi")
plot(minus, "minusDi")
plot(ta.vwap(hlc3), "vwap")
"#;

fn market(bars: &str, options: &[&str]) -> Value {
    let (stdout, _) = exits(0, pineforge(&["market", bars, "--json"]).args(options));
    serde_json::from_str(&stdout).expect("the output is JSON")
}

#[test]
fn indicators_are_those_of_a_script_run_over_the_whole_chart() {
    let folder = tempfile::tempdir().unwrap();
    let (script, plots) = (folder.path().join("indicators.pine"), folder.path().join("plots.csv"));
    fs::write(&script, INDICATORS).unwrap();
    exits(0, pineforge(&["run"]).arg(&script).args([SAMPLE_BARS, "--plots"]).arg(&plots));
    let (plots, analysis) = (fs::read_to_string(plots).unwrap(), market(SAMPLE_BARS, &[]));
    let (titles, values) =
        (plots.lines().next().unwrap().split(','), plots.lines().last().unwrap().split(','));
    assert_eq!(titles.clone().count() - 1, analysis["indicators"].as_object().unwrap().len());
    for (title, plotted) in titles.zip(values).skip(1) {
        let decimals = if ["rsi", "adx", "plusDi", "minusDi"].contains(&title) { 2 } else { 4 };
        let shown = analysis["indicators"][title].as_f64().unwrap();
        assert_eq!(
            format!("{shown:.decimals$}"),
            format!("{:.decimals$}", plotted.parse::<f64>().unwrap()),
            "{title}"
        );
    }
}

#[test]
fn an_unfinished_last_bar_is_left_out() {
    let [whole, partial] =
        ["2024-05-01", "2024-05-01T02:00"].map(|to| market(SAMPLE_BARS, &["--timeframe", "4h", "--to", to]));
    assert_eq!(partial["market"]["formingBar"]["time"], "2024-05-01T00:00:00Z");
    assert_eq!(partial["market"]["asOf"], "2024-05-01T00:00:00Z");
    for part in ["structure", "zones", "indicators", "smartVolume", "timeframes"] {
        assert_eq!(partial[part], whole[part], "{part}");
    }

    let folder = tempfile::tempdir().unwrap();
    let (path, now) = (folder.path().join("live.csv"), jiff::Timestamp::now().as_second());
    let rows = (0..30).rev().map(|ago| format!("{},10,12,9,11,5\n", now - 7 * 86_400 * ago));
    fs::write(&path, format!("time,open,high,low,close,volume\n{}", rows.collect::<String>())).unwrap();
    let this_week = market(path.to_str().unwrap(), &[]);
    assert_eq!(this_week["market"]["formingBar"]["close"], 11);
}

#[test]
fn forex_without_volume_keeps_its_digits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forex.csv");
    let row = |hour: i64| {
        let close = 108_123 + 7 * (hour % 12 - 6).abs();
        let [high, low, close] = [close + 2, close - 3, close].map(|ticks| ticks as f64 / 1e5);
        format!("{},{close},{high},{low},{close}\n", 1_704_067_200 + hour * 3600)
    };
    fs::write(&path, format!("time,open,high,low,close\n{}", (0..240).map(row).collect::<String>())).unwrap();
    let analysis = market(path.to_str().unwrap(), &[]);
    assert_eq!([&analysis["zones"][0]["mid"], &analysis["zones"][1]["mid"]], [1.08167, 1.0812]);
    assert_eq!(analysis["structure"]["range"]["mid"], 1.081435);
    assert_eq!(json!([analysis["volume"], analysis["smartVolume"]["score"]]), json!([null, null]));
    assert!(analysis["warnings"].to_string().contains("the last 20 bars have no volume"));
}

#[test]
fn the_text_summary_shows_figures_and_warnings() {
    let (stdout, stderr) = exits(0, &mut pineforge(&["market", SAMPLE_BARS]));
    assert!(stdout.starts_with("SYNTHETIC:SAMPLEUSD, timeframe 60: closed at "), "{stdout}");
    let score = market(SAMPLE_BARS, &[])["smartVolume"]["score"].to_string();
    assert!(stdout.contains(&format!("{score} = volumeAnomaly ")), "{stdout}");
    assert_eq!(
        stderr,
        "warning: timeframe 1W is left out: its 26 closed bars have too few swings to show a trend\n"
    );

    let (_, stderr) = exits(0, &mut pineforge(&["market", SAMPLE_BARS, "--to", "2024-01-01T05:00"]));
    assert!(stderr.contains("too few bars for the regime"), "{stderr}");
    let (_, stderr) = exits(2, &mut pineforge(&["market", SAMPLE_BARS, "--candle-count", "5001"]));
    assert!(stderr.contains("from 20 to 5000 bars"), "{stderr}");
}

/// Returns a function that calls tools on a local chart of the sample bars, and checks their exit code.
fn chart() -> impl Fn(i32, &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let call = move |code, words: &[&str]| {
        let session = folder.path().join("chart.json");
        let (stdout, _) = exits(code, pineforge(&["chart"]).args(words).env("PINEFORGE_CHART", session));
        serde_json::from_str(&stdout).expect("the output is JSON")
    };
    call(0, &["chart_set_symbol", SAMPLE_BARS]);
    call
}

#[test]
fn the_tools_agree_with_the_market_command() {
    let (call, whole) = (chart(), market(SAMPLE_BARS, &[]));
    let context = call(0, &["market_get_context", "--include-zones=false"]);
    assert_eq!((&context["indicators"], context.get("zones")), (&whole["indicators"], None));
    assert_eq!(context["market"]["symbol"], SAMPLE_BARS);
    assert_eq!(call(0, &["market_detect_structure"])["events"], whole["structure"]["events"]);
    assert_eq!(call(0, &["market_detect_zones"])["zones"], whole["zones"]);
    assert_eq!(call(0, &["market_get_smart_volume"])["scoreParts"], whole["smartVolume"]["scoreParts"]);
    assert_eq!(call(0, &["market_compare_timeframes"])["timeframes"], whole["timeframes"]);
    for since in ["2024-06-30T21:00:00Z", "1719781200", "1719781200000"] {
        let changes = call(0, &["market_get_recent_changes", "--since-timestamp", since]);
        assert_eq!(
            json!([changes["newBars"], changes["events"]]),
            json!([3, [whole["structure"]["lastEvent"]]])
        );
    }
    assert_eq!(call(2, &["market_get_context", "--expected-tf", "4h"])["error"], "STALE_CHART_STATE");

    let brief = call(0, &["morning_brief", "--symbols", "absent.csv", "--symbols", SAMPLE_BARS]);
    assert!(brief["symbols"][0]["message"].to_string().contains("absent.csv"));
    assert_eq!(brief["symbols"][1]["rsi"], whole["indicators"]["rsi"]);
    assert_eq!(brief["symbols"][1]["support"], whole["zones"][1]);
}

#[test]
fn a_replay_is_analysed_as_if_the_bars_ended_there() {
    let call = chart();
    call(0, &["replay_start", "--date", "2024-05-01T02:00"]);
    let context = call(0, &["market_get_context"]);
    let as_of = context["market"]["asOf"].as_str().unwrap();
    let cut = market(SAMPLE_BARS, &["--to", as_of]);
    assert!(as_of.starts_with("2024-05-01"));
    assert_eq!([&context["structure"], &context["indicators"]], [&cut["structure"], &cut["indicators"]]);
    assert_eq!(
        call(0, &["market_compare_timeframes", "--symbol", SAMPLE_BARS])["timeframes"],
        cut["timeframes"]
    );
    let brief = call(0, &["morning_brief", SAMPLE_BARS, "--timeframe", "1D"]);
    assert_eq!(brief["symbols"][0]["market"]["asOf"], "2024-05-01T00:00:00Z");
}
