//! Tests of entries, closes, cancelling and the order in which orders fill.

use super::*;

#[test]
fn a_market_order_fills_at_the_next_open_and_reverses() {
    let test = BrokerTest::on(&[FLAT, [102, 105, 101, 104], [106, 107, 103, 103]]);
    let results = test.steps(&[|b| b.buy(order(A)), |b| b.sell(order(B)), |b| b.buy(order(A))]);
    assert_eq!(list(&results), ["+1 A 1@102 > B 2@106", "-1 B 2@106 > open"]);
}

#[test]
fn two_stops_placed_while_flat_only_net_in_the_order_of_the_path() {
    let both: fn(&mut Trader) = |b| {
        b.buy(Entry { stop: 103.0, ..order(A) });
        b.sell(Entry { stop: 97.0, ..order(B) });
    };
    assert_eq!(list(&BrokerTest::on(&[FLAT, [100, 104, 90, 95]]).steps(&[both])), ["+1 A 1@103 > B 1@97"]);
    assert_eq!(list(&BrokerTest::on(&[FLAT, [100, 105, 95, 95]]).steps(&[both])), ["-1 B 1@97 > A 1@103"]);
}

#[test]
fn rounding_makes_orders_harder_to_trigger_and_gaps_fill_at_the_open() {
    let test = BrokerTest::on(&[FLAT, [100, 103, 97, 100], [90, 90, 90, 90]]).with("pyramiding=3 slippage=1");
    let results = test.steps(&[|b| {
        b.buy(Entry { stop: 101.1, ..order(A) });
        b.buy(Entry { limit: 98.9, ..order(B) });
        b.buy(Entry { limit: 95.0, ..order(C) });
    }]);
    assert_eq!(list(&results), ["+1 B 1@98 > open", "+1 A 1@103 > open", "+1 C 2@90 > open"]);
}

#[test]
fn a_stop_limit_becomes_a_limit_for_good() {
    let test = BrokerTest::on(&[FLAT, [100, 106, 99, 105], [104, 104, 101, 101]]);
    let results = test.run(|b, _| b.buy(Entry { stop: 105.0, limit: 102.0, ..order(A) }));
    assert_eq!(list(&results), ["+1 A 2@102 > open"]);
}

#[test]
fn a_verified_limit_waits_for_price_to_pass_it() {
    let test = BrokerTest::on(&[FLAT, [100, 100, 97, 100], [100, 100, 96, 100]]);
    let test = test.with("backtest_fill_limits_assumption=2");
    assert_eq!(list(&test.steps(&[|b| b.buy(Entry { limit: 98.0, ..order(A) })])), ["+1 A 2@98 > open"]);
}

#[test]
fn the_reversal_part_depends_on_the_closes_placed_earlier() {
    let test = BrokerTest::on(&[FLAT, FLAT, [100, 100, 90, 90]]);
    let stop_first = test.steps(&[
        |b| b.buy(order(A)),
        |b| {
            b.sell(Entry { stop: 95.0, ..order(B) });
            b.close(&close(A), SiteId(0));
        },
    ]);
    assert_eq!(list(&stop_first), ["+1 A 1@100 > Close entry(s) order A 2@100", "-2 B 2@95 > open"]);
    let close_first = test.steps(&[
        |b| b.buy(order(A)),
        |b| {
            b.close(&close(A), SiteId(0));
            b.sell(Entry { stop: 95.0, ..order(B) });
        },
    ]);
    assert_eq!(list(&close_first)[1], "-1 B 2@95 > open");
}

#[test]
fn buys_go_before_sells() {
    let results = BrokerTest::on(&[FLAT, FLAT]).steps(&[|b| {
        b.sell(order(B));
        b.buy(order(A));
    }]);
    assert_eq!(list(&results), ["+1 A 1@100 > B 1@100", "+1 A 1@100 > open"]);
}

#[test]
fn a_reversal_called_twice_keeps_only_its_own_quantity() {
    let results = BrokerTest::on(&[FLAT; 3]).steps(&[
        |b| b.buy(Entry { qty: 10.0, ..order(A) }),
        |b| (0..2).for_each(|_| b.sell(Entry { qty: 4.0, ..order(B) })),
    ]);
    assert_eq!(list(&results), ["+4 A 1@100 > B 2@100", "+6 A 1@100 > open"]);
}

#[test]
fn pyramiding_limits_entries_but_not_orders() {
    let test = BrokerTest::on(&[FLAT; 5]).with("pyramiding=2");
    let entries = test.run(|b, _| b.buy(order(A)));
    assert_eq!((entries.trades.len(), entries.notes.refused_orders.pyramiding), (2, 3));
    assert_eq!(test.run(|b, _| b.order(&order(A), Long, OcaType::None)).trades.len(), 4);
}

#[test]
fn a_fill_cancels_or_reduces_its_group() {
    let run = |oca_type| {
        list(&BrokerTest::on(&[FLAT, [100, 110, 100, 110]]).run(|b, _| {
            b.order(&Entry { qty: 2.0, stop: 102.0, oca_name: X, ..order(A) }, Long, oca_type);
            b.order(&Entry { qty: 5.0, stop: 104.0, oca_name: X, ..order(B) }, Long, oca_type);
        }))
    };
    assert_eq!(run(OcaType::Cancel), ["+2 A 1@102 > open"]);
    assert_eq!(run(OcaType::Reduce)[1], "+3 B 1@104 > open");
    assert_eq!(run(OcaType::None)[1], "+5 B 1@104 > open");
}

#[test]
fn a_close_is_sized_by_its_id_but_takes_the_oldest_trades() {
    let steps: [fn(&mut Trader); 4] = [
        |b| b.buy(Entry { qty: 5.0, ..order(A) }),
        |b| b.buy(Entry { qty: 10.0, ..order(B) }),
        |b| b.close(&Close { comment: X, ..close(B) }, SiteId(0)),
        |b| b.close(&close(B), SiteId(0)),
    ];
    let test = BrokerTest::on(&[FLAT; 5]).with("pyramiding=2");
    assert_eq!(
        list(&test.steps(&steps)),
        ["+5 A 1@100 > X 3@100", "+5 B 2@100 > X 3@100", "+5 B 2@100 > open"]
    );
    let any = test.with("close_entries_rule=ANY");
    assert_eq!(list(&any.steps(&steps)), ["+10 B 2@100 > X 3@100", "+5 A 1@100 > open"]);
}

#[test]
fn repeated_closes_merge_by_statement_in_v6_and_by_id_before() {
    let closed = |version, sites: [u32; 2]| {
        let mut test = BrokerTest::on(&[FLAT; 3]);
        test.settings.version = version;
        let results = test.run(|b, index| match index {
            0 => b.buy(Entry { qty: 100.0, ..order(A) }),
            _ => {
                sites.iter().for_each(|&site| b.close(&Close { qty_percent: 20.0, ..close(A) }, SiteId(site)))
            }
        });
        results.trades.iter().filter(|trade| !trade.open_at_end).map(|trade| trade.qty).collect::<Vec<_>>()
    };
    assert_eq!(closed(6, [0, 1]), [20.0, 20.0]);
    assert_eq!(closed(6, [0, 0]), [20.0]);
    assert_eq!(closed(5, [0, 1]), [16.0]);
}

#[test]
fn a_close_after_a_reversal_is_not_placed() {
    let test = BrokerTest::on(&[FLAT, FLAT, [104; 4]]).with("margin_short=100");
    let refused = test.steps(&[
        |b| b.buy(order(A)),
        |b| {
            b.sell(Entry { qty: 10.0, ..order(B) });
            b.close(&close(A), SiteId(0));
            b.close_all(&Close::default());
        },
    ]);
    assert_eq!(list(&refused), ["+1 A 1@100 > open"]);
}

#[test]
fn a_close_is_capped_when_it_is_placed_and_not_when_it_fills() {
    let results = BrokerTest::on(&[FLAT; 3]).steps(&[
        |b| b.buy(Entry { qty: 5.0, ..order(A) }),
        |b| {
            b.order(&Entry { qty: 2.0, ..order(B) }, Short, OcaType::None);
            b.close(&Close { comment: X, ..close(A) }, SiteId(0));
        },
    ]);
    assert_eq!(list(&results), ["+2 A 1@100 > B 2@100", "+3 A 1@100 > X 2@100"]);
    let results = BrokerTest::on(&[FLAT; 3]).steps(&[
        |b| b.sell(order(A)),
        |b| {
            b.buy(order(B));
            b.sell(order(C));
            b.close(&Close { comment: X, ..close(A) }, SiteId(0));
        },
    ]);
    assert_eq!(list(&results)[1..], ["+1 B 2@100 > C 2@100", "+1 X 2@100 > C 2@100"]);
}

#[test]
fn a_stop_that_may_only_close_is_capped_when_it_fills() {
    let results = BrokerTest::on(&[FLAT, FLAT, [100, 100, 90, 90]]).steps(&[
        |b| b.buy(Entry { qty: 5.0, ..order(A) }),
        |b| {
            b.allow_entry_in(Some(Long));
            b.sell(Entry { stop: 92.0, ..order(B) });
            b.exit(&Exit { qty: 2.0, stop: 95.0, ..exit(X) });
        },
    ]);
    assert_eq!(list(&results), ["+2 A 1@100 > X 2@95", "+3 A 1@100 > B 2@92"]);
}

#[test]
fn cancelling_removes_even_a_market_order() {
    let results = BrokerTest::on(&[FLAT; 3]).with("pyramiding=2").steps(&[
        |b| {
            b.buy(order(A));
            b.buy(order(B));
            b.cancel(A);
        },
        |b| {
            b.close_all(&Close::default());
            b.cancel_all();
        },
    ]);
    assert_eq!(list(&results), ["+1 B 1@100 > open"]);
}

#[test]
fn a_level_that_is_off_its_tick_by_float_error_is_on_it() {
    let test = BrokerTest::on(&[FLAT, [100, 103, 100, 100]]);
    assert_eq!(
        list(&test.steps(&[|b| b.buy(Entry { stop: 103.000_001, ..order(A) })])),
        ["+1 A 1@103 > open"]
    );
}

#[test]
fn a_market_order_goes_before_an_older_stop_on_its_side() {
    let results = BrokerTest::on(&[FLAT; 2]).steps(&[|b| {
        b.buy(Entry { stop: 100.0, ..order(A) });
        b.buy(order(B));
    }]);
    assert_eq!(list(&results), ["+1 B 1@100 > open", "+1 A 1@100 > open"]);
}

#[test]
fn an_order_keeps_its_turn_only_while_it_is_called_unchanged() {
    let first_filled = |qty| {
        let results = BrokerTest::on(&[FLAT, FLAT, [105; 4]]).run(|b, index| {
            b.buy(Entry { stop: 105.0, qty: if index == 0 { 1.0 } else { qty }, ..order(A) });
            if index == 0 {
                b.buy(Entry { stop: 105.0, ..order(B) });
            }
        });
        results.trades[0].entry_signal.to_string()
    };
    assert_eq!([first_filled(1.0), first_filled(2.0)], ["A", "B"]);
}

#[test]
fn a_refused_call_removes_the_order_that_it_was_to_replace() {
    let results = BrokerTest::on(&[FLAT, FLAT, [90; 4]]).run(|b, _| {
        b.buy(Entry { limit: 95.0, ..order(B) });
        b.buy(order(A));
    });
    assert_eq!(list(&results), ["+1 A 1@100 > open"]);
}

#[test]
fn a_close_frees_its_pyramiding_slot_only_for_later_calls() {
    let run = |second: fn(&mut Trader)| {
        let test = BrokerTest::on(&[FLAT; 3]).with("pyramiding=2");
        let both = |b: &mut Trader| [A, B].into_iter().for_each(|id| b.buy(order(id)));
        test.steps(&[both, second]).trades.len()
    };
    let close_first = run(|b| {
        b.close(&close(A), SiteId(0));
        b.buy(order(C));
    });
    let entry_first = run(|b| {
        b.buy(order(C));
        b.close(&close(A), SiteId(0));
    });
    assert_eq!((close_first, entry_first), (3, 2));
}
