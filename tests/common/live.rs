//! Runs a file of bars live, as history and then as further rows.

use std::fs;

use serde_json::Value;

use super::folder::Folder;
use super::{exits, pineforge, report};

pub fn events(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Writes the header and the first `rows` of `bars` to `history.csv`, and the other rows to `rest.csv`.
pub fn split(folder: &Folder, bars: &str, rows: usize) -> [String; 2] {
    let text = fs::read_to_string(bars).unwrap();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    [
        folder.write("history.csv", &lines[..=rows].concat()),
        folder.write("rest.csv", &lines[rows + 1..].concat()),
    ]
}

/// Warms up on the first `rows` of `bars`, with the instrument of the `backtest`, and gives the rest on standard input.
/// Returns the events, and the journal's report.
pub fn run_live(
    script: &str,
    bars: &str,
    rows: usize,
    options: &[&str],
    backtest: &Value,
) -> (Vec<Value>, Value) {
    let folder = Folder::new();
    let ([history, rest], journal) = (split(&folder, bars, rows), folder.path("journal"));
    let mut command =
        pineforge(&["live", script, &history, "--follow", "-", "--json", "--journal", &journal]);
    if !options.contains(&"--syminfo") {
        command.args(["--syminfo", &folder.write("syminfo.json", &backtest["instrument"].to_string())]);
    }
    let (stdout, _) = exits(0, command.args(options).stdin(fs::File::open(rest).unwrap()));
    (events(&stdout), report(0, &["journal", &journal], &[]))
}
