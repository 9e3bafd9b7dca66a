//! `pineforge sweep`, as a user runs it.

mod common;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use common::{SAMPLE_BARS, exits, pineforge};
use serde_json::Value;
use tempfile::TempDir;

/// A strategy with series that a sweep may share between runs, and similar ones that it must not share.
const SCRIPT: &str = r#"//@version=6
strategy("Swept", default_qty_type = strategy.fixed, default_qty_value = 1)
fastLength = input.int(5, "Fast", minval = 1)
slowLength = input.int(20, "Slow's length", minval = 1)
source = input.source(close, "Source")
note = input.string("plain", "=Note")
if note == "fail" and fastLength == 3
    runtime.error("no good, \"really\"")
fast = ta.sma(source, fastLength)
slow = ta.ema(fast, slowLength)
[_, upper, _] = ta.bb(close, slowLength, 2)
daily = request.security(syminfo.tickerid, "1D", ta.sma(close, fastLength))
equity = ta.sma(strategy.equity, 10)
var float sometimes = 0
if strategy.position_size > 0
    sometimes := ta.sma(close, 3)
if fast > slow and close < upper and close > daily
    strategy.entry("Long", strategy.long, strategy.equity >= equity ? 2 : 1)
if fast < slow or close < sometimes * 0.995
    strategy.close("Long")
"#;

const GRID: [&str; 4] = ["--input", "Fast=2..9", "--input", "slowLength=4..20:4"];

/// A folder with the script and a copy of the sample bars.
struct SweepFolder(TempDir);

impl SweepFolder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("my script.pine"), SCRIPT).unwrap();
        fs::copy(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(SAMPLE_BARS), folder.path("bars.csv"))
            .unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn pineforge(&self, arguments: &[&str]) -> Command {
        let mut command = pineforge(arguments);
        command.current_dir(self.0.path());
        command
    }

    fn sweep(&self, grid: &[&str], more: &[&str]) -> Command {
        self.pineforge(&[&["sweep", "my script.pine", "bars.csv"], grid, more].concat())
    }

    fn rows(&self, name: &str) -> Vec<HashMap<String, String>> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    /// Starts the sweep, and returns once it has added 20,000 bytes to the file `name`.
    fn start(&self, mut sweep: Command, name: &str) -> Child {
        let length = || fs::metadata(self.path(name)).map_or(0, |file| file.len());
        let (before, started) = (length(), Instant::now());
        let child = sweep.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        while length() < before + 20_000 {
            assert!(started.elapsed() < Duration::from_secs(600), "no rows came");
            thread::sleep(Duration::from_millis(2));
        }
        child
    }
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&exits(0, command.arg("--json")).0).unwrap()
}

#[track_caller]
fn assert_refused(command: &mut Command, expected: &str) {
    let (_, stderr) = exits(2, command);
    assert!(stderr.contains(expected), "{stderr}");
}

#[test]
fn each_row_equals_its_single_run_at_any_thread_count() {
    let folder = SweepFolder::new();
    let grid = ["--input", "Fast=3,7", "--input", "slowLength=10,30", "--input", "Source=close,hl2"];
    let grid =
        [&grid[..], &["--set", "calc_bars_count=0,700", "--timeframe", "1h,4h", "--rank", "calmar"]].concat();
    let report = json(&mut folder.sweep(&grid, &["--out", "1.csv", "--threads", "1", "--top", "32"]));
    exits(0, &mut folder.sweep(&grid, &["--out", "5.csv", "--threads", "5"]));
    assert_eq!(folder.read("1.csv"), folder.read("5.csv"));

    let (rows, top) = (folder.rows("1.csv"), report["top"].as_array().unwrap());
    assert_eq!((rows.len(), top.len()), (32, 32));
    for ranked in top {
        let words: Vec<_> =
            ranked["arguments"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let single = json(&mut folder.pineforge(&words[1..]));
        assert!(single["summary"]["total_trades"].as_u64().unwrap() > 3);
        let row = &rows[ranked["combination"].as_u64().unwrap() as usize - 1];
        let mut compared = 0;
        for (column, cell) in row {
            let root = match column.split_once('.') {
                Some(("account", _)) => "",
                Some(_) => "/metrics",
                None => "/summary",
            };
            let pointer = format!("{root}/{}", column.replace('.', "/"));
            let Some(expected) = single.pointer(&pointer).map(Value::as_f64) else { continue };
            assert_eq!(
                cell.parse().ok().map(f64::to_bits),
                expected.map(f64::to_bits),
                "{column} of {words:?}"
            );
            assert_eq!(ranked.pointer(&pointer).unwrap().as_f64(), expected);
            compared += 1;
        }
        assert_eq!(
            compared,
            row.len() - 8,
            "all but the combination, the chart, the parameters and the error"
        );
    }
}

#[test]
fn conditions_skip_runs_or_filter_the_ranking() {
    let folder = SweepFolder::new();
    let options = ["--where", "Fast < Slow's length", "--where", "num_trades >= 200", "--out", "out.csv"];
    let report = json(folder.sweep(&GRID, &options).args(["--rank", "max_equity_drawdown"]));
    let rows = folder.rows("out.csv");
    assert_eq!((rows.len(), &report["skipped"], &report["total_combinations"]), (32, &8.into(), &40.into()));

    let figure = |row: &HashMap<String, String>, name: &str| row[name].parse::<f64>().unwrap();
    let matched = rows.iter().filter(|row| figure(row, "tradingview.all.num_trades") >= 200.0);
    let mut drawdowns: Vec<_> = matched.map(|row| figure(row, "tradingview.max_equity_drawdown")).collect();
    drawdowns.sort_by(f64::total_cmp);
    assert!((1..32).contains(&drawdowns.len()));
    assert_eq!(
        (&report["matched"], report["best"]["rank_value"].as_f64()),
        (&drawdowns.len().into(), Some(drawdowns[0]))
    );
}

#[test]
fn failed_runs_get_rows_and_text_is_not_written_as_a_formula() {
    let folder = SweepFolder::new();
    let grid = ["--input", "Fast=2,3", "--input", r#"note=fail,=1+1\,"x""#, "--out", "out.csv"];
    let (stdout, _) = exits(0, &mut folder.sweep(&grid, &[]));
    assert!(stdout.contains("3 done, 1 failed"), "{stdout}");
    let rows = folder.rows("out.csv");
    assert_eq!(rows[1]["'=Note"], r#"'=1+1,"x""#);
    assert!(rows[2]["error"].contains("line 8") && rows[2]["error"].ends_with(r#"no good, "really""#));
    assert_eq!((&*rows[2]["net_pnl"], &*rows[3]["error"]), ("", ""));
    let resumed = json(&mut folder.sweep(&grid, &["--resume"]));
    assert_eq!(resumed["first_failure"]["error"], *rows[2]["error"]);
    exits(4, &mut folder.sweep(&["--input", "Fast=3", "--input", "note=fail"], &[]));
}

#[cfg(unix)]
#[test]
fn a_shell_runs_the_printed_command() {
    let folder = SweepFolder::new();
    let options = [
        "--input",
        r#"note=$(exit) `a` "b" \, *"#,
        "--trade-from",
        "2024-02-01 09:00",
        "--bars-timezone",
        "-03:00",
    ];
    let best = &json(&mut folder.sweep(&GRID, &options))["best"];
    let command = best["command"].as_str().unwrap();
    assert!(exits(0, &mut folder.sweep(&GRID, &options)).0.contains(command));
    let line = format!("{} --json", command.replacen("pineforge", "\"$0\"", 1));
    let mut shell = Command::new("sh");
    shell.args(["-c", &line, env!("CARGO_BIN_EXE_pineforge")]).current_dir(folder.0.path());
    let single: Value = serde_json::from_str(&exits(0, &mut shell).0).unwrap();
    assert_eq!(single["applied_inputs"]["=Note"], r#"$(exit) `a` "b" , *"#);
    assert_eq!(single["summary"]["net_pnl"].as_f64(), best["summary"]["net_pnl"].as_f64());
}

#[test]
fn a_file_cut_anywhere_resumes_to_the_same_rows() {
    let folder = SweepFolder::new();
    let options = ["--timeframe", "2h,4h", "--where", "Fast != 4", "--out", "out.csv", "--resume"];
    let top = json(&mut folder.sweep(&GRID, &options))["top"].take();
    let whole = folder.read("out.csv");
    let header = whole.find('\n').unwrap() + 1;
    for length in
        [0, 10, header, header + 1, whole.len() / 3, whole.len() * 2 / 3, whole.len() - 1, whole.len()]
    {
        fs::write(folder.path("out.csv"), &whole[..length]).unwrap();
        assert_eq!(json(&mut folder.sweep(&GRID, &options))["top"], top);
        assert!(folder.read("out.csv") == whole, "cut at {length}");
    }
}

#[test]
fn a_killed_sweep_resumes() {
    let folder = SweepFolder::new();
    let grid = ["--input", "Fast=1..40", "--input", "slowLength=1..50", "--threads", "1"];
    exits(0, &mut folder.sweep(&grid, &["--out", "whole.csv"]));
    let resume = || folder.sweep(&grid, &["--out", "out.csv", "--resume"]);

    let mut child = folder.start(resume(), "out.csv");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_refused(&mut folder.sweep(&grid, &["--out", "out.csv"]), "add --resume");
    if cfg!(unix) {
        let child = folder.start(resume(), "out.csv");
        exits(0, Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert!(String::from_utf8(output.stdout).unwrap().contains("not run yet"));
    }
    exits(0, &mut resume());
    assert!(folder.read("out.csv") == folder.read("whole.csv"));
}

#[test]
fn a_changed_sweep_is_not_resumed() {
    let folder = SweepFolder::new();
    let resume = |more: &[&str]| folder.sweep(&[&GRID[..], &["--out", "out.csv", "--resume"]].concat(), more);
    exits(0, &mut resume(&[]));
    let rows = folder.read("out.csv");
    assert_refused(&mut resume(&["--set", "slippage=1"]), "a different grid");
    assert_refused(&mut resume(&["--where", "Fast > 2"]), "a different --where");
    assert_refused(&mut resume(&["--trade-from", "2024-02-01"]), "a different --trade-from");
    assert_refused(&mut resume(&["--chart-type", "heikin-ashi"]), "different bars");
    assert_refused(&mut resume(&["--shard", "1/2"]), "--shard 1/1");
    let without_line = |name: &str, number: usize| {
        let text = folder.read(name);
        text.replacen(text.split_inclusive('\n').nth(number - 1).unwrap(), "", 1)
    };
    for (name, changed, expected) in [
        ("my script.pine", format!("{SCRIPT}// More.\n"), "a different script"),
        ("bars.csv", without_line("bars.csv", 100), "different bars"),
        ("out.csv", without_line("out.csv", 5), "line 5 of out.csv"),
        ("out.csv.manifest.json", r#"{"version": 3}"#.into(), "a newer pineforge"),
        ("out.csv.manifest.json", "{".into(), "damaged"),
    ] {
        let original = folder.read(name);
        fs::write(folder.path(name), changed).unwrap();
        assert_refused(&mut resume(&[]), expected);
        fs::write(folder.path(name), original).unwrap();
    }
    exits(0, &mut resume(&["--rank", "sharpe_ratio", "--where", "num_trades > 5", "--threads", "3"]));
    assert!(folder.read("out.csv") == rows);
}

#[test]
fn a_changed_library_is_not_resumed() {
    let folder = SweepFolder::new();
    let script = "//@version=6\nstrategy(\"Imports\")\nimport me/size/1\nstrategy.entry(\"L\", strategy.long, size.lots())\n";
    fs::write(folder.path("my script.pine"), script).unwrap();
    fs::create_dir_all(folder.path("me/size")).unwrap();
    let library = |lots: u32| {
        fs::write(
            folder.path("me/size/1.pine"),
            format!("//@version=6\nlibrary(\"size\")\nexport lots() => {lots}\n"),
        )
    };
    let options = ["--libraries", ".", "--out", "out.csv", "--resume"];
    library(1).unwrap();
    exits(0, &mut folder.sweep(&[], &options));
    library(2).unwrap();
    assert_refused(&mut folder.sweep(&[], &options), "a different library");
}

#[test]
fn merged_shards_equal_the_local_sweep() {
    let folder = SweepFolder::new();
    let bars = folder.read("bars.csv");
    fs::write(folder.path("short.csv"), bars.split_inclusive('\n').take(1000).collect::<String>()).unwrap();
    let grid =
        [&["short.csv", "--where", "Fast < slowLength", "--rank", "profit_factor"], &GRID[..]].concat();
    let mut local = json(&mut folder.sweep(&grid, &["--out", "local.csv"]));
    for number in 1..=3 {
        exits(
            0,
            &mut folder.sweep(&grid, &["--shard", &format!("{number}/3"), "--out", &format!("{number}.csv")]),
        );
    }
    let merge =
        |files: &[&str]| folder.pineforge(&[&["sweep", "--out", "all.csv", "--merge"], files].concat());
    assert_refused(&mut merge(&["2.csv"]), "shard 1/3 is missing, shard 3/3 is missing");
    assert_refused(&mut merge(&["1.csv", "2.csv", "2.csv", "3.csv"]), "both hold shard 2/3");
    exits(0, &mut folder.sweep(&grid, &["--shard", "2/3", "--out", "other.csv", "--from", "2024-01-05"]));
    assert_refused(&mut merge(&["1.csv", "other.csv", "3.csv"]), "different bars");

    let mut merged = json(&mut merge(&["3.csv", "1.csv", "2.csv"]));
    assert!(folder.read("all.csv") == folder.read("local.csv"));
    (merged["elapsed_seconds"], local["elapsed_seconds"]) = (Value::Null, Value::Null);
    assert_eq!(merged, local);
    let ranked_again = json(&mut folder.pineforge(&["sweep", "--merge", "all.csv", "--rank", "Fast"]));
    assert_eq!(ranked_again["best"]["inputs"]["Fast"], 9);

    fs::write(folder.path("2.csv"), &folder.read("2.csv")[..9000]).unwrap();
    assert_refused(&mut merge(&["1.csv", "2.csv", "3.csv"]), "shard 2/3 in 2.csv has");
    assert!(folder.read("all.csv") == folder.read("local.csv"));
}

#[test]
fn invalid_sweeps_are_refused_before_any_run() {
    let folder = SweepFolder::new();
    let huge = ["--input", "Fast=1..1000000", "--input", "slowLength=1..1000000"];
    assert_refused(&mut folder.sweep(&huge, &[]), "1,000,000,000,000 combinations");
    assert_refused(
        &mut folder.sweep(&huge, &["--set", "initial_capital=1..1000000000000"]),
        "1.0e24 combinations",
    );
    assert_refused(&mut folder.sweep(&GRID, &["--where", "Fast > 9"]), "no combination meets");
    assert_refused(&mut folder.sweep(&GRID, &["--rank", "sharp_ratio"]), "did you mean `sharpe_ratio`?");
    assert_refused(&mut folder.sweep(&GRID, &["missing.csv", "--out", "out.csv"]), "missing.csv");
    assert_refused(&mut folder.sweep(&GRID, &["--out", "./bars.csv"]), "would be overwritten");
    assert!(!folder.path("out.csv").exists());
}

#[test]
fn a_merge_leaves_alone_the_file_of_a_running_sweep() {
    let folder = SweepFolder::new();
    exits(0, &mut folder.sweep(&GRID, &["--out", "done.csv"]));
    let running = fs::File::create(folder.path("running.csv")).unwrap();
    running.lock().unwrap();
    assert_refused(
        &mut folder.pineforge(&["sweep", "--merge", "done.csv", "--out", "running.csv"]),
        "another sweep",
    );
}
