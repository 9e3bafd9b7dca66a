//! Tests of `--report` that need no browser. `tests/browser/` opens the pages in one.

mod common;

use std::fs;

use common::{SAMPLE_BARS, exits, pineforge};
use serde_json::Value;

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";

/// Runs a command with `--json --report`, and returns its JSON and the data in its page.
fn page_of(command: &[&str]) -> (Value, Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new folder/page.html");
    let (json, _) = exits(0, pineforge(command).args(["--json", "--report"]).arg(&path));
    let page = fs::read_to_string(path).unwrap();
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    let (data, _) = rest.split_once('<').unwrap();
    (serde_json::from_str(&json).unwrap(), serde_json::from_str(data).unwrap())
}

fn with_page(command: &str, options: &[&str]) -> (Value, Value) {
    page_of(&[&[command, SMA_CROSS, SAMPLE_BARS], options].concat())
}

#[test]
fn a_page_has_the_figures_of_the_report_and_does_not_change_it() {
    let (report, data) = with_page("run", &[]);
    let (plain, _) = exits(0, &mut pineforge(&["run", SMA_CROSS, SAMPLE_BARS, "--json"]));
    let plain: Value = serde_json::from_str(&plain).unwrap();
    assert!(report.as_object().unwrap().keys().eq(plain.as_object().unwrap().keys()));
    assert_eq!(report["trades"], plain["trades"]);
    assert_eq!(data["figures"], plain["metrics"]["tradingview"]);

    let close = &data["bars"]["close"];
    assert_eq!(close["length"], plain["input"]["bars"]);
    assert!(close["packed"].as_str().unwrap().len() < 3 * close["length"].as_u64().unwrap() as usize);
}

#[test]
fn html_in_the_data_is_escaped() {
    let folder = tempfile::tempdir().unwrap();
    let symbol = "</script><!--<script>";
    let syminfo = folder.path().join("symbol.json");
    let mut instrument: Value =
        serde_json::from_str(&fs::read_to_string(format!("{SAMPLE_BARS}.instrument.json")).unwrap()).unwrap();
    instrument["description"] = symbol.into();
    fs::write(&syminfo, instrument.to_string()).unwrap();
    let (_, data) = with_page("run", &["--syminfo", syminfo.to_str().unwrap()]);
    assert_eq!(data["instrument"]["description"], symbol);
}

#[test]
fn a_long_range_is_gathered_into_bands_that_hold_every_run() {
    let (report, data) = with_page("sweep", &["--input", "Fast=5,10", "--input", "Slow=21..140"]);
    let slow = &data["landscape"]["dimensions"][1];
    assert_eq!(slow["labels"].as_array().unwrap().len(), 60);
    assert_eq!([&slow["labels"][0], &slow["labels"][59]], ["21 to 22", "139 to 140"]);

    let cells = data["landscape"]["maps"][0]["cells"].as_array().unwrap();
    assert_eq!(cells.len(), 120);
    assert!(cells.iter().all(|cell| cell[0] == 2));
    let highest = cells.iter().filter_map(|cell| cell[3].as_f64()).reduce(f64::max);
    assert_eq!(highest, report["best"]["rank_value"].as_f64());
}

#[test]
fn a_page_does_not_change_what_the_terminal_shows() {
    let folder = tempfile::tempdir().unwrap();
    for script in [SMA_CROSS, "corpus/examples/volatility_bands.pine"] {
        let print = |options: &[&str]| exits(0, pineforge(&["run", script, SAMPLE_BARS]).args(options)).0;
        assert_eq!(print(&["--report", folder.path().join("page.html").to_str().unwrap()]), print(&[]));
    }
}

#[test]
fn a_page_has_only_part_of_its_chart_library_but_all_of_its_notices() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    exits(0, pineforge(&["run", SMA_CROSS, SAMPLE_BARS, "--report"]).arg(&path));
    let page = fs::read_to_string(path).unwrap();
    let copyright = page.lines().find_map(|line| line.strip_prefix("* Copyright")).unwrap();
    assert!(page.contains(&format!("plotly.js, Copyright{copyright}, under the MIT License")));
    assert!(page.contains("Permission is hereby granted") && page.contains("Bundled license information"));
    assert!(page.len() < 2_000_000, "build.rs no longer knows this version of plotly.js");
}

#[test]
fn an_optimisation_has_even_bands_wherever_its_trials_fell() {
    let ranges = ["--input", "Fast=1..80", "--input", "Slow=101..180", "--trials", "100"];
    let (report, data) = with_page("optimize", &ranges);
    let fast = &data["landscape"]["dimensions"][0];
    let bands: Value = (0..8).map(|band| format!("{} to {}", band * 10 + 1, band * 10 + 10)).collect();
    assert_eq!(fast["labels"], bands);
    let band = (report["best"]["inputs"]["Fast"].as_u64().unwrap() - 1) / 10;
    assert_eq!(data["landscape"]["best"][0], band);
    assert_eq!(fast["cells"][band as usize][3], report["best"]["rank_value"]);
}

#[test]
fn merged_shards_and_a_resumed_sweep_give_the_page_of_the_whole() {
    let folder = tempfile::tempdir().unwrap();
    let [one, two, all] =
        ["1.csv", "2.csv", "all.csv"].map(|name| folder.path().join(name).display().to_string());
    let grid = ["--input", "Fast=5..9", "--input", "Slow=20..60:10"];
    let sweep = |options: &[&str]| with_page("sweep", &[&grid, options].concat()).1;
    let whole = sweep(&["--out", &all]);
    assert_eq!(sweep(&["--out", &all, "--resume"]), whole);
    for (shard, out) in [("1/2", &one), ("2/2", &two)] {
        let part = sweep(&["--shard", shard, "--out", out]);
        assert_eq!(part["findings"][0]["message"], format!("this is only shard {shard} of the sweep"));
    }
    let (_, merged) = page_of(&["sweep", "--merge", &one, &two]);
    assert_eq!((&merged["landscape"], &merged["top"]), (&whole["landscape"], &whole["top"]));
}

#[test]
fn a_page_never_replaces_another_output() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("both.html");
    for (command, option) in [("run", "--trades"), ("sweep", "--out"), ("optimize", "--journal")] {
        let mut command = pineforge(&[command, SMA_CROSS, SAMPLE_BARS, option]);
        let (_, error) = exits(2, command.arg(&path).arg("--report").arg(&path));
        assert!(error.contains("named twice") && !path.exists(), "{error}");
    }
}

#[test]
fn a_report_path_must_end_in_html() {
    let folder = tempfile::tempdir().unwrap();
    let bars = folder.path().join("bars.csv");
    fs::write(&bars, "kept").unwrap();
    let (_, error) = exits(2, pineforge(&["run", SMA_CROSS, SAMPLE_BARS, "--report"]).arg(&bars));
    assert!(error.contains("must end in .html"), "{error}");
    assert_eq!(fs::read_to_string(bars).unwrap(), "kept");
}
