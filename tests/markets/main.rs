//! Tests that bar files are recognised as the right markets. All the bars are synthetic.

mod actions;
mod bad_data;
#[path = "../common/mod.rs"]
mod common;
mod money;
mod recognition;
mod synthetic;

use std::fs;

use common::{exits, list, pineforge, report};
use serde_json::Value;

const SCRIPT: &str = "tests/markets/ways.pine";

/// Runs the script with its `Way` input, which chooses how it trades, set to `way`.
#[track_caller]
fn run(way: &str, bars: &str, options: &[&str]) -> Value {
    report(0, &["run", SCRIPT, bars, "--input", &format!("Way={way}")], options)
}

/// Returns the error message of a buy-and-hold run that must be refused.
#[track_caller]
fn refusal(bars: &str, options: &[&str]) -> String {
    exits(2, pineforge(&["run", SCRIPT, bars]).args(options)).1
}

#[track_caller]
fn describe(bars: &str, options: &[&str]) -> Value {
    report(0, &["bars", bars], options)
}

/// One of the script's plots, with NaN for na.
#[track_caller]
fn plot(title: &str, bars: &str, options: &[&str]) -> Vec<f64> {
    let path = format!("{bars}.plots");
    exits(0, pineforge(&["run", SCRIPT, bars, "--input", "Way=none", "--plots", &path]).args(options));
    let text = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let column = text.lines().next().unwrap().split(',').position(|name| name == title).unwrap();
    text.lines()
        .skip(1)
        .map(|line| line.split(',').nth(column).unwrap().parse().unwrap_or(f64::NAN))
        .collect()
}

/// Returns the message of the first finding with this code, or an empty string.
fn message<'a>(result: &'a Value, code: &str) -> &'a str {
    let first = list(&result["findings"]).iter().find(|finding| finding["code"] == code);
    first.map_or("", |finding| finding["message"].as_str().unwrap())
}
