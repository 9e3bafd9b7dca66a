//! Sweeps, searches and walk-forward tests of a portfolio file.

use serde_json::Value;

use crate::common::folder::{Folder, closes};
use crate::common::{exits, list, number, pineforge, report};
use crate::{BUSY, COIN, assert_near};

/// Writes a portfolio whose legs differ in timeframe and first bar. `change` moves the last leg's last tenth.
fn write(folder: &Folder, change: f64) -> String {
    let mut last = closes(3, 4800, 0.001);
    last[4320..].iter_mut().for_each(|close| *close *= change);
    folder.bars("A.csv", &closes(1, 4800, 0.001), 6);
    folder.bars("B.csv", &closes(2, 4800, 0.001), 24);
    folder.bars("C.csv", &last, 6);
    let leg = |name: &str, keys: &str| format!("[[legs]]\nbars = '{name}.csv'\nsyminfo = {COIN}\n{keys}\n");
    let legs = [leg("A", ""), leg("B", "inputs = { Slow = 6 }"), leg("C", "from = 2024-04-20")].concat();
    let sizes = "[settings]\ndefault_qty_type = 'percent_of_equity'\ndefault_qty_value = 60";
    folder.write("three.toml", &format!("script = '{BUSY}'\nmax_positions = 2\n{sizes}\n{legs}"))
}

#[test]
fn each_row_of_a_sweep_is_the_portfolio_with_its_values() {
    let folder = Folder::new();
    let (file, out) = (write(&folder, 1.0), folder.path("rows.csv"));
    let grid = ["--input=Slow=8,12", "--set=commission_value=0,0.2", "--out", &out];
    let sweep = report(0, &["sweep", &file], &grid);
    let rows = list(&sweep["top"]);
    assert_eq!(rows.len(), 4);
    for row in rows {
        let slow = format!("--input=Slow={}", row["inputs"]["Slow"]);
        let fee = format!("--set=commission_value={}", row["overrides"]["commission_value"]);
        assert_eq!(
            row["account"]["profit"],
            report(0, &["portfolio", &file], &[&slow, &fee])["account"]["profit"]
        );
    }
    assert!(
        rows.windows(2)
            .all(|pair| number(&pair[0]["account"]["profit"]) > number(&pair[1]["account"]["profit"]))
    );
    assert!(exits(0, pineforge(&["sweep", &file, "--resume"]).args(grid)).0.contains("pineforge portfolio "));
    folder.write("three.toml", &folder.read("three.toml").replace("max_positions = 2", "max_positions = 1"));
    exits(2, pineforge(&["sweep", &file, "--resume"]).args(grid));
}

#[test]
fn a_search_judges_the_portfolio_and_gives_its_command() {
    let folder = Folder::new();
    let file = write(&folder, 1.0);
    let search = report(0, &["optimize", &file], &[]);
    let command = shlex::split(search["command"].as_str().unwrap()).unwrap();
    let words: Vec<_> = command[1..].iter().map(String::as_str).collect();
    assert_eq!((words[0], &search["trials"]), ("portfolio", &5.into()));
    assert_eq!(report(0, &words, &[])["account"]["profit"], search["account"]["profit"]);
    assert!(search["overfitting"]["verdict"].is_string());
}

#[test]
fn a_walk_forward_chooses_from_the_past_and_carries_one_account() {
    let [plain, changed] = [1.0, 1.3].map(|change| {
        let folder = Folder::new();
        report(0, &["walk-forward", &write(&folder, change)], &["--train=60d", "--test=30d"])
    });
    let windows = list(&plain["windows"]);
    assert_eq!(windows[..4], list(&changed["windows"])[..4]);
    assert_ne!(windows[4], changed["windows"][4]);
    let choices: Vec<&Value> = windows.iter().map(|window| &window["choice"]["inputs"]["Fast"]).collect();
    assert!(choices.iter().any(|choice| *choice != choices[0]), "{choices:?}");
    let profits = windows.iter().map(|window| number(&window["out_of_sample"]["account"]["profit"]));
    assert_near(&plain["account"]["profit"], profits.sum());
}
