//! The rules by which legs share an account.

use std::fmt::Write as _;

use crate::common::folder::{Folder, HOUR, START};
use crate::common::{exits, list, pineforge, report, weight};
use crate::{assert_near, plan_file, run_plan, trades};

const FLAT: &[f64] = &[100.0; 5];

#[test]
fn a_leg_sizes_on_its_weight_of_the_whole_equity() {
    let legs: &[(&str, &[f64], &str)] = &[
        ("A", &[100.0, 100.0, 200.0, 200.0, 200.0], "inputs = { Leave = 2 }"),
        ("B", FLAT, "inputs = { Enter = 2 }"),
    ];
    let result = run_plan("", legs, &["--all-outputs"]);
    assert_eq!(trades(&result), ["A +5 1@100 > 3@200", "B +7.5 3@100 > open"]);
    let legs = list(&result["portfolio"]["legs"]);
    assert_eq!(
        legs[1]["outputs"]["plots"][0]["values"],
        serde_json::json!([500.0, 500.0, 750.0, 750.0, 750.0])
    );
    assert_near(&legs[0]["contribution_pct"], 50.0);
    assert_near(&result["account"]["return_pct"], 50.0);
    assert_near(&result["account"]["benchmark_return_pct"], 50.0);
    assert_near(&result["portfolio"]["exposure"][2]["long_pct"], 200.0 / 3.0);
    assert_near(&result["account"]["exposure_pct"], (50.0 + 200.0 / 3.0 + 50.0 + 50.0) / 5.0);

    let weighted = run_plan("", &[("A", FLAT, "weight = '60%'"), ("B", FLAT, ""), ("C", FLAT, "")], &[]);
    assert_eq!(trades(&weighted), ["A +6 1@100 > open", "B +2 1@100 > open", "C +2 1@100 > open"]);
}

#[test]
fn exposure_beyond_the_equity_is_refused_unless_leverage_is_asked_for() {
    let legs =
        [("A", FLAT, "inputs = { Quantity = 7 }"), ("B", FLAT, "inputs = { Quantity = 7, Long = false }")];
    let result = run_plan("[settings]\nmargin_long = 0\nmargin_short = 0", &legs, &[]);
    assert_eq!(trades(&result), ["A +7 1@100 > open"]);
    assert_eq!(weight(&result, "refused_orders"), Some("warning"));
    assert_eq!(result["portfolio"]["legs"][1]["refused_orders"]["capital"], 1);
    assert_eq!(trades(&run_plan("", &legs, &["--leverage=1.4"])), ["A +7 1@100 > open", "B -7 1@100 > open"]);
}

#[test]
fn an_entry_that_a_gap_makes_too_dear_is_cut_if_it_asks_for_its_share_and_else_refused() {
    let entered = |keys: &str| {
        let folder = Folder::new();
        let file = plan_file(&folder, "", &[("A", FLAT, ""), ("B", FLAT, keys)]);
        let opening = |prices| format!("{},{prices}", START + 24 * HOUR);
        folder.write("B.csv", &folder.read("B.csv").replace(&opening("100.00,100.00"), &opening("125,125")));
        trades(&report(0, &["portfolio", &file], &[]))
    };
    assert_eq!(entered(""), ["A +5 1@100 > open", "B +4 1@125 > open"]);
    assert_eq!(entered("inputs = { Quantity = 5 }"), ["A +5 1@100 > open"]);
}

#[test]
fn an_entry_for_its_share_takes_what_is_left_if_that_is_half_of_it() {
    let beside = |keys| run_plan("", &[("A", FLAT, keys), ("B", FLAT, "")], &[]);
    let result = beside("inputs = { Quantity = 7 }");
    assert_eq!(trades(&result), ["A +7 1@100 > open", "B +3 1@100 > open"]);
    assert!(weight(&result, "reduced_orders").is_some());
    assert_eq!(trades(&beside("inputs = { Quantity = 8 }")), ["A +8 1@100 > open"]);
}

#[test]
fn the_commission_of_waiting_orders_is_not_spent_twice() {
    let legs = [("A", FLAT, "inputs = { Quantity = 5 }"), ("B", FLAT, "inputs = { Quantity = 4.85 }")];
    let settings = "[settings]\ncommission_type = 'cash_per_order'\ncommission_value = 10";
    let result = run_plan(settings, &legs, &["--input=Enter=4"]);
    assert_eq!(list(&result["account"]["waiting_orders"]).len(), 1);
}

#[test]
fn an_entry_inside_a_long_bar_reserves_its_capital_as_the_bar_opens() {
    let folder = Folder::new();
    let legs = [
        ("days", &[100.0, 90.0, 90.0][..], "inputs = { Limit = 95, Quantity = 7 }"),
        ("hours", FLAT, "inputs = { Enter = 26, Leave = 40, Quantity = 7 }"),
    ];
    let file = plan_file(&folder, "", &legs);
    folder.bars("hours.csv", &[100.0; 72], 1);
    assert_eq!(trades(&report(0, &["portfolio", &file], &[])), ["days +7 1@95 > open"]);
}

#[test]
fn a_leg_without_bars_in_the_range_leaves_its_weight_in_cash() {
    let result = run_plan("", &[("A", &[100.0; 2], ""), ("B", &[100.0; 7], "")], &["--from=2024-01-04"]);
    assert_eq!(trades(&result), ["B +5 1@100 > open"]);
    assert!(weight(&result, "idle_weights").is_some());
}

#[test]
fn the_drawdown_inside_bars_puts_every_leg_at_its_worst_price() {
    let folder = Folder::new();
    let file = plan_file(&folder, "", &[("A", FLAT, ""), ("B", FLAT, "")]);
    let bar = |prices| format!("{},100.00,100.00,{prices}", START + 48 * HOUR);
    for name in ["A.csv", "B.csv"] {
        folder.write(name, &folder.read(name).replace(&bar("100.00"), &bar("80")));
    }
    assert_near(&report(0, &["portfolio", &file], &[])["account"]["max_drawdown_inside_bars_pct"], 20.0);
}

#[test]
fn the_order_given_or_a_plot_decides_who_enters_and_only_those_orders_wait() {
    let (cheap, dear) = (&[50.0; 5][..], &[200.0; 5][..]);
    let legs = [("A", FLAT, ""), ("B", cheap, ""), ("C", dear, "")];
    let entered = |options: &[&str]| trades(&run_plan("max_positions = 1", &legs, options));
    assert_eq!(entered(&[]), ["A +10 1@100 > open"]);
    assert_eq!(entered(&["--priority=price"]), ["C +5 1@200 > open"]);
    assert_eq!(
        entered(&["--priority=Price:asc", "--max-positions=2"]),
        ["A +5 1@100 > open", "B +10 1@50 > open"]
    );

    let last = run_plan("max_positions = 1\npriority = 'Price'", &legs, &["--input=Enter=4"]);
    let waiting = list(&last["account"]["waiting_orders"]);
    assert_eq!((waiting.len(), &waiting[0]["symbol"]), (1, &"C".into()));

    let folder = Folder::new();
    let (_, error) =
        exits(4, &mut pineforge(&["portfolio", &plan_file(&folder, "priority = 'Rank'", &legs)]));
    assert!(error.contains("the plot `Rank`, but the script's plots are `Equity`, `Price`"), "{error}");
}

#[test]
fn exits_free_capital_for_entries_at_the_same_open_or_close() {
    let legs = [("A", FLAT, "inputs = { Enter = 2 }"), ("B", FLAT, "inputs = { Leave = 2 }")];
    assert_eq!(
        trades(&run_plan("max_positions = 1", &legs, &[])),
        ["B +10 1@100 > 3@100", "A +10 3@100 > open"]
    );
    let on_close = run_plan("max_positions = 1", &legs, &["--set=process_orders_on_close=true"]);
    assert_eq!(trades(&on_close), ["B +10 0@100 > 2@100", "A +10 2@100 > open"]);
}

#[test]
fn an_exit_inside_a_bar_frees_nothing_for_an_entry_inside_that_bar() {
    let falls = &[100.0, 100.0, 90.0, 90.0][..];
    let stopped = ("A", falls, "inputs = { Stop = 91 }");
    let result =
        run_plan("max_positions = 1", &[stopped, ("B", falls, "inputs = { Limit = 99, Quantity = 1 }")], &[]);
    assert_eq!(trades(&result), ["A +10 1@100 > 2@91"]);

    let limit = "inputs = { Limit = 95, Quantity = 7 }";
    assert_eq!(trades(&run_plan("", &[("A", falls, limit), ("B", falls, limit)], &[])), ["A +7 2@95 > open"]);
}

#[test]
fn a_refused_reversal_still_closes_its_position() {
    let legs = [("A", FLAT, "inputs = { Quantity = 2, Reverse = 2 }"), ("B", FLAT, "")];
    assert_eq!(trades(&run_plan("", &legs, &[])), ["A +2 1@100 > 3@100", "B +5 1@100 > open"]);
}

#[test]
fn a_margin_call_cuts_every_position_at_its_next_open() {
    let rises = &[100.0, 100.0, 110.0, 110.0, 110.0][..];
    let result = run_plan("", &[("A", rises, "inputs = { Long = false }"), ("B", FLAT, "")], &[]);
    // The positions are worth 1,050 and the equity is 950, so each loses four times 100 in 1,050.
    let expected = [
        "A -1.905 1@100 > 3@110",
        "B +1.905 1@100 > 3@100",
        "A -3.095 1@100 > open",
        "B +3.095 1@100 > open",
    ];
    assert_eq!(trades(&result), expected);
    assert_eq!(weight(&result, "margin_calls"), Some("warning"));
}

#[test]
fn a_leg_may_start_late_and_one_that_ends_early_is_sold_at_its_last_close() {
    let legs = [
        ("A", &[100.0, 100.0, 120.0][..], ""),
        ("B", &[100.0; 7][..], "from = 2024-01-04\ninputs = { Enter = 1 }"),
    ];
    let result = run_plan("max_positions = 1", &legs, &[]);
    assert_eq!(trades(&result), ["A +10 1@100 > 2@120", "B +12 2@100 > open"]);
    assert_eq!(result["trades"][0]["exit_signal"], "End of bars");
    assert_eq!(result["trades"][0]["exit_time"], START + 72 * HOUR);
    assert_near(&result["account"]["benchmark_return_pct"], 20.0);
}

#[test]
fn a_leg_does_not_see_inside_the_unfinished_bar_of_another() {
    let folder = Folder::new();
    let file = plan_file(
        &folder,
        "",
        &[("days", &[100.0, 300.0, 300.0], ""), ("hours", FLAT, "inputs = { Enter = -1 }")],
    );
    folder.bars("hours.csv", &[100.0; 72], 1);
    let result = report(0, &["portfolio", &file, "--all-outputs"], &[]);
    let seen = list(&result["portfolio"]["legs"][1]["outputs"]["plots"][0]["values"]);
    assert_eq!((&seen[46], &seen[47]), (&500.0.into(), &1000.0.into()));
}

#[test]
fn a_foreign_leg_needs_its_own_rates() {
    let folder = Folder::new();
    let mut rates = "date,close\n".to_owned();
    (0..8).for_each(|day| writeln!(rates, "{},2", START + (day - 2) * 24 * HOUR).unwrap());
    folder.write("rates.csv", &rates);
    let in_euros = format!("syminfo = {}", crate::COIN.replace("USD", "EUR"));
    let file = plan_file(&folder, "", &[("A", FLAT, ""), ("B", &[100.0, 100.0, 110.0], &in_euros)]);
    let (_, error) = exits(2, &mut pineforge(&["portfolio", &file]));
    assert!(error.contains("B: the account is in USD") && error.contains("no exchange rates"), "{error}");
    let result = report(0, &["portfolio", &file, "--fx", &folder.path("rates.csv")], &[]);
    assert_eq!(trades(&result), ["B +2.5 1@100 > 2@110", "A +5 1@100 > open"]);
    assert_near(&result["account"]["profit"], 50.0);

    // A dearer euro raises neither the equity nor what it has to cover.
    folder.write(
        "rates.csv",
        &rates.replace(&format!("{},2", START + 24 * HOUR), &format!("{},3", START + 24 * HOUR)),
    );
    let file = plan_file(&folder, "", &[("A", FLAT, ""), ("B", FLAT, &in_euros)]);
    let result = report(0, &["portfolio", &file, "--fx", &folder.path("rates.csv")], &[]);
    assert_eq!(trades(&result), ["A +5 1@100 > open", "B +2.5 1@100 > open"]);
}

#[test]
fn a_single_leg_has_the_margin_calls_of_a_run() {
    let folder = Folder::new();
    let script = folder.write(
        "shorts.pine",
        "//@version=6\nstrategy('Shorts', initial_capital = 10000, pyramiding = 2, process_orders_on_close = true, commission_value = 1)\n\
         if bar_index == 0\n    strategy.entry('A', strategy.short, 1)\n    strategy.entry('B', strategy.short, 99)\n",
    );
    let bars = folder.write(
        "bars.csv",
        "date,open,high,low,close\n2024-01-01,100,100,100,100\n2024-01-02,102,103,80,85\n",
    );
    let exits = |command| {
        let result = report(0, &[command, &script, &bars], &[]);
        Vec::from_iter(
            list(&result["trades"]).iter().map(|trade| [trade["qty"].clone(), trade["exit_price"].clone()]),
        )
    };
    assert!(exits("run").len() > 3);
    assert_eq!(exits("portfolio"), exits("run"));
}
