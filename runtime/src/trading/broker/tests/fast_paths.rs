//! Each fast path gives what the plain one does, on seeded random bars, settings and orders.

use fastrand::Rng;

use super::properties::{BARS, SEEDS, random_call, random_test};
use super::*;
use crate::base::value::NA;
use crate::trading::broker::ranges;
use crate::trading::broker::units::{PriceSpan, StepGrid};

/// Places market orders, often a close and an entry together.
fn trade_at_market(broker: &mut Trader, rng: &mut Rng) {
    while rng.u8(..4) == 0 {
        let (id, side) = ([A, B][rng.usize(..2)], [Long, Short][rng.usize(..2)]);
        match rng.u8(..4) {
            0 => broker.close(&close(id), SiteId(0)),
            1 => broker.order(&Entry { qty: 2.0, ..order(id) }, side, OcaType::None),
            _ => broker.entry(&order(id), side, OcaType::None),
        }
    }
}

#[test]
fn walking_every_bar_changes_no_result_and_no_departure() {
    let mut coarse_paths = [0; 2];
    for seed in 0..SEEDS {
        let run = |walks_every_bar| {
            let (mut test, mut rng) = (random_test(seed, BARS), Rng::with_seed(seed));
            test.options.walks_every_bar = walks_every_bar;
            test.options.sampling = (seed % 3 == 0).then(Sampling::default);
            let trader = test.trade(|broker, _| {
                trade_at_market(broker, &mut rng);
                while seed % 2 == 0 && rng.u8(..5) < 2 {
                    random_call(broker, &mut rng);
                }
            });
            let (view, heap) = (trader.view(), heap());
            let account = view.account_report(AccountDetail::Curves, &[], &heap);
            (view.departures(&[]), view.results(ResultParts::ALL, &heap), account)
        };
        let (skipping, walking) = (run(false), run(true));
        assert_eq!(skipping, walking, "seed {seed}");
        coarse_paths[usize::from(skipping.0.coarse_path)] += u32::from(seed % 3 == 0);
    }
    assert!(coarse_paths.iter().all(|&count| count > 5), "{coarse_paths:?}");
}

#[test]
fn walking_every_bar_does_not_trust_the_idle_band() {
    let fills = |walks_every_bar| {
        let mut test = BrokerTest::on(&[FLAT, FLAT, [100, 110, 100, 100]]);
        test.options.walks_every_bar = walks_every_bar;
        let results = test.run(|broker, index| {
            if index == 1 {
                broker.buy(Entry { stop: 105.0, ..order(A) });
                broker.idle_band = IdleBand::UNBOUNDED;
            }
        });
        results.trades.len()
    };
    assert_eq!([false, true].map(fills), [0, 1]);
}

#[test]
fn market_orders_at_an_open_fill_as_any_others() {
    for seed in 0..SEEDS {
        let run = |walks_every_bar| {
            let (mut test, mut rng) = (random_test(seed, BARS), Rng::with_seed(seed));
            test = test.with("margin_long=100 margin_short=100 initial_capital=9000");
            test = test.with("default_qty_type=percent_of_equity default_qty_value=100");
            test.options.walks_every_bar = walks_every_bar;
            test.run(|broker, _| trade_at_market(broker, &mut rng))
        };
        assert_eq!(run(false), run(true), "seed {seed}");
    }
}

#[test]
fn many_lots_share_levels_and_fire_as_each_would_alone() {
    let mut largest = 0;
    for seed in 0..SEEDS {
        let mut run = |is_plain: bool| {
            let (mut test, mut rng) =
                (random_test(seed, BARS).with("pyramiding=99 margin_long=0"), Rng::with_seed(seed));
            test.options.walks_every_bar = is_plain;
            test.run(|broker, _| {
                broker.buy(Entry { qty: rng.u8(1..5).into(), ..order([A, B, C][rng.usize(..3)]) });
                match rng.u8(..20) {
                    0 => random_call(broker, &mut rng),
                    1..5 => broker.close(&Close { qty: 3.0, ..close(B) }, SiteId(0)),
                    _ => {}
                }
                let average = broker.view().position_avg_price();
                for (id, qty_percent, gain) in [(X, 50.0, 20.0), (Y, NA, 30.0)] {
                    // A distance that is never reached gives each bracket levels of its own.
                    let profit = if is_plain { 1e9 } else { NA };
                    broker.book.revision += u64::from(is_plain);
                    let (limit, stop) = (average + gain, average - 25.0);
                    broker.exit(&Exit { qty_percent, limit, stop, profit, ..exit(id) });
                }
                largest = largest.max(broker.book.brackets.len());
            })
        };
        assert_eq!(run(false), run(true), "seed {seed}");
    }
    assert!(largest > 100);
}

#[test]
fn the_accounts_risks_follow_from_its_curve() {
    for seed in 0..SEEDS / 3 {
        let report = |has_dividend: bool| {
            let (mut test, mut rng) = (random_test(seed, 600), Rng::with_seed(seed));
            // A dividend of nothing makes the report look at each bar alone.
            test.market.dividends =
                (0..25).filter(|_| has_dividend).map(|day| (day * 24 * HOUR, 0.0)).collect();
            let trader =
                test.with("initial_capital=50000").trade(|broker, _| trade_at_market(broker, &mut rng));
            trader.view().account_report(AccountDetail::Curves, &[], &heap())
        };
        let (grouped, alone) = (report(false), report(true));
        assert_eq!(grouped, alone, "seed {seed}");
        let (mut peak, mut deepest, mut below) = (50000.0_f64, 0.0_f64, 0.0);
        for &equity in &grouped.equity {
            peak = peak.max(equity);
            (deepest, below) = (deepest.max(peak - equity), below + f64::from(equity < peak));
        }
        let risk = grouped.risk.unwrap();
        assert_eq!(
            (risk.max_drawdown, risk.time_underwater_pct),
            (deepest, below / 600.0 * 100.0),
            "seed {seed}"
        );
    }
}

#[test]
fn a_stretch_has_the_range_of_its_bars_with_or_without_a_table() {
    let mut rng = Rng::with_seed(1);
    let bar = |time| Bar { high: 100.0 + rng.f64(), low: 100.0 - rng.f64(), ..Bar::flat(time, 100.0) };
    let bars: Vec<_> = (0..50).map(bar).collect();
    let table: Vec<_> = ranges::table(&bars).collect();
    for first in 0..bars.len() {
        for stretch in (first..=bars.len()).map(|end| &bars[first..end]) {
            let plain =
                stretch.iter().map(PriceSpan::of).reduce(PriceSpan::union).filter(|_| stretch.len() >= 4);
            assert_eq!(
                [None, Some(&table[..])].map(|table| ranges::range_of(stretch, first, table)),
                [plain; 2]
            );
        }
    }
}

#[test]
fn flooring_without_a_division_changes_nothing() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let grid = StepGrid::new([1.0, 0.1, 0.001, 1e-8, 0.25, 1.0 / 3.0, 100.0][rng.usize(..7)]);
        let whole = (rng.f64() * 10_f64.powi(rng.i32(0..14))).floor();
        let value = grid.value(whole + [0.0, 1e-9, 0.001, 0.999, rng.f64()][rng.usize(..5)]);
        for value in [value, -value, value.next_down(), 10_f64.powi(rng.i32(-2..12))] {
            assert_eq!(grid.floor(value), grid.floor_by_division(value), "{value} on {grid:?}");
        }
    }
}

#[test]
fn net_profit_at_a_tie_is_added_as_from_the_start() {
    for seed in 0..SEEDS / 3 {
        let (mut rng, mut kept) = (Rng::with_seed(seed), ClosedProfits::default());
        random_test(seed, BARS).run(|trader, _| {
            trade_at_market(trader, &mut rng);
            let net_profit = |profits: &mut ClosedProfits| {
                profits.net_profit(&trader.ledger.closed, trader.account.open_fees, &trader.terms)
            };
            assert_eq!(net_profit(&mut kept), net_profit(&mut ClosedProfits::default()), "seed {seed}");
        });
    }
}
