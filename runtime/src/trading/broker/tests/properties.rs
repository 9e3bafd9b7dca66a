//! Properties that must hold whatever a script does, tested on seeded random bars, settings and orders.

use fastrand::Rng;

use super::*;
use crate::base::market::DatedSeries;
use crate::base::value::NA;

pub const SEEDS: u64 = 300;
pub const BARS: usize = 120;

pub fn random_test(seed: u64, bars: usize) -> BrokerTest {
    let mut rng = Rng::with_seed(seed);
    let choices = [
        "pyramiding=4",
        "slippage=2",
        "commission_value=0.1",
        "commission_type=cash_per_order",
        "margin_long=50 margin_short=100 initial_capital=6000",
        "close_entries_rule=ANY",
        "process_orders_on_close=true",
        "calc_on_order_fills=true",
        "backtest_fill_limits_assumption=1",
        "currency=EUR",
    ];
    let settings: Vec<&str> = choices.into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let rates = (0..6).map(|day| (day * 24 * HOUR, 0.9 + rng.f64() / 5.0)).collect();
    let mut close = 1000;
    let mut bar = |_| {
        let open = close + if rng.u8(..4) == 0 { rng.i32(-8..=8) } else { 0 };
        close = open + rng.i32(-8..=8);
        [open, open.max(close) + rng.i32(0..6), open.min(close) - rng.i32(0..6), close]
    };
    let mut test = BrokerTest::on(&(0..bars).map(&mut bar).collect::<Vec<_>>()).with(&settings.join(" "));
    test.market.fx = Some(DatedSeries { name: String::new(), points: rates });
    test
}

pub fn random_call(broker: &mut Trader, rng: &mut Rng) {
    let mut maybe = |from: f64, width: f64| if rng.u8(..3) == 0 { from + rng.f64() * width } else { NA };
    let [limit, stop, trail_price] = [(); 3].map(|()| maybe(broker.price() - 25.0, 50.0));
    let [profit, loss, trail_points, trail_offset] = [(); 4].map(|()| maybe(0.0, 25.0));
    let (qty, qty_percent) = (maybe(0.0, 6.0), maybe(0.0, 110.0));
    let (id, side) = ([A, B, C][rng.usize(..3)], [Long, Short][rng.usize(..2)]);
    let (oca_name, oca_type) =
        ([Y, Str::NA][rng.usize(..2)], [OcaType::Cancel, OcaType::Reduce][rng.usize(..2)]);
    let entry = Entry { qty, limit, stop, oca_name, ..order(id) };
    let from_entry = [id, Str::NA][rng.usize(..2)];
    let exit = Exit { qty, qty_percent, from_entry, oca_name, ..exit([X, Y][rng.usize(..2)]) };
    match rng.u8(..20) {
        0..6 => broker.entry(&entry, side, if oca_name.is_na() { OcaType::None } else { oca_type }),
        6..8 => broker.order(&entry, side, OcaType::None),
        8..11 => broker.exit(&Exit { limit, stop, profit, loss, ..exit }),
        11..14 => broker.exit(&Exit { stop, trail_price, trail_points, trail_offset, ..exit }),
        14..16 => broker
            .close(&Close { qty, qty_percent, immediately: rng.bool(), ..close(id) }, SiteId(rng.u32(..2))),
        16 => broker.close_all(&Close::default()),
        17..19 => broker.cancel([id, X][rng.usize(..2)]),
        _ => broker.cancel_all(),
    }
}

/// Runs the random script of `seed`, calling `after` at the end of each run.
pub fn run_random(test: &BrokerTest, seed: u64, mut after: impl FnMut(&mut Trader)) -> Results {
    let mut rng = Rng::with_seed(!seed);
    let rule = [Rule::FilledOrders, Rule::IntradayLoss, Rule::Drawdown, Rule::LossDays].get(rng.usize(..12));
    test.run(|broker, _| {
        if let Some(&rule) = rule {
            broker.set_risk_limit(rule, RiskLimit { value: 3.0, percent: true, alert_message: Str::NA });
        }
        while rng.u8(..5) < 2 {
            random_call(broker, &mut rng);
        }
        after(broker);
    })
}

#[test]
fn the_books_balance_after_every_run() {
    let mut trades = 0;
    for seed in 0..SEEDS {
        let results = run_random(&random_test(seed, BARS), seed, |broker| {
            let (ledger, size) = (&broker.ledger, broker.ledger.position.abs());
            assert_eq!(ledger.lots.iter().map(|lot| lot.qty).sum::<i64>(), size);
            assert_eq!(ledger.lots.trades().map(|lot| lot.trade_qty).sum::<i64>(), size);
            let closed: f64 = ledger.closed.iter().map(|record| record.profit).sum();
            let open: f64 = broker.view().open_records().map(|record| record.profit + record.exit_fee).sum();
            assert_near(broker.view().equity(), broker.view().initial_capital() + closed + open);
            assert_near(broker.view().netprofit(), broker.view().grossprofit() - broker.view().grossloss());
        });
        trades += results.trades.len();
    }
    assert!(trades > 10 * SEEDS as usize);
}

fn curve(test: &BrokerTest, results: &Results) -> Vec<EquityPoint> {
    let points: Vec<_> = results.equity_curve.as_ref().unwrap().points(&test.market.chart.bars).collect();
    assert_eq!(points.len(), results.score.summary.bars_processed as usize);
    points
}

#[test]
fn the_equity_curve_is_what_the_script_saw() {
    for seed in 0..SEEDS {
        let test = random_test(seed, BARS).with("process_orders_on_close=false");
        let mut script_equity = vec![None; BARS];
        let results = run_random(&test, seed, |broker| {
            script_equity[broker.bar_index] = (!broker.fills_at_close).then(|| broker.view().equity());
        });
        assert!(
            curve(&test, &results)
                .iter()
                .zip(script_equity)
                .all(|(point, equity)| equity.is_none_or(|equity| equity == point.equity))
        );
    }
}

#[test]
fn fills_lie_on_the_bar_apart_from_slippage() {
    for seed in 0..SEEDS {
        let test = random_test(seed, BARS);
        let slack = f64::from(test.settings.slippage + test.settings.backtest_fill_limits_assumption);
        for trade in run_random(&test, seed, |_| {}).trades {
            for (bar, price) in
                [(trade.entry_bar_index, trade.entry_price), (trade.exit_bar_index, trade.exit_price)]
            {
                let bar = test.market.chart.bars[bar as usize];
                assert!((bar.low - slack..=bar.high + slack).contains(&price), "seed {seed}: {trade:?}");
            }
            assert!(trade.max_runup >= 0.0 && trade.max_drawdown >= 0.0);
        }
    }
}

#[test]
fn no_result_depends_on_a_later_bar() {
    for seed in 0..SEEDS {
        let [short, long] = [BARS / 2, BARS].map(|bars| run_random(&random_test(seed, bars), seed, |_| {}));
        let test = random_test(seed, BARS);
        assert!(curve(&test, &long).starts_with(&curve(&test, &short)), "seed {seed}");
        let closed: Vec<Trade> = short.trades.into_iter().filter(|trade| !trade.open_at_end).collect();
        assert!(long.trades.starts_with(&closed), "seed {seed}");
    }
}

#[test]
fn skipping_idle_bars_changes_nothing() {
    for seed in 0..SEEDS {
        let test = random_test(seed, BARS);
        let skipping = run_random(&test, seed, |_| {});
        let walking_every_bar = run_random(&test, seed, |broker| broker.narrow_idle_band(PriceSpan::EMPTY));
        assert_eq!(skipping, walking_every_bar, "seed {seed}");
    }
}

#[test]
fn moving_an_exit_equals_issuing_it_afresh() {
    for seed in 0..SEEDS {
        let run = |is_afresh: bool| {
            let mut rng = Rng::with_seed(seed);
            run_random(&random_test(seed, BARS), seed, |broker| {
                for (id, from_entry, qty_percent) in [(X, A, 50.0), (Y, Str::NA, NA)] {
                    broker.book.revision += u64::from(is_afresh);
                    let [profit, loss, trail_points] = [(); 3].map(|()| 12.0 + rng.f64() * 1.5);
                    let trail_offset = if id == X { 6.0 } else { NA };
                    let exit = Exit { from_entry, qty_percent, trail_offset, ..exit(id) };
                    broker.exit(&Exit { profit: 2.0 * profit, loss, trail_points, ..exit });
                }
            })
        };
        assert_eq!(run(false), run(true), "seed {seed}");
    }
}

#[test]
fn stepping_through_every_point_equals_walking() {
    for seed in 0..SEEDS {
        let run = |every_tick: &str| {
            let test = random_test(seed, BARS).with("calc_on_order_fills=false").with(every_tick);
            let mut rng = Rng::with_seed(seed);
            test.run(|broker, _| {
                let at_close = broker.path.is_empty() || !test.settings.recalculates();
                while at_close && rng.u8(..5) < 2 {
                    random_call(broker, &mut rng);
                }
            })
        };
        assert_eq!(run(""), run("calc_on_every_history_tick=true"), "seed {seed}");
    }
}

#[test]
fn equity_metrics_follow_from_the_curve() {
    for seed in 0..10 {
        let test = random_test(seed, 1500);
        let results = run_random(&test, seed, |_| {});
        let (equity_curve, metrics) = (curve(&test, &results), results.metrics);
        let (metrics, equities) = (metrics.unwrap().equity, equity_curve.iter().map(|point| point.equity));
        let falls = equities.scan(f64::MIN, |peak, equity| {
            *peak = equity.max(*peak);
            Some(*peak - equity)
        });
        assert_eq!(metrics.max_equity_drawdown, falls.fold(0.0, f64::max), "seed {seed}");

        let gains: Vec<_> = equity_curve
            .windows(2)
            .filter(|pair| pair[0].equity > 0.0)
            .map(|pair| pair[1].equity / pair[0].equity - 1.0)
            .collect();
        let (count, periods) = (gains.len() as f64, 365.25 * 24.0);
        let mean = gains.iter().sum::<f64>() / count;
        let variance = gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let sharpe = (mean - 0.02 / periods) / variance.sqrt() * periods.sqrt();
        assert!((metrics.sharpe_bar.unwrap() / sharpe - 1.0).abs() < 1e-6, "seed {seed}");
    }
}
