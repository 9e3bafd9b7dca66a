//! Invariants of seeded random portfolios.

use std::fmt::Write as _;

use fastrand::Rng;
use serde_json::Value;

use crate::common::folder::{Folder, HOUR, START};
use crate::common::{list, number, report};
use crate::{BUSY, assert_near};

const END: i64 = START + 90 * 24 * HOUR;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PINEFORGE_SEEDS").map_or(4, |seeds| seeds.parse().unwrap())
}

/// A leg with bars of `hours`, from `first` to `end`. Shares trade on weekdays, from 14:00 to 20:00.
struct RandomLeg {
    seed: u64,
    hours: i64,
    is_share: bool,
    first: i64,
    end: i64,
    settings: &'static str,
}

impl RandomLeg {
    fn new(random: &mut Rng) -> Self {
        let settings =
            ["", "", "process_orders_on_close = true", "calc_on_order_fills = true", "margin_short = 100"];
        Self {
            seed: random.u64(..),
            hours: [2, 6, 24][random.usize(..3)],
            is_share: random.bool(),
            first: START + random.i64(0..20) * 24 * HOUR,
            end: if random.u8(..4) == 0 { END - random.i64(5..40) * 24 * HOUR } else { END },
            settings: settings[random.usize(..settings.len())],
        }
    }

    fn session(&self) -> &str {
        if self.is_share { "1400-2000:23456" } else { "24x7" }
    }

    /// The prices take another course from the first bar that opens at or after `fork`.
    fn csv(&self, fork: i64) -> String {
        let (mut random, mut close, mut text) =
            (Rng::with_seed(self.seed), 100.0, "time,open,high,low,close,volume\n".to_owned());
        for time in (self.first..self.end).step_by(HOUR as usize) {
            let (hour, weekday) = (time / HOUR % 24, (time / HOUR / 24 + 3) % 7);
            let opens = match self.is_share {
                true => weekday < 5 && (14..20).contains(&hour) && (hour - 14) % self.hours == 0,
                false => hour % self.hours == 0,
            };
            if opens {
                let sign = if time >= fork { -1.0 } else { 1.0 };
                let mut step = |from: f64, size: f64| from * (1.0 + sign * size * (random.f64() - 0.5));
                let open = step(close, 0.01);
                close = step(open, 0.06);
                let (high, low) = (
                    open.max(close) * (1.0 + random.f64() / 50.0),
                    open.min(close) * (1.0 - random.f64() / 50.0),
                );
                writeln!(text, "{time},{open:.2},{high:.2},{low:.2},{close:.2},1e9").unwrap();
            }
        }
        text
    }

    fn syminfo(&self) -> String {
        let fixed = r#""currency": "USD", "mintick": 0.01, "mincontract": 0.01, "timezone": "UTC", "holidays": [], "half_days": {}"#;
        format!(r#"{{"type": "crypto", "session": "{}", {fixed}}}"#, self.session())
    }
}

fn random_legs(seed: u64) -> Vec<RandomLeg> {
    let mut random = Rng::with_seed(seed);
    (0..random.usize(2..7)).map(|_| RandomLeg::new(&mut random)).collect()
}

/// Writes the portfolio's files. The leg at `forked.0` has other bars from the time `forked.1`.
fn write(folder: &Folder, legs: &[RandomLeg], top: &str, forked: (usize, i64)) -> String {
    let mut text = format!("script = '{BUSY}'\n{top}\n");
    for (index, leg) in legs.iter().enumerate() {
        folder.write(&format!("L{index}.csv"), &leg.csv(if index == forked.0 { forked.1 } else { i64::MAX }));
        folder.write(&format!("L{index}.json"), &leg.syminfo());
        writeln!(
            text,
            "[[legs]]\nbars = 'L{index}.csv'\nsyminfo = 'L{index}.json'\nsettings = {{ {} }}",
            leg.settings
        )
        .unwrap();
    }
    folder.write("random.toml", &text)
}

/// Rules under which capital is often short.
fn tight_rules(seed: u64) -> String {
    let rules =
        ["", "max_positions = 2", "priority = 'Strength'", "leverage = 1.5\npriority = 'Strength:asc'"];
    format!(
        "{}\n[settings]\ndefault_qty_type = 'percent_of_equity'\ndefault_qty_value = 140",
        rules[seed as usize % 4]
    )
}

const UNFORKED: (usize, i64) = (0, i64::MAX);
const COSTS: [&str; 2] = ["--spread=0.1%", "--borrow-rate=20"];

/// A trade without the fields that depend on the other trades of its list.
fn own_fields(trade: &Value) -> Value {
    let mut trade = trade.clone();
    trade
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["n", "symbol", "cumulative_pnl"].contains(&key.as_str()));
    trade
}

#[test]
fn fixed_size_legs_with_ample_capital_trade_as_they_do_alone() {
    for seed in seeds() {
        let (folder, legs) = (Folder::new(), random_legs(seed));
        let whole = report(0, &["portfolio", &write(&folder, &legs, "", UNFORKED)], &[]);
        for (index, leg) in legs.iter().enumerate() {
            let [bars, syminfo] = ["csv", "json"].map(|kind| folder.path(&format!("L{index}.{kind}")));
            let setting =
                (!leg.settings.is_empty()).then(|| format!("--set={}", leg.settings.replace(' ', "")));
            let alone =
                report(0, &["run", BUSY, &bars, "--syminfo", &syminfo], setting.as_deref().as_slice());
            // A leg that ends early is sold, where a run leaves the trade open.
            let is_compared =
                |trade: &&Value| trade["open_at_end"] == false && trade["exit_id"] != "End of bars";
            let own = list(&whole["trades"]).iter().filter(|trade| trade["symbol"] == format!("L{index}"));
            assert_eq!(own.clone().count(), list(&alone["trades"]).len());
            let [ours, theirs]: [Vec<_>; 2] = [
                own.filter(is_compared).map(own_fields).collect(),
                list(&alone["trades"]).iter().filter(is_compared).map(own_fields).collect(),
            ];
            assert!(!ours.is_empty() && ours == theirs, "seed {seed}, leg {index}");
        }
    }
}

#[test]
fn the_books_balance() {
    let mut refused = 0.0;
    for seed in seeds() {
        let (folder, legs) = (Folder::new(), random_legs(seed));
        let result = report(0, &["portfolio", &write(&folder, &legs, &tight_rules(seed), UNFORKED)], &COSTS);
        let (account, legs) = (&result["account"], list(&result["portfolio"]["legs"]));
        let sum = |items: &[Value], key: &str| items.iter().map(|item| number(&item[key])).sum::<f64>();
        assert_near(&account["profit"], sum(legs, "profit"));
        assert_near(&account["funding_paid"], sum(legs, "funding_paid"));
        assert_near(
            &list(&result["account_curve"]).last().unwrap()["equity"],
            10_000.0 + sum(legs, "profit"),
        );
        assert_eq!(number(&account["trades"]), sum(legs, "trades"));
        // The list of trades charges an open one the commission of its exit, and equity does not.
        let trades = list(&result["trades"]);
        let open: Vec<_> = trades.iter().filter(|trade| trade["open_at_end"] == true).cloned().collect();
        let profit = sum(trades, "pnl") + sum(&open, "commission") - sum(&open, "entry_commission");
        assert_near(&list(&result["equity_curve"]).last().unwrap()["equity"], 10_000.0 + profit);
        let most = result["portfolio"]["max_positions"].as_f64().unwrap_or(f64::MAX);
        assert!(list(&result["portfolio"]["exposure"]).iter().all(|day| number(&day["positions"]) <= most));
        refused += number(&result["diagnostics"]["refused_orders"]["capital"]);
    }
    assert!(refused > 0.0);
}

#[test]
fn later_bars_of_any_leg_change_nothing_earlier() {
    let mut compared = 0;
    for seed in seeds() {
        let (legs, mut random) = (random_legs(seed), Rng::with_seed(!seed));
        let leg = random.usize(..legs.len());
        let forked = (leg, legs[leg].end - random.i64(4 * 24..20 * 24) * HOUR);
        let [plain, changed] = [UNFORKED, forked].map(|fork| {
            let folder = Folder::new();
            report(0, &["portfolio", &write(&folder, &legs, &tight_rules(seed), fork)], &COSTS)
        });
        assert!(plain["account"] != changed["account"]);
        // Each point holds until the next one's time, and a trade's time is the open of a bar of up to a day.
        let before = |result: &Value, key: &str, time: &str, margin: i64| -> Vec<Value> {
            list(&result[key])
                .iter()
                .filter(|item| number(&item[time]) as i64 + margin <= forked.1)
                .cloned()
                .collect()
        };
        let mut curves = [&plain, &changed].map(|result| before(result, "equity_curve", "time_ms", 0));
        curves.iter_mut().for_each(|curve| _ = curve.split_off(curve.len() - 2));
        assert!(curves[0] == curves[1], "seed {seed}");
        for (key, time) in [("trades", "exit_time"), ("account_curve", "time_ms")] {
            let [plain, changed] = [&plain, &changed].map(|result| before(result, key, time, 24 * HOUR));
            assert!(plain == changed, "{key} of seed {seed}");
            compared += if key == "trades" { plain.len() } else { 0 };
        }
    }
    assert!(compared > 0);
}

#[test]
fn the_figures_of_shared_capital_are_those_of_a_run_where_the_rules_do_not_bind() {
    let folder = Folder::new();
    let bars = folder.bars("bars.csv", &crate::common::folder::closes(3, 4000, 0.0005), 6);
    let alone = report(0, &["run", BUSY, &bars], &COSTS);
    let shared = report(0, &["portfolio", BUSY, &bars, "--leverage=1"], &COSTS);
    let account = [
        "profit",
        "trades",
        "max_drawdown_pct",
        "sharpe",
        "beta",
        "benchmark_return_pct",
        "funding_paid",
        "break_even_cost_pct",
    ];
    let others = [
        "/summary/net_pnl",
        "/metrics/equity/sharpe_bar",
        "/metrics/tradingview/sharpe_ratio",
        "/metrics/tradingview/longs/net_profit",
    ];
    for path in account.map(|key| format!("/account/{key}")).into_iter().chain(others.map(String::from)) {
        assert_near(shared.pointer(&path).unwrap(), number(alone.pointer(&path).unwrap()));
    }
}
