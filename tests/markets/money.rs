//! Tests point values and exchange rates.

use jiff::civil::date;

use crate::common::folder::Folder;
use crate::common::{exits, number, pineforge, weight};
use crate::synthetic::{CME, CRYPTO, LONDON, MarketSample, SyntheticMarket, TOKYO, VendorFormat};
use crate::{SCRIPT, message, refusal, run};

const DOLLARS: [&str; 2] = ["--set", "currency=USD"];

fn daily_sample(market: SyntheticMarket) -> MarketSample {
    market.sample(date(2025, 1, 6), 120, 0, 1)
}

/// Checks the profit of holding 100 units, when one point is `worth` that much in the account's currency.
#[track_caller]
fn assert_holding_profit(worth: f64, sample: &MarketSample, result: &serde_json::Value) {
    let points = sample.rows[sample.rows.len() - 1].prices[3] - sample.rows[1].prices[0];
    assert!(
        (number(&result["account"]["profit"]) / (100.0 * points * worth) - 1.0).abs() < 1e-9,
        "{}",
        result["account"]
    );
}

#[test]
fn the_point_value_of_a_future_is_known_or_asked_for() {
    let (folder, sample, rich) = (Folder::new(), daily_sample(CME), ["--set", "initial_capital=100000000"]);
    assert_holding_profit(
        50.0,
        &sample,
        &run("hold", &sample.save(&folder, VendorFormat::TradingView), &rich),
    );
    let unnamed = sample.save_unnamed(&folder, VendorFormat::TradingView);
    let micro = folder.write("syminfo.json", r#"{"tickerid": "CME_MINI:MESZ2025"}"#);
    assert_holding_profit(5.0, &sample, &run("hold", &unnamed, &["--syminfo", &micro]));
    assert!(refusal(&unnamed, &["--preset", "cme"]).contains("`pointvalue`"));
    assert!(
        refusal(&folder.write("CME_XYZ1!, 1D.csv", &sample.text(VendorFormat::TradingView)), &[])
            .contains("`pointvalue`")
    );
    assert_eq!(weight(&run("hold", &unnamed, &[]), "assumed_point_value"), Some("critical"));
}

#[test]
fn an_account_in_another_currency_needs_exchange_rates() {
    let folder = Folder::new();
    let bars = daily_sample(TOKYO).save(&folder, VendorFormat::Download);
    assert!(refusal(&bars, &DOLLARS).contains("--fx FILE with the daily price of one JPY in USD"));
    assert!(
        exits(2, pineforge(&["sweep", SCRIPT, &bars, "--input", "Way=hold,short"]).args(DOLLARS))
            .1
            .contains("--fx")
    );
    let unknown = folder.days("unknown.csv", &[100.0, 101.0, 102.0]);
    assert_eq!(weight(&run("hold", &unknown, &["--set", "currency=EUR"]), "missing_rates"), Some("critical"));
}

#[test]
fn days_before_the_rates_use_the_first_rate_or_one_for_a_stablecoin() {
    let folder = Folder::new();
    let rates = |rate: f64| folder.write("rates.csv", &format!("date,close\n2025-12-01,{rate}\n"));
    let sample = daily_sample(TOKYO);
    let result = run(
        "hold",
        &sample.save(&folder, VendorFormat::TradingView),
        &[DOLLARS[0], DOLLARS[1], "--fx", &rates(0.007)],
    );
    assert_holding_profit(0.007, &sample, &result);
    assert!(message(&result, "missing_rates").contains("no exchange rates from 2025-01-06"));

    let sample = daily_sample(SyntheticMarket { tickerid: "BINANCE:ETHUSDT", ..CRYPTO });
    let bars = sample.save(&folder, VendorFormat::TradingView);
    assert_holding_profit(1.0, &sample, &run("hold", &bars, &[DOLLARS[0], DOLLARS[1], "--fx", &rates(0.9)]));
    assert_eq!(weight(&run("hold", &bars, &DOLLARS), "missing_rates"), Some("note"));
    assert_eq!(weight(&run("hold", &bars, &["--fx", &rates(0.9)]), "unused_option"), Some("warning"));
}

#[test]
fn londons_prices_are_in_pence() {
    let (folder, sample) = (Folder::new(), daily_sample(LONDON));
    let bars = sample.save(&folder, VendorFormat::TradingView);
    assert_holding_profit(0.01, &sample, &run("hold", &bars, &["--set", "currency=GBP"]));
    let pounds = folder.write("rates.csv", "date,close\n2025-01-01,1.3\n");
    assert!(refusal(&bars, &[DOLLARS[0], DOLLARS[1], "--fx", &pounds]).contains("is in pence"));
}

#[test]
fn the_container_recognises_the_market_and_takes_rates() {
    let (folder, sample) = (Folder::new(), daily_sample(TOKYO));
    folder.write("strategy.pine", include_str!("ways.pine"));
    folder.write("ohlcv.csv", &sample.text(VendorFormat::History));
    let run = |code, rates: &str| {
        let inputs = folder.path("");
        let variables = [("IN_DIR", &*inputs), ("OVERRIDES", r#"{"currency": "USD"}"#), ("FX", rates)];
        let mut command = pineforge(&["container"]);
        command.envs(variables.map(|(name, value)| (format!("PINEFORGE_{name}"), value.to_owned())));
        serde_json::from_str::<serde_json::Value>(&exits(code, &mut command).0).unwrap()
    };
    assert_eq!(run(4, "")["code"], "fx_missing");
    assert_holding_profit(
        0.007,
        &sample,
        &run(0, &folder.write("rates.csv", "date,close\n2025-01-01,0.007\n")),
    );
}
