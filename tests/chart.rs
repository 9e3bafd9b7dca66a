//! Tests of `pineforge chart` on the local chart. Each test has its own folder, and so its own chart.

mod common;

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
    chart.tool("capture_screenshot --filename shot --width 500 --height 400");
    let mut reader = png::Decoder::new(std::io::Cursor::new(fs::read(chart.path("shot.png")).unwrap()))
        .read_info()
        .unwrap();
    let mut pixels = vec![0; 500 * 400 * 3];
    assert_eq!(reader.next_frame(&mut pixels).unwrap().buffer_size(), pixels.len());
    let count = |color: [u8; 3]| pixels.chunks(3).filter(|pixel| *pixel == color).count();
    assert!(count([0xFF, 0, 0xFF]) > 300, "the plot `Bottom` is drawn");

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
    set(&levels);
    let compiled = chart.tool("pine_smart_compile");
    assert_eq!((&compiled["entity_id"], &compiled["has_errors"]), (&json!("st1"), &json!(false)));
    assert_eq!(chart.tool("pine_get_source")["source"], levels);
}

#[test]
fn no_reply_in_a_replay_depends_on_a_later_bar() {
    const SHOWN: usize = 250;
    let replies_with = |later: &[[f64; 6]]| {
        let (chart, bars) = (TestChart::blank(), [&sample()[..SHOWN], later].concat());
        chart.write("bars.csv", &bars);
        chart.write("late.csv", &bars[SHOWN + 5..]);
        let days = bars
            .chunks(24)
            .map(|day| [day[0][0], day[0][1], highest(day), 1.0, day[day.len() - 1][4], day.len() as f64]);
        chart.write("days.csv", &days.collect::<Vec<_>>());
        let feeds = json!([{"symbol": "TEST:OTHER", "path": "days.csv"}, {"symbol": "TEST:LATE", "path": "late.csv"}]);
        chart.tool(&format!("chart_set_symbol bars.csv --feeds '{feeds}'"));
        chart.tool("replay_start --date 2024-01-11T07:30");
        let commands = [
            "chart_manage_indicator add --indicator peek.pine",
            "replay_trade buy --stop-loss 1 --take-profit 1000000",
            "replay_step --count 3",
            "chart_get_state",
            "data_get_ohlcv",
            "data_get_pine_labels",
            "data_get_trades --study-filter peek",
            "data_get_strategy_results --study-filter replay",
            "data_get_equity --study-filter peek",
            "pine_get_console",
            "quote_get --symbol days.csv",
            "batch_run get_ohlcv --symbols bars.csv,days.csv,late.csv --timeframes 1D,1W",
            "batch_run get_study_values --timeframes 1h,4h,1D",
            "morning_brief bars.csv,days.csv,late.csv",
            "market_compare_timeframes --symbol bars.csv",
            "chart_set_timeframe 4h",
            "market_get_context",
            "quote_get",
            "capture_screenshot --filename shot.png --width 400 --height 400",
        ];
        let replies = commands.map(|command| (command, chart.tool(command)));
        (replies, fs::read(chart.path("shot.png")).unwrap())
    };
    let bars = sample();
    let doubled = |bar: &[f64; 6]| std::array::from_fn(|at| bar[at] * if at == 0 { 1.0 } else { 2.0 });
    let (ours, picture) = replies_with(&bars[SHOWN..BARS]);
    let (theirs, other_picture) =
        replies_with(&bars[SHOWN..BARS - 100].iter().map(doubled).collect::<Vec<_>>());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert!(picture == other_picture);

    let (_, forming) = ours.iter().find(|(command, _)| *command == "quote_get").unwrap();
    assert_eq!((&forming["forming"], forming["last"].as_f64()), (&json!(true), Some(bars[SHOWN - 1][4])));
    assert_eq!(forming["high"], highest(&bars[SHOWN - 2..SHOWN]));
}

#[test]
fn a_replay_trades_as_a_strategy_with_the_same_orders_does() {
    let (chart, price) = (TestChart::open(), sample()[99][4]);
    let (loss, profit, limit) = ((price * 0.99).round(), (price * 1.01).round(), (price * 1.003).round());
    let script = format!(
        "//@version=6\nstrategy('Same', initial_capital = 100000, margin_long = 0, margin_short = 0, slippage = 2, \
         commission_value = 0.1, close_entries_rule = 'ANY')\n\
         if bar_index == 99\n    strategy.order('A', strategy.long, 2)\n    \
         strategy.exit('X', 'A', stop = {loss}, limit = {profit})\n    \
         strategy.order('B', strategy.short, 0.5, limit = {limit})\n\
         if bar_index == 199\n    strategy.order('C', strategy.short, 3)\n\
         if bar_index == 209\n    strategy.close_all()\n"
    );
    fs::write(chart.path("same.pine"), script).unwrap();
    let report = chart.command(0, "run same.pine bars.csv --json --to 2024-01-09T19:00");

    chart
        .tool("replay_start --date 2024-01-05T04:00 --overrides slippage=2 --overrides commission_value=0.1");
    let placed = chart.tool(&format!("replay_trade buy --qty 2 --stop-loss {loss} --take-profit {profit}"));
    assert_eq!((&placed["position"], placed["orders"][0]["stop_loss"].as_f64()), (&json!(0), Some(loss)));
    chart.tool(&format!("replay_trade sell --qty 0.5 --limit {limit}"));
    assert_eq!(chart.tool("replay_step")["fills"][0]["signal"], "Buy 1");
    for line in [
        "replay_step --count 99",
        "replay_trade sell --qty 3",
        "replay_step --count 10",
        "replay_trade close",
    ] {
        chart.tool(line);
    }
    assert_eq!(chart.tool("replay_step")["position"], 0);

    let (ours, theirs) = (chart.tool("replay_stop")["trades"].take(), report["trades"].as_array().unwrap());
    assert!(theirs.len() >= 2 && ours.as_array().unwrap().len() == theirs.len(), "{ours}");
    for (ours, theirs) in ours.as_array().unwrap().iter().zip(theirs) {
        assert_eq!(ours["exit"]["price"].as_f64(), theirs["exit_price"].as_f64());
        assert!((ours["profit"].as_f64().unwrap() - theirs["pnl"].as_f64().unwrap()).abs() < 1e-6, "{ours}");
    }
    assert_eq!(chart.tool("chart_get_state")["bars"], BARS);
}

#[test]
fn a_replay_says_why_it_refuses() {
    let chart = TestChart::open();
    for line in
        ["replay_step", "replay_stop", "replay_start --date 2023-01-01", "replay_start --date 2025-01-01"]
    {
        chart.assert_refuses(line, "replay_refused");
    }
    chart.tool("session_save");
    chart.tool("replay_start --overrides margin_long=100 --overrides process_orders_on_close=true");
    for line in ["replay_start", "chart_set_symbol bars.csv", "session_get", "replay_trade close"] {
        chart.assert_refuses(line, "replay_refused");
    }
    assert!(chart.assert_refuses("replay_trade buy --qty 1000", "order_refused").contains("margin"));
    assert!(
        chart
            .assert_refuses("replay_trade sell --stop-loss 1", "run_request_invalid")
            .contains("above the entry")
    );
    assert_eq!(chart.tool("replay_trade buy")["position"], 1);
    chart.tool("session_save");
    chart.tool("session_get");
    chart.assert_refuses("session_get --restore", "replay_refused");
    chart.tool("replay_trade buy --limit 1");
    assert_eq!(chart.tool("replay_trade cancel").get("orders"), None);
    let end = chart.tool("replay_step --count 500");
    assert_eq!((&end["stepped"], &end["at_end"]), (&json!(100), &json!(true)));

    fs::remove_file(chart.path("bars.csv")).unwrap();
    assert_eq!(chart.tool("replay_stop")["active"], false);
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
    fs::write(chart.path("other.json"), stored.replace("\"version\": 1", "\"version\": 2")).unwrap();
    assert!(
        chart.assert_refuses("quote_get --session other.json", "session_unreadable").contains("version 2")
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
fn a_replay_withholds_a_session_whose_last_bar_reached_past_it() {
    let chart = TestChart::open();
    for line in ["chart_set_timeframe 1W", "session_save", "chart_set_timeframe 1h"] {
        chart.tool(line);
    }
    assert_eq!(chart.tool("replay_start --date 2024-01-23T05:00")["forming"], false);
    chart.assert_refuses("session_get", "replay_refused");
    chart.tool("chart_set_timeframe 1W");
    assert_eq!(chart.tool("replay_status")["forming"], true);
    chart.tool("session_save");
    chart.tool("session_get");
}

#[test]
fn a_stop_loss_covers_the_open_quantity_or_is_refused() {
    let chart = TestChart::open();
    chart.tool("replay_start --overrides process_orders_on_close=true");
    chart.tool("replay_trade buy --qty 3 --stop-loss 1");
    assert!(
        chart
            .assert_refuses("replay_trade sell --stop-loss 9000", "run_request_invalid")
            .contains("no trade")
    );
    assert_eq!(chart.tool("replay_trade sell")["orders"][0]["qty"], 2);
    let orders = chart.tool("replay_trade sell --qty 3 --stop-loss 9000")["orders"].take();
    assert_eq!(orders, json!([{"id": "Exit 3", "action": "buy", "qty": 1, "stop": 9000}]));
}
