//! Tests `pineforge screen`.

mod common;

use std::fs;

use common::folder::{Folder, closes};
use common::{exits, list, pineforge, report};
use serde_json::{Value, json};

const INDICATOR: &str = r#"//@version=6
indicator("Momentum")
if close == 13
    runtime.error("unlucky")
momentum = close - close[2]
plot(momentum, "Two-day change")
plot(ta.sma(close, 4), "=Mean")
alertcondition(momentum > 0, "Rising", "up to {{close}}")
if momentum < 0
    alert("down by " + str.tostring(-momentum))
"#;

/// Writes the indicator and a folder of symbols, and returns the command that screens them.
fn command(folder: &Folder) -> [String; 3] {
    fs::create_dir(folder.path("bars")).unwrap();
    folder.days("bars/UP.csv", &[10.0, 9.0, 8.0, 11.0, 12.0]);
    folder.days("bars/DOWN.csv", &[20.0, 21.0, 22.0, 19.0, 18.0]);
    folder.days("bars/OLD.csv", &[5.0, 6.0, 7.0]);
    folder.days("bars/FAILS.csv", &[12.0, 13.0, 14.0, 15.0, 16.0]);
    folder.write("bars/BAD.csv", "time,open,high,low,close\n2024-01-01,1,2,1,x\n");
    ["screen".into(), folder.write("script.pine", INDICATOR), folder.path("bars")]
}

fn column(rows: &Value, key: &str) -> Value {
    list(rows).iter().map(|row| row[key].clone()).collect()
}

#[test]
fn gives_the_last_bar_of_each_symbol_and_goes_on_past_failures() {
    let folder = Folder::new();
    let command = command(&folder);
    let command = command.each_ref().map(String::as_str);
    let result = report(0, &command, &["--threads", "1"]);
    assert_eq!(result, report(0, &command, &["--threads", "3"]));
    let rows = &result["rows"];
    assert_eq!(column(rows, "symbol"), json!(["DOWN", "OLD", "UP"]));
    assert_eq!(column(rows, "stale"), json!([false, true, false]));
    assert_eq!(rows[0]["plots"], json!({"Two-day change": -4.0, "=Mean": 20.0}));
    assert_eq!(rows[1]["plots"], json!({"Two-day change": 2.0, "=Mean": null}));
    assert_eq!(rows[0]["alerts"], json!([{"condition": null, "message": "down by 4"}]));
    assert_eq!(rows[2]["alerts"], json!([{"condition": "Rising", "message": "up to 12"}]));
    assert_eq!(column(&result["failures"], "symbol"), json!(["BAD", "FAILS"]));
    assert!(result["failures"][0]["message"].to_string().contains("BAD.csv: row 2"));
    assert_eq!(result["failures"][1]["code"], "strategy_runtime_error");

    let (text, _) = exits(0, &mut pineforge(&command));
    assert!(text.starts_with("3 symbols screened: 3 with alerts, 1 stale."), "{text}");
    assert!(text.contains("2024-01-03 00:00 (stale)") && text.contains("unlucky"), "{text}");
    let (_, stderr) = exits(2, &mut pineforge(&[command[0], command[1], &folder.path("bars/BAD.csv")]));
    assert!(stderr.contains("BAD: cannot load"), "{stderr}");
}

#[test]
fn filters_and_ranks_with_formulas() {
    let folder = Folder::new();
    let command = command(&folder);
    let command = command.each_ref().map(String::as_str);
    for (options, symbols) in [
        (&["--rank", "Two-day change"][..], json!(["UP", "OLD", "DOWN"])),
        (&["--rank", "=Mean:asc"], json!(["UP", "DOWN", "OLD"])),
        (&["--rank", "plot.Two-day change / close", "--top", "1"], json!(["UP"])),
        (&["--where", "Rising and stale == false"], json!(["UP"])),
        (&["--where", "alerts > 0", "--where", "change_pct < 0 or close == 7"], json!(["DOWN", "OLD"])),
    ] {
        assert_eq!(column(&report(0, &command, options)["rows"], "symbol"), symbols, "{options:?}");
    }
    for (condition, cause) in [("clsoe > 1", "did you mean `close`"), ("net_profit > 0", "is an indicator")] {
        let (_, stderr) = exits(2, pineforge(&command).args(["--where", condition]));
        assert!(stderr.contains(cause) && stderr.contains("Two-day change"), "{stderr}");
    }
}

#[test]
fn writes_matches_and_failures_as_csv_but_never_over_its_bars() {
    let folder = Folder::new();
    let command = command(&folder);
    let command = command.each_ref().map(String::as_str);
    exits(0, pineforge(&command).args(["--where", "close > 15", "--out", &folder.path("out.csv")]));
    let text = folder.read("out.csv");
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].contains(",change_pct,Two-day change,'=Mean,position,"), "{text}");
    assert!(
        lines[1].starts_with("DOWN,2024-01-05 00:00,false,19,19,18,18,")
            && lines[1].ends_with(",-4,20,,,,down by 4,,")
    );
    assert!(lines.len() == 4 && lines[2].starts_with("BAD,,,"), "{text}");
    exits(2, pineforge(&command).args(["--out", &folder.path("bars/UP.csv")]));
}

#[test]
fn a_market_that_was_shut_is_not_stale() {
    let folder = Folder::new();
    let mut text = "date,symbol,open,high,low,close\n".to_owned();
    for (symbol, last_day) in [("BTC-USD", 7), ("VOD.L", 5), ("7203.T", 4)] {
        text.extend((2..=last_day).map(|day| format!("2024-01-0{day},{symbol},2,3,1,2\n")));
    }
    let rows = &report(
        0,
        &["screen", &folder.write("script.pine", INDICATOR), &folder.write("all.csv", &text)],
        &[],
    )["rows"];
    assert_eq!(
        json!([column(rows, "symbol"), column(rows, "stale")]),
        json!([["7203.T", "BTC-USD", "VOD.L"], [true, false, false]])
    );
}

#[test]
fn a_strategy_has_the_position_and_the_orders_of_its_own_run() {
    let folder = Folder::new();
    let script = folder.write(
        "script.pine",
        "//@version=6\nstrategy(\"Dip\")\nif close > ta.sma(close, 5)\n    strategy.entry(\"L\", strategy.long, 2)\n\
         strategy.exit(\"X\", \"L\", stop = math.floor(close * 0.9))\n",
    );
    let files = [1, 2].map(|seed| folder.bars(&format!("{seed}.csv"), &closes(seed, 140, 0.002), 1));
    let result = report(
        0,
        &["screen", &script, &files[0], &files[1]],
        &["--where", "position == 2 and orders > 0", "--rank", "account.profit"],
    );
    assert_eq!(result["matched"], 2);
    for row in list(&result["rows"]) {
        let run = report(
            0,
            &["run", &script, &folder.path(&format!("{}.csv", row["symbol"].as_str().unwrap()))],
            &[],
        );
        for (ours, theirs) in
            [("waiting_orders", "waiting_orders"), ("open_profit", "open_profit"), ("rank_value", "profit")]
        {
            assert!(!row[ours].is_null() && row[ours] == run["account"][theirs], "{ours}: {row}");
        }
    }
}
