//! Funding, borrow fees and the spread.

use std::fmt::Write as _;

use fastrand::Rng;
use serde_json::Value;

use crate::common::folder::{Folder, HOUR, START, closes};
use crate::common::{exits, list, number, pineforge, report, weight};
use crate::{PLAN, assert_near, plan_file};

const PERPETUAL: &str =
    r#"{"tickerid": "TEST:COINUSDT.P", "type": "crypto", "mintick": 0.01, "mincontract": 0.001}"#;

fn write_rates(folder: &Folder, rates: &[f64]) -> String {
    let mut text = "timestamp,rate\n".to_owned();
    rates
        .iter()
        .zip(0..)
        .for_each(|(rate, index)| writeln!(text, "{},{rate}", START + index * 8 * HOUR).unwrap());
    folder.write("rates.csv", &text)
}

#[test]
fn funding_is_size_times_price_times_rate_for_the_position_held_just_before() {
    let (folder, mut random) = (Folder::new(), Rng::with_seed(5));
    let (prices, rates) =
        (closes(1, 2400, 0.0), Vec::from_iter((0..300).map(|_| (random.f64() - 0.3) / 200.0)));
    let (bars, file) = (folder.bars("bars.csv", &prices, 4), write_rates(&folder, &rates));
    let options = ["--input=Fast=2", "--input=Slow=5"];
    let plain = report(0, &["run", "corpus/examples/sma_cross.pine", &bars], &options);
    let funded = report(0, &["run", "corpus/examples/sma_cross.pine", &bars, "--funding", &file], &options);
    assert_eq!([&funded["trades"], &funded["metrics"]], [&plain["trades"], &plain["metrics"]]);

    let of_trade = |trade: &Value| {
        let exit = if trade["open_at_end"] == true { f64::MAX } else { number(&trade["exit_time"]) };
        let is_held = |index: &usize| {
            let time = (START + *index as i64 * 8 * HOUR) as f64;
            number(&trade["entry_time"]) < time && time <= exit
        };
        let paid = (1..300)
            .filter(is_held)
            .map(|index| rates[index] * format!("{:.2}", prices[index * 8 - 1]).parse::<f64>().unwrap());
        paid.sum::<f64>() * number(&trade["qty"]) * if trade["side"] == "long" { 1.0 } else { -1.0 }
    };
    let expected = list(&plain["trades"]).iter().map(of_trade).sum::<f64>();
    assert!(expected.abs() > 1.0);
    assert_near(&funded["account"]["funding_paid"], expected);
    assert_near(&funded["account"]["profit"], number(&plain["account"]["profit"]) - expected);
}

#[test]
fn a_daily_bar_pays_each_funding_inside_it_until_the_stop() {
    let folder = Folder::new();
    let (bars, rates) =
        (folder.days("bars.csv", &[100.0, 100.0, 70.0, 70.0]), write_rates(&folder, &[0.001; 13]));
    let paid = |option: &str| {
        report(0, &["run", PLAN, &bars, "--funding", &rates, "--input=Quantity=1"], &[option])["account"]["funding_paid"].clone()
    };
    // The price is taken to fall evenly through its day, and a stop to fill at noon.
    assert_near(&paid("--input=Leave=2"), 0.3 + 0.09 + 0.08 + 0.07);
    assert_near(&paid("--input=Stop=85"), 0.3 + 0.09);
}

#[test]
fn a_perpetual_with_no_rates_or_too_few_gets_a_finding() {
    let folder = Folder::new();
    let (bars, syminfo) = (folder.days("bars.csv", &[100.0; 9]), folder.write("perpetual.json", PERPETUAL));
    let finding = |options: &[&str]| {
        weight(&report(0, &["run", PLAN, &bars, "--syminfo", &syminfo], options), "missing_funding").is_some()
    };
    assert!(finding(&[]));
    assert!(finding(&["--funding", &write_rates(&folder, &[0.0001; 9])]));
    assert!(!finding(&["--funding", &write_rates(&folder, &[0.0001; 27])]));
    assert_eq!(weight(&report(0, &["run", PLAN, &bars], &[]), "missing_funding"), None);
}

#[test]
fn a_short_pays_borrow_and_every_fill_half_the_spread() {
    let folder = Folder::new();
    let bars = folder.days("bars.csv", &[100.0; 6]);
    let run =
        |options: &[&str]| report(0, &["run", PLAN, &bars, "--input=Quantity=5", "--input=Leave=3"], options);
    let short = run(&["--input=Long=false", "--borrow-rate=36%", "--spread=0.2"]);
    assert_near(&short["account"]["holding_costs"]["borrow"], 3.0 * 0.5);
    assert_near(&short["account"]["holding_costs"]["spread"], 1.0);
    assert_near(&short["account"]["funding_paid"], 2.5);
    assert_near(&short["account"]["profit"], -2.5);
    assert_eq!(short["trades"][0]["pnl"], 0.0);
    assert!(short["account"]["explanation"].as_str().unwrap().contains("2.50 paid in costs of holding"));
    assert_near(&run(&["--borrow-rate=36", "--spread=1%"])["account"]["funding_paid"], 5.0);
    assert!(exits(2, &mut pineforge(&["run", PLAN, &bars, "--spread=wide"])).1.contains("not `wide`"));
}

#[test]
fn each_leg_has_its_own_costs() {
    let folder = Folder::new();
    let (flat, rates) = (&[100.0; 3][..], write_rates(&folder, &[0.001; 10]));
    let file = plan_file(&folder, "", &[("A", flat, "funding = 'rates.csv'"), ("B", flat, "spread = 1")]);
    let result = report(0, &["portfolio", &file], &["--spread=0.2"]);
    assert_near(&result["portfolio"]["legs"][0]["funding_paid"], 6.0 * 0.5 + 0.5);
    assert_near(&result["portfolio"]["legs"][1]["funding_paid"], 2.5);
    assert_near(&result["account"]["profit"], -6.0);
    let (_, error) = exits(2, &mut pineforge(&["portfolio", &file, "--funding", &rates]));
    assert!(error.contains("funding of more than one symbol"), "{error}");
}
