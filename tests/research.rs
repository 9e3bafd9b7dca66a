//! `optimize`, `walk-forward`, `lookahead` and `sweep --overfitting`, on synthetic bars.

mod common;

use std::fs;
use std::io::{BufRead, BufReader, Write as _};
use std::process::Stdio;

use common::folder::{Folder, HOUR, START, closes};
use common::{SAMPLE_BARS, exits, list, number, pineforge, report};
use serde_json::{Value, json};

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";
const GRID: [&str; 4] = ["--input", "Fast=2..40:2", "--input", "Slow=10..200:10"];

/// A strategy that trades towards a symbol's daily close, which it requests in one of three ways.
const DAILY: &str = r#"//@version=6
strategy("Daily", margin_long = 0, margin_short = 0)
way = input.string("lookahead_off", "Way", options = ["lookahead_on", "previous", "lookahead_off"])
other = input.string("", "Symbol")
margin = input.float(0, "Margin", minval = 0, maxval = 2)
symbol = other == "" ? syminfo.tickerid : other
[final, previous] = request.security(symbol, "D", [close, close[1]], lookahead = barmerge.lookahead_on)
closed = request.security(symbol, "D", close)
level = way == "lookahead_on" ? final : way == "previous" ? previous : closed
if level > close + margin
    strategy.entry("Long", strategy.long)
if level < close - margin
    strategy.entry("Short", strategy.short)
if barstate.islast
    strategy.close_all(immediately = true)
"#;

#[track_caller]
fn on_grid(command: &str, bars: &str, options: &[&str]) -> Value {
    report(0, &[&[command, SMA_CROSS, bars], &GRID[..]].concat(), options)
}

#[test]
fn a_search_is_the_same_on_any_threads_and_its_best_can_be_rerun() {
    let options = ["--trials", "60", "--seed", "7", "--where", "Fast < Slow", "--where", "num_trades >= 20"];
    let search =
        |threads| on_grid("optimize", SAMPLE_BARS, &[&options[..], &["--threads", threads]].concat());
    let result = search("1");
    assert_eq!(result, search("3"));
    assert_eq!(list(&result["history"]).len(), 60);
    assert!(
        list(&result["history"])
            .iter()
            .all(|entry| number(&entry["values"][0]) < number(&entry["values"][1]))
    );
    assert!(list(&result["top"]).iter().all(|entry| number(&entry["num_trades"]) >= 20.0));

    let options: Vec<_> = list(&result["best"]["options"]).iter().filter_map(Value::as_str).collect();
    let run = report(0, &["run", SMA_CROSS, SAMPLE_BARS], &options);
    assert_eq!(number(&run["metrics"]["tradingview"]["all"]["net_profit"]), result["best"]["net_profit"]);
    let rebuilt = number(&result["overfitting"]["monte_carlo"]["return_pct"]["actual"]);
    assert!((rebuilt - number(&run["account"]["return_pct"])).abs() < 1e-9);
}

#[test]
fn a_search_resumes_from_a_truncated_journal_and_refuses_that_of_another_search() {
    let folder = Folder::new();
    let journal = folder.path("trials.jsonl");
    let first = on_grid("optimize", SAMPLE_BARS, &["--trials", "30", "--journal", &journal]);
    let stored = fs::read_to_string(&journal).unwrap();
    folder.write("trials.jsonl", &stored[..stored.len() - 9]);
    let mut resumed =
        on_grid("optimize", SAMPLE_BARS, &["--trials", "50", "--journal", &journal, "--resume"]);
    assert_eq!(
        (number(&resumed["resumed"]), &list(&resumed["history"])[..30]),
        (29.0, list(&first["history"]))
    );
    resumed["resumed"] = json!(0);
    assert_eq!(resumed, on_grid("optimize", SAMPLE_BARS, &["--trials", "50"]));

    let stored = fs::read_to_string(&journal).unwrap();
    assert_eq!(stored.lines().count(), 51);
    // Reverse the trials and drop half, as if a release that searched in another order had written them.
    let (header, trials) = stored.split_once('\n').unwrap();
    let some: Vec<_> = trials.lines().rev().step_by(2).collect();
    let other = folder.write("other.jsonl", &format!("{header}\n{}\n", some.join("\n")));
    let mixed = on_grid("optimize", SAMPLE_BARS, &["--trials", "50", "--journal", &other, "--resume"]);
    assert_eq!((number(&mixed["resumed"]), &mixed["history"]), (25.0, &resumed["history"]));

    let truncated = folder.write("torn.jsonl", &header[..60]);
    let afresh = on_grid("optimize", SAMPLE_BARS, &["--trials", "30", "--journal", &truncated, "--resume"]);
    assert_eq!(afresh["history"], first["history"]);

    let newer = folder.write("newer.jsonl", &stored.replacen("\"version\":2", "\"version\":3", 1));
    for (options, cause) in [
        (&[&*journal][..], "exists already"),
        (&[&journal, "--resume", "--seed", "1"], "the seed has changed"),
        (&[&journal, "--resume", "--to", "2024-05-01"], "the bars or the instrument have changed"),
        (&[&newer, "--resume"], "version 3"),
    ] {
        let mut command = pineforge(&["optimize", SMA_CROSS, SAMPLE_BARS]);
        let (_, error) = exits(2, command.args(GRID).arg("--journal").args(options));
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(fs::read_to_string(&journal).unwrap(), stored);
}

#[test]
fn ranges_come_from_the_script_unless_they_are_given() {
    let folder = Folder::new();
    let (script, bars) =
        (folder.write("daily.pine", DAILY), folder.bars("bars.csv", &closes(1, 100, 0.0), 1));
    let ranges = |options: &[&str]| {
        let result = report(0, &["optimize", &script, &bars, "--trials", "5"], options);
        let range = |entry: &Value| json!([entry["name"], entry["first"], entry["last"], entry["count"]]);
        list(&result["parameters"]).iter().map(range).collect::<Value>()
    };
    assert_eq!(ranges(&[]), json!([["Way", "lookahead_on", "lookahead_off", 3], ["Margin", 0, 2, 21]]));
    assert_eq!(ranges(&["--input", "Way=previous"]), json!([["Margin", 0, 2, 21]]));
    assert_eq!(ranges(&["--input", "Margin=1..2", "--only-given"]), json!([["Margin", 1, 2, 2]]));
    let (_, error) = exits(2, &mut pineforge(&["optimize", SMA_CROSS, &bars]));
    assert!(error.contains("--input \"Fast=5..50\""), "{error}");
}

#[test]
fn the_best_of_a_sweep_is_overfitted_on_a_random_walk_but_not_on_a_planted_trend() {
    let folder = Folder::new();
    for seed in 1..=3 {
        let judge = |trend| {
            let bars = folder.bars("bars.csv", &closes(seed, 6000, trend), 1);
            on_grid("sweep", &bars, &["--overfitting"])["overfitting"].take()
        };
        let (luck, edge) = (judge(0.0), judge(0.0012));
        assert_eq!(luck["verdict"], "overfitted", "{luck}");
        assert_eq!(edge["verdict"], "passed", "{edge}");
        assert_eq!(edge["neighbours"]["profitable_share"], 1.0);
        assert!(number(&edge["monte_carlo"]["return_pct"]["p5"]) > 0.0);
    }
}

#[test]
fn the_best_of_many_random_symbols_is_overfitted_however_alike_the_combinations() {
    let folder = Folder::new();
    let file = |seed| folder.bars(&format!("{seed}.csv"), &closes(seed, 1024, 0.0), 1);
    let files: Vec<_> = (1..=30).map(file).collect();
    let command: Vec<_> = ["sweep", SMA_CROSS].into_iter().chain(files.iter().map(String::as_str)).collect();
    let options = ["--input=Fast=5", "--input=Slow=20", "--set=commission_value=0,0.001", "--overfitting"];
    let result = report(0, &command, &options)["overfitting"].take();
    assert_eq!(result["verdict"], "overfitted", "{result}");
    // The best of 60 trials is 2.35 standard errors above zero. Over 1,024 hours, the standard error of a yearly
    // Sharpe ratio is 2.93.
    assert!((number(&result["deflated_sharpe"]["sharpe_by_luck"]) - 6.87).abs() < 0.05, "{result}");
}

#[test]
fn later_bars_never_change_a_windows_choice_even_for_a_script_that_peeks() {
    let folder = Folder::new();
    let script = folder.write("daily.pine", DAILY);
    let windows = |closes: &[f64]| {
        let (bars, days) = (folder.bars("bars.csv", closes, 1), folder.bars("days.csv", closes, 24));
        let options = ["--train", "300", "--test", "100", "--trials", "20", "--input", "Symbol=X:DAYS"];
        report(0, &["walk-forward", &script, &bars, "--feed", &format!("X:DAYS={days}")], &options)["windows"]
            .take()
    };
    let mut prices = closes(4, 600, 0.0);
    let before = windows(&prices);
    // The second window's values are chosen on the bars before bar 400, which is in the middle of a day.
    prices[400..].iter_mut().for_each(|price| *price = 300.0 - *price);
    let after = windows(&prices);
    assert_eq!(before[0]["choice"]["inputs"]["Way"], "lookahead_on");
    assert_eq!(before[0], after[0]);
    assert_eq!(
        (&before[1]["choice"], &before[1]["in_sample"]),
        (&after[1]["choice"], &after[1]["in_sample"])
    );
    assert_ne!(before[1]["out_of_sample"], after[1]["out_of_sample"]);
}

#[test]
fn each_window_is_warmed_up_and_passes_its_equity_to_the_next() {
    let result = on_grid("walk-forward", SAMPLE_BARS, &["--train", "3mo", "--test", "1mo", "--trials", "30"]);
    let (equity, window) = (list(&result["equity"]), &result["windows"][1]);
    let days = |count: usize| count * 24;
    assert_eq!((list(&result["windows"]).len(), equity.len()), (3, days(30 + 31 + 30)));
    assert_eq!(window["in_sample"]["first_time"], START + days(31) as i64 * HOUR);

    let window = &result["windows"][0];
    let input = |name| format!("{name}={}", window["choice"]["inputs"][name]);
    let run = ["run", SMA_CROSS, SAMPLE_BARS, "--trade-from", "2024-04-01", "--to", "2024-05-01"];
    let run = report(0, &run, &["--input", &input("Fast"), "--input", &input("Slow")]);
    assert!(number(&window["out_of_sample"]["num_trades"]) > 0.0);
    assert_eq!(run["account"]["final_equity"], equity[days(30) - 1]["equity"]);
    let growth = |window: &Value| 1.0 + number(&window["out_of_sample"]["return_pct"]) / 100.0;
    let growth: f64 = list(&result["windows"]).iter().map(growth).product();
    assert!((growth * 10_000.0 - number(&result["account"]["final_equity"])).abs() < 1e-6);
    assert_eq!(list(&result["stability"][0]["values"])[0], window["choice"]["inputs"]["Fast"]);
}

#[test]
fn the_lookahead_test_fails_lookahead_on_and_passes_the_safe_requests() {
    let (folder, prices) = (Folder::new(), closes(6, 300, 0.0));
    let (script, bars) = (folder.write("daily.pine", DAILY), folder.bars("bars.csv", &prices, 1));
    let feed = format!("X:DAYS={}", folder.bars("days.csv", &prices, 24));
    for symbol in ["Symbol=", "Symbol=X:DAYS"] {
        let command = ["lookahead", &script, &bars, "--feed", &feed, "--input", symbol, "--input"];
        let change = &report(1, &command, &["Way=lookahead_on"])["first_change"];
        assert_eq!((&change["kind"], &change["time"]), (&json!("order"), &json!(START)), "{change}");
        for honest in ["Way=previous", "Way=lookahead_off"] {
            let result = report(0, &command, &[honest, "--cuts", "60"]);
            assert_eq!((&result["passed"], &result["cuts"]), (&json!(true), &json!(60)));
        }
    }
}

#[test]
fn the_terminal_explains_each_figure() {
    let print =
        |command| exits(0, pineforge(&[command, SMA_CROSS, SAMPLE_BARS, "--trials", "20"]).args(GRID)).0;
    let (search, walk) = (print("optimize"), print("walk-forward"));
    for figure in
        ["Deflated Sharpe ratio", "Probability of backtest overfitting", "Neighbours", "Monte Carlo"]
    {
        assert!(search.contains(figure), "{search}");
    }
    assert!(walk.contains("5 rolling windows") && walk.contains("Stability"), "{walk}");
    let (text, _) = exits(0, &mut pineforge(&["lookahead", SMA_CROSS, SAMPLE_BARS, "--cuts", "8"]));
    assert!(text.contains("no look-ahead found"), "{text}");
}

#[test]
fn the_mcp_tools_give_what_the_commands_give() {
    let mut server = pineforge(&["mcp", "--build-wait-ms", "600000"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut requests, mut replies) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))
        .unwrap();
    replies.next();
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
    let mut call = |tool: &str, mut arguments: Value| {
        (arguments["source_path"], arguments["ohlcv_csv_path"]) = (json!(SMA_CROSS), json!(SAMPLE_BARS));
        arguments["to"] = json!("2024-01-12");
        let params = json!({"name": tool, "arguments": arguments});
        writeln!(
            requests,
            "{}",
            json!({"jsonrpc": "2.0", "id": tool, "method": "tools/call", "params": params})
        )
        .unwrap();
        let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
        serde_json::from_str::<Value>(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
    };
    let search = json!({"inputs": {"Fast": "2..40:2", "Slow": "10..200:10"}, "trials": 9, "seed": 3});
    let options = ["--to", "2024-01-12", "--trials", "9", "--seed", "3"];
    let mut result = on_grid("optimize", SAMPLE_BARS, &options);
    // Only a search from the command line has a `command`, so remove it before comparing.
    assert!(result["command"].take().is_string());
    assert_eq!(call("optimize_pine", search.clone()), result);
    assert_eq!(call("walk_forward_pine", search), on_grid("walk-forward", SAMPLE_BARS, &options));
    assert_eq!(call("check_pine_lookahead", json!({"cuts": 4}))["cuts"], 4);
    drop(requests);
    assert!(server.wait().unwrap().success());
}
