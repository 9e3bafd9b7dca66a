//! Turns the changes in a live run's book into events, and decides which of them are signals.
//!
//! Each trade is signalled once, and in time to act. On a stream, that is its fill. With closed bars only, a market
//! order's fill would be learnt a bar later, so the order is the signal.

use std::collections::BTreeMap;
use std::mem;

use serde::{Deserialize, Serialize};

use super::book::TriggerHit;
use super::order::{OrderKind, OrderLabel};
use super::units::Qty;
use super::{Account, Broker, Side, StrategyView, TracedOrder};
use crate::base::heap::Heap;
use crate::base::sort::CompactSort;
use crate::base::value::Str;

/// An order as it is placed or changed, or as it fills.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderEvent {
    /// A fill has no levels.
    pub order: TracedOrder,
    /// The id as TradingView shows it, and the comment or else that id.
    pub shown_id: String,
    pub comment: String,
    pub alert_message: String,
    /// The price of a fill, or the latest price for a market order. Other orders have none.
    pub price: Option<f64>,
    /// The position before and after a fill, or a market order's coming fill.
    pub positions: [f64; 2],
    pub is_signal: bool,
}

pub enum Announcement {
    Placed(OrderEvent),
    Filled(OrderEvent),
    /// An order has left the book without filling.
    Cancelled {
        order: TracedOrder,
        was_signal: bool,
    },
}

/// The position, the waiting orders and the money of a live run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PaperAccount {
    /// Negative for a short.
    pub position: f64,
    pub average_price: Option<f64>,
    pub initial_capital: f64,
    /// The profit of the closed trades, less the commission of the open ones.
    pub net_profit: f64,
    /// What the position gains when the price rises by 1, in the account's currency.
    pub profit_per_point: f64,
    pub closed_trades: u64,
    pub waiting_orders: Vec<TracedOrder>,
}

impl PaperAccount {
    pub fn open_profit(&self, price: f64) -> f64 {
        self.average_price.map_or(0.0, |average| (price - average) * self.profit_per_point + 0.0)
    }

    pub fn equity(&self, price: f64) -> f64 {
        self.initial_capital + self.net_profit + self.open_profit(price)
    }
}

/// Tells waiting orders apart. Market orders sort first, in the order in which they will fill.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct OrderKey {
    rank: u128,
    kind: String,
    id: String,
    is_buy: bool,
    levels: [Option<u64>; 3],
}

const NOT_MARKET: u128 = u128::MAX;

/// How a waiting order came to be known.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    WarmUp,
    Signal,
    Event,
}

#[derive(Default)]
pub struct Announcer {
    /// The book as it was last announced.
    waiting: BTreeMap<OrderKey, (OrderEvent, Origin)>,
    /// Counts that change whenever the script changes the book.
    book_counts: [u64; 4],
    /// How much of a portfolio's margin call has been announced ahead of its fill.
    announced_cut: Qty,
}

impl Announcer {
    /// Starts with the orders that the warm-up has left.
    pub fn new(strategy: StrategyView, heap: &Heap) -> Self {
        let waiting =
            strategy.order_events(heap).into_iter().map(|(key, event)| (key, (event, Origin::WarmUp)));
        Self { waiting: waiting.collect(), ..Self::default() }
    }

    /// Gives `announce` the fills since the last call. With `lists_orders`, or if there were any, the changes in the
    /// book follow.
    #[inline]
    pub fn announce(
        &mut self,
        (broker, account, heap): (&mut Broker, &Account, &Heap),
        streams: bool,
        lists_orders: bool,
        announce: &mut dyn FnMut(Announcement),
    ) {
        let has_fills = broker.journal.alerts.as_ref().is_some_and(|fills| !fills.is_empty());
        if has_fills || (lists_orders && self.has_book_changed(broker)) {
            let filled = self.announce_fills(broker, heap, streams, announce);
            self.announce_orders(StrategyView { broker, account }, heap, streams, &filled, announce);
        }
    }

    /// Returns the order for a portfolio's margin call on `share` of the position, less what is announced already.
    pub fn announce_cut(&mut self, strategy: StrategyView, share: f64, heap: &Heap) -> Option<OrderEvent> {
        let (qty, terms) = (strategy.cut_qty(share), &strategy.broker.terms);
        let (order, earlier) = (strategy.cut_order(share, heap)?, mem::replace(&mut self.announced_cut, qty));
        let position_after = |cut| terms.contracts(strategy.projected_position() + order.side.signed(cut));
        let positions = [earlier, qty].map(position_after);
        let order = TracedOrder { qty: terms.contracts(qty - earlier), ..order };
        (qty > earlier).then(|| OrderEvent {
            price: Some(terms.tick.value(strategy.price())),
            positions,
            is_signal: true,
            ..order_event(order, OrderLabel::forced(OrderKind::MarginCall), Some(Str::NA), heap)
        })
    }

    #[inline]
    fn has_book_changed(&mut self, Broker { book, .. }: &Broker) -> bool {
        let counts =
            [book.last_sequence, book.revision, book.orders.len() as u64, book.templates.len() as u64];
        // A trailing stop, and an exit that waits for its entry, change without any of those.
        mem::replace(&mut self.book_counts, counts) != counts
            || (!book.is_empty()
                && (book.has_moving_orders || !(book.orders.is_empty() || book.templates.is_empty())))
    }

    /// Returns the ids that filled.
    fn announce_fills(
        &mut self,
        broker: &mut Broker,
        heap: &Heap,
        streams: bool,
        announce: &mut dyn FnMut(Announcement),
    ) -> Vec<String> {
        let (fills, mut ids) = (broker.journal.alerts.replace(Vec::new()).unwrap_or_default(), Vec::new());
        for (fill, _, position) in fills {
            let (kind, id) = (fill.label.kind.name().to_owned(), heap.text(fill.label.id).to_owned());
            let (side, qty) = (fill.side, broker.terms.contracts(fill.qty));
            let mut market_orders = self.waiting.keys().take_while(|key| key.rank != NOT_MARKET);
            let key = market_orders
                .find(|key| (&key.kind, &key.id, key.is_buy) == (&kind, &id, side == Side::Long))
                .cloned();
            let placed = key.and_then(|key| self.waiting.remove(&key));
            let origin = placed.as_ref().map_or(Origin::Event, |&(_, origin)| origin);
            // A reversal that is refused at its fill still closes, and so fills less than was signalled.
            if let Some((OrderEvent { order, .. }, Origin::Signal)) = placed
                && order.qty > qty
            {
                let qty = broker.terms.contracts(broker.terms.qty(order.qty) - fill.qty);
                announce(Announcement::Cancelled { order: TracedOrder { qty, ..order }, was_signal: true });
            }
            let is_known_cut =
                fill.label.kind == OrderKind::MarginCall && mem::take(&mut self.announced_cut) > 0;
            // Without a stream, the fill of an order from the warm-up is a bar old.
            let is_signal =
                (origin == Origin::Event && !is_known_cut) || (origin == Origin::WarmUp && streams);
            let steps = side_of(position).signed(broker.terms.qty(position.abs()));
            ids.push(id.clone());
            announce(Announcement::Filled(OrderEvent {
                price: Some(broker.terms.tick.value(fill.price)),
                positions: [broker.terms.contracts(steps - side.signed(fill.qty)), position],
                is_signal: is_signal && fill.alert.is_some(),
                ..order_event(
                    TracedOrder { kind, id, side, qty, limit: None, stop: None, trail_activation: None },
                    fill.label,
                    fill.alert,
                    heap,
                )
            }));
        }
        ids
    }

    fn announce_orders(
        &mut self,
        strategy: StrategyView,
        heap: &Heap,
        streams: bool,
        filled_ids: &[String],
        announce: &mut dyn FnMut(Announcement),
    ) {
        let mut before = mem::take(&mut self.waiting);
        for (key, mut event) in strategy.order_events(heap) {
            let origin = match before.remove(&key) {
                Some((earlier, origin)) if earlier.order.qty == event.order.qty => origin,
                _ => {
                    event.is_signal &= !streams;
                    announce(Announcement::Placed(event.clone()));
                    if event.is_signal { Origin::Signal } else { Origin::Event }
                }
            };
            self.waiting.insert(key, (event, origin));
        }
        if before.is_empty() {
            return;
        }
        let mut ids: Vec<&String> = self.waiting.keys().map(|key| &key.id).chain(filled_ids).collect();
        ids.compact_sort_by(Ord::cmp);
        for (OrderEvent { order, .. }, origin) in before.into_values() {
            // An order whose levels have moved is announced again, and not as cancelled.
            if origin == Origin::Signal || ids.binary_search(&&order.id).is_err() {
                announce(Announcement::Cancelled { order, was_signal: origin == Origin::Signal });
            }
        }
    }
}

fn side_of(position: f64) -> Side {
    if position < 0.0 { Side::Short } else { Side::Long }
}

fn order_event(order: TracedOrder, label: OrderLabel, alert: Option<Str>, heap: &Heap) -> OrderEvent {
    OrderEvent {
        order,
        shown_id: label.id_text(heap).into(),
        comment: label.signal(heap).into(),
        alert_message: heap.text(alert.unwrap_or_default()).into(),
        price: None,
        positions: [0.0; 2],
        is_signal: false,
    }
}

impl StrategyView<'_> {
    /// The number of orders that lacked margin, or room in their portfolio, at their fill.
    pub fn refused_at_fill(&self) -> u64 {
        self.journal.refusals.margin_at_fill + self.journal.late_refusals
    }

    /// The order by which a portfolio's margin call will close `share` of the position, if that is anything.
    pub fn cut_order(&self, share: f64, heap: &Heap) -> Option<TracedOrder> {
        let (label, qty) = (OrderLabel::forced(OrderKind::MarginCall), self.cut_qty(share));
        (qty > 0).then(|| TracedOrder {
            kind: label.kind.name().into(),
            id: heap.text(label.id).into(),
            side: self.ledger.side().opposite(),
            qty: self.terms.contracts(qty),
            limit: None,
            stop: None,
            trail_activation: None,
        })
    }

    pub fn paper_account(&self, heap: &Heap) -> PaperAccount {
        let state = &self.account.state;
        PaperAccount {
            position: self.position_size(),
            average_price: self.has_position().then(|| self.position_avg_price()),
            initial_capital: self.initial_capital(),
            net_profit: self.netprofit(),
            profit_per_point: state.position * state.tick_value / self.terms.tick.step,
            closed_trades: self.ledger.closed.len() as u64,
            waiting_orders: self.waiting_orders(heap),
        }
    }

    /// Lists the book. Each market order whose alert is on is marked as a signal, and equal brackets count as one.
    fn order_events(&self, heap: &Heap) -> BTreeMap<OrderKey, OrderEvent> {
        let mut events = BTreeMap::new();
        let mut add = |rank: u128, event: OrderEvent| {
            let TracedOrder { kind, id, side, qty, limit, stop, trail_activation } = event.order.clone();
            let levels = [limit, stop, trail_activation].map(|level| level.map(f64::to_bits));
            let add_qty = |same: &mut OrderEvent| {
                same.order.qty = self.terms.contracts(self.terms.qty(same.order.qty) + self.terms.qty(qty))
            };
            events
                .entry(OrderKey { rank, kind, id, is_buy: side == Side::Long, levels })
                .and_modify(add_qty)
                .or_insert(event);
        };
        let mut orders: Vec<_> = self
            .book
            .orders
            .iter()
            .map(|order| (TriggerHit::Market.rank(order.side, order.sequence), order))
            .collect();
        orders.compact_sort_by_key(|&(rank, _)| rank);
        let mut position: Qty = self.ledger.position;
        for (rank, order) in orders {
            let mut event = order_event(self.traced_order(order, heap), order.label, order.alert, heap);
            event.positions = [self.position_size(); 2];
            if order.is_market() {
                let before = position;
                position = before.saturating_add(order.side.signed(order.qty));
                event.positions = [before, position].map(|steps| self.terms.contracts(steps));
                (event.price, event.is_signal) =
                    (Some(self.terms.tick.value(self.price())), order.alert.is_some());
            }
            add(if order.is_market() { rank } else { NOT_MARKET }, event);
        }
        let exits = if self.book.has_exits() { self.waiting_orders(heap) } else { Vec::new() };
        for order in exits.into_iter().filter(|order| order.kind.starts_with(OrderKind::Exit.name())) {
            let mut exits = self.book.templates.iter().map(|template| &template.exit);
            if let Some(exit) = exits.find(|exit| heap.text(exit.id) == order.id) {
                let label = OrderLabel { kind: OrderKind::Exit, id: exit.id, comment: exit.comment };
                let event = order_event(order, label, Some(exit.alert_message), heap);
                add(NOT_MARKET, OrderEvent { positions: [self.position_size(); 2], ..event });
            }
        }
        events
    }
}
