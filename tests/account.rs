//! Tests of the account, which is the result that a trader would have had, and of its findings, on synthetic bars.

mod common;

use std::fs;

use common::folder::{Folder, HOUR, START, closes};
use common::{exits, list, number, pineforge, report, weight};
use serde_json::{Value, json};

const SCRIPT: &str = "tests/account/ways.pine";

/// Runs the script with its `Way` input set to `way`.
#[track_caller]
fn run(way: &str, bars: &str, options: &[&str]) -> Value {
    report(0, &["run", SCRIPT, bars, "--input", &format!("Way={way}")], options)
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((number(value) - expected).abs() < 1e-9, "{value} is not {expected}");
}

fn return_pct(report: &Value) -> f64 {
    number(&report["account"]["return_pct"])
}

#[test]
fn the_headline_counts_the_open_trade_and_its_max_drawdown() {
    let folder = Folder::new();
    // The first drawdown is the larger in percent, and the second in money.
    let bars = folder.days("bars.csv", &[100.0, 100.0, 40.0, 400.0, 300.0, 360.0]);
    let result = run("hold", &bars, &[]);
    let headline = "The account gained 260.00% (26,000.00 USD) in 1 trade, with a max drawdown of 60.00%. \
        Holding the symbol gained 260.00%.";
    assert_eq!(result["headline"], headline);
    assert_eq!(result["metrics"]["tradingview"]["all"]["net_profit"], 0.0);
    assert_near(&result["account"]["max_drawdown"], 10_000.0);
    assert_near(&result["metrics"]["equity"]["max_equity_drawdown_pct"], 60.0);
    assert_near(&result["account"]["time_underwater_pct"], 50.0);
    assert_near(&result["account"]["longest_underwater_days"], 2.0);
    assert_near(&result["account"]["break_even_cost_pct"], 26_000.0 / 46_000.0 * 100.0);
    let explanation =
        "TradingView shows a net profit of 0.00%, since it leaves out an open profit of 26,000.00.";
    assert_eq!(result["account"]["explanation"], explanation);
    assert!(exits(0, &mut pineforge(&["run", SCRIPT, &bars])).0.starts_with(headline));
}

#[test]
fn the_drawdown_is_taken_on_the_finest_bars_or_said_to_be_deeper() {
    let (folder, mut hours) = (Folder::new(), [100.0; 96]);
    // The swing happens on the day of the entry, and is over by that day's close.
    (hours[30], hours[31], hours[95]) = (120.0, 60.0, 100.01);
    let fine = run("hold", &folder.bars("hours.csv", &hours, 1), &["--timeframe=1D"]);
    assert_near(&fine["account"]["max_drawdown_pct"], 50.0);
    assert_near(&fine["account"]["benchmark_max_drawdown_pct"], 50.0);
    assert_eq!(weight(&fine, "deeper_drawdown"), None);

    let coarse = run("hold", &folder.bars("days.csv", &hours, 24), &[]);
    assert_near(&coarse["account"]["max_drawdown_inside_bars_pct"], 40.0);
    assert!(coarse["headline"].as_str().unwrap().contains("between them the account fell 40.00%"));
}

#[test]
fn the_break_even_cost_takes_the_profit_of_an_account_that_compounds() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &closes(8, 3000, 0.004), 1);
    let sizing = ["--set=default_qty_type=percent_of_equity", "--set=default_qty_value=50"];
    let free = run("colour", &bars, &sizing);
    let cost = format!("--set=commission_value={}", free["account"]["break_even_cost_pct"]);
    let paying = run("colour", &bars, &[sizing[0], sizing[1], &cost]);
    assert!(return_pct(&free) > 1000.0 && return_pct(&paying).abs() < 3.0, "{}", paying["headline"]);
}

#[test]
fn a_profit_from_filling_on_the_signals_own_close_says_so() {
    let folder = Folder::new();
    // Each close is a stray print, and the next bar opens where it would have anyway.
    let row =
        |hour: i64| format!("{},100,101,99,{}\n", START + hour * HOUR, [100.5, 99.51][hour as usize % 2]);
    let bars = folder.write("bars.csv", &(0..200).map(row).collect::<String>());
    let options = ["--input=Way=fade", "--input=Length=1", "--set=process_orders_on_close=true"];
    let result = report(0, &["run", "tests/account/searched.pine", &bars], &options);
    assert!(return_pct(&result) > 10.0 && result["headline"].to_string().contains("the next open returns"));
}

#[test]
fn bars_that_a_script_leaves_out_are_pointed_out() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(9, 500, 0.0));
    let from = |year| {
        report(0, &["run", "tests/account/searched.pine", &bars], &[&format!("--input=First year={year}")])
    };
    assert_eq!((weight(&from(2025), "idle_bars"), weight(&from(2024), "idle_bars")), (Some("warning"), None));
}

#[test]
fn idle_cash_does_not_turn_a_steady_gain_into_a_negative_sharpe_ratio() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(1, 140, 0.004));
    let [invested, idle] = ["10000", "10000000"].map(|capital| {
        number(&run("hold", &bars, &["--set", &format!("initial_capital={capital}")])["account"]["sharpe"])
    });
    assert!(invested > 5.0 && (idle / invested - 1.0).abs() < 0.05, "{invested} and {idle}");
}

#[test]
fn warm_up_bars_do_not_count_in_the_account() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &closes(2, 200, 0.002));
    let [warmed, cut] = ["--trade-from", "--from"].map(|option| run("hold", &bars, &[option, "2024-03-01"]));
    assert_eq!(warmed["account"]["first_time"], START + 60 * 24 * HOUR);
    assert_eq!(
        (&warmed["account"], &warmed["metrics"]["equity"]),
        (&cut["account"], &cut["metrics"]["equity"])
    );
    assert_eq!(
        weight(&run("hold", &bars, &["--trade-from", "2030-01-01"]), "nothing_tradable"),
        Some("warning")
    );
}

#[test]
fn the_benchmark_is_the_symbol_from_the_first_bar_or_another_file() {
    let (folder, prices) = (Folder::new(), closes(3, 60, 0.003));
    let bars = folder.days("bars.csv", &prices);
    let held = ((prices[59] * 100.0).round() / (prices[0] * 100.0).round() - 1.0) * 100.0;
    assert_near(&run("late", &bars, &[])["account"]["benchmark_return_pct"], held);

    let line: Vec<_> = (0..60).map(|day| 100.0 + f64::from(day)).collect();
    let result = run("hold", &bars, &["--benchmark", &folder.days("index.csv", &line)]);
    assert_near(&result["account"]["benchmark_return_pct"], 59.0);
    assert!(result["headline"].as_str().unwrap().ends_with("Holding index.csv gained 59.00%."));

    let result = run("hold", &bars, &["--benchmark", &folder.days("short.csv", &line[..30])]);
    assert_eq!(
        (&result["account"]["beta"], weight(&result, "benchmark_unknown")),
        (&Value::Null, Some("warning"))
    );
}

#[test]
fn the_account_fills_at_real_prices_on_the_finest_bars() {
    let folder = Folder::new();
    let hours = folder.bars("hours.csv", &closes(4, 2400, 0.0), 1);
    for (way, chart, setting) in [
        ("colour", "--chart-type=heikin-ashi", "--set=fill_orders_on_standard_ohlc=true"),
        ("trail", "--timeframe=1D", "--set=use_bar_magnifier=true"),
    ] {
        let (plain, real) = (run(way, &hours, &[chart]), run(way, &hours, &[chart, setting]));
        assert!(number(&plain["summary"]["net_pnl"]) > number(&real["summary"]["net_pnl"]) + 1000.0, "{way}");
        assert_near(&plain["account"]["profit"], number(&real["account"]["profit"]));
        assert!((number(&real["account"]["profit"]) - number(&real["summary"]["net_pnl"])).abs() < 1e-6);
    }
}

#[test]
fn a_result_that_rests_on_the_assumed_path_says_so() {
    let folder = Folder::new();
    // The second bar reaches the target of 101 first, as its high is the nearer, and the stop of 99 too.
    let rows = "2024-01-01,100,100,100,100\n2024-01-02,100,101.5,98,100\n2024-01-03,100,100,100,100.01";
    let bars = folder.write("bars.csv", &format!("date,open,high,low,close\n{rows}\n"));
    let result = run("bracket", &bars, &[]);
    assert_near(&result["account"]["return_pct"], 1.0);
    assert_near(&result["account"]["worst_path_return_pct"], -1.0);
    assert_eq!(weight(&result, "assumed_path"), Some("critical"));
    assert!(result["headline"].as_str().unwrap().contains("Beware: the result rests on the path"));
    assert_eq!(weight(&run("hold", &bars, &[]), "assumed_path"), None);
}

#[test]
fn the_worst_path_is_no_better_than_the_true_one_for_a_trailing_stop() {
    let folder = Folder::new();
    for seed in 1..=5 {
        let prices = closes(seed, 2400, 0.0);
        let coarse = run("trail", &folder.bars("days.csv", &prices, 24), &[]);
        let fine = run("trail", &folder.bars("hours.csv", &prices, 1), &["--timeframe=1D"]);
        let worst = number(&coarse["account"]["worst_path_return_pct"]);
        assert!(worst < return_pct(&fine) && return_pct(&fine) < return_pct(&coarse), "seed {seed}");
    }
}

#[test]
fn an_account_ends_where_its_equity_is_gone() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0, 100.0, 210.0, 50.0]);
    let result = run("short", &bars, &[]);
    assert_eq!((return_pct(&result), &result["summary"]["net_pnl"]), (-100.0, &json!(5000.0)));
    assert_eq!(result["account"]["ruined_time"], START + 48 * HOUR);
    assert_eq!(weight(&result, "account_ruined"), Some("critical"));
}

#[test]
fn fills_beyond_the_volume_and_refused_orders_are_findings() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0, 100.0, 101.01]);
    let thin = folder.write("thin.csv", &fs::read_to_string(&bars).unwrap().replace(",1000000\n", ",99\n"));
    assert_eq!(weight(&run("hold", &thin, &[]), "beyond_volume"), Some("critical"));
    assert_eq!(weight(&run("hold", &bars, &[]), "beyond_volume"), None);

    let refused = run("hold", &bars, &["--set=margin_long=100", "--set=initial_capital=500"]);
    assert_eq!(weight(&refused, "refused_orders"), Some("warning"));
    assert!(refused["headline"].as_str().unwrap().starts_with("No trades: the broker refused"));
}

#[test]
fn orders_that_wait_after_the_last_bar_are_listed() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0, 100.0, 101.01]);
    let order = &run("last", &bars, &[])["account"]["waiting_orders"][0];
    assert_eq!(
        json!([order["id"], order["side"], order["qty"], order["limit"]]),
        json!(["Dip", "long", 100.0, 95.0])
    );
    let (text, _) = exits(0, &mut pineforge(&["run", SCRIPT, &bars, "--input=Way=last"]));
    assert!(text.contains("buy 100, limit 95"), "{text}");
}

#[test]
fn the_account_never_sees_the_future() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &closes(5, 2400, 0.0), 1);
    // The day's close so far is the chart's own, so an honest run finds no reason to trade.
    let peek = run("peek", &bars, &[]);
    assert!(number(&peek["summary"]["net_pnl"]) > 5000.0);
    assert_eq!((&peek["account"]["trades"], weight(&peek, "lookahead")), (&json!(0), Some("critical")));
    assert!(peek["headline"].as_str().unwrap().contains("a request at line"));
    // This way reads the day's low without naming it.
    assert_eq!(weight(&run("lowest", &bars, &[]), "lookahead"), Some("critical"));
    // This way makes the same requests, but no order depends on them.
    assert_eq!(weight(&run("hold", &bars, &[]), "lookahead"), None);

    let recalculating = ["--input=Way=candle", "--set=calc_on_order_fills=true"];
    let candle = report(0, &["run", SCRIPT, &bars], &recalculating);
    assert!(number(&candle["summary"]["net_pnl"]) > 5000.0 + number(&candle["account"]["profit"]));
    assert!(
        report(1, &["lookahead", SCRIPT, &bars], &recalculating)["meaning"]
            .to_string()
            .contains("calc_on_order_fills")
    );
    report(0, &["lookahead", SCRIPT, &bars], &["--input=Way=bracket", "--set=calc_on_order_fills=true"]);
}

#[test]
fn a_request_inside_a_bar_shows_only_the_bar_so_far() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &closes(6, 960, 0.0), 4);
    let result = run("inside", &bars, &["--set=calc_on_every_history_tick=true"]);
    assert_eq!(result["summary"]["total_trades"], 0);
}

#[test]
fn an_alert_condition_has_its_placeholders_filled() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0, 100.0, 101.01]);
    let symbol = folder.write("symbol.json", r#"{"tickerid": "SYNTHETIC:ABC"}"#);
    let result = run("hold", &bars, &["--all-outputs", "--syminfo", &symbol]);
    let messages: Vec<_> =
        list(&result["alert_conditions"][0]["bars"]).iter().map(|bar| &bar["message"]).collect();
    assert_eq!(messages, ["SYNTHETIC ABC at 101.01 on 2024-01-03T00:00:00Z"]);
}

#[test]
fn times_are_shown_in_the_markets_zone() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &closes(7, 30, 0.0), 1);
    let symbol = folder.write("symbol.json", r#"{"timezone": "Asia/Tokyo"}"#);
    let (text, _) = exits(0, &mut pineforge(&["run", SCRIPT, &bars, "--syminfo", &symbol]));
    assert!(text.contains("2024-01-01 09:00 to 2024-01-02 14:00 Asia/Tokyo"), "{text}");
}

#[test]
fn no_output_replaces_an_input() {
    let folder = Folder::new();
    let [bars, other] = ["bars.csv", "other.csv"].map(|name| folder.days(name, &[100.0, 100.0, 101.01]));
    let (kept, feed) = (fs::read(&other).unwrap(), format!("--feed=X:OTHER={other}"));
    for input in [feed, format!("--fx={other}"), format!("--benchmark={other}")] {
        for (command, output) in
            [("run", "--trades"), ("run", "--plots"), ("sweep", "--out"), ("optimize", "--journal")]
        {
            let (_, error) = exits(2, &mut pineforge(&[command, SCRIPT, &bars, &input, output, &other]));
            assert!(error.contains("overwritten") && fs::read(&other).unwrap() == kept, "{error}");
        }
    }
    exits(2, &mut pineforge(&["bars", &other, "-o", &other]));
}

#[cfg(unix)]
#[test]
fn trades_go_through_a_link_or_to_standard_output() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0, 100.0, 101.01]);
    let (target, link) = (folder.write("target.csv", "old"), folder.path("link.csv"));
    std::os::unix::fs::symlink(&target, &link).unwrap();
    exits(0, &mut pineforge(&["run", SCRIPT, &bars, "--trades", &link]));
    let (printed, _) = exits(0, &mut pineforge(&["run", SCRIPT, &bars, "--trades", "-"]));
    assert!(printed.lines().count() == 3 && printed == fs::read_to_string(target).unwrap(), "{printed}");
    assert!(
        exits(0, &mut pineforge(&["run", SCRIPT, &bars, "--trades", "/dev/stdout"])).0.starts_with(&printed)
    );
}

#[test]
fn an_account_with_no_capital_has_a_profit_but_no_return() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0, 100.0, 90.0, 101.01]);
    let script = folder.write("free.pine", &fs::read_to_string(SCRIPT).unwrap().replace("= 10000", "= 0"));
    let result = report(0, &["run", &script, &bars], &["--report", &folder.path("page.html")]);
    assert!(
        result["headline"].as_str().unwrap().starts_with("With no capital, the account gained 101."),
        "{}",
        result["headline"]
    );
    assert_eq!((&result["account"]["return_pct"], &result["account"]["ruined"]), (&Value::Null, &json!(0)));
    assert_eq!(
        report(0, &["sweep", &script, &bars], &["--input=Way=short,hold"])["best"]["inputs"]["Way"],
        "hold"
    );
    assert!(exits(2, &mut pineforge(&["optimize", &script, &bars])).1.contains("no capital"));
}
