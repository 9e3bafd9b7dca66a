//! Tests of rounding, sizing, commission, currency and the report's figures.

use super::*;
use crate::base::market::DatedSeries;
use crate::trading::broker::units::{StepGrid, round_money};

#[test]
fn grids_keep_decimals_exact() {
    let tenths = StepGrid::new(0.1);
    assert_eq!((tenths.floor(0.3), tenths.floor(0.29999999), tenths.value(3.0)), (3, 2, 0.3));
    assert_eq!(StepGrid::new(0.025).value(2801.0), 70.025);
}

#[test]
fn a_half_tick_rounds_as_its_quotient_does() {
    let cents = StepGrid::new(0.01);
    assert_eq!((cents.nearest(1.045), cents.nearest(1.075)), (104.0, 108.0));
}

#[test]
fn money_rounds_to_ten_significant_digits() {
    let rounded = [1234.56789049, 123_456_789_051.0, 0.001_234_567_890_51].map(round_money);
    assert_eq!(rounded, [1234.56789, 123_456_789_100.0, 0.001_234_567_891]);
}

#[test]
fn a_cheap_coin_can_be_held_by_the_billion() {
    let mut test = BrokerTest::on(&[FLAT; 2]).with("initial_capital=0");
    let chart = Arc::get_mut(&mut test.market.chart).unwrap();
    (chart.instrument.mintick, chart.instrument.mincontract) = (1e-9, 1e-8);
    for bar in &mut chart.bars {
        [bar.open, bar.high, bar.low, bar.close] = [3e-6; 4];
    }
    assert_eq!(test.steps(&[|b| b.buy(Entry { qty: 9e11, ..order(A) })]).trades[0].qty, 9e11);
}

#[test]
fn settings_take_pine_constants_and_name_what_is_wrong() {
    let mut settings = Settings::new(5);
    settings.set("commission_type", "strategy.commission.cash_per_order").unwrap();
    assert_eq!(settings.commission_type, CommissionType::CashPerOrder);
    let error = settings.set("slippage", "1.5").unwrap_err();
    assert_eq!(error, "`slippage` must be a whole number of 0 or more, not `1.5`");
    assert!(Settings::NAMES.iter().all(|name| settings.set(name, "?").unwrap_err().contains("must be")));
    assert!(settings.set("slipage", "1").unwrap_err().contains("not a setting"));
}

#[test]
fn the_default_size_allows_for_commission() {
    let size = |settings: &str| {
        let test = BrokerTest::on(&[FLAT, [50; 4]])
            .with("default_qty_type=percent_of_equity default_qty_value=1000");
        test.with(settings).steps(&[|b| b.buy(order(A))]).trades[0].qty
    };
    assert_eq!(size(""), 100.0);
    assert_eq!(size("slippage=25"), 80.0);
    assert_eq!(size("commission_value=10"), 90.0);
    assert_eq!(size("commission_type=cash_per_contract commission_value=100"), 50.0);
    assert_eq!(size("commission_type=cash_per_order commission_value=250"), 97.0);
    assert_eq!(size("default_qty_type=cash commission_value=10"), 10.0);
}

#[test]
fn a_reversal_shares_one_fee_and_an_entry_fee_counts_at_once() {
    let test = BrokerTest::on(&[FLAT; 3]).with("commission_type=cash_per_order commission_value=8");
    let results = test.steps(&[
        |b| b.buy(order(A)),
        |b| {
            assert_eq!(
                (b.view().netprofit(), b.view().equity(), b.view().openprofit(), b.view().grossloss()),
                (-8.0, 992.0, 0.0, 8.0)
            );
            b.sell(Entry { qty: 3.0, ..order(B) });
        },
    ]);
    assert_eq!((results.trades[0].pnl, results.trades[0].cumulative_pnl), (-10.0, -10.0));
    assert_eq!(results.score.tradingview.all.net_profit, -16.0);
}

#[test]
fn money_converts_at_the_previous_close_of_the_rate() {
    let mut test =
        BrokerTest::every(Timeframe::Days(1), &[FLAT, [100, 120, 100, 110], [110; 4]]).with("currency=EUR");
    test.market.fx =
        Some(DatedSeries { name: String::new(), points: vec![(0, 2.0), (24 * HOUR, 3.0), (48 * HOUR, 9.0)] });
    let results = test.steps(&[|b| b.buy(order(A)), |b| b.close(&close(A), SiteId(0))]);
    assert_eq!((results.trades[0].pnl, results.trades[0].max_runup), (30.0, 40.0));
}

/// A long that wins 20, a short that loses 10, and a long that is open 5 up, one a month.
fn three_trades() -> Results {
    let bars = [FLAT, [100, 130, 92, 110], [120, 135, 118, 125], [130, 135, 130, 135]];
    BrokerTest::every(Timeframe::Days(31), &bars).steps(&[
        |b| b.buy(order(A)),
        |b| b.sell(order(B)),
        |b| b.buy(order(A)),
    ])
}

#[test]
fn the_summary_counts_open_trades_and_the_tester_does_not() {
    let score = three_trades().score;
    let expected = [
        ("total_trades", 3.0),
        ("win_rate_pct", 66.6667),
        ("net_pnl", 15.0),
        ("summary.max_drawdown", -10.0),
        ("num_trades", 2.0),
        ("net_profit", 10.0),
        ("profit_factor", 2.0),
        ("shorts.avg_loss_pct", 1000.0 / 120.0),
        ("avg_bars_in_trade", 2.0),
        ("open_pl", 5.0),
        ("max_equity_drawdown", 15.0),
        ("max_equity_drawdown_pct", 1500.0 / 1020.0),
        ("max_equity_runup", 30.0),
        ("buy_hold_return_pct", 35.0),
    ];
    for (name, value) in expected {
        assert_near(score.get(name).unwrap(), value);
    }
    assert_eq!((score.get("longs.profit_factor"), Score::position("luck")), (None, None));
}

#[test]
fn ratios_follow_their_definitions() {
    let results = three_trades();
    let curve: Vec<f64> = results
        .equity_curve
        .as_ref()
        .unwrap()
        .points(&[Bar::default(); 9])
        .map(|point| point.equity)
        .collect();
    assert_eq!(curve, [1000.0, 1010.0, 1015.0, 1015.0]);
    let ratios = |returns: &[f64], bessel_correction: f64| {
        let (count, free) = (returns.len() as f64, 0.02 / 12.0);
        let mean = returns.iter().sum::<f64>() / count;
        let variance =
            returns.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - bessel_correction);
        let downside = returns.iter().map(|gain| (gain - free).min(0.0).powi(2)).sum::<f64>() / count;
        ((mean - free) / variance.sqrt(), (mean - free) / downside.sqrt())
    };
    let Metrics { equity, tradingview, .. } = results.metrics.unwrap();
    let (sharpe, sortino) = ratios(&[0.0, 0.0, 0.02, -10.0 / 1020.0], 0.0);
    assert_near(tradingview.sharpe_ratio.unwrap(), sharpe);
    assert_near(tradingview.sortino_ratio.unwrap(), sortino);
    let (sharpe, sortino) = ratios(&[0.01, 5.0 / 1010.0, 0.0], 1.0);
    assert_near(equity.sharpe_tv.unwrap(), sharpe * 12_f64.sqrt());
    assert_near(equity.sortino_tv.unwrap(), sortino * 12_f64.sqrt());
    assert_near(equity.cagr.unwrap(), (1.015_f64.powf(365.25 / 93.0) - 1.0) * 100.0);
    assert_eq!(equity.time_in_market_pct, Some(75.0));
}

#[test]
fn a_run_without_bars_has_empty_results() {
    let results = BrokerTest::on(&[]).steps(&[]);
    assert_eq!(
        (results.score.summary, results.equity_curve.unwrap().points(&[Bar::default()]).count()),
        (RunSummary::default(), 0)
    );
}

#[test]
fn a_size_below_one_lot_step_only_closes_and_a_negative_one_does_nothing() {
    let run = |qty| {
        list(
            &BrokerTest::on(&[FLAT; 3])
                .run(|b, index| if index == 0 { b.buy(order(A)) } else { b.sell(Entry { qty, ..order(B) }) }),
        )
    };
    assert_eq!(run(0.5), ["+1 A 1@100 > B 2@100"]);
    assert_eq!(run(-1.0), ["+1 A 1@100 > open"]);
}

#[test]
fn the_slipped_price_of_any_fill_counts_in_the_excursions_of_open_trades() {
    let results = BrokerTest::on(&[FLAT, FLAT, [105; 4], FLAT]).with("pyramiding=2 slippage=2").steps(&[
        |b| b.buy(order(A)),
        |b| b.buy(order(B)),
        |b| b.close_all(&Close::default()),
    ]);
    assert_eq!((results.trades[0].max_runup, results.trades[0].max_drawdown), (5.0, 4.0));
}
