//! End-to-end tests of `run`, `check`, `inspect`, `transpile` and `build`.

mod common;

use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{SAMPLE_BARS, exits, hide_rust, pineforge};
use serde_json::{Value, json};
use tempfile::TempDir;

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";

/// A script that fails on bar 5, in the way that its input selects.
const FAILING_SCRIPT: &str = r#"//@version=6
indicator("Trouble")
mode = input.string("error", "Mode", options = ["error", "loop", "memory"])
var rows = array.new<float>()
count = 0
if bar_index == 5
    if mode == "error"
        count := int(rows.get(3))
    while mode == "loop"
        count += 1
    while mode == "memory"
        rows := array.new<float>(90000, count)
        count += rows.size()
plot(count)
"#;

fn json_of(arguments: &[&str]) -> Value {
    serde_json::from_str(&exits(0, pineforge(arguments).arg("--json")).0).unwrap()
}

fn sma_cross(options: &[&str]) -> Value {
    json_of(&[&["run", SMA_CROSS, SAMPLE_BARS], options].concat())
}

fn path_in(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

fn save_script(text: &str) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = path_in(&folder, "script.pine");
    fs::write(&path, text).unwrap();
    (folder, path)
}

fn rows(path: &str) -> Vec<csv::StringRecord> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(path).unwrap();
    reader.into_records().map(Result::unwrap).collect()
}

/// The time, open and close of each sample bar.
fn sample_bars() -> Vec<(i64, f64, f64)> {
    let rows = rows(&format!("{}/{SAMPLE_BARS}", env!("CARGO_MANIFEST_DIR")));
    rows[1..]
        .iter()
        .map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap(), row[4].parse().unwrap()))
        .collect()
}

fn mean_close(bars: &[(i64, f64, f64)], last: usize, length: usize) -> f64 {
    bars[last + 1 - length..=last].iter().map(|bar| bar.2).sum::<f64>() / length as f64
}

#[test]
fn the_sma_cross_enters_at_the_open_after_each_cross() {
    let bars = sample_bars();
    let is_above = |index| mean_close(&bars, index, 10) > mean_close(&bars, index, 50);
    let crosses = (50..bars.len() - 1).filter(|&index| is_above(index) != is_above(index - 1));
    let expected: Vec<_> = crosses
        .map(|index| {
            json!([if is_above(index) { "long" } else { "short" }, bars[index + 1].0, bars[index + 1].1])
        })
        .collect();

    let report = sma_cross(&["--input", "Fast=10", "--set", "default_qty_value=10"]);
    let trades = report["trades"].as_array().unwrap();
    let entries: Vec<_> =
        trades.iter().map(|t| json!([t["side"], t["entry_time"], t["entry_price"]])).collect();
    assert_eq!(entries, expected);
    assert_eq!(report["summary"]["total_trades"], trades.len());
    assert_eq!(report["equity_curve"].as_array().unwrap().len(), bars.len());
    assert_eq!(report["applied_inputs"], json!({"Fast": "10"}));
    assert_eq!(report["settings"]["default_qty_value"], 10.0);
}

#[test]
fn every_example_runs_and_has_something_to_show() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/examples")).unwrap() {
        let path = entry.unwrap().path();
        let (summary, _) = exits(0, &mut pineforge(&["run", path.to_str().unwrap(), SAMPLE_BARS]));
        assert!(summary.contains("4,368 bars of 1 hour"), "{summary}");
        assert!(summary.contains("Profit factor") || summary.contains("On the last bar"), "{summary}");
    }
}

#[test]
fn outputs_and_repeats_change_no_result() {
    let (plain, full) = (sma_cross(&[]), sma_cross(&["--all-outputs", "--repeat", "3"]));
    for field in ["trades", "metrics", "fingerprint"] {
        assert_eq!(plain[field], full[field], "{field}");
    }
    assert_eq!((&plain["plots"], &full["plots"][1]["title"]), (&Value::Null, &json!("Slow")));
    assert_eq!(full["diagnostics"]["timing"]["samples_ns"].as_array().unwrap().len(), 3);
}

#[test]
fn the_fingerprint_changes_with_inputs_settings_and_bars() {
    let plain = &sma_cross(&[])["fingerprint"];
    let token = BASE64_STANDARD.decode(plain["token"].as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&token).unwrap()["inputs"]["Slow"]["value"], 50);
    for change in
        [["--input", "Slow=60"], ["--set", "slippage=1"], ["--to", "2024-06-01"], ["--timeframe", "240"]]
    {
        assert_ne!(sma_cross(&change)["fingerprint"]["digest"], plain["digest"], "{change:?}");
    }
}

#[test]
fn trading_can_start_late_or_on_the_last_bars() {
    let first_entry = |options: &[&str]| sma_cross(options)["trades"][0]["entry_time"].as_i64().unwrap();
    let (march, bars) = (1_709_251_200_000, sample_bars());
    assert!(first_entry(&[]) < march && first_entry(&["--trade-from", "2024-03-01"]) >= march);
    assert!(first_entry(&["--set", "calc_bars_count=1000"]) > bars[bars.len() - 950].0);
}

#[test]
fn trades_and_plots_are_written_as_csv() {
    let folder = tempfile::tempdir().unwrap();
    let (trades, plots) = (path_in(&folder, "trades.csv"), path_in(&folder, "new/plots.csv"));
    let report = sma_cross(&["--trades", &trades, "--plots", &plots]);

    let trades = rows(&trades);
    assert_eq!(trades.len(), 1 + 2 * report["trades"].as_array().unwrap().len());
    assert_eq!(
        (&trades[0][4], &trades[0][7], &trades[trades.len() - 2][3]),
        ("Price USD", "Net P&L USD", "Open")
    );
    assert!(
        (trades[1][7].parse::<f64>().unwrap() - report["trades"][0]["pnl"].as_f64().unwrap()).abs() < 1e-7
    );

    let (plots, bars) = (rows(&plots), sample_bars());
    assert_eq!(
        (plots[0].iter().collect::<Vec<_>>(), plots.len()),
        (vec!["time", "Fast", "Slow"], bars.len() + 1)
    );
    assert_eq!(&plots[19][1], "");
    assert!((plots[20][1].parse::<f64>().unwrap() - mean_close(&bars, 19, 20)).abs() < 1e-9);
}

#[test]
fn bad_arguments_say_what_to_do() {
    for (options, expected) in [
        (["--input", "Fsat=3"], "did you mean `Fast`?"),
        (["--input", "Fast=0"], "at least 1"),
        (["--input", "Fast"], "Fast=VALUE"),
        (["--set", "slipage=1"], "did you mean `slippage`?"),
        (["--set", "Fast=1"], "use --input"),
        (["--set", "initial_capital=-5"], "0 or more"),
    ] {
        let (stdout, stderr) = exits(2, pineforge(&["run", SMA_CROSS, SAMPLE_BARS, "--json"]).args(options));
        assert!(stdout.is_empty() && stderr.contains(expected), "{stderr}");
    }
    let (_folder, script) = save_script(FAILING_SCRIPT);
    exits(2, &mut pineforge(&["run", &script, SAMPLE_BARS, "--plots", &script]));
    assert_eq!(fs::read_to_string(script).unwrap(), FAILING_SCRIPT);
}

#[test]
fn a_failed_run_names_its_line_and_bar() {
    let (_folder, script) = save_script(FAILING_SCRIPT);
    for (options, expected) in [
        (&["--input", "Mode=error"][..], "line 8"),
        (&["--input", "Mode=loop"], "line 9"),
        (&["--input", "Mode=loop", "--timeout", "1"], "longer than 1 s"),
        (&["--input", "Mode=memory", "--max-memory", "20"], "memory"),
    ] {
        let (_, stderr) = exits(4, pineforge(&["run", &script, SAMPLE_BARS]).args(options));
        assert!(stderr.contains(expected) && stderr.contains("bar 5 (2024-01-01 05:00 UTC)"), "{stderr}");
    }
}

#[test]
fn a_stalled_call_names_its_line_and_bar_and_fails_alone() {
    let (_folder, script) = save_script(
        r#"//@version=6
strategy("Stall")
letters = input.int(60, "Letters")
if request.security("", "D", bar_index == 2 and str.match(str.repeat("a", letters), "(a+)+b") == "")
    strategy.entry("Long", strategy.long)
"#,
    );
    let (_, stderr) = exits(4, &mut pineforge(&["run", &script, SAMPLE_BARS, "--timeout", "1"]));
    assert!(stderr.contains("at line 4 on bar 71"), "{stderr}");
    let mut sweep =
        pineforge(&["sweep", &script, SAMPLE_BARS, "--input", "Letters=1,60,2", "--threads", "1"]);
    let (stdout, stderr) = exits(0, sweep.args(["--timeout", "1", "--json"]));
    assert!(
        stdout.contains("at line 4 on bar 71") && !stdout.contains("without an answer"),
        "{stdout}{stderr}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn limited_address_space_gives_fewer_threads() {
    let limited = |megabytes: u32, arguments: &[&str]| {
        let mut shell = std::process::Command::new("sh");
        let script = format!("ulimit -v {} && exec \"$@\"", megabytes << 10);
        shell.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_pineforge")]).args(arguments);
        shell
    };
    let sweep = ["sweep", SMA_CROSS, SAMPLE_BARS, "--input", "Fast=2..9", "--threads", "200"];
    exits(0, &mut pineforge(&sweep));
    exits(0, &mut limited(1024, &sweep));
    exits(0, &mut limited(512, &["check", SMA_CROSS]));
}

#[test]
fn a_long_chain_of_functions_that_keep_state_builds_and_runs() {
    let chain: String = (1..=200).map(|n| format!("f{n}(x) => f{}(x)\n", n - 1)).collect();
    let (_folder, script) = save_script(&format!(
        "//@version=6\nindicator(\"x\")\nf0(x) => ta.cum(x)\n{chain}plot(f200(close))\n"
    ));
    exits(0, &mut pineforge(&["run", &script, SAMPLE_BARS]));
}

#[test]
fn a_new_comment_builds_nothing_and_moves_the_line_of_an_error() {
    let (_folder, plain) = save_script(FAILING_SCRIPT);
    let (_other, commented) =
        save_script(&FAILING_SCRIPT.replace("var rows", "// One more line.\nvar rows").replace('\n', "\r\n"));
    let [first, second] = [&plain, &commented].map(|script| exits(0, &mut pineforge(&["build", script])).0);
    assert_eq!(first, second);
    let (_, stderr) = exits(4, &mut pineforge(&["run", &commented, SAMPLE_BARS]));
    assert!(stderr.contains("line 9"), "{stderr}");
}

#[test]
fn check_reports_errors_to_people_and_to_programs() {
    assert_eq!(json_of(&["check", SMA_CROSS])["ok"], true);
    let (_folder, script) = save_script("//@version=6\nindicator(\"x\")\nplot(clsoe)\n");
    assert!(exits(5, &mut pineforge(&["check", &script])).1.contains("plot(clsoe)"));
    let report: Value =
        serde_json::from_str(&exits(5, &mut pineforge(&["check", &script, "--json"])).0).unwrap();
    let first = &report["diagnostics"][0];
    assert_eq!(json!([report["ok"], first["line"], first["column"]]), json!([false, 3, 6]));
}

#[test]
fn libraries_are_found_in_their_folder() {
    let (folder, script) =
        save_script("//@version=6\nindicator(\"x\")\nimport me/sums/2\nplot(sums.twice(close))\n");
    let (libraries, library) = (path_in(&folder, ""), path_in(&folder, "me/sums/2.pine"));
    assert!(exits(5, &mut pineforge(&["check", &script])).1.contains("--libraries"));
    fs::create_dir_all(folder.path().join("me/sums")).unwrap();
    fs::write(&library, "//@version=6\nlibrary(\"sums\")\nexport twice(float x) => 2 * x\n").unwrap();
    exits(0, &mut pineforge(&["check", &script, "--libraries", &libraries]));
    exits(0, &mut pineforge(&["check", &library]));
    exits(5, &mut pineforge(&["build", &library]));
}

#[test]
fn inspect_lists_inputs_settings_and_requests() {
    let report = json_of(&["inspect", "corpus/examples/trend_pullback.pine"]);
    let input = &report["inputs"][2];
    assert_eq!(
        json!([input["key"], input["type"], input["default"], input["max"]]),
        json!(["Oversold", "int", 35, 50.0])
    );
    assert_eq!(report["settings"]["commission_value"], 0.05);
    assert_eq!(report["requests"][0]["timeframe"]["value"], "1D");
}

#[test]
fn transpile_writes_the_rust_that_it_prints() {
    let folder = tempfile::tempdir().unwrap();
    let (rust, _) = exits(0, &mut pineforge(&["transpile", SMA_CROSS]));
    exits(0, &mut pineforge(&["transpile", SMA_CROSS, "-o", &path_in(&folder, "")]));
    assert_eq!(fs::read_to_string(folder.path().join("src/main.rs")).unwrap().trim(), rust.trim());
    assert!(folder.path().join("runtime/Cargo.toml").exists());
    let sites = fs::read_to_string(folder.path().join("sites.txt")).unwrap();
    assert_eq!(sites.lines().count(), rust.matches("SiteId(").count(), "{sites}");
}

#[test]
fn two_builds_of_one_script_can_overlap_whatever_the_flags() {
    let build = || exits(0, pineforge(&["build", SMA_CROSS]).env("RUSTFLAGS", "-Cpanic=abort --nonsense")).0;
    let program = build();
    let (_folder, script) = save_script("//@version=6\nindicator(\"Twice\")\nplot(close)\n");
    let build_other = || exits(0, pineforge(&["build", &script]).env("RUSTFLAGS", "--nonsense")).0;
    fs::remove_file(build_other().trim()).unwrap();
    let (first, second) = thread::scope(|scope| {
        let other = scope.spawn(build_other);
        (build_other(), other.join().unwrap())
    });
    assert!(first == second && first != program && fs::exists(first.trim()).unwrap());
}

#[test]
fn a_missing_toolchain_says_how_to_get_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = pineforge(&["build", SMA_CROSS]);
    hide_rust(&mut command, folder.path()).env("PINEFORGE_CACHE_DIR", folder.path());
    assert!(exits(3, &mut command).1.contains("rustup.rs"));
}
