//! Checks that the files stored by earlier releases still open with nothing lost.
//!
//! Each folder of `tests/stored` holds the formats of one release or version, made from synthetic bars, with an
//! `engine` that no build has. Add a folder for a new format, and edit none.

mod common;

use std::fs;
use std::path::Path;

use common::{exits, list, pineforge};
use serde_json::{Value, json};
use tempfile::TempDir;

const GRID: [&str; 6] = ["script.pine", "bars.csv", "--input", "Fast=2..5", "--input", "Slow=10..30:10"];

fn releases() -> Vec<TempDir> {
    folders_with("finished.csv")
}

/// Returns a temporary copy of each folder that holds this `file`.
fn folders_with(file: &str) -> Vec<TempDir> {
    let copy = |release: fs::DirEntry| {
        let folder = TempDir::new().unwrap();
        for file in fs::read_dir(release.path()).unwrap().flatten() {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        folder
    };
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let copies: Vec<_> = fs::read_dir(stored)
        .unwrap()
        .flatten()
        .filter(|folder| folder.path().join(file).exists())
        .map(copy)
        .collect();
    assert!(!copies.is_empty());
    copies
}

fn json(folder: &TempDir, parts: &[&[&str]]) -> Value {
    serde_json::from_str(&exits(0, pineforge(&parts.concat()).current_dir(folder)).0).unwrap()
}

fn has_mixed_releases_warning(result: &Value) -> bool {
    result["warnings"].to_string().contains("different versions of pineforge")
}

fn stored_rank(folder: &TempDir) -> Value {
    let manifest = fs::read_to_string(folder.path().join("finished.csv.manifest.json")).unwrap();
    serde_json::from_str::<Value>(&manifest).unwrap()["rank"].take()
}

#[test]
fn a_finished_sweep_keeps_its_ranking_and_its_figures() {
    for folder in releases() {
        let (merged, rank) =
            (json(&folder, &[&["sweep", "--merge", "finished.csv", "--json"]]), stored_rank(&folder));
        let fresh = json(&folder, &[&["sweep", "--json", "--rank", rank.as_str().unwrap()], &GRID]);
        let figures = |sweep: &Value| {
            let kept = |row: &Value| {
                json!([row["command"], row["rank_value"], row["summary"], row["metrics"]["tradingview"]])
            };
            list(&sweep["top"]).iter().map(kept).collect::<Value>()
        };
        assert_eq!(
            (&merged["succeeded"], &merged["rank"], figures(&merged)),
            (&12.into(), &rank, figures(&fresh))
        );
    }
}

#[test]
fn an_unfinished_sweep_is_resumed_with_a_warning() {
    for folder in releases() {
        let resumed = json(&folder, &[&["sweep", "--json", "--resume", "--out", "unfinished.csv"], &GRID]);
        assert!(has_mixed_releases_warning(&resumed), "{resumed}");
        assert_eq!(resumed["rank"], stored_rank(&folder));
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(read("unfinished.csv"), read("finished.csv"));
    }
}

#[test]
fn a_journal_is_resumed_with_a_warning() {
    for folder in releases() {
        let options = ["optimize", "--json", "--trials", "12", "--journal", "journal.jsonl", "--resume"];
        let resumed = json(&folder, &[&options, &GRID]);
        assert!(has_mixed_releases_warning(&resumed), "{resumed}");
        assert_eq!((&resumed["trials"], &resumed["resumed"]), (&12.into(), &5.into()));
        assert_eq!(resumed["rank"], stored_rank(&folder));
    }
}

#[test]
fn a_chart_keeps_its_script_and_its_instrument() {
    for folder in releases() {
        let tool = |name| json(&folder, &[&["chart", "--session", "chart.json", name]]).to_string();
        assert!(tool("symbol_info").contains("SYNTHETIC:STORED"));
        assert!(tool("data_get_study_values").contains("Slow"));
    }
}

#[test]
fn a_chart_of_version_2_keeps_what_the_user_did_by_hand() {
    let is_version_2 = |folder: &TempDir| {
        fs::read_to_string(folder.path().join("chart.json")).unwrap().contains("\"version\": 2")
    };
    let folder = releases().into_iter().find(is_version_2).unwrap();
    let tool = |name| json(&folder, &[&["chart", "--session", "chart.json", name]]);
    let state = tool("chart_get_state");
    assert_eq!((&state["chart_type"], &state["studies"][0]["hidden"]), (&json!("line"), &json!(true)));
    assert_eq!(tool("chart_get_visible_range")["bars_range"]["to"], "2024-01-02T04:00:00Z");
    assert_eq!(tool("draw_list")["shapes"][0]["name"], "horizontal_line");
    assert_eq!(tool("watchlist_get")["symbols"][0]["symbol"], "bars.csv");
}

#[test]
fn a_live_journal_gives_its_trades_and_its_status_and_goes_on() {
    for folder in folders_with("stream.journal") {
        let expected: Value =
            serde_json::from_str(&fs::read_to_string(folder.path().join("expected.json")).unwrap()).unwrap();
        for name in ["stream.journal", "files.journal"] {
            let [report, status] =
                [&[][..], &["--status"]].map(|option| json(&folder, &[&["journal", name, "--json"], option]));
            let found = json!([
                report["summary"]["net_pnl"],
                status["events"],
                status["account"]["position"],
                status["undelivered_count"]
            ]);
            assert_eq!(found, expected[name]);
        }
        let options = "live script.pine bars.csv --once --json --journal files.journal --feed X:OTHER=other.csv --fx rates.csv \
            --set currency=EUR --column Score --input Score=column:Score --timeframe 2h";
        let (events, _) =
            exits(0, pineforge(&options.split_whitespace().collect::<Vec<_>>()).current_dir(&folder));
        assert!(events.lines().count() > 5);
    }
}

#[test]
fn a_portfolio_journal_gives_its_trades_and_goes_on() {
    for folder in folders_with("portfolio.journal") {
        let paper = || json(&folder, &[&["journal", "portfolio.journal", "--json"]]);
        let backtest = |to: &[&str]| json(&folder, &[&["portfolio", "legs.toml", "--json"], to]);
        assert_eq!(paper()["trades"], backtest(&["--to", "2024-01-06"])["trades"]);
        let command = ["live", "legs.toml", "--once", "--json", "--journal", "portfolio.journal"];
        assert!(exits(0, pineforge(&command).current_dir(&folder)).0.lines().count() > 5);
        assert_eq!(paper()["account"], backtest(&[])["account"]);
    }
}

#[test]
fn a_portfolio_file_runs_with_all_its_keys() {
    for folder in folders_with("portfolio.toml") {
        let report = json(&folder, &[&["portfolio", "portfolio.toml", "--json"]]);
        let legs = list(&report["portfolio"]["legs"]).iter();
        let legs: Value = legs
            .map(|leg| {
                json!([leg["symbol"], leg["weight"], leg["timeframe"], leg["holding_costs"]["spread"] != 0.0])
            })
            .collect();
        assert_eq!(legs, json!([["fast", 0.6, "60", true], ["slow", 0.4, "240", false]]));
        assert_eq!(
            [&report["settings"]["initial_capital"], &report["portfolio"]["leverage"]],
            [50_000.0, 1.5]
        );
    }
}
