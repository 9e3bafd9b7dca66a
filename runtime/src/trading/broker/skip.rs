//! Lets a run pass over bars on which neither the script nor the broker has anything to do.

use super::Broker;
use super::calls::Exit;
use super::ranges;
use super::units::{PriceSpan, higher, lower};
use crate::base::market::Bar;
use crate::base::value::Str;

impl Broker {
    /// Whether the bar at `index` needs walking whatever its prices, as it does after a market order.
    #[inline]
    pub fn must_walk(&self, index: usize) -> bool {
        index >= self.next_forced_walk || !self.idle_band.contains(PriceSpan::at(self.idle_band.quote()))
    }

    /// Makes the run pass over long stretches with a table of the bars' ranges. Making the table takes a pass over the
    /// bars, so it pays only if many runs share it.
    pub fn use_range_table(&mut self) {
        self.range_table = Some(self.data.range_table());
    }

    /// Walks `bars` from `first`, as long as they stay inside the idle band. Returns the index of the next bar.
    pub fn skip_bars(&mut self, bars: &[Bar], first: usize) -> usize {
        let bars = bars.get(first..bars.len().min(self.next_forced_walk)).unwrap_or_default();
        // Without a position, the prices visited matter to nothing.
        let (count, span) =
            if !self.has_position() && self.idle_band.contains(PriceSpan::new(f64::MIN, f64::MAX)) {
                (bars.len(), PriceSpan::EMPTY)
            } else {
                self.idle_prefix(bars, first)
            };
        if let Some(last) = bars[..count].last() {
            self.idle_band.record_move(span, last.close);
            self.bar_index = first + count - 1;
        }
        first + count
    }

    /// Returns how many of the first `bars` lie inside the idle band, and their range. They start at the index `first`.
    #[inline]
    fn idle_prefix(&self, bars: &[Bar], first: usize) -> (usize, PriceSpan) {
        // Mostly all of them do.
        let span = ranges::range_of(bars, first, self.range_table.as_deref());
        if let Some(span) = span.filter(|&span| self.idle_band.contains(span)) {
            return (bars.len(), span);
        }
        let join = |a: PriceSpan, b: PriceSpan| PriceSpan::new(lower(a.low, b.low), higher(a.high, b.high));
        let inside = bars.iter().map(PriceSpan::of).take_while(|&span| self.idle_band.contains(span));
        inside.fold((0, PriceSpan::EMPTY), |(count, visited), span| (count + 1, join(visited, span)))
    }

    /// Whether any bar before the one at `index` can place an order.
    #[inline]
    pub fn takes_orders_before(&self, index: usize) -> bool {
        self.first_tradable < index
    }

    /// Whether `strategy.close(id)` has anything to close.
    #[inline]
    pub fn holds(&self, id: Str) -> bool {
        self.ledger.lots.qty_of(id) > 0
    }

    /// Whether `strategy.cancel` has anything to cancel.
    #[inline]
    pub fn has_pending(&self) -> bool {
        !(self.book.orders.is_empty() && self.book.templates.is_empty())
    }

    /// Whether an exit from the entry `from_entry` has a lot or an order to apply to.
    #[inline]
    pub fn has_entry(&self, from_entry: Str) -> bool {
        let covers = |id: Str| from_entry.is_na() || from_entry == id;
        self.ledger.lots.has_lot_from(from_entry)
            || self.book.orders.iter().any(|order| order.opens_lot && covers(order.label.id))
    }

    /// Whether issuing `exit` now might change anything.
    pub fn is_changed_by(&self, exit: &Exit) -> bool {
        let template =
            self.book.find_template(exit.id, exit.from_entry).map(|index| &self.book.templates[index]);
        template.is_none_or(|template| {
            (template.revision, template.reductions) != (self.book.revision, self.book.reduced_lots.len())
                || (template.awaits_entry && self.ledger.lots.has_lot_from(exit.from_entry))
                || !template.exit.has_prices(exit.limit, exit.stop)
                || !template.exit.has_same_terms(exit)
        })
    }
}
