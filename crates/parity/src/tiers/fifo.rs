//! Rescores lists whose exits close parts of several entries.
//!
//! Two such lists may divide the same fills into trades differently, so they are also scored exit by exit and on
//! their total profit.

use std::collections::{BTreeMap, BTreeSet};

use super::{Pairing, TierMetrics};
use crate::trade::{ComparedTrade, quantile};

/// A fill's time, price and side.
type FillKey = (i64, i64, i8);

fn fill(time: i64, price: f64, trade: &ComparedTrade) -> FillKey {
    (time, (price * 1e6).round() as i64, trade.side as i8)
}

fn exit(trade: &ComparedTrade) -> FillKey {
    fill(trade.exit_time, trade.exit_price, trade)
}

/// Lowers the exit and profit percentiles to their scores by exit, if those are better and exits are shared.
pub fn rescore(pairing: &Pairing, metrics: &mut TierMetrics) {
    let lists = pairing
        .trimmed()
        .map(|list| list.iter().flat_map(|merged| &merged.rows).copied().collect::<Vec<_>>());
    if !lists.iter().any(|rows| has_shared_exits(rows)) {
        return;
    }
    let mut sizes: BTreeMap<FillKey, [f64; 2]> = BTreeMap::new();
    for (list, rows) in lists.iter().enumerate() {
        rows.iter().for_each(|row| sizes.entry(exit(row)).or_default()[list] += row.qty);
    }
    let scores = sizes.values().flat_map(|&[exported, ours]| {
        [(exported.min(ours) > 1e-9).then_some(0.0), ((exported - ours).abs() > 1e-9).then_some(1.0)]
    });
    metrics.exit_p90 = metrics.exit_p90.min(quantile(scores.flatten(), 0.9));

    let [exported, ours] = lists.map(|rows| rows.iter().map(|row| row.pnl).sum::<f64>());
    let gap = (exported - ours).abs();
    if exported.abs() >= 0.01 {
        metrics.pnl_p90 = metrics.pnl_p90.min(if gap < 0.005 { 0.0 } else { gap / exported.abs() });
    }
}

/// Whether an entry has several exits, and shares one of them with another entry.
fn has_shared_exits(rows: &[&ComparedTrade]) -> bool {
    let mut exits: BTreeMap<FillKey, BTreeSet<FillKey>> = BTreeMap::new();
    let mut entries: BTreeMap<FillKey, BTreeSet<FillKey>> = BTreeMap::new();
    for row in rows {
        let entry = fill(row.entry_time, row.entry_price, row);
        exits.entry(entry).or_default().insert(exit(row));
        entries.entry(exit(row)).or_default().insert(entry);
    }
    exits.values().any(|exits| exits.len() > 1 && exits.iter().any(|exit| entries[exit].len() > 1))
}
