//! Tests how `--funding` reads the files of rates that users have.

mod common;

use common::folder::{Folder, HOUR, START};
use common::{exits, pineforge, report};
use serde_json::{Value, json};

fn with_rates<T>(text: &str, run: impl FnOnce(&[&str]) -> T) -> T {
    let folder = Folder::new();
    let (bars, rates) = (folder.bars("bars.csv", &[100.0; 96], 1), folder.write("rates.csv", text));
    run(&["bars", &bars, "--funding", &rates])
}

fn read(text: &str) -> Value {
    with_rates(text, |command| report(0, command, &[]))
}

#[track_caller]
fn assert_refuses(text: &str, cause: &str) {
    let (_, stderr) = with_rates(text, |command| exits(2, &mut pineforge(command)));
    assert!(stderr.contains(&format!("rates.csv: {cause}")), "{stderr}");
}

#[test]
fn reads_the_layouts_of_exchanges_and_tools() {
    for text in [
        "timestamp,rate\n1704067200000,0.0001\n1704096000000,-0.00007\n1604096000000,0.001\n",
        "1704067200,1e-4\n1704096000,-7e-5\n",
        "calc_time,funding_interval_hours,last_funding_rate\n1704067200003,8,0.00010000\n1704096000011,8,-0.00007000\n",
        "1704067200003,8,0.00010000\n1704096000011,8,-0.00007000\n",
        "Funding history\n\nTime(UTC);Contracts;Funding Interval;Funding Rate\n\
         2024-01-01 08:00:00;BTCUSDT Perpetual;8h;-0,0070 %\n2024-01-01 00:00:00;BTCUSDT Perpetual;8h;0,0100%\n",
        "Date\tFunding rate (%)\n2024-01-01T01:00+01:00\t0.01\n2024-01-01T08:00Z\t-0.007\n",
        "instId,fundingRate,realizedRate,fundingTime\nA-B-SWAP,0.002,-0.00007,1704096000000\nA-B-SWAP,0.002,0.0001,1704067200000\n",
        r#"[{"symbol":"AB","fundingTime":1704067200001,"fundingRate":"0.0001","markPrice":""},
            {"symbol":"AB","fundingTime":1704096000000,"fundingRate":"-0.00007","markPrice":"42000.5"}]"#,
        "[[1704067200000,0.0001,0.0,0.0,0.0,0.0],[1704096000000,-0.00007,0.0,0.0,0.0,0.0]]",
        "date,open,high,low,close,volume\n2024-01-01 00:00:00+00:00,0.0001,0,0,0,0\n2024-01-01 08:00:00+00:00,-7e-05,0,0,0,0\n",
        "timestamp,rate\n1704067200000,0.0001\n1704067200004,0.0001\n1704096000000,-0.00007\n",
    ] {
        assert_eq!(read(text)["funding"], json!([[START, 0.0001], [START + 8 * HOUR, -0.00007]]), "{text}");
    }
}

#[test]
fn refuses_what_is_unclear_or_implausible() {
    let percentages: String = (0..12).map(|at| format!("{},0.01\n", START + at * 8 * HOUR)).collect();
    assert_refuses(&percentages, "row 7: half of the rates are 0.01 or more in size");
    assert_eq!(read(&percentages.replace("0.01", "1%"))["funding"][0], json!([START, 0.01]));
    for (text, cause) in [
        ("timestamp,rate\n1704067200000,0.0001\n1704096000000,42000.5\n", "row 3: `42000.5` is too large"),
        ("timestamp,rate\n1704067200000,0.0001\n1704067200004,0.0002\n", "row 3: duplicate time"),
        ("timestamp,rate\n1704067200000,high\n", "row 2: the value `high` is not a number"),
        ("timestamp,rate\n1704067200000,0,0001\n", "row 2: it has 3 cells"),
        ("time,symbol,rate\n1704067200,A,0.0001\n1704096000,B,0.0001\n", "row 3: the symbol changes"),
        (
            "time,open,high,low,close\n1704067200,0.002,0.003,0.001,0.002\n",
            "row 1: `time, open, high, low, close` has no",
        ),
        ("time,apr\n1704067200,0.05\n", "row 1: `time, apr` has no column of funding rates"),
        ("timestamp,rate\n", "the file has no rates"),
    ] {
        assert_refuses(text, cause);
    }
}

#[test]
fn warns_of_doubtful_rates() {
    for (text, doubt) in [
        ("time,rate\n2024-01-01 08:00,0.0001\n", "times with no zone were read as UTC"),
        ("time,rate\n1704067200,0.01\n", "look like percentages"),
        ("time,rate\n1604067200,0.0001\n", "none falls on the bars"),
    ] {
        assert!(read(text)["warnings"].to_string().contains(doubt), "{text}");
    }
}

#[test]
fn stored_downloads_keep_their_funding() {
    let read = report(0, &["bars", "tests/stored/funding-1/bars.csv"], &[]);
    assert_eq!(read["funding"], json!([[START, 0.0001], [START + 8 * HOUR, -0.00007]]));
}
