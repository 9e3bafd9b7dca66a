//! Tests of `pineforge chart` on the local chart. Each test has its own folder, and so its own chart.

#[path = "../common/mod.rs"]
mod common;
mod replay;
mod view;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use common::{SAMPLE_BARS, exits, pineforge};
use serde_json::{Value, json};
use tempfile::TempDir;

const BARS: usize = 600;
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct TestChart(TempDir);

impl TestChart {
    /// Makes a folder with the scripts and the first sample bars as `bars.csv`. The chart is still empty.
    fn blank() -> Self {
        let chart = Self(TempDir::new().unwrap());
        chart.write("bars.csv", &sample()[..BARS]);
        for script in ["tests/chart/levels.pine", "tests/chart/peek.pine", "corpus/examples/sma_cross.pine"] {
            fs::copy(Path::new(ROOT).join(script), chart.path(Path::new(script).file_name().unwrap()))
                .unwrap();
        }
        chart
    }

    fn open() -> Self {
        let chart = Self::blank();
        chart.tool("chart_set_symbol bars.csv");
        chart
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bars: &[[f64; 6]]) {
        let rows = bars.iter().map(|bar| bar.map(|cell| cell.to_string()).join(",") + "\n");
        fs::write(
            self.path(name),
            "time,open,high,low,close,volume\n".to_owned() + &rows.collect::<String>(),
        )
        .unwrap();
    }

    #[track_caller]
    fn command(&self, code: i32, line: &str) -> Value {
        let mut command = pineforge(&[]);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).env_remove("PINEFORGE_CHART");
        serde_json::from_str(&exits(code, &mut command).0).unwrap()
    }

    #[track_caller]
    fn tool(&self, line: &str) -> Value {
        self.command(0, &format!("chart {line}"))
    }

    /// Takes a screenshot, and returns its pixels as red, green and blue.
    fn picture(&self) -> Vec<u8> {
        self.tool("capture_screenshot --filename shot --width 500 --height 400");
        let file = std::io::Cursor::new(fs::read(self.path("shot.png")).unwrap());
        let mut pixels = vec![0; 500 * 400 * 3];
        let frame = png::Decoder::new(file).read_info().unwrap().next_frame(&mut pixels).unwrap();
        assert_eq!(frame.buffer_size(), pixels.len());
        pixels
    }

    /// Asserts that the tool fails with the error `code`, and returns the message.
    #[track_caller]
    fn assert_refuses(&self, line: &str, code: &str) -> String {
        let reply = self.command(2, &format!("chart {line}"));
        assert_eq!(reply["error"], code, "{reply}");
        reply["message"].as_str().unwrap().into()
    }
}

/// Returns the sample's rows of time, open, high, low, close and volume, from the first hour of 2024.
fn sample() -> Vec<[f64; 6]> {
    let text = fs::read_to_string(Path::new(ROOT).join(SAMPLE_BARS)).unwrap();
    let row = |(hour, line): (usize, &str)| {
        let cells: Vec<_> = line.split(',').collect();
        let time = 1_704_067_200_000.0 + hour as f64 * 3_600_000.0;
        std::array::from_fn(|column| if column == 0 { time } else { cells[column].parse().unwrap() })
    };
    text.lines().skip(1).enumerate().map(row).collect()
}

fn count_color(pixels: &[u8], color: [u8; 3]) -> usize {
    pixels.chunks(3).filter(|pixel| *pixel == color).count()
}

fn highest(bars: &[[f64; 6]]) -> f64 {
    bars.iter().map(|bar| bar[2]).fold(0.0, f64::max)
}

#[test]
fn bars_are_read_and_an_unexpected_chart_is_refused() {
    let (chart, bars) = (TestChart::blank(), sample());
    chart.assert_refuses("quote_get", "chart_empty");
    chart.assert_refuses("chart_set_symbol bars.cvs", "file_unreadable");
    assert_eq!(chart.tool("chart_set_symbol bars.csv --syminfo tickerid=TEST:COIN")["bars"], BARS);
    assert_eq!(chart.tool("quote_get --expected-symbol coin --expected-tf 1h")["last"], bars[BARS - 1][4]);
    chart.assert_refuses("data_get_ohlcv --expected-symbol OTHER", "STALE_CHART_STATE");
    chart.assert_refuses("data_get_study_values --expected-tf 15", "STALE_CHART_STATE");
    assert_eq!(chart.tool("data_get_ohlcv --summary --count 50")["high"], highest(&bars[BARS - 50..BARS]));

    chart.assert_refuses("chart_set_timeframe 15", "run_request_invalid");
    assert_eq!(chart.tool("chart_get_state")["timeframe"], "60");
    chart.tool("chart_set_timeframe 1W");
    let (all, closed) =
        (chart.tool("data_get_ohlcv --count 2"), chart.tool("data_get_ohlcv --count 2 --closed-only"));
    assert_eq!((&all["last_bar_forming"], &closed["last_bar_forming"]), (&json!(true), &json!(false)));
    assert_eq!((&closed["bars"][1], &closed["bar_count"]), (&all["bars"][0], &json!(2)));
}

#[test]
fn plots_and_drawings_of_a_script_are_read() {
    let (chart, bars) = (TestChart::open(), sample());
    let added = chart.tool("chart_manage_indicator add --indicator levels.pine");
    assert_eq!(added["values"]["Top"], highest(&bars[BARS - 20..BARS]));
    assert_eq!(added["values"].get("Hidden"), None);
    let top = highest(&bars[BARS - 200..BARS]);
    assert_eq!(chart.tool("indicator_set_inputs st1 --inputs Length=200")["values"]["Top"], top);
    chart.assert_refuses("indicator_set_inputs st1 --inputs Length=0", "setting_rejected");
    chart.assert_refuses("indicator_set_inputs st1 --inputs Length=5 --inputs length=6", "setting_rejected");
    assert_eq!(chart.command(4, "chart indicator_set_inputs st1 --inputs Length=13")["line"], 11);

    let read =
        |kind: &str| chart.tool(&format!("data_get_pine_{kind} --study-filter lev"))["studies"][0].take();
    let lines = read("lines");
    assert_eq!((&lines["horizontal_levels"], &lines["other_lines"]), (&json!([top]), &json!(1)));
    assert_eq!(
        read("labels")["labels"],
        json!([{"text": "Resistance", "price": top, "time": "2024-01-25T23:00:00Z"}])
    );
    assert_eq!(read("boxes")["zones"][0]["high"], top);
    assert_eq!(read("tables")["tables"], json!([{"rows": [["Bars", "600"], ["", "alone"]]}]));
    assert_eq!(chart.tool("pine_get_console")["entries"][0]["message"], "done");

    chart.tool("indicator_set_inputs st1 --inputs length=20");
    assert!(count_color(&chart.picture(), [0xFF, 0, 0xFF]) > 300, "the plot `Bottom` is drawn");

    assert_eq!(added.get("warnings"), None);
    chart.tool("chart_set_symbol bars.csv --timeframe 2h --to 2024-01-25T01:00");
    let forming = chart.tool("chart_manage_indicator add --indicator levels.pine");
    assert!(forming["warnings"].to_string().contains("still forming"), "{forming}");
    chart.assert_refuses("chart_manage_indicator remove --indicator Levels", "run_request_invalid");
    chart.tool("chart_manage_indicator remove --entity-id st1");
    assert_eq!(chart.tool("chart_manage_indicator remove --indicator Levels")["removed"], "st2");
    chart.assert_refuses("data_get_study_values --study-filter st1", "study_unknown");
}

#[test]
fn every_built_in_indicator_is_valid_pine() {
    for script in fs::read_dir(Path::new(ROOT).join("crates/chart/src/local/builtin")).unwrap() {
        let (_, stderr) = exits(0, pineforge(&["check"]).arg(script.unwrap().path()));
        assert!(!stderr.contains("warning:"), "{stderr}");
    }
}

#[test]
fn a_strategy_has_the_results_of_a_backtest() {
    let chart = TestChart::open();
    chart
        .tool("chart_manage_indicator add --indicator sma_cross.pine --inputs Fast=5 --overrides slippage=3");
    let run = "run sma_cross.pine bars.csv --json --input Fast=5 --set slippage=3";
    let report = chart.command(0, run);
    let near =
        |ours: &Value, theirs: &Value| (ours.as_f64().unwrap() - theirs.as_f64().unwrap()).abs() < 1e-6;
    let profit = |report: &Value| report["metrics"]["tradingview"]["all"]["net_profit"].clone();
    assert!(near(&chart.tool("data_get_strategy_results")["metrics"]["net_profit"], &profit(&report)));

    let (page, count) =
        (chart.tool("data_get_trades --max-trades 2 --offset 1"), report["trades"].as_array().unwrap().len());
    assert_eq!((&page["total_trades"], &page["trades"][1]["n"]), (&json!(count), &json!(count - 1)));
    assert!(near(&page["trades"][1]["profit"], &report["trades"][count - 2]["pnl"]));
    assert!(near(
        &chart.tool("data_get_equity --max-points 3")["points"][2][1],
        &report["equity_curve"][BARS - 1]["equity"]
    ));

    let batch = chart.tool("batch_run get_strategy_results --symbols bars.csv,none.csv --timeframes 1h,2h");
    assert_eq!((&batch["total"], &batch["failed"]), (&json!(4), &json!(2)));
    assert_eq!(batch["results"][2]["error"], "file_unreadable");
    let coarser = chart.command(0, &format!("{run} --timeframe 2h"));
    assert!(near(&batch["results"][1]["metrics"]["net_profit"], &profit(&coarser)));
    assert_eq!(chart.tool("chart_get_state")["timeframe"], "60");
}

#[test]
fn the_editor_reports_errors_and_replaces_its_own_study() {
    let chart = TestChart::open();
    let set = |text: &str| chart.tool(&format!("pine_set_source {}", shlex::try_quote(text).unwrap()));
    chart.assert_refuses("pine_smart_compile", "editor_empty");
    set("//@version=6\nindicator('Mine')\nplot(clse)");
    let compiled = chart.tool("pine_smart_compile");
    assert_eq!((&compiled["entity_id"], &compiled["problems"][0]["line"]), (&Value::Null, &json!(3)));

    let levels = fs::read_to_string(chart.path("levels.pine")).unwrap();
    set(&levels.replace("input.int(20", "input.int(13"));
    assert_eq!(chart.tool("pine_smart_compile")["entity_id"], "st1");
    assert_eq!(chart.tool("pine_get_errors")["problems"][0]["line"], 11);
    assert!(
        chart.tool("data_get_study_values")["studies"][0]["message"].as_str().unwrap().contains("unlucky")
    );
    let compiled = chart.tool(&format!("pine_smart_compile --source {}", shlex::try_quote(&levels).unwrap()));
    assert_eq!((&compiled["entity_id"], &compiled["has_errors"]), (&json!("st1"), &json!(false)));
    assert_eq!(chart.tool("pine_get_source")["source"], levels);
}

#[test]
fn a_session_brings_back_the_chart_and_refuses_a_later_version() {
    let chart = TestChart::open();
    chart.tool("replay_start");
    chart.assert_refuses("replay_trade buy --qty 1e300", "order_refused");
    chart.tool("replay_trade buy");
    chart.tool("replay_step");
    let status = chart.tool("replay_status");
    chart.tool("session_save --name monday --brief 'Wait for \"news\"'");
    chart.assert_refuses("session_save --name ../monday", "run_request_invalid");

    let restored = chart.tool("--session other.json session_get --restore");
    assert_eq!((&restored["name"], &restored["brief"]), (&json!("monday"), &json!("Wait for \"news\"")));
    assert_eq!(chart.tool("replay_status --session other.json"), status);

    let stored = fs::read_to_string(chart.path("other.json")).unwrap();
    fs::write(chart.path("other.json"), stored.replace("\"clock\": ", "\"clock\": 900000")).unwrap();
    assert!(
        chart.assert_refuses("replay_step --session other.json", "session_unreadable").contains("not a time")
    );
    fs::write(chart.path("other.json"), stored.replace("\"version\": 2", "\"version\": 3")).unwrap();
    assert!(
        chart.assert_refuses("quote_get --session other.json", "session_unreadable").contains("version 3")
    );
}

#[test]
fn the_last_bar_stays_forming_if_the_file_was_saved_during_it() {
    let (chart, opens) = (TestChart::open(), sample()[BARS - 1][0] as u64);
    let file = fs::File::options().write(true).open(chart.path("bars.csv")).unwrap();
    for (saved, is_forming) in [(opens + 60_000, true), (opens + 3_600_000, false), (1000, false)] {
        file.set_modified(UNIX_EPOCH + Duration::from_millis(saved)).unwrap();
        assert_eq!(chart.tool("quote_get")["forming"], is_forming);
        let market = chart.command(0, "market bars.csv --json")["market"].take();
        assert_eq!((&market["symbol"], market.get("formingBar").is_some()), (&json!("bars.csv"), is_forming));
    }
}

#[test]
fn a_brief_takes_its_symbols_from_the_rules_or_the_watchlist() {
    let chart = TestChart::open();
    chart.write("other.csv", &sample()[100..BARS]);
    chart.assert_refuses("morning_brief", "run_request_invalid");
    chart.tool("watchlist_add other.csv");
    assert_eq!(chart.tool("morning_brief")["symbols"][0]["symbol"], "other.csv");

    let rules = r#"{"Watchlist": ["bars.csv"], "defaultTimeframe": 240, "notes": "No news"}"#;
    fs::write(chart.path("rules.json"), rules).unwrap();
    let brief = chart.tool("morning_brief");
    assert_eq!(
        (&brief["symbols"][0]["market"]["timeframe"], &brief["rules"]),
        (&json!("240"), &json!({"notes": "No news"}))
    );
    fs::write(chart.path("broken.json"), "{\n\"watchlist\": [,]}").unwrap();
    assert!(
        chart.assert_refuses("morning_brief --rules-path broken.json", "file_unreadable").contains("line 2")
    );
}

#[test]
fn the_volume_on_a_higher_timeframe_is_that_of_a_chart_on_it() {
    let chart = TestChart::open();
    let higher = chart.tool("market_get_smart_volume --include-multi-timeframe")["multiTimeframe"][0].take();
    chart.tool("chart_set_timeframe 4h");
    let own = chart.tool("market_get_smart_volume");
    assert!(own["score"].is_number());
    assert_eq!(
        (&higher["timeframe"], &higher["metrics"], &higher["score"]),
        (&json!("240"), &own["metrics"], &own["score"])
    );
}

#[test]
fn the_tolerance_of_zones_has_one_name_and_one_unit() {
    let chart = TestChart::open();
    assert!(
        chart
            .assert_refuses("market_detect_zones --tolerance-pct 0.005", "run_request_invalid")
            .contains("fraction")
    );
    let zones = |options| chart.tool(&format!("market_detect_zones {options}"))["zones"].take();
    assert!(zones("--tolerance-percent 0.5") == zones("") && zones("--tolerance-percent 0.005") != zones(""));
}
