//! Default rankings and verdicts, on synthetic bars whose edge is known.

mod common;

use common::folder::{Folder, closes};
use common::{exits, list, number, pineforge, report, weight};
use serde_json::{Value, json};

const WAYS: &str = "tests/account/ways.pine";
const SCRIPT: &str = "tests/account/searched.pine";

#[track_caller]
fn verdict(script: &str, bars: &str, options: &[&str]) -> Value {
    report(0, &["optimize", script, bars, "--trials=40"], options)["overfitting"].take()
}

#[test]
fn an_open_loss_or_a_ruined_account_does_not_come_first() {
    let folder = Folder::new();
    let falling = folder.days("falling.csv", &[100.0, 100.0, 102.0, 102.0, 96.0, 90.0, 40.0]);
    let spike = folder.days("spike.csv", &[100.0, 100.0, 150.0, 50.0]);
    for command in ["sweep", "optimize"] {
        let stops = [command, SCRIPT, &falling, "--input=Way=stop", "--input=Length=5,90"];
        assert_eq!(report(0, &stops, &[])["best"]["inputs"]["Length"], 5);
        assert_eq!(report(0, &stops, &["--rank=net_profit"])["best"]["inputs"]["Length"], 90);
        let sizes = [command, WAYS, &spike, "--input=Way=short", "--set=default_qty_value=50,100,400"];
        assert_eq!(report(0, &sizes, &[])["best"]["overrides"]["default_qty_value"], 100);
    }
}

#[test]
fn a_longer_history_does_not_win_by_its_length() {
    let folder = Folder::new();
    let line = |days: u32, step: f64| (0..days).map(|day| 100.0 + step * f64::from(day)).collect::<Vec<_>>();
    let (old, young) = (folder.days("old.csv", &line(2000, 0.03)), folder.days("young.csv", &line(365, 0.1)));
    let result = report(0, &["sweep", WAYS, &old, &young], &[]);
    assert_eq!(
        (&result["best"]["bars"], weight(&result, "unequal_histories")),
        (&json!(young), Some("critical"))
    );
}

#[test]
fn every_command_carries_the_findings_of_its_result() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &closes(1, 1200, 0.0), 1);
    let refused = ["--input=Way=colour", "--set=margin_long=100", "--set=default_qty_value=500,600"];
    for command in ["sweep", "optimize", "walk-forward"] {
        for (options, code, words) in [
            (&["--input=Way=peek", "--set=default_qty_value=1,2"][..], "lookahead", "look-ahead"),
            (&refused, "refused_orders", "refused"),
        ] {
            assert!(weight(&report(0, &[command, WAYS, &bars], options), code).is_some(), "{command} {code}");
            assert!(exits(0, pineforge(&[command, WAYS, &bars]).args(options)).0.contains(words));
        }
    }
}

#[test]
fn a_script_that_looks_ahead_or_depends_on_the_assumed_path_does_not_pass() {
    let (folder, prices) = (Folder::new(), closes(2, 12_000, 0.0));
    let (hours, days) = (folder.bars("hours.csv", &prices[..2400], 1), folder.bars("days.csv", &prices, 24));
    let sizes = "--set=default_qty_value=1,2";
    assert_eq!(verdict(WAYS, &hours, &["--input=Way=peek", sizes])["verdict"], "lookahead");
    let trail = verdict(WAYS, &days, &["--input=Way=trail", sizes]);
    assert_eq!(
        (&trail["verdict"], &trail["deflated_sharpe"]["probability"]),
        (&json!("fragile"), &json!(1.0))
    );
}

#[test]
fn a_share_of_the_markets_drift_is_no_edge() {
    let folder = Folder::new();
    let rising = closes(3, 2500, 0.0).into_iter().zip(0..).map(|(close, day)| close * 1.001_f64.powi(day));
    let bars = folder.days("bars.csv", &rising.collect::<Vec<_>>());
    let result = report(0, &["optimize", SCRIPT, &bars, "--input=Way=coin", "--trials=40"], &[]);
    assert!(number(&result["account"]["sharpe"]) > 2.0);
    assert_eq!(result["overfitting"]["verdict"], "overfitted");
}

#[test]
fn the_bounce_between_bid_and_ask_is_no_edge() {
    let (folder, mut rng, mut bid) = (Folder::new(), fastrand::Rng::with_seed(4), 10_000);
    let mut print = |_| {
        bid += [-1, 0, 0, 0, 0, 0, 0, 1][rng.usize(..8)];
        f64::from(bid + rng.i32(0..=1)) / 100.0
    };
    let bars = folder.bars("bars.csv", &(0..4000).map(&mut print).collect::<Vec<_>>(), 1);
    let result = verdict(SCRIPT, &bars, &["--input=Way=fade", "--input=Length=1..3"]);
    assert_eq!(
        (&result["verdict"], &result["deflated_sharpe"]["probability"]),
        (&json!("fragile"), &json!(1.0))
    );
    assert!(number(&result["stress"]["one_tick"]["return_pct"]) < 0.0);
}

#[test]
fn a_search_leaves_alone_the_inputs_of_dates_and_of_display() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(5, 100, 0.0));
    let searched = |options: &[&str]| {
        let result = report(0, &["optimize", SCRIPT, &bars, "--input=Way=fade", "--trials=5"], options);
        assert_eq!(weight(&result, "not_searched"), Some("note"));
        list(&result["parameters"]).iter().map(|parameter| parameter["name"].clone()).collect::<Value>()
    };
    assert_eq!(searched(&[]), json!(["Length"]));
    assert_eq!(searched(&["--input=First year=2023..2024"]), json!(["First year", "Length"]));
}

#[test]
fn a_walk_forward_keeps_its_position_across_windows_and_reports_its_benchmark() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(6, 450, 0.002));
    let options = ["--input=Way=once", "--train=100", "--test=50"];
    let result = report(0, &["walk-forward", SCRIPT, &bars], &options);
    // The length changes no trade here, so new inputs must not sell what the old ones bought.
    let unbroken = report(0, &["run", SCRIPT, &bars, "--input=Way=once", "--trade-from=2024-04-10"], &[]);
    assert_eq!((&result["account"], &unbroken["account"]["trades"]), (&unbroken["account"], &json!(1)));
    assert_eq!(result["out_of_sample"]["benchmark_return_pct"], unbroken["account"]["benchmark_return_pct"]);
}

#[test]
fn a_position_keeps_its_own_stops_when_the_inputs_change() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(7, 900, 0.001));
    let result =
        report(0, &["walk-forward", SCRIPT, &bars], &["--input=Way=levels", "--train=100", "--test=100"]);
    let lengths = list(&result["stability"][0]["values"]);
    assert!(lengths.windows(2).filter(|pair| pair[0] != pair[1]).count() > 4);
    let closed = list(&result["windows"]).iter().map(|window| number(&window["out_of_sample"]["num_trades"]));
    assert!(closed.clone().all(|trades| trades > 0.0), "{:?}", closed.collect::<Vec<_>>());
}

#[test]
fn new_inputs_take_over_with_warm_indicators() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(7, 900, 0.0));
    let options = ["--input=Way=fade", "--input=Length=2..9", "--train=100", "--test=50"];
    let result = report(0, &["walk-forward", SCRIPT, &bars], &options);
    let lengths = list(&result["stability"][0]["values"]);
    assert!(lengths.windows(2).filter(|pair| pair[0] != pair[1]).count() > 5);
    // By the middle of a window the old position has closed, so its own inputs alone decide each bar's gain.
    for (window, length) in lengths.iter().enumerate() {
        let alone =
            report(0, &["run", SCRIPT, &bars, "--input=Way=fade"], &[&format!("--input=Length={length}")]);
        let gain = |curve: &Value, from: usize| {
            number(&curve[from + 49]["equity"]) - number(&curve[from + 25]["equity"])
        };
        let (walked, expected) =
            (gain(&result["equity"], window * 50), gain(&alone["equity_curve"], 100 + window * 50));
        assert!((walked - expected).abs() < 1e-6, "window {window}: {walked} is not {expected}");
    }
}

#[test]
fn closing_out_before_the_last_bar_is_not_lookahead() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(9, 300, 0.001));
    assert_eq!(verdict(SCRIPT, &bars, &["--input=Way=end"])["stress"]["lookahead"], Value::Null);
}

#[test]
fn an_edge_that_a_usual_fee_would_take_does_not_pass() {
    let (folder, mut rng, mut price) = (Folder::new(), fastrand::Rng::with_seed(10), 50_000.0);
    // The price reverses every ten bars, and each bar moves it by a few thousandths of a percent.
    let mut next = |bar: usize| {
        price += if (bar / 10).is_multiple_of(2) { 1.0 } else { -1.0 } + rng.f64() - 0.5;
        price
    };
    let bars = folder.bars("bars.csv", &(0..3000).map(&mut next).collect::<Vec<_>>(), 1);
    let result =
        report(0, &["optimize", WAYS, &bars, "--input=Way=colour", "--set=default_qty_value=0.1,0.2"], &[]);
    assert_eq!(
        (&result["overfitting"]["verdict"], weight(&result, "no_costs")),
        (&json!("mixed"), Some("critical"))
    );
    assert!(result["headline"].as_str().unwrap().starts_with("Mixed. The account gained"));
}

#[test]
fn a_random_number_in_a_request_is_the_same_in_a_sweep_as_in_a_run() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &closes(8, 600, 0.0), 1);
    let result =
        report(0, &["sweep", SCRIPT, &bars, "--input=Way=coin"], &["--input=Length=5..8", "--threads=1"]);
    for row in list(&result["top"]) {
        let words: Vec<_> = list(&row["arguments"]).iter().filter_map(Value::as_str).collect();
        assert_eq!(
            number(&report(0, &words[1..], &[])["account"]["profit"]),
            number(&row["account"]["profit"])
        );
    }
}
