//! Lists the parts of the results that hold text: trades, alerts, pending orders and the trace.

use std::sync::Arc;

use super::statistics::TradeRecords;
use super::{FillAlert, OrderTrace, RefusedOrder, TracedOrder, Trade};
use crate::base::heap::Heap;
use crate::base::sort::CompactSort;
use crate::trading::broker::book::OrderBook;
use crate::trading::broker::bracket::{Bracket, BracketLevels};
use crate::trading::broker::ledger::TradeRecord;
use crate::trading::broker::order::{Order, OrderLabel, Trigger};
use crate::trading::broker::units::Ticks;
use crate::trading::broker::{Side, StrategyView};

/// A cache of the ids and signals of recent labels, so that trades share their strings.
struct LabelTextCache<'a> {
    heap: &'a Heap,
    recent: Vec<(OrderLabel, [Arc<str>; 2])>,
}

impl LabelTextCache<'_> {
    /// The cache is searched linearly, and is emptied when it reaches this size.
    const MAX_ENTRIES: usize = 16;

    #[inline(always)]
    fn get_or_insert(&mut self, label: OrderLabel) -> [Arc<str>; 2] {
        match self.recent.iter().find(|(cached, _)| *cached == label) {
            Some((_, texts)) => texts.clone(),
            None => self.insert(label),
        }
    }

    #[cold]
    fn insert(&mut self, label: OrderLabel) -> [Arc<str>; 2] {
        if self.recent.len() == Self::MAX_ENTRIES {
            self.recent.clear();
        }
        let texts = [label.id_text(self.heap), label.signal(self.heap)].map(Arc::from);
        self.recent.push((label, texts.clone()));
        texts
    }
}

impl StrategyView<'_> {
    pub(super) fn trades(&self, [closed, open]: TradeRecords, heap: &Heap) -> Vec<Trade> {
        let mut texts = LabelTextCache { heap, recent: Vec::new() };
        let mut trades = Vec::with_capacity(closed.len() + open.len());
        for records in [closed, open] {
            // These bars have left the processor's cache. In a loop of their own, many are fetched at once.
            let times =
                |record: &TradeRecord| [record.entry.bar, record.exit.bar].map(|bar| self.time(bar as usize));
            let times: Vec<_> = records.iter().map(times).collect();
            let records = records.iter().zip(times).zip(trades.len()..);
            trades
                .extend(records.map(|((record, times), index)| self.trade(index, record, times, &mut texts)));
        }
        trades
    }

    #[inline(always)]
    fn trade(
        &self,
        index: usize,
        record: &TradeRecord,
        [entry_time, exit_time]: [i64; 2],
        texts: &mut LabelTextCache,
    ) -> Trade {
        let TradeRecord { entry, exit, .. } = record;
        let open_at_end = index >= self.ledger.closed.len();
        let ([entry_id, entry_signal], [exit_id, exit_signal]) =
            (texts.get_or_insert(entry.label), texts.get_or_insert(exit.label));
        Trade {
            n: index as u64 + 1,
            side: record.side,
            qty: self.terms.contracts(record.qty),
            entry_time,
            exit_time,
            entry_price: self.terms.tick.value(entry.price),
            exit_price: self.terms.tick.value(exit.price),
            pnl: record.profit,
            pnl_pct: record.profit / record.value * 100.0,
            commission: record.entry_fee + record.exit_fee,
            entry_commission: record.entry_fee,
            entry_value: record.value,
            max_runup: record.runup,
            max_drawdown: record.drawdown,
            cumulative_pnl: record.net_profit,
            entry_bar_index: entry.bar.into(),
            exit_bar_index: exit.bar.into(),
            open_at_end,
            entry_incarnation: record.serial.into(),
            entry_id,
            exit_id,
            entry_signal,
            exit_signal: if open_at_end { "Open".into() } else { exit_signal },
        }
    }

    pub(super) fn alerts(&self, heap: &Heap) -> Vec<FillAlert> {
        let fills = self.journal.alerts.iter().flatten().filter(|(fill, ..)| fill.alert.is_some());
        fills
            .map(|&(fill, bar, position_size)| FillAlert {
                bar_index: bar as u64,
                time: self.time(bar),
                id: fill.label.id_text(heap).into(),
                signal: fill.label.signal(heap).into(),
                side: fill.side,
                qty: self.terms.contracts(fill.qty),
                price: self.terms.tick.value(fill.price),
                position_size,
                message: heap.text(fill.alert.unwrap_or_default()).into(),
            })
            .collect()
    }

    pub(super) fn order_trace(&self, heap: &Heap) -> Option<OrderTrace> {
        let (bar, snapshot) = self.journal.traced_bar.zip(self.journal.snapshot.as_ref())?;
        let refused = self.journal.traced_refusals.iter().map(|&(bar, id, cause)| RefusedOrder {
            bar_index: bar as u64,
            id: heap.text(id).into(),
            cause,
        });
        Some(OrderTrace {
            bar_index: bar as u64,
            time: self.time(bar),
            path: snapshot.path.clone(),
            position_size: snapshot.contracts,
            equity: snapshot.equity,
            orders: self.list_orders(&snapshot.book, heap),
            refused: refused.collect(),
        })
    }

    /// The orders in the book, and then the exits that wait for one of its entries to fill.
    pub(in crate::trading::broker) fn waiting_orders(&self, heap: &Heap) -> Vec<TracedOrder> {
        let mut orders = self.list_orders(&self.book, heap);
        for entry in self.book.orders.iter().filter(|order| order.opens_lot) {
            let exits = self.book.templates.iter().map(|template| &template.exit);
            orders.extend(exits.filter(|exit| exit.covers(entry.label.id)).map(|exit| {
                // Levels that are counted from the entry's price are not known before it fills.
                let levels = BracketLevels::new(exit, entry.side, f64::NAN, &self.terms);
                let held = self.ledger.held(entry.side.opposite());
                TracedOrder {
                    kind: "exit after entry".into(),
                    id: heap.text(exit.id).into(),
                    side: entry.side.opposite(),
                    qty: self.terms.contracts(self.terms.portion(
                        (entry.qty - held).max(0),
                        exit.qty,
                        exit.qty_percent,
                    )),
                    limit: self.unmirrored(levels.limit, entry.side),
                    stop: self.unmirrored(levels.stop, entry.side),
                    trail_activation: self.unmirrored(levels.activation, entry.side),
                }
            }));
        }
        orders.retain(|order| order.qty > 0.0);
        orders
    }

    fn list_orders(&self, book: &OrderBook, heap: &Heap) -> Vec<TracedOrder> {
        let mut book = book.clone();
        book.settle_brackets();
        let orders = &mut book.orders;
        orders.compact_sort_by_key(|order| order.sequence);
        let orders = orders.iter().map(|order| self.traced_order(order, heap));
        let brackets = book.brackets.iter().filter(|bracket| bracket.can_fire());
        orders.chain(brackets.map(|bracket| self.traced_bracket(bracket, heap))).collect()
    }

    pub(in crate::trading::broker) fn traced_order(&self, order: &Order, heap: &Heap) -> TracedOrder {
        let (limit, stop) = match order.trigger {
            Trigger::Market | Trigger::Immediate => (None, None),
            Trigger::Limit(limit) | Trigger::Triggered { limit, .. } => (Some(limit), None),
            Trigger::Stop(stop) => (None, Some(stop)),
            Trigger::StopLimit { stop, limit } => (Some(limit), Some(stop)),
        };
        TracedOrder {
            kind: order.label.kind.name().into(),
            id: heap.text(order.label.id).into(),
            side: order.side,
            qty: self.terms.contracts(order.qty),
            limit: limit.and_then(|level| self.unmirrored(level, order.side)),
            stop: stop.and_then(|level| self.unmirrored(level, order.side)),
            trail_activation: None,
        }
    }

    fn traced_bracket(&self, bracket: &Bracket, heap: &Heap) -> TracedOrder {
        let activation = self.unmirrored(bracket.levels.activation, bracket.side);
        TracedOrder {
            kind: "exit".into(),
            id: heap.text(bracket.id).into(),
            side: bracket.side.opposite(),
            qty: self.terms.contracts(bracket.reserved_qty),
            limit: self.unmirrored(bracket.levels.limit, bracket.side),
            stop: self.unmirrored(bracket.stop().0, bracket.side),
            trail_activation: activation.filter(|_| !bracket.is_trailing()),
        }
    }

    /// The price of a mirrored level, if it is set.
    fn unmirrored(&self, level: Ticks, side: Side) -> Option<f64> {
        level.is_finite().then(|| self.terms.tick.value(side.mirror(level)))
    }
}
