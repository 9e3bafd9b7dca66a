//! The facts about the account's fills that findings are made from.

use serde::{Deserialize, Serialize};

use crate::base::heap::Heap;
use crate::base::market::Bar;
use crate::trading::broker::StrategyView;
use crate::trading::broker::order::OrderKind;
use crate::trading::broker::report::{Refusals, TracedOrder};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountNotes {
    /// The position after the last bar, negative for a short.
    pub position: f64,
    pub open_profit: f64,
    /// The orders that are still pending after the last bar.
    pub waiting_orders: Vec<TracedOrder>,
    pub refused_orders: Refusals,
    pub margin_calls: u64,
    /// The entries that a portfolio cut to the capital that was left.
    pub reduced_orders: u64,
    /// The value of the position that a portfolio sold because the leg's bars had ended.
    pub sold_at_end: Option<f64>,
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

impl VolumeExcess {
    /// Counts a fill of `qty` on `bar`, if it exceeds the bar's volume. Sources that know no volume write 0.
    #[inline]
    fn count(excess: &mut Option<Self>, bar: &Bar, qty: f64) {
        if bar.volume > 0.0 && qty > bar.volume {
            let fill = Self { fills: 0, time: bar.time, qty, volume: bar.volume };
            let largest = excess.get_or_insert(fill.clone());
            if qty / bar.volume > largest.qty / largest.volume {
                *largest = Self { fills: largest.fills, ..fill };
            }
            largest.fills += 1;
        }
    }
}

impl StrategyView<'_> {
    fn sold_at_end(&self) -> Option<f64> {
        let sold = self
            .ledger
            .closed
            .iter()
            .rev()
            .take_while(|record| record.exit.label.kind == OrderKind::EndOfBars);
        sold.map(|record| self.terms.value(record.qty, record.exit.price))
            .reduce(|total, value| total + value)
    }

    pub(super) fn account_notes(&self, ruined_at: Option<usize>, heap: &Heap) -> AccountNotes {
        let last_exit = self.ledger.closed.last().map(|record| record.exit.bar as usize);
        let last_active = if self.ledger.position == 0 { last_exit } else { Some(self.bar_index) };
        let mut notes = AccountNotes {
            refused_orders: self.journal.refusals.clone(),
            margin_calls: self.margin_calls(),
            reduced_orders: self.journal.reduced_orders,
            sold_at_end: self.sold_at_end(),
            path_mattered: self.journal.path_mattered,
            ..AccountNotes::default()
        };
        let mut first_active = usize::MAX;
        let mut note_trade = |bars: &[u32], qty| {
            let qty = self.terms.contracts(qty);
            notes.has_fractions |= qty.fract() != 0.0;
            first_active = first_active.min(bars[0] as usize);
            for &bar in bars {
                VolumeExcess::count(&mut notes.beyond_volume, &self.data.chart.bars[bar as usize], qty);
            }
        };
        self.ledger
            .closed
            .iter()
            .for_each(|record| note_trade(&[record.entry.bar, record.exit.bar], record.qty));
        self.ledger.lots.trades().for_each(|lot| note_trade(&[lot.entry.bar], lot.trade_qty));
        notes.active_bars = last_active.map(|last| (first_active, last));
        if ruined_at.is_some() {
            return notes;
        }
        let (position, open_profit) = (self.position_size(), self.openprofit() + 0.0);
        AccountNotes { position, open_profit, waiting_orders: self.waiting_orders(heap), ..notes }
    }
}
