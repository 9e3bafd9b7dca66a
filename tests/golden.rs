//! Compares the trades of the scripts in `corpus/golden` with their last reviewed snapshots.
//!
//! Each scenario must also make the same trades live, and as a portfolio of one leg. Snapshots catch change, but only TradingView's exports show that
//! the broker is right.

mod common;

use std::fmt::Write;

use common::live::run_live;
use common::report;
use serde_json::Value;

const BARS: &str = "corpus/bars/gaps.csv";

/// Runs a scenario, and returns one line for each trade: its signed size, the signal, bar and price of its entry
/// and exit, and its profit, drawdown and run-up.
fn trades(script: &str, scenario: &str, options: &str) -> String {
    let (script, input) = (format!("corpus/golden/{script}.pine"), format!("Scenario={scenario}"));
    let mut words = vec!["--input", &input];
    for option in options.split_whitespace() {
        words.extend(option.contains('=').then_some("--set").into_iter().chain([option]));
    }
    let report = report(0, &["run", &script, BARS], &words);
    let history_rows = if options.contains("--from") { 28 } else { 4 };
    let (_, paper) = run_live(&script, BARS, history_rows, &words, &report);
    assert_eq!(
        [&paper["trades"], &paper["account"]],
        [&report["trades"], &report["account"]],
        "`{scenario}` with `{options}`"
    );
    assert_is_one_leg_portfolio(&report, &script, &words);
    let trades = report["trades"].as_array().unwrap();
    assert!(!trades.is_empty(), "`{scenario}` makes no trade with `{options}`");

    let mut list = format!("{scenario} {options}").trim().to_owned() + "\n";
    for trade in trades {
        let number = |field: &str| trade[field].as_f64().unwrap();
        let [entry, exit] = ["entry", "exit"].map(|end| {
            let field = |name: &str| &trade[format!("{end}_{name}")];
            format!("{} {}@{}", field("signal").as_str().unwrap(), field("bar_index"), field("price"))
        });
        let size = if trade["side"] == "long" { number("qty") } else { -number("qty") };
        let [profit, runup, drawdown] = ["pnl", "max_runup", "max_drawdown"].map(number);
        writeln!(list, "  {size:+} {entry} > {exit}: {profit:+.4} ({drawdown:.4} down, {runup:.4} up)")
            .unwrap();
    }
    list
}

/// Checks that a portfolio of one leg has the results of the plain `run`, to the last bit.
#[track_caller]
fn assert_is_one_leg_portfolio(run: &Value, script: &str, options: &[&str]) {
    let mut portfolio = report(0, &["portfolio", script, BARS], options);
    for trade in portfolio["trades"].as_array_mut().unwrap() {
        assert_eq!(trade.as_object_mut().unwrap().shift_remove("symbol").unwrap(), "gaps");
    }
    for part in
        ["headline", "findings", "account", "summary", "metrics", "trades", "equity_curve", "account_curve"]
    {
        assert_eq!(portfolio[part], run[part], "{part} with {options:?}");
    }
}

/// Compares `runs` with the snapshot `name`. Each run is a scenario and its options, in which
/// `NAME=VALUE` is a setting.
fn check(name: &str, script: &str, runs: &[(&str, &str)]) {
    let lists: Vec<_> = runs.iter().map(|(scenario, options)| trades(script, scenario, options)).collect();
    insta::with_settings!(
        { snapshot_path => "../corpus/golden", prepend_module_to_snapshot => false, omit_expression => true },
        { insta::assert_snapshot!(name, lists.join("\n")) }
    );
}

#[test]
fn entries() {
    let runs = [
        ("reversals", ""),
        ("price entries", "pyramiding=3 slippage=2"),
        ("resting orders", ""),
        ("touches", "backtest_fill_limits_assumption=30 --to 2024-01-03"),
        ("half ticks", "--syminfo corpus/golden/coarse-ticks.json"),
        ("orders due together", "--to 2024-01-02"),
        ("calls in one run", "--to 2024-01-02"),
        ("pyramiding", "pyramiding=3 --to 2024-01-02"),
        ("groups", ""),
    ];
    check("entries", "orders", &runs);
}

#[test]
fn exits_and_closes() {
    let runs = [
        ("closes", "pyramiding=2 --to 2024-01-02"),
        ("closes", "pyramiding=2 close_entries_rule=ANY --to 2024-01-02"),
        ("brackets", "pyramiding=2 slippage=2"),
        ("partial exits", ""),
        ("shared exits", "pyramiding=2"),
        ("closing stops", ""),
        ("trailing stops", ""),
        ("exit beside a reversal", ""),
    ];
    check("exits", "orders", &runs);
}

#[test]
fn sizes_and_costs() {
    let runs = [
        "default_qty_type=cash default_qty_value=1000 commission_value=0.1",
        "default_qty_type=percent_of_equity commission_value=0.1 slippage=3",
        "default_qty_type=percent_of_equity commission_type=cash_per_contract commission_value=0.5",
        "default_qty_type=percent_of_equity commission_type=cash_per_order commission_value=4",
        "default_qty_type=percent_of_equity currency=EUR --fx corpus/bars/rates.csv",
    ];
    let options = runs.map(|options| format!("{options} --to 2024-01-03"));
    let mut runs = options.each_ref().map(|options| ("reversals", options.as_str())).to_vec();
    runs.push(("price entries", "default_qty_type=percent_of_equity pyramiding=3 slippage=3"));
    check("costs", "orders", &runs);
}

#[test]
fn margin() {
    let runs = [
        ("admission", "pyramiding=3"),
        ("margin calls", "pyramiding=2"),
        ("all in and back", ""),
        ("add on a gap", "pyramiding=2"),
        ("flips", "default_qty_type=percent_of_equity default_qty_value=100 --to 2024-01-03"),
        ("short for a bar", "--to 2024-01-03"),
        ("tight shorts", "slippage=60"),
        (
            "pyramiding",
            "pyramiding=3 default_qty_type=percent_of_equity default_qty_value=490 margin_long=5 margin_short=5 --to 2024-01-03",
        ),
        ("all in", "slippage=1"),
        ("all in", "--syminfo corpus/golden/fine-lots.json"),
        ("all in", ""),
        ("all in", "process_orders_on_close=true commission_value=0.1"),
        (
            "reversals",
            "default_qty_type=percent_of_equity default_qty_value=1900 margin_long=5 margin_short=5",
        ),
    ];
    check("margin", "orders", &runs);
}

#[test]
fn modes() {
    let runs = [
        ("brackets", "process_orders_on_close=true"),
        ("recalculation", "pyramiding=3 calc_on_order_fills=true --to 2024-01-03"),
        ("recalculation", "pyramiding=3 calc_on_every_history_tick=true --to 2024-01-02"),
        ("brackets", "--timeframe 4h"),
        ("brackets", "--timeframe 4h use_bar_magnifier=true"),
        ("recalculation", "pyramiding=9 calc_on_order_fills=true --timeframe 4h use_bar_magnifier=true"),
        ("reversals", "--chart-type heikin-ashi --to 2024-01-02"),
        ("reversals", "--chart-type heikin-ashi fill_orders_on_standard_ohlc=true --to 2024-01-02"),
    ];
    check("modes", "orders", &runs);
}

#[test]
fn risk_rules_and_v5() {
    let rules =
        ["none", "direction", "position size", "filled orders", "daily loss", "drawdown", "losing days"];
    let mut runs = rules.map(|rule| (rule, "")).to_vec();
    runs.push(("drawdown", "--from 2024-01-02"));
    check("risk", "risk-v5", &runs);
}
