//! Tests the handling of splits and dividends.

use std::fmt::Write as _;

use jiff::civil::date;

use crate::common::folder::Folder;
use crate::common::{list, number, report, weight};
use crate::synthetic::{NEW_YORK, SyntheticBar, VendorFormat, assert_same};
use crate::{SCRIPT, describe, message, plot, run};

/// The bar of each split, with the number of new shares for each old one.
const SPLITS: [(usize, f64); 2] = [(90, 4.0), (170, 0.5)];
/// The bar of each dividend, with the amount paid for each of that day's shares.
const DIVIDENDS: [(usize, f64); 4] = [(30, 6.0), (70, 6.4), (130, 1.5), (210, 3.2)];

/// A stock in today's shares, whose price drops by each dividend.
struct SyntheticStock(Vec<SyntheticBar>);

fn value_on_bar(bar: usize, events: &[(usize, f64)]) -> f64 {
    events.iter().find(|event| event.0 == bar).map_or(0.0, |event| event.1)
}

/// Returns the number of today's shares that one share of that bar has become.
fn shares(bar: usize) -> f64 {
    SPLITS.iter().filter(|split| split.0 > bar).map(|split| split.1).product()
}

fn dividend(bar: usize) -> f64 {
    value_on_bar(bar, &DIVIDENDS) / shares(bar)
}

impl SyntheticStock {
    fn new() -> Self {
        let mut rows = NEW_YORK.sample(date(2025, 1, 2), 360, 0, 7).rows;
        for (bar, row) in rows.iter_mut().enumerate() {
            let paid: f64 = (0..=bar).map(dividend).sum();
            // Even cents stay whole when a share is half of today's.
            row.prices = row.prices.map(|price| ((price - paid) * 50.0).round() / 50.0);
        }
        Self(rows)
    }

    /// Returns the factor by which Yahoo adjusts a bar for the dividends after it.
    fn factor(&self, bar: usize) -> f64 {
        let later = DIVIDENDS.iter().filter(|paid| paid.0 > bar);
        later.map(|&(ex_date, _)| 1.0 - dividend(ex_date) / self.0[ex_date - 1].prices[3]).product()
    }

    /// Saves the stock with the `extra` columns. `scales` gives the factors on each bar's open, high, low and
    /// close. A raw file is in each day's own shares.
    fn save(&self, folder: &Folder, extra: &str, scales: impl Fn(usize) -> [f64; 4]) -> String {
        let mut text = format!("Date,Open,High,Low,Close,Volume{extra}\n");
        let is_raw = scales(0)[3] > 1.0;
        let stored =
            |price: f64| if is_raw { (price * 100.0).round() / 100.0 } else { f64::from(price as f32) };
        for (bar, SyntheticBar { day, prices, .. }) in self.0.iter().enumerate() {
            write!(text, "{day}").unwrap();
            prices
                .iter()
                .zip(scales(bar))
                .for_each(|(price, scale)| write!(text, ",{}", stored(price * scale)).unwrap());
            text += ",9000000";
            for column in extra.split(',').skip(1) {
                let value = match column {
                    "Adj Close" => f64::from((prices[3] * self.factor(bar)) as f32),
                    "Dividends" if is_raw => value_on_bar(bar, &DIVIDENDS),
                    "Dividends" => dividend(bar),
                    _ => value_on_bar(bar, &SPLITS),
                };
                write!(text, ",{value}").unwrap();
            }
            text += "\n";
        }
        folder.write("bars.csv", &text)
    }

    /// Calls `check` with each form of file that records the splits and dividends.
    fn for_each_file(&self, check: impl Fn(&str, &str)) {
        let (folder, both) = (Folder::new(), ",Dividends,Stock Splits");
        let (raw, plain) = (|bar| [shares(bar); 4], |_| [1.0; 4]);
        check("raw, with Adj Close", &self.save(&folder, ",Adj Close", raw));
        check("raw, with actions", &self.save(&folder, both, raw));
        check("raw, with both", &self.save(&folder, ",Adj Close,Dividends,Stock Splits", raw));
        check("download(auto_adjust=False)", &self.save(&folder, ",Adj Close", plain));
        check("history(auto_adjust=False)", &self.save(&folder, ",Adj Close,Dividends,Stock Splits", plain));
        check("history()", &self.save(&folder, both, |bar| [self.factor(bar); 4]));
        let back_adjusted = |bar| [self.factor(bar), self.factor(bar), self.factor(bar), 1.0];
        check("history(auto_adjust=False, back_adjust=True)", &self.save(&folder, both, back_adjusted));
    }
}

#[test]
fn a_stock_gives_one_return_however_it_was_saved() {
    let stock = SyntheticStock::new();
    let prices: Vec<_> = stock.0.iter().map(|row| row.prices).collect();
    let paid: f64 = (0..prices.len()).map(dividend).sum();
    let held = 100.0 * (prices[prices.len() - 1][3] - prices[1][0] + paid);
    let swing = |entry: usize| {
        let exit = prices.get(entry + 15).map_or(prices[prices.len() - 1][3], |bar| bar[0]);
        let gain = exit - prices[entry][0] + (entry + 1..=entry + 15).map(dividend).sum::<f64>();
        (50_000.0 / prices[entry - 1][3]).floor() * gain
    };
    let swings: f64 = (1..prices.len()).step_by(20).map(swing).sum();
    stock.for_each_file(|saved, bars| {
        for (way, profit) in [("hold", held), ("short", -held), ("swings", swings)] {
            let result = run(way, bars, &[]);
            assert!(
                (number(&result["account"]["profit"]) - profit).abs() < 0.05,
                "{saved}, {way}: {}",
                result["account"]
            );
            assert_eq!(message(&result, "untold_split"), "", "{saved}");
        }
        assert_same(&plot("Close", bars, &[]), &prices.iter().map(|bar| bar[3]).collect::<Vec<_>>());
    });

    // A plain `download()` records neither, and its prices reinvest each dividend at the previous close.
    let folder = Folder::new();
    let result = run("swings", &stock.save(&folder, "", |bar| [stock.factor(bar); 4]), &[]);
    assert!(
        (number(&result["account"]["return_pct"]) - swings / 1000.0).abs() < 0.02,
        "{}",
        result["account"]
    );
    assert_eq!(result["account"]["dividends"], 0.0);
}

#[test]
fn dividends_are_booked_beside_tradingviews_trades() {
    let (stock, folder) = (SyntheticStock::new(), Folder::new());
    let bars = stock.save(&folder, ",Adj Close,Dividends,Stock Splits", |_| [1.0; 4]);
    let (with, without) =
        (run("short", &bars, &[]), run("short", &bars, &["--as-given", "--preset", "us-stocks"]));
    assert_eq!((&with["trades"], &with["summary"]), (&without["trades"], &without["summary"]));
    assert!((number(&with["account"]["dividends"]) + 1240.0).abs() < 1e-6);
    assert!(
        with["account"]["explanation"]
            .as_str()
            .unwrap()
            .contains("leaves out the 1,240.00 owed in dividends")
    );
    let gap = |day: usize| {
        number(&with["account_curve"][day]["equity"]) - number(&without["account_curve"][day]["equity"])
    };
    assert_eq!([29, 30, 69, 70].map(|day| gap(day).round()), [0.0, -300.0, -300.0, -620.0]);

    let plotted = plot("Dividend", &bars, &[]);
    assert_eq!((plotted[30], plotted.iter().filter(|value| !value.is_nan()).count()), (3.0, 4));
    let swept = report(
        0,
        &["sweep", SCRIPT, &bars, "--input", "Way=short,none", "--rank", "account.profit:asc"],
        &[],
    );
    assert_eq!(
        number(&list(&swept["top"])[0]["rank_value"]).min(0.0),
        number(&with["account"]["profit"]).min(0.0)
    );
}

#[test]
fn weekly_bars_and_the_benchmark_have_the_dividends_too() {
    let (stock, folder) = (SyntheticStock::new(), Folder::new());
    let bars = stock.save(&folder, ",Adj Close", |_| [1.0; 4]);
    assert!(
        (number(&run("hold", &bars, &["--timeframe", "1W"])["account"]["dividends"]) - 1240.0).abs() < 0.05
    );
    let prices = |bar: usize| stock.0[bar].prices;
    let shares: f64 = DIVIDENDS.iter().map(|&(bar, _)| 1.0 + dividend(bar) / prices(bar)[3]).product();
    let expected = (shares * prices(stock.0.len() - 1)[3] / prices(0)[0] - 1.0) * 100.0;
    for options in [&[][..], &["--benchmark", &bars]] {
        assert!(
            (number(&run("hold", &bars, options)["account"]["benchmark_return_pct"]) - expected).abs() < 1e-3
        );
    }
}

#[test]
fn intraday_prices_are_never_adjusted_for_dividends() {
    let (folder, sample) = (Folder::new(), NEW_YORK.sample(date(2025, 7, 7), 3, 30, 1));
    let text = sample.text(VendorFormat::History);
    let ex_date = text.lines().nth(14).unwrap();
    let bars = folder.write("bars.csv", &text.replace(ex_date, &ex_date.replace(",0.0,0.0", ",0.25,0.0")));
    assert_same(&plot("Close", &bars, &[]), &sample.rows.iter().map(|row| row.prices[3]).collect::<Vec<_>>());
    assert!((number(&run("hold", &bars, &[])["account"]["dividends"]) - 25.0).abs() < 1e-9);
}

#[test]
fn an_unrecorded_split_is_critical() {
    let (stock, folder) = (SyntheticStock::new(), Folder::new());
    let bars = stock.save(&folder, "", |bar| [shares(bar); 4]);
    let result = run("hold", &bars, &[]);
    assert_eq!(weight(&result, "untold_split"), Some("critical"));
    assert!(message(&result, "untold_split").contains(&format!(
        "{} 13:30 UTC, which looks like a split of 4 for 1 (and 1 more)",
        stock.0[90].day
    )));
    assert_eq!(weight(&run("hold", &bars, &["--to", "2025-04-01"]), "untold_split"), None);
}

#[test]
fn adjusted_prices_keep_the_tick_of_the_latest() {
    let (stock, folder) = (SyntheticStock(NEW_YORK.sample(date(2025, 1, 2), 360, 0, 7).rows), Folder::new());
    let bars = stock.save(&folder, "", |bar| [stock.factor(bar) * if bar < 100 { 0.001 } else { 1.0 }; 4]);
    let result = describe(&bars, &[]);
    assert_eq!(result["instrument"]["mintick"], 0.01);
    assert!(message(&result, "assumed_tick").contains("coarse for prices such as 0.1"), "{result}");
}

#[test]
fn an_adjusted_close_that_makes_no_sense_is_not_used() {
    let folder = Folder::new();
    let text = NEW_YORK.sample(date(2025, 1, 2), 90, 0, 1).text(VendorFormat::LocalTimes);
    let rows: String = text.lines().skip(1).map(|line| format!("{line},123.456\n")).collect();
    let result = run(
        "hold",
        &folder.write("bars.csv", &format!("time,open,high,low,close,volume,Adj Close\n{rows}")),
        &[],
    );
    assert!(
        message(&result, "irregular_bars").contains("adjusted close")
            && result["account"]["dividends"] == 0.0
    );
}

#[test]
fn files_whose_adjustment_is_in_doubt_get_a_warning() {
    let (stock, folder, other) = (SyntheticStock::new(), Folder::new(), Folder::new());
    let in_cents = stock.save(&folder, ",Dividends", |_| [1.0; 4]);
    assert!(message(&describe(&in_cents, &[]), "assumed_instrument").contains("save the `Adj Close` too"));
    let after_splits = stock.save(&folder, ",Dividends,Stock Splits", |_| [1.0; 4]);
    assert!(
        message(&describe(&after_splits, &[]), "assumed_instrument").contains("save the `Adj Close` too")
    );
    let bars = stock.save(&folder, ",Dividends", |bar| [stock.factor(bar); 4]);
    assert_eq!(message(&describe(&bars, &[]), "assumed_instrument"), "");

    let with_feed = |feed: String| describe(&bars, &["--timeframe", "1W", "--feed", &feed]);
    assert_eq!(message(&with_feed(stock.save(&other, "", |_| [1.0; 4])), "irregular_bars"), "");
    let reinvested = with_feed(stock.save(&other, "", |bar| [stock.factor(bar); 4]));
    assert!(message(&reinvested, "irregular_bars").contains("differ from the chart's"));
}

/// Saves a share whose prices before bar 40 are `before` times as high, with extra `columns` and their `cells`.
fn save_with_price_step(
    folder: &Folder,
    before: f64,
    columns: &str,
    cells: impl Fn(usize, f64) -> String,
) -> String {
    let rows = NEW_YORK.sample(date(2025, 1, 2), 120, 0, 7).rows;
    let row = |(bar, SyntheticBar { day, prices, .. }): (usize, &SyntheticBar)| {
        let [open, high, low, close] = prices.map(|price| price * if bar < 40 { before } else { 1.0 });
        format!("{day},{open},{high},{low},{close},9000000{}\n", cells(bar, close))
    };
    let rows: String = rows.iter().enumerate().map(row).collect();
    folder.write("bars.csv", &format!("Date,Open,High,Low,Close,Volume{columns}\n{rows}"))
}

#[test]
fn a_split_is_found_though_the_price_moves_with_it() {
    let folder = Folder::new();
    for before in [2.16, 2.75, 4.3, 1.0 / 5.45] {
        let result = describe(&save_with_price_step(&folder, before, "", |_, _| String::new()), &[]);
        assert_eq!(weight(&result, "untold_split"), Some("critical"), "{before}");
    }
}

#[test]
fn an_adjusted_close_says_whether_a_split_is_in_the_prices() {
    let folder = Folder::new();
    // The price falls by a fifth on the day of a split of 3 for 2, for which it already allows.
    let cells = |bar, close| format!(",{close},{}", if bar == 40 { 1.5 } else { 0.0 });
    let bars = save_with_price_step(&folder, 1.25, ",Adj Close,Stock Splits", cells);
    assert_same(&plot("Close", &bars, &[]), &plot("Close", &bars, &["--as-given"]));

    let spun_off = save_with_price_step(&folder, 1.29, ",Adj Close", |bar, close| {
        format!(",{}", close / if bar < 40 { 1.29 } else { 1.0 })
    });
    assert!(message(&describe(&spun_off, &[]), "untold_split").contains("a dividend of 22.48%"));
}
