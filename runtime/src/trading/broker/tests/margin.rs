//! Tests of the margin checks on orders, and of margin calls.

use super::*;

fn contracts(id: Str, qty: f64) -> Entry {
    Entry { qty, ..order(id) }
}

fn margined(prices: &[[i32; 4]]) -> BrokerTest {
    BrokerTest::on(prices).with("margin_long=100 margin_short=100 pyramiding=9")
}

#[test]
fn an_order_must_be_funded_at_placement_and_at_the_fill() {
    let run = |qty, open| {
        let test = BrokerTest::on(&[FLAT, [open; 4]]).with("margin_long=100");
        let results = test.run(|b, index| {
            if index == 0 {
                b.buy(Entry { qty, ..order(A) })
            }
        });
        (results.trades.len(), results.notes.refused_orders.causes().next())
    };
    assert_eq!(run(10.0, 100), (1, None));
    assert_eq!(run(10.0, 101), (0, Some((Refusal::MarginAtFill, 1))));
    assert_eq!(run(11.0, 50), (0, Some((Refusal::MarginAtPlacement, 1))));
}

#[test]
fn a_refused_reversal_flattens_at_placement_but_is_dropped_at_the_fill() {
    let run = |qty| {
        let test = BrokerTest::on(&[FLAT, FLAT, [104, 104, 90, 90]]).with("margin_short=100");
        list(&test.run(|b, index| match index {
            0 => b.buy(order(A)),
            _ => {
                b.exit(&Exit { stop: 95.0, ..exit(X) });
                b.sell(Entry { qty, ..order(B) });
            }
        }))
    };
    assert_eq!(run(11.0), ["+1 A 1@100 > B 2@104"]);
    assert_eq!(run(10.0), ["+1 A 1@100 > open"]);
}

#[test]
fn the_fill_is_tested_with_the_equity_at_placement() {
    let long_gains = margined(&[FLAT, FLAT, [101; 4]])
        .steps(&[|b| b.buy(contracts(A, 10.0)), |b| b.sell(contracts(B, 10.0))]);
    assert_eq!(list(&long_gains), ["+10 A 1@100 > open"]);
    let short_loses = margined(&[FLAT, FLAT, [110; 4]])
        .steps(&[|b| b.sell(contracts(A, 5.0)), |b| b.buy(contracts(B, 9.0))]);
    assert_eq!(list(&short_loses)[1..], ["+1 B 2@110 > Margin call 2@110", "+8 B 2@110 > open"]);
}

#[test]
fn an_add_needs_the_whole_position_at_placement_and_only_itself_at_the_fill() {
    let run = |add| {
        list(&margined(&[FLAT, FLAT, [104; 4]]).run(|b, index| match index {
            0 => b.buy(order(A)),
            1 => b.buy(contracts(B, add)),
            _ => {}
        }))
    };
    assert_eq!(run(10.0), ["+1 A 1@100 > open"]);
    assert_eq!(run(9.0), ["+1 A 1@100 > Margin call 2@104", "+9 B 2@104 > open"]);
}

#[test]
fn the_second_of_two_opposite_entries_needs_funds_for_both() {
    let results = margined(&[FLAT; 2]).steps(&[|b| {
        b.sell(contracts(A, 6.0));
        b.buy(contracts(B, 6.0));
    }]);
    assert_eq!(list(&results), ["-6 A 1@100 > open"]);
}

#[test]
fn an_entry_after_a_close_needs_its_own_size_but_survives_a_gap() {
    let run = |qty| {
        let results = margined(&[FLAT, FLAT, [101; 4]]).run(|b, index| match index {
            0 => b.sell(contracts(A, 5.0)),
            1 => {
                b.close(&close(A), SiteId(0));
                b.buy(contracts(B, qty));
            }
            _ => {}
        });
        list(&results).split_off(1)
    };
    assert_eq!(run(10.0), ["+1 B 2@101 > Margin call 2@101", "+9 B 2@101 > open"]);
    assert!(run(11.0).is_empty());
}

#[test]
fn a_buy_is_tested_at_placement_with_its_slippage() {
    let results = margined(&[FLAT, [90; 4]]).with("slippage=1").steps(&[|b| b.buy(contracts(A, 10.0))]);
    assert_eq!(results.notes.refused_orders.causes().next(), Some((Refusal::MarginAtPlacement, 1)));
}

#[test]
fn a_shortfall_beyond_the_tenth_digit_is_admitted_and_then_called() {
    let run = |capital: &str| {
        let test = margined(&[[99; 4], FLAT]).with(capital);
        list(&test.steps(&[|b| b.buy(contracts(A, 10.0))]))
    };
    assert_eq!(run("initial_capital=999.99999996"), ["+1 A 1@100 > Margin call 1@100", "+9 A 1@100 > open"]);
    assert!(run("initial_capital=999.9999999").is_empty());
}

#[test]
fn a_long_with_almost_no_spare_cash_is_called_where_its_value_rounds_up() {
    let mut test =
        margined(&[[1000; 4], [1000; 4], [1000, 1000, 995, 1000]]).with("initial_capital=123456.78901");
    Arc::get_mut(&mut test.market.chart).unwrap().instrument.mincontract = 1e-6;
    let results = test.steps(&[|b| b.buy(contracts(A, 123.456789))]);
    assert_eq!(list(&results)[0], "+1 A 1@1000 > Margin call 2@995");
}

#[test]
fn float_error_decides_when_a_position_needs_exactly_all_equity() {
    let calls = |low: i32| {
        let mut test = margined(&[FLAT, [100, 100, low, 100]]).with("initial_capital=30");
        let chart = Arc::get_mut(&mut test.market.chart).unwrap();
        chart.instrument.mintick = 0.01;
        for bar in &mut chart.bars {
            [bar.open, bar.high, bar.low, bar.close] =
                [bar.open, bar.high, bar.low, bar.close].map(|cents| cents / 100.0);
        }
        test.steps(&[|b| b.buy(contracts(A, 30.0))]).score.tradingview.margin_calls
    };
    for low in 50..100 {
        let equity = 30.0 + (f64::from(low) * 0.01 - 1.0) * 30.0;
        assert_eq!(calls(low) > 0, equity < f64::from(low * 30) / 100.0, "a low of {low}");
    }
    assert!((50..100).any(|low| calls(low) > 0));
}

#[test]
fn a_margin_call_sells_four_times_what_would_cover_the_shortfall() {
    let test =
        BrokerTest::on(&[[443; 4], [443, 443, 390, 400]]).with("initial_capital=100000000 margin_long=25");
    let results = test.steps(&[|b| b.buy(Entry { qty: 682_438.0, ..order(A) })]);
    assert_eq!(list(&results)[0], "+111052 A 1@443 > Margin call 1@390");
    assert_eq!(results.score.tradingview.margin_calls, 1);
}

#[test]
fn a_shortfall_below_one_lot_step_costs_one_contract() {
    let results = BrokerTest::on(&[FLAT, FLAT, [100, 101, 100, 100]]).with("margin_short=100").steps(&[
        |b| b.sell(Entry { qty: 10.0, ..order(A) }),
        |b| assert_eq!(b.view().margin_liquidation_price(), 100.0),
    ]);
    assert_eq!(list(&results)[0], "-1 A 1@100 > Margin call 2@101");
}

#[test]
fn a_call_at_the_close_follows_the_run_and_makes_its_close_overshoot() {
    let steps: [fn(&mut Trader); 2] = [
        |b| b.sell(Entry { stop: 100.0, ..contracts(A, 10.0) }),
        |b| b.close(&Close { comment: X, ..close(A) }, SiteId(0)),
    ];
    let test = margined(&[FLAT, [101, 102, 99, 102], FLAT]);
    let expected = ["-1 A 1@100 > Margin call 1@102", "-9 A 1@100 > X 2@100", "+1 X 2@100 > open"];
    assert_eq!(list(&test.steps(&steps)), expected);
}

#[test]
fn a_call_that_would_leave_too_much_is_refused_and_suspends_the_exits() {
    let run = |slippage: &str| {
        let test = margined(&[[1000; 4], [1000, 1001, 1000, 1000], [1000, 1100, 1000, 1000]]).with(slippage);
        list(&test.with("initial_capital=200000").steps(&[|b| {
            b.sell(Entry { limit: 1000.0, ..contracts(A, 200.0) });
            b.exit(&Exit { stop: 1010.0, ..exit(X) });
        }]))
    };
    assert_eq!(run("slippage=2")[0], "-1 A 1@1000 > Margin call 1@1003");
    assert_eq!(run("slippage=9"), ["-144 A 1@1000 > Margin call 2@1109", "-56 A 1@1000 > X 2@1109"]);
}

#[test]
fn a_call_that_first_closes_a_small_trade_causes_a_second_at_the_next_point() {
    let run = |first: f64| {
        let test = margined(&[FLAT, FLAT, [100, 110, 80, 85]]).with("initial_capital=10000");
        let results = test.run(|b, index| {
            if index == 0 {
                b.sell(contracts(A, first));
                b.sell(contracts(B, 94.0 - first));
            }
        });
        let calls = results.trades.iter().filter(|trade| !trade.open_at_end);
        calls.map(|trade| (trade.qty, trade.exit_price)).collect::<Vec<_>>()
    };
    assert_eq!(run(20.0), [(20.0, 110.0), (24.0, 110.0)]);
    assert_eq!(run(2.0), [(2.0, 110.0), (42.0, 110.0), (36.0, 80.0)]);
}

#[test]
fn a_call_after_fills_on_the_close_fills_before_the_next_open_is_tested() {
    let test = margined(&[FLAT, [90; 4]]).with("process_orders_on_close=true commission_value=1");
    let results = test.steps(&[|b| b.sell(contracts(A, 10.0))]);
    assert_eq!(list(&results), ["-1 A 0@100 > Margin call 1@90", "-9 A 0@100 > open"]);
    let gapped =
        margined(&[FLAT, [130; 4]]).with("process_orders_on_close=true commission_value=1 margin_long=100");
    let results =
        gapped.with("margin_short=50 initial_capital=5000").steps(&[|b| b.sell(contracts(A, 100.0))]);
    assert_eq!(list(&results), ["-100 A 0@100 > Margin call 1@130"]);
}

#[test]
fn the_margin_check_after_each_closed_trade_leaves_out_its_profit() {
    // Without the 180 that the older trade gains, the other 20 lack 200 of margin instead of 20.
    let test = margined(&[[20; 4], [20; 4], FLAT, [100, 100, 80, 100]]).with("margin_long=50");
    let results = test.run(|b, index| match index {
        0 => b.buy(contracts(A, 3.0)),
        2 => b.buy(contracts(B, 20.0)),
        _ => {}
    });
    let calls = results.trades.iter().filter(|trade| !trade.open_at_end);
    assert_eq!(
        calls.map(|trade| (trade.qty, trade.exit_price)).collect::<Vec<_>>(),
        [(3.0, 80.0), (9.0, 80.0), (11.0, 100.0)]
    );
}
