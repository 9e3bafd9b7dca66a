//! Portfolio files, and what the command prints.

use crate::common::folder::{Folder, closes};
use crate::common::{exits, list, pineforge, report};
use crate::{BUSY, PLAN, plan_file, trades};

const FLAT: &[f64] = &[100.0; 5];

#[test]
fn legs_run_different_scripts_with_their_own_inputs() {
    let folder = Folder::new();
    let (prices, busy) = (closes(2, 60, 0.0), format!("script = '{BUSY}'\ninputs = {{ Fast = 2 }}"));
    let file = plan_file(&folder, "", &[("A", &prices, "inputs = { Quantity = 1 }"), ("B", &prices, &busy)]);
    let result = report(
        0,
        &["portfolio", &file],
        &["--input=Leave=9", "--input=busy/Slow=5", "--set=initial_capital=1e6"],
    );
    let (planned, others): (Vec<_>, Vec<_>) =
        list(&result["trades"]).iter().partition(|trade| trade["symbol"] == "A");
    assert_eq!((planned.len(), &planned[0]["exit_bar_index"]), (1, &10.into()));
    let syminfo = folder.write("coin.json", r#"{"mintick": 0.01, "mincontract": 0.001}"#);
    let alone = report(
        0,
        &["run", BUSY, &folder.path("B.csv"), "--syminfo", &syminfo],
        &["--input=Fast=2", "--input=Slow=5"],
    );
    let profits: Vec<_> = list(&alone["trades"]).iter().map(|trade| &trade["pnl"]).collect();
    assert_eq!(others.iter().map(|trade| &trade["pnl"]).collect::<Vec<_>>(), profits);
    assert!(profits.len() > 3);

    let (_, error) = exits(2, &mut pineforge(&["portfolio", &file, "--input=Fast=4"]));
    assert!(error.contains("every leg sets its own `Fast`"), "{error}");
    let swapped = plan_file(&folder, "", &[("B", &prices, &busy), ("A", &prices, "")]);
    let (_, error) = exits(4, &mut pineforge(&["portfolio", &swapped, "--input=Fail=3"]));
    assert!(
        error.contains("A: the script stopped at line 22 on bar 3") && error.contains("plan.pine"),
        "{error}"
    );
}

#[test]
fn a_folder_gives_a_leg_for_each_file_and_a_bad_one_stops_the_run() {
    let folder = Folder::new();
    for name in ["AAA", "=BBB"] {
        folder.days(&format!("{name}.csv"), FLAT);
    }
    let command = ["portfolio", PLAN, &folder.path("")];
    assert_eq!(trades(&report(0, &command, &[])), ["=BBB +5 1@100 > open", "AAA +5 1@100 > open"]);
    let (summary, _) = exits(0, &mut pineforge(&command));
    assert!(
        summary.contains("Holding the legs in equal weights") && summary.contains("Contribution"),
        "{summary}"
    );
    let (csv, _) = exits(0, pineforge(&command).args(["--trades", "-"]));
    assert!(
        csv.lines().next().unwrap().ends_with(",Symbol") && csv.lines().nth(1).unwrap().ends_with(",'=BBB"),
        "{csv}"
    );
    let (plots, _) = exits(0, pineforge(&command).args(["--plots", "-"]));
    assert!(plots.starts_with("symbol,time,Equity,Price\n'=BBB,1704067200000,500,100\n"), "{plots}");

    folder.write("CCC.csv", &folder.read("AAA.csv").replacen("100.00", "many", 1));
    let (_, error) = exits(2, &mut pineforge(&command));
    assert!(error.contains("CCC.csv") && error.contains("row 2"), "{error}");
}

#[test]
fn a_faulty_file_is_refused_with_its_line() {
    let folder = Folder::new();
    for (top, keys, expected) in [
        ("leverage = ", "", "plan.toml: line 2"),
        ("", "wieght = 1", "line 6: unknown field `wieght`"),
        ("", "timeframe = 'often'", "plan.toml: line 3"),
        ("", "weight = 60", "write 0.6"),
        ("", "weight = 1", "leave nothing for B"),
        ("", "inputs = { Entre = 1 }", "the leg A: the script has no input called `Entre`"),
        ("", "settings = { initial_capital = 5 }", "belongs to the whole account"),
        ("max_positions = 0", "", "at least one position"),
        ("version = 2\nnews = true", "", "is of version 2"),
    ] {
        let file = plan_file(&folder, top, &[("A", FLAT, keys), ("B", FLAT, "")]);
        let (_, error) = exits(2, &mut pineforge(&["portfolio", &file]));
        assert!(error.contains(expected), "{error}");
    }
    assert!(exits(2, &mut pineforge(&["portfolio", &plan_file(&folder, "", &[])])).1.contains("has 0 legs"));
    let file = plan_file(&folder, "", &[("A", FLAT, "")]);
    assert!(exits(2, &mut pineforge(&["portfolio", &file, "--trades", &file])).1.contains("named twice"));
    assert!(exits(2, &mut pineforge(&["run", &file, "A.csv"])).1.contains("pineforge portfolio"));
}
