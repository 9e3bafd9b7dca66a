//! Builds a run's results from the ledger and the account.

mod account;
mod curve_statistics;
mod equity;
mod figures;
mod lanes;
mod listing;
mod portfolio;
mod results;
mod statistics;
mod tester;

use std::ops::Range;

pub use account::*;
pub use figures::*;
pub use portfolio::*;
pub use results::*;

use super::StrategyView;
use super::ledger::TradeRecord;
use super::tally::count_margin_calls;
use crate::base::heap::Heap;
use crate::base::market::Bar;

impl StrategyView<'_> {
    /// The results up to the last bar walked.
    pub fn results(&self, parts: ResultParts, heap: &Heap) -> Results {
        let open: Vec<TradeRecord> = self.open_records().collect();
        let (records, tallies) = ([&self.ledger.closed[..], &open], self.ledger.tallies());
        let summary = statistics::summary(records, self.walked_bars().len());
        let score = Score { summary, tradingview: self.tester_metrics(&tallies) };
        let mut equity_curve = parts.equity_curve.then(EquityCurve::default);
        let metrics = (parts.metrics || parts.equity_curve).then(|| {
            let [all, longs, shorts] = statistics::by_side(records, &tallies, self.initial_capital());
            let equity = self.equity_metrics(score.summary.net_pnl, equity_curve.as_mut());
            Metrics { all, longs, shorts, equity, tradingview: score.tradingview.clone() }
        });
        Results {
            score,
            notes: self.notes(),
            trades: if parts.trades { self.trades(records, heap) } else { Vec::new() },
            metrics,
            equity_curve,
            alerts: self.alerts(heap),
            trace: self.order_trace(heap),
            order_log: self.journal.order_logger.as_ref().map(|logger| logger.log.clone().into()),
        }
    }

    fn walked_bars(&self) -> &[Bar] {
        self.bars().get(..=self.bar_index).unwrap_or_default()
    }

    /// The bars walked on which orders were allowed.
    fn tradable_bars(&self) -> Range<usize> {
        self.first_tradable.min(self.walked_bars().len())..self.walked_bars().len()
    }

    fn margin_calls(&self) -> u64 {
        if self.journal.has_margin_calls { count_margin_calls(&self.ledger.closed) } else { 0 }
    }

    fn notes(&self) -> Notes {
        let mut notes = Notes {
            refused_orders: self.journal.refusals.clone(),
            ambiguous_exits: self.journal.ambiguous_exits,
            bar_magnifier_enabled: self.magnified,
            ..Notes::default()
        };
        if self.magnified {
            self.note_magnifier(&mut notes);
        }
        notes
    }

    fn note_magnifier(&self, notes: &mut Notes) {
        let bars = self.walked_bars().len();
        let magnifier = self.data.magnifier().filter(|_| self.fills_on_real_bars());
        let counts = (0..bars).map(|index| magnifier.map_or(0, |magnifier| magnifier.bars(index).len()));
        let plain = counts.clone().filter(|&count| count == 0).count();
        notes.magnifier_sub_bars_total = (counts.sum::<usize>() + plain) as u64;
        notes.magnifier_sample_ticks_total =
            notes.magnifier_sub_bars_total * u64::from(self.options.sampling.unwrap_or_default().count());
        notes.bars_not_magnified = plain as u64;
    }
}

/// Returns `None` for NaN or an infinity, which is how an undefined ratio comes out.
fn defined(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}
