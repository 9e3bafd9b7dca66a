//! Tests that impossible rows are repaired, and that suspicious rows are reported.

use jiff::ToSpan;
use jiff::civil::date;
use serde_json::json;

use crate::common::folder::Folder;
use crate::common::{SAMPLE_BARS, exits, list, pineforge, report, weight};
use crate::synthetic::{CRYPTO, FOREX, MARKETS, MarketSample, NEW_YORK, SyntheticBar, VendorFormat};
use crate::{describe, message, plot, run};

fn stock() -> MarketSample {
    NEW_YORK.sample(date(2025, 1, 2), 120, 0, 1)
}

/// Returns the number of bars that are read, and the last bar without its time.
fn last_bar(bars: &str) -> (usize, String) {
    let text = exits(0, &mut pineforge(&["bars", bars, "-o", "-"])).0;
    (text.lines().count() - 1, text.lines().last().unwrap().split_once(',').unwrap().1.into())
}

#[test]
fn no_order_fills_on_a_price_of_zero() {
    let (folder, mut sample) = (Folder::new(), stock());
    sample.rows[40].prices[2] = 0.0;
    sample.rows[50].prices[0] = 0.0;
    sample.rows[60].prices = [0.0; 4];
    let bars = sample.save(&folder, VendorFormat::TradingView);
    let result = run("dip", &bars, &[]);
    assert_eq!((list(&result["trades"]).len(), &result["input"]["bars"]), (0, &json!(sample.rows.len() - 1)));
    assert!(
        message(&result, "missing_prices")
            .contains(&format!("0 on 3 bars, the first at {}", sample.rows[40].day))
    );
    assert!(!list(&run("dip", &bars, &["--as-given"])["trades"]).is_empty());
}

#[test]
fn a_spread_or_a_count_may_be_zero() {
    let folder = Folder::new();
    for closes in [[0.1, 0.0, -0.1, -0.11, -0.1], [3.0, 0.0, 12.0, 5.0, 40.0]] {
        let bars = folder.days("bars.csv", &closes);
        assert_eq!(
            (describe(&bars, &[])["bars"].clone(), weight(&describe(&bars, &[]), "missing_prices")),
            (json!(5), None)
        );
    }
}

#[test]
fn a_lone_spike_is_reported_and_kept() {
    let (folder, mut sample) = (Folder::new(), stock());
    sample.rows[40].prices[2] = 18.0;
    let result = run("dip", &sample.save(&folder, VendorFormat::TradingView), &[]);
    assert!(
        message(&result, "spike")
            .contains(&format!("{} 14:30 UTC spikes by -89.95% to 18 ", sample.rows[40].day)),
        "{}",
        result["findings"]
    );
    assert_eq!(list(&result["trades"]).len(), 1);

    let (mut at_the_end, mut two_bars) = (stock(), stock());
    at_the_end.rows.last_mut().unwrap().prices[2] = 18.0;
    two_bars.rows[40..42].iter_mut().for_each(|row| row.prices = row.prices.map(|price| price * 10.0));
    for sample in [at_the_end, two_bars] {
        assert_eq!(
            weight(&describe(&sample.save(&folder, VendorFormat::TradingView), &[]), "spike"),
            Some("warning")
        );
    }

    // A fall that lasts is a crash.
    let mut sample = stock();
    sample.rows[40..].iter_mut().for_each(|row| row.prices = row.prices.map(|price| price - 30.0));
    assert_eq!(describe(&sample.save(&folder, VendorFormat::TradingView), &[])["findings"], json!([]));
}

#[test]
fn a_hole_is_reported_and_is_not_a_holiday() {
    let folder = Folder::new();
    for (market, minutes) in
        [(CRYPTO, 60), (CRYPTO, 0), (NEW_YORK, 30), (NEW_YORK, 0), (FOREX, 60), (FOREX, 0)]
    {
        let mut sample = market.sample(date(2025, 7, 7), 50, minutes, 1);
        sample.rows.retain(|row| !(date(2025, 7, 16)..date(2025, 7, 29)).contains(&row.day));
        let bars = sample.save(&folder, VendorFormat::TradingView);
        let result = describe(&bars, &[]);
        assert!(
            message(&result, "hole").contains("between 2025-07-1")
                && result["instrument"]["holidays"].is_null(),
            "{result}"
        );
        assert_eq!(weight(&describe(&bars, &["--from", "2025-08-01"]), "hole"), None);
    }
    assert_eq!(describe(SAMPLE_BARS, &[])["findings"], json!([]));
}

#[test]
fn a_live_last_row_joins_its_bar() {
    let folder = Folder::new();
    let live = |sample: &mut MarketSample, day, time| {
        let last = sample.rows.last_mut().unwrap();
        last.prices = [180.0, 181.0, 179.0, 180.5];
        sample.rows.push(SyntheticBar { day, time, prices: [180.5, 182.0, 180.5, 181.5] });
    };
    let (mut daily, mut weekly, mut halves) = (stock(), stock(), NEW_YORK.sample(date(2025, 7, 7), 3, 30, 1));
    weekly
        .rows
        .retain(|row| row.day.weekday() == jiff::civil::Weekday::Monday && row.day > date(2025, 2, 20));
    for (sample, later, saved) in [
        (&mut daily, 6.hours().seconds(7), VendorFormat::TradingView),
        (&mut weekly, 96.hours(), VendorFormat::LocalTimes),
        (&mut NEW_YORK.sample(date(2025, 7, 7), 3, 60, 1), 30.minutes(), VendorFormat::History),
        (&mut halves, 11.minutes().seconds(7), VendorFormat::History),
    ] {
        let (count, time) = (sample.rows.len(), &sample.rows.last().unwrap().time + later);
        live(sample, time.date(), time);
        let bars = sample.save_unnamed(&folder, saved);
        let (bar_count, last) = last_bar(&bars);
        assert!(
            bar_count == count && last.starts_with("180,182,179,181.5,"),
            "{bar_count} bars end in {last}"
        );
        assert!(message(&describe(&bars, &[]), "partial_bar").contains("were joined"));
    }
}

#[test]
fn a_live_row_of_a_new_day_leaves_the_midnights_as_dates() {
    let (folder, sample) = (Folder::new(), stock());
    let text = sample.text(VendorFormat::History) + "2025-05-02 15:41:07-04:00,180,181,179,180.5,5,0,0\n";
    let bars = folder.write("bars.csv", &text);
    let result = describe(&bars, &[]);
    assert_eq!(result["first_time"], sample.rows[0].time.timestamp().as_millisecond());
    assert_eq!(plot("Week", &bars, &[]).last(), Some(&180.5));
}

#[test]
fn a_missing_volume_matters_only_to_a_script_that_reads_it() {
    let folder = Folder::new();
    let text = stock().text(VendorFormat::TradingView);
    let bars = folder.write("bars.csv", &text.replace("Volume", "Plot"));
    assert_eq!(weight(&run("busy", &bars, &[]), "missing_volume"), Some("critical"));
    assert_eq!(
        weight(&report(0, &["run", "corpus/examples/sma_cross.pine", &bars], &[]), "missing_volume"),
        None
    );
    let some = folder.write("some.csv", &text.replace(",1000003", ","));
    assert!(message(&run("busy", &some, &[]), "missing_volume").contains("is na on 12 bars"));
    let renamed = folder.write("india.csv", &text.replace("Volume", "Shares Traded"));
    assert_eq!(weight(&run("busy", &renamed, &[]), "missing_volume"), None);
}

#[test]
fn odd_files_are_read_or_refused() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let rounds = std::env::var("PINEFORGE_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) * 10;
    for _ in 0..rounds {
        let minutes = random.choice([0, 0, 7, 60, 240]).unwrap();
        let mut sample =
            random.choice(MARKETS).unwrap().sample(date(2025, 3, 3), random.usize(1..20), minutes, 1);
        let kept = random.f64();
        sample.rows.retain(|_| random.f64() < kept + 0.3);
        for row in &mut sample.rows {
            match random.usize(..40) {
                0 => row.prices = [0.0; 4],
                1 => row.prices[2] = -row.prices[2],
                2 => row.prices = row.prices.map(|price| price * 1e6),
                3 => row.time += random.i64(1..300).seconds(),
                _ => {}
            }
        }
        let saved = random
            .choice([
                VendorFormat::Download,
                VendorFormat::History,
                VendorFormat::TradingView,
                VendorFormat::LocalTimes,
            ])
            .unwrap();
        let actions = random.choice([",0.0,0.0", ",1e9,0", ",0.5,3", ",-1,1e-9"]).unwrap();
        let text = sample.text(saved).replace(",0.0,0.0", actions);
        let bars =
            folder.write(random.choice(["a.csv", "A.T.csv", "ZC=F.csv", "XAUUSD.csv"]).unwrap(), &text);
        let options = random.choice([&[][..], &["--preset", "us-stocks"], &["--timeframe", "1W"]]).unwrap();
        let output = pineforge(&["bars", &bars, "--feed", &format!("X={bars}"), "--benchmark", &bars])
            .args(options)
            .output()
            .unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 2)),
            "{bars} {options:?}\n{text}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
