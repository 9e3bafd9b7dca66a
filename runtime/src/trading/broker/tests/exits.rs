//! Tests of `strategy.exit`: brackets, their quantities and trailing stops.

use super::*;

#[test]
fn a_waiting_exit_can_fire_on_the_entry_bar() {
    let results = BrokerTest::on(&[FLAT, [100, 104, 90, 95]]).steps(&[|b| {
        b.buy(order(A));
        b.exit(&Exit { profit: 3.0, loss: 5.0, comment_profit: Y, ..exit(X) });
    }]);
    assert_eq!(list(&results), ["+1 A 1@100 > Y 1@103"]);
    assert_eq!(results.notes.ambiguous_exits, 1);
    assert_eq!((results.trades[0].max_runup, results.trades[0].max_drawdown), (3.0, 0.0));
}

#[test]
fn an_exit_called_before_its_entry_does_nothing() {
    let results = BrokerTest::on(&[FLAT, [100, 110, 100, 110]]).steps(&[|b| {
        b.exit(&Exit { profit: 3.0, ..exit(X) });
        b.buy(order(A));
    }]);
    assert_eq!(list(&results), ["+1 A 1@100 > open"]);
}

#[test]
fn a_reversal_ends_an_unnamed_exit() {
    let results = BrokerTest::on(&[FLAT, FLAT, [100, 120, 80, 100]]).steps(&[
        |b| b.buy(order(A)),
        |b| {
            b.sell(order(B));
            b.exit(&Exit { loss: 5.0, ..exit(X) });
        },
    ]);
    assert_eq!(list(&results), ["+1 A 1@100 > B 2@100", "-1 B 2@100 > open"]);
}

#[test]
fn an_exit_that_triggers_with_a_reversing_stop_still_fills() {
    let run = |stop, last: [i32; 4]| {
        list(&BrokerTest::on(&[FLAT, FLAT, last]).run(|b, index| match index {
            0 => b.buy(order(A)),
            _ => {
                b.sell(Entry { stop, qty: 5.0, ..order(B) });
                b.exit(&Exit { stop: 95.0, ..exit(X) });
            }
        }))
    };
    let falling = [100, 100, 90, 90];
    assert_eq!(run(95.0, falling), ["+1 A 1@100 > B 2@95", "-5 B 2@95 > open", "-1 X 2@95 > open"]);
    assert_eq!(run(96.0, falling), ["+1 A 1@100 > B 2@96", "-5 B 2@96 > open"]);
    assert_eq!(run(94.0, falling), ["+1 A 1@100 > X 2@95", "-6 B 2@94 > open"]);
    assert_eq!(run(f64::NAN, [90; 4]), ["+1 A 1@100 > B 2@90", "-5 B 2@90 > open"]);
}

#[test]
fn a_target_that_triggers_with_a_reversing_limit_still_fills() {
    let results = BrokerTest::on(&[FLAT, FLAT, [90; 4]]).steps(&[
        |b| b.sell(order(A)),
        |b| {
            b.exit(&Exit { limit: 95.0, ..exit(X) });
            b.buy(Entry { limit: 94.0, ..order(B) });
        },
    ]);
    assert_eq!(list(&results), ["-1 A 1@100 > B 2@90", "+1 B 2@90 > open", "+1 X 2@90 > open"]);
}

#[test]
fn an_earlier_exit_reserves_its_share_and_fires_once() {
    let run = |second: [i32; 4]| {
        list(&BrokerTest::on(&[FLAT, second, second]).run(|b, _| {
            b.buy(Entry { qty: 10.0, ..order(A) });
            b.exit(&Exit { qty_percent: 30.0, limit: 105.0, ..exit(X) });
            b.exit(&Exit { stop: 95.0, ..exit(Y) });
        }))
    };
    assert_eq!(run([100, 100, 90, 100]), ["+7 A 1@100 > Y 1@95", "+3 A 1@100 > open"]);
    assert_eq!(run([100, 110, 100, 100]), ["+3 A 1@100 > X 1@105", "+7 A 1@100 > open"]);
}

#[test]
fn cancelling_an_exit_frees_its_share_for_a_repeated_one() {
    let results = BrokerTest::on(&[FLAT, FLAT, FLAT, [100, 100, 90, 90]]).run(|b, index| {
        b.buy(order(A));
        match index {
            0 | 1 => b.exit(&Exit { limit: 105.0, ..exit(X) }),
            _ => b.cancel(X),
        }
        b.exit(&Exit { stop: 95.0, ..exit(Y) });
    });
    assert_eq!(list(&results), ["+1 A 1@100 > Y 3@95"]);
}

#[test]
fn v6_takes_the_nearer_level_and_v5_the_price() {
    for (version, price) in [(6, 97.0), (5, 92.0)] {
        let mut test = BrokerTest::on(&[FLAT, [100, 100, 90, 90]]);
        test.settings.version = version;
        let results = test.steps(&[|b| {
            b.sell(order(A));
            b.exit(&Exit { profit: 3.0, limit: 92.0, ..exit(X) });
        }]);
        assert_eq!(results.trades[0].exit_price, price);
    }
}

#[test]
fn a_trailing_stop_rides_to_the_extreme_and_fills_on_the_way_back() {
    let test = BrokerTest::on(&[FLAT, [100, 104, 100, 101], [101, 112, 100, 105]]);
    let run = |trail_offset| {
        list(&test.run(|b, _| {
            b.buy(order(A));
            b.exit(&Exit { trail_points: 4.5, trail_offset, comment_trailing: Y, ..exit(X) });
        }))
    };
    assert_eq!(run(3.9), ["+1 A 1@100 > Y 2@109"]);
    assert_eq!(run(0.0), ["+1 A 1@100 > Y 2@105"]);
}

#[test]
fn a_new_trailing_stop_starts_from_the_close() {
    let results = BrokerTest::on(&[FLAT, [100, 120, 100, 110], [110, 110, 100, 100]]).steps(&[
        |b| b.buy(order(A)),
        |b| b.exit(&Exit { trail_price: 105.0, trail_offset: 2.0, ..exit(X) }),
    ]);
    assert_eq!(list(&results), ["+1 A 1@100 > X 2@108"]);
}

#[test]
fn a_trailing_stop_keeps_its_best_price_until_its_activation_changes() {
    let run = |trail_points| {
        let test = BrokerTest::on(&[FLAT, [100, 120, 100, 116], [116, 116, 100, 100]]);
        list(&test.run(|b, index| {
            b.buy(order(A));
            let (trail_points, trail_offset) = if index == 0 { (2.0, 9.0) } else { (trail_points, 7.0) };
            b.exit(&Exit { trail_points, trail_offset, ..exit(X) });
        }))
    };
    assert_eq!(run(2.0), ["+1 A 1@100 > X 2@113"]);
    assert_eq!(run(3.0), ["+1 A 1@100 > X 2@109"]);
}

#[test]
fn each_lot_gets_a_bracket_from_its_own_price() {
    let test = BrokerTest::on(&[FLAT, FLAT, [102, 110, 102, 110]]).with("pyramiding=2");
    let results = test.steps(&[
        |b| b.buy(order(A)),
        |b| {
            b.buy(order(A));
            b.exit(&Exit { from_entry: A, profit: 5.0, oca_name: Y, ..exit(X) });
        },
    ]);
    assert_eq!(list(&results), ["+1 A 1@100 > X 2@105", "+1 A 2@102 > X 2@107"]);
}

#[test]
fn brackets_that_fire_together_go_in_the_hash_order_of_their_entry_ids() {
    let results = BrokerTest::on(&[FLAT, FLAT, FLAT, [100, 100, 90, 90]]).with("pyramiding=2").steps(&[
        |b| b.buy(Entry { qty: 3.0, ..order(B) }),
        |b| b.buy(order(A)),
        |b| b.exit(&Exit { stop: 95.0, ..exit(X) }),
    ]);
    assert_eq!(list(&results), ["+1 B 1@100 > X 3@95", "+2 B 1@100 > X 3@95", "+1 A 2@100 > X 3@95"]);
}

#[test]
fn exits_that_share_a_group_reduce_each_other() {
    let run = |oca_name| {
        let results = BrokerTest::on(&[FLAT, [100, 110, 100, 110]]).run(|b, index| {
            if index == 0 {
                b.buy(Entry { qty: 10.0, ..order(A) });
                b.exit(&Exit { qty: 2.0, limit: 102.0, oca_name, ..exit(X) });
                b.exit(&Exit { qty: 5.0, limit: 104.0, oca_name, ..exit(Y) });
            }
        });
        results.trades[1].qty
    };
    assert_eq!((run(C), run(Str::NA)), (3.0, 5.0));
}

#[test]
fn a_percentage_is_of_the_original_size_of_the_lot() {
    let results = BrokerTest::on(&[FLAT; 4]).steps(&[
        |b| b.buy(Entry { qty: 10.0, ..order(A) }),
        |b| b.close(&Close { qty: 4.0, ..close(A) }, SiteId(0)),
        |b| b.exit(&Exit { qty_percent: 50.0, limit: 100.0, ..exit(X) }),
    ]);
    assert_eq!(list(&results)[1], "+5 A 1@100 > X 3@100");
}

#[test]
fn a_repeated_exit_takes_its_new_comment() {
    let results = BrokerTest::on(&[FLAT, FLAT, FLAT, [100, 110, 100, 110]]).run(|broker, index| {
        broker.buy(order(A));
        broker.exit(&Exit { limit: 105.0, comment_profit: [B, B, C, C][index], ..exit(X) });
    });
    assert_eq!(list(&results), ["+1 A 1@100 > C 3@105"]);
}
