//! Positions of many lots, compared with plain lists.

use fastrand::Rng;

use super::properties::random_test;
use super::*;

/// An open lot or trade, with the range of the bars since it opened.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Held {
    id: Str,
    qty: f64,
    price: f64,
    range: PriceSpan,
}

/// Takes `qty` from the items with `id`, oldest first, or from the oldest of all.
fn take(items: &mut Vec<Held>, id: Option<Str>, mut qty: f64) {
    for item in items.iter_mut().filter(|item| id.is_none_or(|id| item.id == id)) {
        let taken = item.qty.min(qty);
        (item.qty, qty) = (item.qty - taken, qty - taken);
    }
    items.retain(|item| item.qty > 0.0);
}

#[test]
fn lots_and_trades_match_plain_lists() {
    for seed in 0..40 {
        let is_any = seed % 2 == 0;
        let market = random_test(seed, 300).market;
        let test = BrokerTest { market, ..BrokerTest::on(&[]) };
        let test = test.with("pyramiding=999").with(if is_any { "close_entries_rule=ANY" } else { "" });
        let (mut rng, mut lots, mut trades, mut placed) =
            (Rng::with_seed(seed), Vec::new(), Vec::new(), None);
        test.run(|broker, index| {
            let bar = test.market.chart.bars[index];
            match placed {
                Some((id, qty, true)) => {
                    let held = Held { id, qty, price: bar.open, range: PriceSpan::EMPTY };
                    lots.push(held);
                    trades.push(held);
                }
                Some((id, qty, false)) => {
                    let qty = qty.min(lots.iter().filter(|lot| lot.id == id).map(|lot| lot.qty).sum());
                    take(&mut lots, Some(id), qty);
                    take(&mut trades, is_any.then_some(id), qty);
                }
                None => {}
            }
            trades.iter_mut().for_each(|trade| trade.range = trade.range.union(PriceSpan::of(&bar)));

            let open_lots = broker.ledger.lots.iter().map(|lot| (lot.id(), lot.qty as f64));
            assert!(open_lots.eq(lots.iter().map(|lot| (lot.id, lot.qty))), "seed {seed}");
            assert_eq!(
                (broker.ledger.lots.count(), broker.view().opentrades()),
                (lots.len(), trades.len() as f64)
            );
            for (number, &Held { id, qty, price, range }) in trades.iter().enumerate() {
                let trade = broker.view().open_trade(number as f64);
                assert_eq!(
                    (trade.entry_id(), trade.size(), trade.entry_price()),
                    (id, qty, price),
                    "seed {seed}"
                );
                let excursions = ((range.high - price) * qty, (price - range.low) * qty);
                assert_eq!((trade.max_runup(), trade.max_drawdown()), excursions, "seed {seed}");
            }

            let (id, qty) = ([A, B, C][rng.usize(..3)], f64::from(rng.u8(1..6)));
            let opens = rng.usize(..10) < [8, 3][index / 50 % 2];
            if opens {
                broker.buy(Entry { qty, ..order(id) });
            } else {
                broker.close(&Close { qty, ..close(id) }, SiteId(0));
            }
            placed = Some((id, qty, opens));
        });
    }
}

#[test]
fn one_moving_exit_closes_every_lot_in_order() {
    const LOTS: usize = 20_000;
    let mut prices = vec![FLAT; LOTS + 1];
    prices.push([100, 100, 10, 10]);
    let results = BrokerTest::on(&prices).run(|broker, index| {
        if index < LOTS {
            broker.order(&order(A), Long, OcaType::None);
        }
        broker.exit(&Exit { stop: 50.0 + (index % 7) as f64, ..exit(X) });
    });
    let stop = 50.0 + (LOTS % 7) as f64;
    let exits = results.trades.iter().map(|trade| (trade.entry_incarnation, trade.exit_price));
    assert!(exits.eq((1..=LOTS as u64).map(|serial| (serial, stop))));
}

#[test]
fn a_pending_close_makes_room_only_for_the_lots_that_it_takes_whole() {
    for (qty, entries) in [(1.0, 2), (2.0, 3), (3.0, 3)] {
        let results = BrokerTest::on(&[FLAT; 4]).with("pyramiding=2").run(|broker, index| {
            if index == 2 {
                broker.close(&Close { qty, ..close(A) }, SiteId(0));
            }
            broker.buy(Entry { qty: 2.0, ..order(A) });
        });
        assert_eq!(results.trades.iter().map(|trade| trade.entry_incarnation).max(), Some(entries));
    }
}

#[test]
fn closed_trades_keep_their_texts_through_collections() {
    let mut heap = heap();
    let trader = BrokerTest::on(&[FLAT; 8]).trade(|broker, index| {
        heap.collect(|tracer| broker.trace(tracer));
        let comment = heap.intern(&format!("on {index}"));
        broker.entry(&Entry { comment, ..order(A) }, [Long, Short][index % 2], OcaType::None);
    });
    let trades = trader.view().results(ResultParts::TRADES, &heap).trades;
    assert!(
        trades
            .iter()
            .map(|trade| trade.entry_signal.to_string())
            .eq((0..7).map(|index| format!("on {index}")))
    );
}
