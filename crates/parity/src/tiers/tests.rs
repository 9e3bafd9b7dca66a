//! Tests of the tiers' limits, and of how trades are merged and paired.

use super::*;
use crate::exact::tests::trade;

fn graded(exported: &[ComparedTrade], ours: &[ComparedTrade]) -> (Tier, TierMetrics) {
    let metrics = TierMetrics::new(&Pairing::new(exported, ours), ToleranceProfile::Strict);
    (metrics.tier(&metrics.checks(ToleranceProfile::Strict)), metrics)
}

fn hundred() -> Vec<ComparedTrade> {
    (0..100).map(|number| trade(10 * number, 1000.0, 10 * number + 5, 1010.0)).collect()
}

#[test]
fn each_tier_has_its_limits() {
    let tier = |change: &dyn Fn(usize, ComparedTrade) -> Option<ComparedTrade>| {
        let ours: Vec<ComparedTrade> =
            hundred().into_iter().enumerate().filter_map(|(at, trade)| change(at, trade)).collect();
        graded(&hundred(), &ours).0
    };
    assert_eq!(tier(&|_, trade| Some(trade)), Tier::Excellent);
    assert_eq!(
        tier(&|at, trade| Some(ComparedTrade { pnl: if at < 9 { 0.0 } else { 10.0 }, ..trade })),
        Tier::Excellent
    );
    assert_eq!(tier(&|at, trade| (at != 0).then_some(trade)), Tier::Excellent);
    assert_eq!(tier(&|at, trade| (at != 50).then_some(trade)), Tier::Strong);
    assert_eq!(tier(&|_, trade| Some(ComparedTrade { pnl: 9.5, ..trade })), Tier::Strong);
    assert_eq!(tier(&|_, trade| Some(ComparedTrade { entry_price: 1002.0, ..trade })), Tier::Moderate);
    assert_eq!(tier(&|at, trade| (at % 2 == 0).then_some(trade)), Tier::Weak);
    assert_eq!(tier(&|_, trade| Some(ComparedTrade { entry_price: 1003.01, ..trade })), Tier::Minimal);
}

#[test]
fn parts_of_one_entry_merge_but_entries_of_two_signals_do_not() {
    let whole = ComparedTrade { qty: 2.0, pnl: 30.0, ..trade(1, 100.0, 3, 115.0) };
    let parts = [trade(1, 100.0, 2, 110.0), trade(1, 100.0, 3, 120.0)];
    let (tier, metrics) = graded(&parts, std::slice::from_ref(&whole));
    assert_eq!((tier, metrics.tv, metrics.exit_p100), (Tier::Excellent, 1, 0.0));

    let named = |at: usize, signal: &str| ComparedTrade { entry_signal: signal.into(), ..parts[at].clone() };
    let exported = [named(0, "A"), named(1, "B")];
    assert_eq!(graded(&exported, &parts).1.distinct_entry_gap, 1);
    let ours = [parts[0].clone(), ComparedTrade { entry_number: 2, ..parts[1].clone() }];
    assert_eq!(graded(&exported, &ours).0, Tier::Excellent);
}

#[test]
fn open_trades_pair_up_and_their_profit_does_not_count() {
    let open = |price| ComparedTrade { is_open: true, ..trade(5, 100.0, 9, price) };
    let closed = trade(1, 100.0, 2, 101.0);
    let (tier, metrics) = graded(&[closed.clone(), open(150.0)], &[closed, open(90.0)]);
    assert_eq!((tier, metrics.open_mark_pairs, metrics.matched), (Tier::Excellent, 1, 2));
}

#[test]
fn exits_shared_out_differently_are_scored_by_exit() {
    let part = |entry, exit, qty: f64| {
        let trade = trade(entry, 100.0 + entry as f64, exit, 100.0 + exit as f64);
        ComparedTrade { qty, pnl: trade.pnl * qty, ..trade }
    };
    let exported = [part(0, 20, 1.0), part(0, 30, 1.0), part(10, 30, 1.0)];
    let ours = [part(0, 30, 2.0), part(10, 20, 1.0)];
    let (tier, metrics) = graded(&exported, &ours);
    assert_eq!(tier, Tier::Excellent);
    assert!(metrics.exit_p100 > 0.01);
}

#[test]
fn only_code_chooses_the_profile() {
    assert_eq!(ToleranceProfile::of("strategy.exit('//', trail_offset = 5)"), ToleranceProfile::Production);
    assert_eq!(ToleranceProfile::of("strategy.exit('x') // trail_offset = 5"), ToleranceProfile::Strict);
}

#[test]
fn percentiles_interpolate() {
    assert_eq!(quantile([0.0, 10.0], 0.9), 9.0);
    assert_eq!(quantile([], 0.9), 0.0);
}
