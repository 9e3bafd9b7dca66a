//! Tests the recognition of types, zones, sessions, holidays and ticks.

use std::env;

use jiff::ToSpan;
use jiff::civil::date;
use serde_json::{Value, json};

use crate::common::folder::Folder;
use crate::common::{exits, list, pineforge, report, weight};
use crate::synthetic::{
    CME, CRYPTO, FOREX, FRANKFURT, LONDON, MARKETS, MUMBAI, MarketSample, NEW_YORK, SyntheticMarket, TOKYO,
    VendorFormat, assert_same,
};
use crate::{SCRIPT, describe, message, plot, run};

fn trades(result: &Value) -> Vec<Value> {
    let fields = ["side", "entry_time", "entry_price", "exit_time", "exit_price", "qty", "pnl"];
    let trade =
        |trade: &Value| fields.map(|field| trade.get(field).unwrap().clone()).into_iter().collect::<Value>();
    // The lot step can change the last bit of a profit, so profits are rounded.
    let rounded = |mut trade: Value| {
        trade[6] = json!((trade[6].as_f64().unwrap() * 1e6).round());
        trade
    };
    list(&result["trades"]).iter().map(trade).map(rounded).collect()
}

/// The trades with the whole instrument stated, and nothing recognised.
fn trades_with_stated_instrument(sample: &MarketSample, folder: &Folder) -> Vec<Value> {
    let syminfo = folder.write("syminfo.json", &sample.syminfo().to_string());
    let timeframe = if sample.is_daily { &["--bars-timeframe", "1D"][..] } else { &[] };
    let options = [&["--as-given", "--syminfo", &syminfo], timeframe].concat();
    trades(&run("calendar", &sample.save_unnamed(folder, VendorFormat::TradingView), &options))
}

/// Calls `check` with daily and with intraday bars of each market, from a random day on. `daily` and `intraday`
/// give the minimum and maximum number of days.
fn for_each_sample(
    daily: (usize, usize),
    intraday: (usize, usize),
    check: impl Fn(&MarketSample, &Folder, &str),
) {
    let seeds = env::var("PINEFORGE_SEEDS").map_or(1, |seeds| seeds.parse::<u64>().unwrap().div_ceil(25));
    for (seed, market) in (0..seeds * 9).zip(MARKETS.iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (minutes, (min_days, max_days)) in [(0, daily), (random.choice([15, 30, 60]).unwrap(), intraday)]
        {
            let days = random.usize(min_days..=max_days);
            let first = date(2025, 1, 2) + random.i64(0..363 - days as i64).days();
            let case =
                format!("{} from {first}, {days} days of {minutes} minutes, seed {seed}", market.tickerid);
            check(&market.sample(first, days, minutes, seed), &Folder::new(), &case);
        }
    }
}

#[test]
fn a_vendors_file_gives_the_same_trades_as_a_fully_stated_instrument() {
    for_each_sample((200, 350), (40, 55), |sample, folder, case| {
        let expected = trades_with_stated_instrument(sample, folder);
        assert!(expected.len() > 20, "{case}");
        for saved in [
            VendorFormat::Download,
            VendorFormat::History,
            VendorFormat::TradingView,
            VendorFormat::LocalTimes,
        ] {
            let result = run("calendar", &sample.save(folder, saved), &[]);
            assert!(trades(&result) == expected, "{case}, {saved:?}: {}", result["instrument"]);
            assert_eq!(result["currency"], sample.market.currency, "{case}, {saved:?}");
            for code in ["assumed_market", "trading_hours", "hole", "spike", "untold_split"] {
                assert_eq!(message(&result, code), "", "{case}, {saved:?}");
            }
        }
    });
}

#[test]
fn a_short_or_unnamed_file_is_recognised_or_gets_a_finding() {
    let is_right_or_doubted = |sample: &MarketSample, folder: &Folder, case: &str| {
        let expected = trades_with_stated_instrument(sample, folder);
        for saved in [VendorFormat::History, VendorFormat::TradingView, VendorFormat::LocalTimes] {
            let result = run("calendar", &sample.save_unnamed(folder, saved), &[]);
            let doubts =
                ["assumed_market", "assumed_zone", "assumed_point_value"].map(|code| message(&result, code));
            let names_an_option = doubts.iter().any(|doubt| doubt.contains("--"));
            assert!(
                trades(&result) == expected || names_an_option,
                "{case}, {saved:?}: {}",
                result["instrument"]
            );
        }
    };
    for_each_sample((12, 40), (6, 9), is_right_or_doubted);
    for_each_sample((100, 350), (20, 40), is_right_or_doubted);
}

#[test]
fn offsets_or_a_year_of_holidays_tell_a_stock_exchange_without_a_name() {
    let folder = Folder::new();
    for market in &MARKETS[..6] {
        for (minutes, saved) in
            [(0, VendorFormat::History), (0, VendorFormat::LocalTimes), (60, VendorFormat::History)]
        {
            let sample = market.sample(date(2025, 1, 2), 363, minutes, 1);
            let result = describe(&sample.save_unnamed(&folder, saved), &[]);
            for key in ["type", "currency", "timezone", "session", "mintick", "mincontract", "holidays"] {
                assert_eq!(
                    result["instrument"][key],
                    sample.syminfo()[key],
                    "{key} of {}, {saved:?}",
                    market.tickerid
                );
            }
        }
    }
}

#[test]
fn london_and_frankfurt_open_at_the_same_instants() {
    let (folder, sample) = (Folder::new(), FRANKFURT.sample(date(2025, 6, 2), 30, 30, 1));
    let result = describe(&sample.save_unnamed(&folder, VendorFormat::TradingView), &[]);
    assert_eq!(weight(&result, "assumed_market"), Some("warning"));
    assert!(message(&result, "assumed_market").contains("from London, but fit Frankfurt as well"));
}

#[test]
fn hours_that_fit_an_exchange_in_another_zone_get_a_finding() {
    let (folder, sample) = (
        Folder::new(),
        SyntheticMarket { yahoo_zone: "Asia/Dubai", ..TOKYO }.sample(date(2025, 6, 2), 20, 30, 1),
    );
    let result = describe(&sample.save_unnamed(&folder, VendorFormat::History), &[]);
    assert!(message(&result, "assumed_market").contains("from Tokyo, though their offsets"), "{result}");
}

#[test]
fn days_and_weeks_end_on_their_last_bar_around_holidays_and_half_days() {
    let (folder, sample) = (Folder::new(), NEW_YORK.sample(date(2025, 4, 7), 25, 30, 1));
    let bars = sample.save_unnamed(&folder, VendorFormat::History);
    for options in [&[][..], &["--preset", "us-stocks"]] {
        assert_same(&plot("Day", &bars, options), &sample.higher_timeframe_closes(|row| row.day));
        assert_same(
            &plot("Week", &bars, options),
            &sample.higher_timeframe_closes(|row| row.day.iso_week_date().week()),
        );
    }
}

#[test]
fn extended_hours_are_one_session_for_intraday_requests_alone() {
    let all_day = SyntheticMarket { hours: &[(240, 1200)], early_close: Some(1020), ..NEW_YORK };
    let (folder, sample) = (Folder::new(), all_day.sample(date(2025, 1, 21), 18, 30, 1));
    let bars = sample.save_unnamed(&folder, VendorFormat::History);
    let instrument = &describe(&bars, &[])["instrument"];
    assert_eq!(
        (&instrument["session"], &instrument["extended_session"]),
        (&json!("0930-1600:23456"), &json!("0400-2000"))
    );
    assert_eq!(instrument["half_days"], json!({sample.half_day.unwrap().to_string(): "0930-1300"}));
    assert_same(
        &plot("Hours", &bars, &[]),
        &sample.higher_timeframe_closes(|row| (row.day, row.time.hour() / 2)),
    );
    // The 24th bar is that of 15:30, and the 13th that of 10:00.
    assert_eq!(plot("Day", &bars, &[])[31] as f32, sample.rows[23].prices[3] as f32);
    assert_eq!(
        plot("Regular hour", &bars, &[])[12],
        sample.rows[11].time.timestamp().as_millisecond() as f64
    );
}

#[test]
fn the_bars_correct_the_hours_of_a_known_symbol() {
    let folder = Folder::new();
    for (market, session) in [
        (SyntheticMarket { hours: &[(510, 915)], ..CME }, "0830-1515:23456"),
        (SyntheticMarket { hours: &[(540, 690), (750, 900)], ..TOKYO }, "0900-1130,1230-1500:23456"),
        (SyntheticMarket { hours: &[(480, 1005)], ..LONDON }, "0800-1645:23456"),
    ] {
        let sample = market.sample(date(2025, 6, 2), 20, 15, 1);
        let bars = sample.save(&folder, VendorFormat::TradingView);
        assert_eq!(describe(&bars, &[])["instrument"]["session"], session);
        assert_same(&plot("Day", &bars, &[]), &sample.higher_timeframe_closes(|row| row.day));
    }
}

#[test]
fn days_before_an_exchange_moved_its_close_end_on_time() {
    let mut sample = TOKYO.sample(date(2025, 6, 2), 40, 30, 1);
    sample.rows.retain(|row| row.day > date(2025, 6, 15) || row.time.hour() < 15);
    let folder = Folder::new();
    assert_same(
        &plot("Day", &sample.save(&folder, VendorFormat::TradingView), &[]),
        &sample.higher_timeframe_closes(|row| row.day),
    );
}

#[test]
fn an_unknown_exchange_gets_its_usual_hours_and_a_warning() {
    let elsewhere = SyntheticMarket {
        zone: "Asia/Dubai",
        yahoo_zone: "Asia/Dubai",
        hours: &[(615, 885)],
        early_close: None,
        ..NEW_YORK
    };
    let (folder, sample) = (Folder::new(), elsewhere.sample(date(2025, 6, 2), 15, 15, 1));
    let result = describe(&sample.save_unnamed(&folder, VendorFormat::History), &[]);
    assert!(message(&result, "assumed_market").contains("1015-1445:23456 in UTC+04:00"), "{result}");
    let result = describe(&sample.save_unnamed(&folder, VendorFormat::TradingView), &[]);
    assert_eq!(
        (weight(&result, "assumed_market"), &result["instrument"]["session"]),
        (Some("warning"), &json!("24x7"))
    );
}

#[test]
fn times_without_a_zone_are_read_on_the_clock_that_fits() {
    let (folder, sample) = (Folder::new(), NEW_YORK.sample(date(2025, 3, 3), 12, 30, 1));
    let mut in_utc = NEW_YORK.sample(date(2025, 3, 3), 12, 30, 1);
    in_utc.rows.iter_mut().for_each(|row| row.time = row.time.in_tz("UTC").unwrap());
    for (sample, zone) in [(&sample, json!("America/New_York")), (&in_utc, Value::Null)] {
        let result =
            describe(&sample.save_unnamed(&folder, VendorFormat::LocalTimes), &["--preset", "us-stocks"]);
        assert_eq!((&result["bars_timezone"], &result["findings"]), (&zone, &json!([])));
        assert_eq!(result["first_time"], sample.rows[0].time.timestamp().as_millisecond());
    }

    let mut brokers = FOREX.sample(date(2025, 6, 2), 20, 60, 1);
    let first = brokers.rows[0].time.timestamp().as_millisecond();
    brokers.rows.iter_mut().for_each(|row| row.time += 7.hours());
    let result = describe(&folder.write("EURUSD60.csv", &brokers.text(VendorFormat::LocalTimes)), &[]);
    assert!(
        result["first_time"] == first && message(&result, "assumed_zone").contains("read as NY+7"),
        "{result}"
    );
}

#[test]
fn holidays_tell_american_bars_from_those_of_an_exchange_with_the_same_hours() {
    let folder = Folder::new();
    // Whole hours look like Seoul's, and Chicago's times like Mexico City's.
    let resampled = SyntheticMarket { hours: &[(540, 960)], ..NEW_YORK }.sample(date(2025, 1, 2), 200, 60, 1);
    let mut central = NEW_YORK.sample(date(2025, 1, 2), 200, 30, 1);
    central.rows.iter_mut().for_each(|row| row.time = row.time.in_tz("America/Chicago").unwrap());
    for sample in [resampled, central] {
        let result = describe(&sample.save_unnamed(&folder, VendorFormat::LocalTimes), &[]);
        assert_eq!((&result["instrument"]["currency"], &result["findings"]), (&json!("USD"), &json!([])));
        assert_eq!(result["first_time"], sample.rows[0].time.timestamp().as_millisecond());
    }
    let without_holidays = NEW_YORK.sample(date(2025, 3, 3), 12, 30, 1);
    let result = describe(&without_holidays.save_unnamed(&folder, VendorFormat::LocalTimes), &[]);
    assert!(message(&result, "assumed_zone").contains("--bars-timezone"), "{result}");
}

#[test]
fn bars_that_are_stamped_with_their_close_move_to_their_open() {
    let folder = Folder::new();
    for (market, minutes) in [(NEW_YORK, 5), (NEW_YORK, 60), (NEW_YORK, 0), (TOKYO, 30), (CME, 30), (CME, 0)]
    {
        let mut sample =
            SyntheticMarket { early_close: None, ..market }.sample(date(2025, 4, 7), 40, minutes, 1);
        let times = |sample: &MarketSample| {
            let out = folder.path("out.csv");
            let result = describe(&sample.save(&folder, VendorFormat::TradingView), &["-o", &out]);
            (std::fs::read_to_string(out).unwrap(), result)
        };
        let (expected, _) = times(&sample);
        for row in &mut sample.rows {
            let close = market.hours[market.hours.len() - 1].1.minutes();
            let close = (row.day.at(0, 0, 0, 0) + close).in_tz(market.zone).unwrap();
            row.time = if minutes == 0 { close } else { close.min(row.time.clone() + minutes.minutes()) };
        }
        let (moved, result) = times(&sample);
        assert!(moved == expected, "{} of {minutes} minutes", market.tickerid);
        assert!(message(&result, "irregular_bars").contains("stamped with their close"));
        assert_eq!(list(&result["findings"]).len(), 1, "{result}");
    }
}

#[test]
fn a_session_on_a_saturday_makes_a_daily_bar_or_a_finding() {
    let (folder, mut sample) = (Folder::new(), MUMBAI.sample(date(2025, 1, 2), 110, 15, 1));
    let mut saturday: Vec<_> =
        sample.rows.iter().filter(|row| row.day == date(2025, 1, 31)).cloned().collect();
    saturday.iter_mut().for_each(|row| (row.day, row.time) = (date(2025, 2, 1), row.time.clone() + 1.day()));
    let at = sample.rows.partition_point(|row| row.day < date(2025, 2, 1));
    sample.rows.splice(at..at, saturday);
    let bars = sample.save(&folder, VendorFormat::History);
    let days = sample.rows.chunk_by(|one, other| one.day == other.day).count();
    let result = describe(&bars, &["--timeframe", "1D"]);
    assert_eq!((&result["bars"], &result["findings"]), (&json!(days), &json!([])));
    assert_same(&plot("Day", &bars, &[]), &sample.higher_timeframe_closes(|row| row.day));
    assert_same(
        &plot("Week", &bars, &[]),
        &sample.higher_timeframe_closes(|row| row.day.iso_week_date().week()),
    );
    let stated = describe(&bars, &["--syminfo", &folder.write("syminfo.json", r#"{"half_days": {}}"#)]);
    assert!(message(&stated, "trading_hours").contains("2025-02-01"), "{stated}");
}

#[test]
fn a_pair_in_a_files_name_gives_the_currency() {
    let folder = Folder::new();
    for (name, market, kind, currency) in [
        ("ETH_BTC-5m.csv", CRYPTO, "crypto", "BTC"),
        ("LINK_ETH-1d.csv", CRYPTO, "crypto", "ETH"),
        ("BTC_USDT_USDT-5m-futures.csv", CRYPTO, "crypto", "USDT"),
        ("AVAX-EUR.csv", CRYPTO, "crypto", "EUR"),
        ("AVAXEUR-1d.csv", CRYPTO, "crypto", "EUR"),
        ("first_try.csv", CRYPTO, "crypto", "USD"),
        ("USD_JPY.csv", FOREX, "forex", "JPY"),
        ("SAP-EUR.csv", FRANKFURT, "stock", "EUR"),
    ] {
        let text = market.sample(date(2025, 1, 2), 363, 0, 1).text(VendorFormat::LocalTimes);
        let instrument = &describe(&folder.write(name, &text), &[])["instrument"];
        assert_eq!([&instrument["type"], &instrument["currency"]], [kind, currency], "{name}");
    }
}

#[test]
fn a_misleading_name_gets_a_finding_with_suitable_advice() {
    let folder = Folder::new();
    for (name, market, saved, cause, remedy) in [
        ("SYNTH.DE.csv", NEW_YORK, VendorFormat::LocalTimes, "of its holidays", "`session`"),
        ("SYNTH.LS.csv", LONDON, VendorFormat::History, "the suffix .LS", "`currency`"),
        ("es.f.txt", NEW_YORK, VendorFormat::LocalTimes, "root of E-mini", "CME_MINI:ES1!"),
        ("CL.csv", NEW_YORK, VendorFormat::History, "root of WTI", "NYMEX:CL1!"),
        ("bars.csv", NEW_YORK, VendorFormat::LocalTimes, "holidays alone", "NYSE:IBM"),
        ("bars.csv", FOREX, VendorFormat::LocalTimes, "nothing shows the exchange", "OANDA:EURUSD"),
    ] {
        let result =
            describe(&folder.write(name, &market.sample(date(2025, 1, 2), 363, 0, 1).text(saved)), &[]);
        let doubt = message(&result, "assumed_market");
        assert!(doubt.contains(cause) && doubt.contains(remedy), "{name}: {doubt}");
        assert_ne!(result["instrument"]["currency"], "GBX");
    }
}

#[test]
fn londons_pence_are_an_assumption_where_the_account_names_a_currency() {
    let folder = Folder::new();
    let bars = LONDON.sample(date(2025, 1, 2), 60, 0, 1).save(&folder, VendorFormat::Download);
    assert_eq!(message(&run("calendar", &bars, &[]), "assumed_currency"), "");
    let in_pounds = run("calendar", &bars, &["--set", "currency=GBP"]);
    assert!(message(&in_pounds, "assumed_currency").contains("in pence"), "{in_pounds}");
}

#[test]
fn what_is_stated_wins_and_the_rest_is_still_recognised() {
    let (folder, sample) = (Folder::new(), TOKYO.sample(date(2025, 4, 1), 60, 0, 1));
    let bars = sample.save(&folder, VendorFormat::Download);
    let stated = folder.write("syminfo.json", r#"{"currency": "USD", "mintick": 0.5, "holidays": []}"#);
    let result = describe(&bars, &["--syminfo", &stated]);
    assert_eq!(result["market"], "stock in USD, 0900-1130,1230-1530 Asia/Tokyo (recognised from the symbol)");
    assert_eq!(
        (&result["instrument"]["mintick"], &result["origins"]["timezone"]),
        (&json!(0.5), &json!("catalogue"))
    );
    for options in [&["--preset", "crypto"][..], &["--as-given"]] {
        let instrument = &describe(&bars, options)["instrument"];
        assert_eq!(
            [&instrument["type"], &instrument["session"], &instrument["currency"]],
            ["crypto", "24x7", "USD"]
        );
    }
}

#[test]
fn a_stated_session_gets_its_zone_and_its_type() {
    let (folder, sample) = (Folder::new(), NEW_YORK.sample(date(2025, 4, 7), 25, 30, 1));
    let bars = sample.save_unnamed(&folder, VendorFormat::TradingView);
    for (session, zone) in [("0930-1600:23456", "America/New_York"), ("1330-2000:23456", "Etc/UTC")] {
        let options = ["--syminfo", &folder.write("syminfo.json", &json!({"session": session}).to_string())];
        let instrument = &describe(&bars, &options)["instrument"];
        assert_eq!(
            [&instrument["type"], &instrument["timezone"], &instrument["holidays"][0]],
            ["stock", zone, "2025-04-18"]
        );
    }
}

#[test]
fn a_stated_zone_that_is_not_the_markets_drops_no_bar_from_its_day() {
    let (folder, sample) = (Folder::new(), NEW_YORK.sample(date(2025, 2, 3), 90, 30, 1));
    let options = ["--syminfo", &folder.write("syminfo.json", r#"{"timezone": "UTC"}"#)];
    let result = describe(&sample.save(&folder, VendorFormat::TradingView), &options);
    assert_eq!(
        (&result["instrument"]["session"], weight(&result, "assumed_market")),
        (&json!("24x7"), Some("warning"))
    );
}

#[test]
fn the_summary_says_what_was_recognised_and_bars_says_why() {
    let folder = Folder::new();
    let bars = CME.sample(date(2025, 4, 1), 30, 0, 1).save(&folder, VendorFormat::Download);
    let line =
        "futures in USD, 1700-1600 America/Chicago, point value 50, 1 holiday (recognised from the symbol)";
    assert!(exits(0, &mut pineforge(&["run", SCRIPT, &bars])).0.contains(line));
    assert!(
        exits(0, &mut pineforge(&["bars", &bars]))
            .0
            .contains("the ticker ES=F stands for E-mini S&P 500 futures")
    );
}

#[test]
fn the_whole_file_is_recognised_before_it_is_cut() {
    let folder = Folder::new();
    let bars = NEW_YORK.sample(date(2025, 1, 2), 360, 0, 1).save_unnamed(&folder, VendorFormat::LocalTimes);
    let cut = describe(&bars, &["--from", "2025-04-15", "--to", "2025-04-18"]);
    assert_eq!((&cut["bars"], &cut["instrument"]), (&json!(3), &describe(&bars, &[])["instrument"]));
    report(0, &["lookahead", SCRIPT, &bars, "--input", "Way=calendar"], &[]);
}

#[test]
fn a_feed_keeps_its_own_hours() {
    let (folder, first) = (Folder::new(), date(2025, 7, 7));
    let other = NEW_YORK.sample(first, 12, 0, 2);
    let (path, closes) = (
        folder.write("other.csv", &other.text(VendorFormat::LocalTimes)),
        other.rows.iter().map(|row| row.prices[3]),
    );
    let (today, yesterday): (Vec<_>, Vec<_>) =
        (closes.clone().collect(), [f64::NAN].into_iter().chain(closes).take(10).collect());
    for (chart, expected) in [(NEW_YORK, &today), (TOKYO, &yesterday)] {
        let bars = chart.sample(first, 12, 0, 1).save(&folder, VendorFormat::TradingView);
        assert_same(&plot("Other", &bars, &["--feed", &format!("AMEX:OTHER={path}")]), expected);
        // Bare dates do not show the chart's hours, so the feed closes as late as any market could.
        let unknown = ["--feed", &format!("OTHER={path}")];
        assert_same(&plot("Other", &bars, &unknown), &yesterday);
        assert!(message(&describe(&bars, &unknown), "assumed_market").contains("name its exchange"));
    }
}

#[test]
fn a_feed_whose_stamps_show_the_charts_hours_takes_them() {
    let odd = SyntheticMarket { session: "1015-1445:23456", hours: &[(615, 885)], ..NEW_YORK };
    let (folder, first) = (Folder::new(), date(2025, 7, 7));
    let (chart, other) = (odd.sample(first, 12, 0, 1), odd.sample(first, 12, 0, 2));
    let syminfo = folder.write("syminfo.json", &chart.syminfo().to_string());
    let feed = format!("OTHER={}", folder.write("other.csv", &other.text(VendorFormat::TradingView)));
    let plotted = plot(
        "Other",
        &chart.save_unnamed(&folder, VendorFormat::TradingView),
        &["--syminfo", &syminfo, "--feed", &feed],
    );
    assert_same(&plotted, &other.rows.iter().map(|row| row.prices[3]).collect::<Vec<_>>());
}

#[test]
fn a_figure_with_only_a_date_is_not_seen_before_that_days_close() {
    let folder = Folder::new();
    let bars = NEW_YORK.sample(date(2025, 7, 7), 3, 30, 1).save(&folder, VendorFormat::TradingView);
    let feed =
        format!("NASDAQ:SYNTH/earnings.actual={}", folder.write("eps.csv", "date,value\n2025-07-08,2.18\n"));
    assert_eq!(plot("Earnings", &bars, &["--feed", &feed]).iter().position(|&value| value == 2.18), Some(25));
}

#[test]
fn a_sweep_of_an_earlier_release_names_the_option_that_resumes_it() {
    let folder = Folder::new();
    let bars = CRYPTO.sample(date(2025, 1, 2), 60, 0, 1).save(&folder, VendorFormat::Download);
    let out = folder.path("sweep.csv");
    let sweep =
        || pineforge(&["sweep", SCRIPT, &bars, "--input", "Way=hold,short", "--out", &out, "--resume"]);
    exits(0, sweep().arg("--as-given"));
    let manifest = std::fs::read_to_string(format!("{out}.manifest.json")).unwrap();
    folder.write("sweep.csv.manifest.json", &manifest.replace(r#""version": 2"#, r#""version": 1"#));
    assert!(exits(2, &mut sweep()).1.contains("--as-given"));
}

#[test]
fn daily_crypto_bars_last_a_day_from_whenever_they_open() {
    use crate::common::folder::{Folder, HOUR, START};

    let folder = Folder::new();
    let write = |name, first: i64, step: i64| {
        let rows = (0..60).map(|bar| {
            format!("{},{price},{price},{price},{price},5\n", START + first + bar * step, price = bar + 1)
        });
        folder.write(name, &format!("time,open,high,low,close,volume\n{}", rows.collect::<String>()))
    };
    let script =
        folder.write("r.pine", "//@version=6\nindicator('r')\nplot(request.security('X:Y', 'D', close))\n");
    let chart = write("hourly.csv", 0, HOUR);
    for (open, hour_of_close) in [(0, 24), (16 * HOUR, 40), (5 * HOUR, 29), (18 * HOUR + HOUR / 2, 43)] {
        let feed = format!("X:Y={}", write("daily.csv", open, 24 * HOUR));
        let plots = exits(0, &mut pineforge(&["run", &script, &chart, "--feed", &feed, "--plots", "-"])).0;
        let first_seen = plots.lines().skip(1).position(|row| row.ends_with(",1"));
        assert_eq!(first_seen, Some(hour_of_close - 1), "{open}");
    }
}
