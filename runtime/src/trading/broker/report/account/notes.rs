//! The facts about the account's fills that findings are made from.

use serde::{Deserialize, Serialize};

use crate::base::heap::Heap;
use crate::trading::broker::StrategyView;
use crate::trading::broker::report::{Refusals, TracedOrder};
use crate::trading::broker::tally::MarginCallCounter;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountNotes {
    /// The position after the last bar, negative for a short.
    pub position: f64,
    pub open_profit: f64,
    /// The orders that are still pending after the last bar.
    pub waiting_orders: Vec<TracedOrder>,
    pub refused_orders: Refusals,
    pub margin_calls: u64,
    /// Whether a bar's prices in another order could have given other fills.
    pub path_mattered: bool,
    /// Whether any trade's size is not a whole number.
    pub has_fractions: bool,
    /// The bars of the first fill and of the last, or the very last bar if a position is still open.
    pub active_bars: Option<(usize, usize)>,
    pub beyond_volume: Option<VolumeExcess>,
}

/// The fills that were larger than all that traded on their bar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VolumeExcess {
    pub fills: u64,
    /// The time of the fill that exceeds its bar's volume by the largest ratio. `qty` and `volume` describe it too.
    pub time: i64,
    pub qty: f64,
    pub volume: f64,
}

impl StrategyView<'_> {
    pub(super) fn account_notes(&self, ruined_at: Option<usize>, heap: &Heap) -> AccountNotes {
        let mut calls = MarginCallCounter::default();
        self.ledger.closed.iter().for_each(|record| calls.add(record));
        let last_exit = self.ledger.closed.last().map(|record| record.exit.bar as usize);
        let last_active = if self.ledger.position == 0 { last_exit } else { Some(self.bar_index) };
        let notes = AccountNotes {
            refused_orders: self.journal.refusals.clone(),
            margin_calls: calls.count,
            path_mattered: self.journal.path_mattered,
            has_fractions: self.fills().any(|(_, qty)| qty.fract() != 0.0),
            active_bars: self.fills().map(|(bar, _)| bar).min().zip(last_active),
            beyond_volume: self.volume_excess(),
            ..AccountNotes::default()
        };
        if ruined_at.is_some() {
            return notes;
        }
        let (position, open_profit) = (self.position_size(), self.openprofit() + 0.0);
        AccountNotes { position, open_profit, waiting_orders: self.waiting_orders(heap), ..notes }
    }

    /// The bar and the size of each trade's entry and exit.
    fn fills(&self) -> impl Iterator<Item = (usize, f64)> {
        let closed = self
            .ledger
            .closed
            .iter()
            .flat_map(|record| [(record.entry.bar, record.qty), (record.exit.bar, record.qty)]);
        let open = self.ledger.open.iter().map(|trade| (trade.entry.bar, trade.lot.qty));
        closed.chain(open).map(|(bar, qty)| (bar as usize, self.terms.contracts(qty)))
    }

    fn volume_excess(&self) -> Option<VolumeExcess> {
        let fills = self.fills().map(|(bar, qty)| (&self.data.chart.bars[bar], qty));
        // Sources that know no volume write 0.
        let excesses = fills.filter(|(bar, qty)| bar.volume > 0.0 && *qty > bar.volume);
        let excesses =
            excesses.map(|(bar, qty)| VolumeExcess { fills: 1, time: bar.time, qty, volume: bar.volume });
        excesses.reduce(|largest, next| {
            let fills = largest.fills + 1;
            VolumeExcess {
                fills,
                ..if next.qty / next.volume > largest.qty / largest.volume { next } else { largest }
            }
        })
    }
}
