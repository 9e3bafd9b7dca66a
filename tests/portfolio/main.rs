//! Tests of portfolios and of the costs of holding, on synthetic bars.

#[path = "../common/mod.rs"]
mod common;
mod costs;
mod files;
mod properties;
mod research;
mod rules;

use common::folder::Folder;
use common::{list, number, report};
use serde_json::Value;

const PLAN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/portfolio/plan.pine");
const BUSY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/portfolio/busy.pine");
const COIN: &str = r#"{ type = "crypto", currency = "USD", mintick = 0.01, mincontract = 0.001, session = "24x7", timezone = "UTC" }"#;

/// Writes a portfolio file for `PLAN`. Each leg has a name, its daily closes, and more keys.
fn plan_file(folder: &Folder, top: &str, legs: &[(&str, &[f64], &str)]) -> String {
    let leg = |&(name, closes, keys): &(&str, &[f64], &str)| {
        folder.days(&format!("{name}.csv"), closes);
        let syminfo = if keys.contains("syminfo") { String::new() } else { format!("syminfo = {COIN}") };
        format!("[[legs]]\nbars = '{name}.csv'\n{syminfo}\n{keys}\n")
    };
    folder.write(
        "plan.toml",
        &format!("script = '{PLAN}'\n{top}\n{}", legs.iter().map(leg).collect::<String>()),
    )
}

#[track_caller]
fn run_plan(top: &str, legs: &[(&str, &[f64], &str)], options: &[&str]) -> Value {
    let folder = Folder::new();
    report(0, &["portfolio", &plan_file(&folder, top, legs)], options)
}

/// Each trade as its symbol, its signed size, and the bar and price of its entry and of its exit.
fn trades(report: &Value) -> Vec<String> {
    let describe = |trade: &Value| {
        let fill = |end: &str| {
            format!("{}@{}", trade[format!("{end}_bar_index")], number(&trade[format!("{end}_price")]))
        };
        let size = number(&trade["qty"]) * if trade["side"] == "long" { 1.0 } else { -1.0 };
        let exit = if trade["open_at_end"] == true { "open".into() } else { fill("exit") };
        format!("{} {size:+} {} > {exit}", trade["symbol"].as_str().unwrap(), fill("entry"))
    };
    list(&report["trades"]).iter().map(describe).collect()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((number(value) - expected).abs() < 1e-9 * expected.abs().max(1e3), "{value} is not {expected}");
}
