//! Tests `pineforge explain` and `run --orders`.

mod common;

use common::folder::Folder;
use common::{SAMPLE_BARS, exits, list, number, pineforge, report};
use serde_json::{Value, json};

const CONDITIONS: [&str; 5] =
    ["explain", "corpus/explain/conditions.pine", SAMPLE_BARS, "--libraries", "corpus/explain/libraries"];
const ORDERS: [&str; 2] = ["corpus/golden/orders.pine", "corpus/bars/gaps.csv"];
const BREAKOUT: [&str; 3] = ["explain", "corpus/tutorial/breakout.pine", "corpus/tutorial/ACME.csv"];

/// Explains one of the hourly sample bars.
fn bar(command: &[&str], index: u32) -> Value {
    let time = format!("2024-01-{:02}T{:02}:00", 1 + index / 24, index % 24);
    let bar = report(0, command, &["--at", &time])["bar"].take();
    assert_eq!(bar["bar_index"], index);
    bar
}

/// The first call on a line.
fn call(bar: &Value, line: u32) -> &Value {
    list(&bar["calls"]).iter().find(|call| call["line"] == line).unwrap_or_else(|| panic!("{line} in {bar}"))
}

/// Writes a part as `text=value[parts]`, with `-` for a value that was not evaluated.
fn outline(part: &Value) -> String {
    let parts =
        part["parts"].as_array().map(|parts| parts.iter().map(outline).collect::<Vec<_>>().join(", "));
    let value = if part["evaluated"] == true { part["value"].to_string() } else { "-".into() };
    format!(
        "{}={value}{}",
        part["text"].as_str().unwrap(),
        parts.map(|parts| format!("[{parts}]")).unwrap_or_default()
    )
}

/// The rows of a scenario's orders, each as its cells.
fn order_rows(scenario: &str, options: &[&str]) -> Vec<csv::StringRecord> {
    let input = format!("Scenario={scenario}");
    let (text, _) =
        exits(0, pineforge(&["run"]).args(ORDERS).args(["--input", &input, "--orders", "-"]).args(options));
    csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
fn a_false_signal_is_traced_through_variables_and_functions() {
    let bar = bar(&CONDITIONS, 11);
    let entry = call(&bar, 15);
    assert_eq!(entry["reached"], false);
    assert_eq!(
        entry["causes"],
        json!(["`bar_index % of == 0` is false (bar_index % of = 1), for `isMultiple(5)`, for `ready`"])
    );
    assert_eq!(
        outline(&entry["conditions"][0]),
        "ready and counted()=false[ready=false[isMultiple(5) and early=false[isMultiple(5)=false[\
         bar_index % of == 0=false[bar_index % of=1.0[bar_index=11.0, of=5.0]]], early=-]], counted()=-]"
    );
    assert_eq!(
        call(&bar, 22)["causes"],
        json!(["`armed` is false", "`bar_index == 12` is false (bar_index = 11), for `armed`"])
    );
    assert_eq!(
        call(&bar, 31)["causes"],
        json!(["`bar_index != 30 + pass` is true (bar_index = 11; 30 + pass = 33)"])
    );
    assert_eq!(call(&bar, 34)["causes"], json!(["`bar_index == 40` is false (bar_index = 11)"]));
    assert_eq!(
        call(&bar, 38)["causes"][0],
        "`ta.crossover(bar_index, 50)` is false (bar_index = 11, 10 on the bar before)"
    );
}

#[test]
fn an_order_in_a_library_has_its_callers_conditions() {
    let bar = bar(&CONDITIONS, 21);
    let entry = call(&bar, 6);
    assert!(entry["file"].as_str().unwrap().ends_with("1.pine"));
    assert_eq!(entry["callers"][0]["line"], 25);
    assert_eq!(
        list(&entry["conditions"]).iter().map(|part| &part["value"]).collect::<Vec<_>>(),
        [true, false]
    );
    assert_eq!(
        entry["causes"],
        json!([
            "`bar_index < 20` is false (bar_index = 21), for `early`, for `wanted`",
            "`bar_index == 70` is false (bar_index = 21), for `wanted`"
        ])
    );
    assert_eq!(entry["conditions"][1]["parts"][0]["text"], "isMultiple(7) and (early or bar_index == 70)");
    assert_eq!(
        call(&self::bar(&CONDITIONS, 3), 6)["causes"],
        json!(["`bar_index > 5` is false (bar_index = 3)"])
    );
}

#[test]
fn probes_keep_the_scripts_laziness() {
    // `counted` sets the size, and has run only on bars 0, 5, 10 and 15.
    let bar = bar(&CONDITIONS, 15);
    assert_eq!(outline(&call(&bar, 15)["arguments"][0]), "qty = calls.size()=4.0");
    let events = list(&call(&bar, 15)["events"]);
    assert_eq!(
        [&events[0]["event"], &events[1]["event"], &events[1]["rule"]],
        ["placed", "filled", "market_open"]
    );
}

#[test]
fn before_v6_both_sides_are_evaluated_and_when_is_a_condition() {
    let bar = bar(&["explain", "corpus/explain/when-v4.pine", SAMPLE_BARS], 9);
    assert_eq!(
        call(&bar, 5)["causes"],
        json!([
            "`bar_index > 10` is false (bar_index = 9), for `late`",
            "`bar_index % 4 == 0` is false (bar_index % 4 = 1)"
        ])
    );
    assert_eq!(call(&bar, 6)["conditions"][0]["parts"][0]["value"], 0.0);
}

#[test]
fn a_bar_says_why_a_waiting_order_did_not_fill() {
    let bar = bar(&CONDITIONS, 45);
    let low = list(&bar["path"]).iter().map(number).fold(f64::MAX, f64::min);
    assert_eq!(bar["waiting"][0]["line"], 34);
    assert_eq!(bar["waiting"][0]["outcome"], format!("not filled: the low of {low} did not reach its limit"));
    assert_eq!(call(&bar, 35)["events"][0]["event"], "cancelled");
}

#[test]
fn a_refused_order_has_its_cause() {
    let all_in = ["--set", "default_qty_value=100"];
    let (text, _) = exits(0, pineforge(&["run"]).args(&BREAKOUT[1..]).args(all_in).args(["--orders", "-"]));
    for (rule, words) in [("margin_at_fill", "the margin needed was"), ("pyramiding", "pyramiding allows 1")]
    {
        let row = text.lines().position(|row| row.contains(rule)).unwrap();
        // An order that is refused at its fill was placed in the row before.
        let day = &text.lines().nth(row - usize::from(rule == "margin_at_fill")).unwrap()[..10];
        let bar = report(0, &BREAKOUT, &[all_in[0], all_in[1], "--at", day])["bar"].take();
        let refusal = list(&call(&bar, 13)["events"]).last().unwrap();
        assert_eq!([&refusal["event"], &refusal["rule"]], ["refused", rule]);
        assert!(refusal["reason"].as_str().unwrap().contains(words), "{refusal}");
    }
}

#[test]
fn every_trade_has_its_fills_and_their_lines() {
    let source = std::fs::read_to_string(ORDERS[0]).unwrap();
    for (scenario, setting, rules) in [
        ("price entries", "pyramiding=3", &["stop", "limit", "stop_limit"][..]),
        ("trailing stops", "slippage=2", &["trailing_stop", "market_open"]),
        ("closes", "pyramiding=2", &["immediate"]),
        ("partial exits", "process_orders_on_close=true", &["market_close", "limit", "stop"]),
        ("recalculation", "calc_on_order_fills=true", &["limit"]),
        ("exit beside a reversal", "slippage=0", &["stop"]),
        ("margin calls", "pyramiding=2", &["margin_call"]),
    ] {
        let options = [ORDERS[0], ORDERS[1], "--input", &format!("Scenario={scenario}"), "--set", setting];
        let (run, explained) =
            (report(0, &["run"], &options), report(0, &["explain", "--trade", "all"], &options));
        assert_eq!(list(&explained["trades"]).len(), list(&run["trades"]).len());
        let mut seen = Vec::new();
        for (trade, story) in list(&run["trades"]).iter().zip(list(&explained["trades"])) {
            for end in ["entry", "exit"].into_iter().filter(|end| !story[end].is_null()) {
                let fill = &story[end]["fill"];
                assert_eq!(
                    [&fill["price"], &fill["time"]],
                    [&trade[format!("{end}_price")], &trade[format!("{end}_time")]]
                );
                assert!(number(&fill["qty"]) >= number(&trade["qty"]));
                if fill["kind"] != "margin call" {
                    let line = source.lines().nth(number(&story[end]["call"]["line"]) as usize - 1).unwrap();
                    assert!(
                        line.contains(&format!("strategy.{}(", fill["kind"].as_str().unwrap())),
                        "{fill}"
                    );
                }
                seen.push(fill["rule"].as_str().unwrap());
            }
        }
        assert!(rules.iter().all(|rule| seen.contains(rule)), "{scenario} has {seen:?}");
    }
}

#[test]
fn the_csv_has_each_orders_life() {
    let rows = order_rows("groups", &[]);
    let life = |id: &str| {
        let first = rows.iter().find(|row| &row[6] == id).unwrap();
        let events = rows.iter().filter(|row| row[2] == first[2]);
        events.map(|row| format!("{} {} {}", &row[3], &row[9], &row[14])).collect::<Vec<_>>()
    };
    assert_eq!(life("Cancelled"), ["placed 10 call", "cancelled 10 call"]);
    assert!(rows.iter().any(|row| [&row[3], &row[6], &row[14]] == ["cancelled", "Cancel 2", "oca"]));
    assert!(
        rows.iter().any(|row| [&row[3], &row[6], &row[9], &row[14]] == ["changed", "Reduce 2", "5", "oca"])
    );
    let rows = order_rows("admission", &["--set", "pyramiding=3"]);
    assert!(
        rows.iter().any(|row| [&row[3], &row[6], &row[14]] == ["refused", "Too dear", "margin_at_placement"])
    );
}

#[test]
fn the_csv_is_safe_for_spreadsheets_and_grows_with_the_run() {
    let folder = Folder::new();
    let script = folder.write(
        "lots.pine",
        "//@version=6\nstrategy(\"Lots\", pyramiding = 5000, default_qty_value = 1, default_qty_type = strategy.fixed, margin_long = 0)\n\
         strategy.entry(\"=A1\", strategy.long)\nstrategy.exit(\"X\", stop = close / 100)\n",
    );
    exits(0, &mut pineforge(&["run", &script, SAMPLE_BARS, "--orders", &folder.path("orders.csv")]));
    let text = folder.read("orders.csv");
    assert!(text.lines().nth(1).unwrap().contains(",3,'=A1,entry,buy,1,"), "{}", &text[..400]);
    // Each of the 4,368 bars has an entry placed and filled, and two changes of the exit, however many lots are open.
    assert!((3 * 4368..=4 * 4368).contains(&text.lines().count()));
}

#[test]
fn bad_requests_are_refused() {
    let error = |command: &[&str], options: &[&str]| exits(2, pineforge(command).args(options)).1;
    assert!(error(&BREAKOUT, &["--trade", "52"]).contains("there is no trade 52: the run has 51 trades"));
    assert!(error(&BREAKOUT, &["--trade", "0"]).contains("not the number of a trade"));
    assert!(error(&BREAKOUT, &["--trade", "5..3"]).contains("not the number of a trade"));
    assert!(error(&BREAKOUT, &["--at", "2030-01-01"]).contains("there is no bar at 2030-01-01"));
    assert!(error(&BREAKOUT, &["--at", "2010-01-01"]).contains("the first opens at 2015-01-02 14:30 UTC"));
    assert!(error(&BREAKOUT, &[]).contains("--trade"));
    let indicator = ["explain", "corpus/examples/volatility_bands.pine", SAMPLE_BARS];
    assert!(error(&indicator, &["--trade", "1"]).contains("is not a strategy"));
    assert!(
        error(&["portfolio", BREAKOUT[1], BREAKOUT[2]], &["--orders", "-"]).contains("orders of a portfolio")
    );
}

#[test]
fn a_time_without_an_offset_is_in_the_zone_of_the_market() {
    let index = |time| report(0, &BREAKOUT, &["--at", time])["bar"]["bar_index"].take();
    // The first bar closes at 16:00 in New York, which is 21:00 in UTC.
    assert_eq!([index("2015-01-02T17:00"), index("2015-01-02T17:00Z")], [1, 0]);
}
