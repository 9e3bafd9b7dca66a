//! Logs the effects of the script's calls.

use std::mem::take;
use std::sync::Arc;

use super::states::OrderKey;
use super::{
    EntrySizing, EventReason, KnownOrder, LoggedEvent, LoggedOrder, Occasion, OrderAction, OrderLogger,
    OrderTerms, ScriptCall, Sizing,
};
use crate::base::heap::Heap;
use crate::base::site::SiteId;
use crate::base::value::Str;
use crate::trading::broker::order::Trigger;
use crate::trading::broker::{Account, Broker, Close, Entry, Exit, Side};

/// A call that places or cancels orders.
#[derive(Clone, Copy)]
pub enum OrderCall<'a> {
    Entry(&'a Entry, Side),
    Order(&'a Entry, Side),
    Exit(&'a Exit),
    Close(&'a Close),
    CloseAll,
    Cancel(Str),
    CancelAll,
}

/// A call, with what must be read from the broker before it is made.
pub struct StartedCall<'a> {
    call: OrderCall<'a>,
    origin: ScriptCall,
    kind: &'static str,
    id: Arc<str>,
    sizing: Option<Sizing>,
    last_sequence: u64,
}

impl Broker {
    /// Call it just before the script's call is made, and pass its result to `log_call` just after.
    pub fn start_call<'a>(
        &self,
        call: OrderCall<'a>,
        site: SiteId,
        heap: &Heap,
        account: &Account,
    ) -> StartedCall<'a> {
        let all = Sizing::Portion { whole: self.ledger.contracts.abs(), qty: None, percent: None };
        let (kind, id, sizing) = match call {
            OrderCall::Entry(entry, side) => {
                ("entry", entry.id, Some(self.sizing(entry, side, true, account)))
            }
            OrderCall::Order(entry, side) => {
                ("order", entry.id, Some(self.sizing(entry, side, false, account)))
            }
            OrderCall::Exit(exit) => ("exit", exit.id, None),
            OrderCall::Close(close) => {
                let whole = self.terms.contracts(self.ledger.lots.qty_of(close.id));
                ("close", close.id, Some(Sizing::portion(whole, close.qty, close.qty_percent)))
            }
            OrderCall::CloseAll => ("close_all", Str::NA, Some(all)),
            OrderCall::Cancel(id) => ("cancel", id, None),
            OrderCall::CancelAll => ("cancel_all", Str::NA, None),
        };
        let (origin, last_sequence) =
            (ScriptCall { number: self.logged_calls() + 1, site }, self.book.last_sequence);
        StartedCall { call, origin, kind, id: heap.text(id).into(), sizing, last_sequence }
    }

    pub fn log_call(&mut self, started: &StartedCall) {
        self.with_logger(|logger, broker| {
            logger.calls += 1;
            let earlier_events = logger.log.events.len();
            let (reason, key) = logger.log_effects(broker, started);
            if logger.log.events.len() == earlier_events && logger.current_bar(broker).is_some() {
                let known = key.and_then(|key| logger.known.get(&key)).map(|known| known.order.clone());
                let order = known.unwrap_or_else(|| started.order(None, OrderTerms::default()));
                logger.log.events.push(started.event(broker, OrderAction::Ignored, reason, order));
            }
        });
    }

    /// Repeats the sums of `place_order` and `admit`.
    fn sizing(&self, call: &Entry, side: Side, is_entry: bool, account: &Account) -> Sizing {
        let (terms, price) = (&self.terms, self.price());
        let (equity, trigger) =
            (account.usable_equity(price), Trigger::new(side, call.limit, call.stop, &terms.tick));
        let expected = side.mirror(trigger.expected_price(side.mirror(price), terms.slippage));
        let asked = if call.qty.is_finite() { call.qty } else { terms.default_size(expected, equity) };
        let own = if asked.is_finite() { terms.qty(asked.max(0.0)) } else { 0 };
        let reversed = if is_entry { (-side.signed(self.projected_position())).max(0) } else { 0 };
        let left = (side.signed(self.ledger.position) + own + reversed).max(0);
        let slips = side == Side::Long && matches!(trigger, Trigger::Market | Trigger::Stop(_));
        let margins = [
            (if is_entry { own } else { 0 }, price),
            (left, price),
            (left.min(own + reversed), if slips { price + terms.slippage } else { price }),
        ]
        .map(|(qty, price)| terms.required_margin(side, qty, price));
        Sizing::Entry(EntrySizing {
            is_given: call.qty.is_finite(),
            asked,
            rounded: terms.contracts(own),
            reversed: terms.contracts(reversed),
            price: terms.tick.value(expected),
            contract_value: terms.value(1, expected) / terms.lot.step,
            equity,
            margin: margins.into_iter().find(|&margin| margin > equity).unwrap_or(margins[2]),
        })
    }
}

impl Sizing {
    pub(super) fn portion(whole: f64, qty: f64, percent: f64) -> Self {
        let given = |number: f64| number.is_finite().then_some(number);
        Self::Portion { whole, qty: given(qty), percent: given(percent) }
    }
}

impl StartedCall<'_> {
    fn order(&self, number: Option<u64>, terms: OrderTerms) -> LoggedOrder {
        LoggedOrder { number, origin: None, kind: self.kind.into(), id: self.id.clone(), terms }
    }

    fn event(
        &self,
        broker: &Broker,
        action: OrderAction,
        reason: EventReason,
        order: LoggedOrder,
    ) -> LoggedEvent {
        let (call, sizing) = (Some(self.origin), self.sizing.map(Box::new));
        LoggedEvent { bar_index: broker.bar_index, action, reason, order, call, sizing }
    }
}

impl OrderLogger {
    /// Logs what the call has done. Returns the reason to give if that is nothing, and the order that it repeats.
    fn log_effects(&mut self, broker: &Broker, started: &StartedCall) -> (EventReason, Option<OrderKey>) {
        let (cancel, other) = (Occasion::Cancel(started.origin), Occasion::OtherCall(started.origin));
        match started.call {
            _ if broker.bar_index < broker.first_tradable => (EventReason::BeforeTradeFrom, None),
            OrderCall::Entry(entry, side) | OrderCall::Order(entry, side) => {
                self.log_refusals(broker, started, entry, side);
                let key = OrderKey::Named(entry.id.0);
                self.log_order_of_call(broker, key, started);
                (EventReason::Unchanged, Some(key))
            }
            OrderCall::Exit(exit) if !broker.has_entry(exit.from_entry) => (EventReason::NoEntry, None),
            OrderCall::Exit(exit) => {
                let key = OrderKey::Exit(exit.id.0, exit.from_entry.0);
                let claim = |logger: &Self| {
                    logger.known.get(&key).map(|known| (known.order.terms.qty, known.order.terms.stage))
                };
                let earlier_claim = claim(self);
                self.log_order_of_call(broker, key, started);
                // The exits share the lots, so what one claims can change the others.
                if claim(self) != earlier_claim {
                    self.follow_book(broker, other);
                }
                (EventReason::Unchanged, Some(key))
            }
            OrderCall::Close(_) | OrderCall::CloseAll => {
                if broker.book.last_sequence != started.last_sequence {
                    self.log_order_of_call(broker, OrderKey::Numbered(broker.book.last_sequence), started);
                    self.follow_book(broker, other);
                }
                let is_open = matches!(started.sizing, Some(Sizing::Portion { whole, .. }) if whole > 0.0);
                (if is_open { EventReason::AlreadyClosing } else { EventReason::NoEntry }, None)
            }
            OrderCall::Cancel(id) => {
                let exits = self.known.range(OrderKey::exits_called(id)).map(|(&key, _)| key);
                for key in exits.chain([OrderKey::Named(id.0)]).collect::<Vec<_>>() {
                    self.follow_order(broker, key, None, cancel);
                }
                (EventReason::NothingToCancel, None)
            }
            OrderCall::CancelAll => {
                self.follow_book(broker, cancel);
                (EventReason::NothingToCancel, None)
            }
        }
    }

    fn log_refusals(&mut self, broker: &Broker, started: &StartedCall, entry: &Entry, side: Side) {
        let Some(Sizing::Entry(sizing)) = started.sizing else { return };
        let trigger = Trigger::new(side, entry.limit, entry.stop, &broker.terms.tick);
        for cause in take(&mut self.refusals) {
            let order =
                started.order(self.next_order_number(), broker.order_terms(side, sizing.rounded, trigger));
            self.log.events.push(started.event(
                broker,
                OrderAction::Refused,
                EventReason::Refusal(cause),
                order,
            ));
        }
    }

    /// Logs the order that a call has placed or changed, or that a refused call has removed.
    fn log_order_of_call(&mut self, broker: &Broker, key: OrderKey, started: &StartedCall) {
        let Some(state) = broker.order_state(key) else {
            return self.follow_order(broker, key, None, Occasion::OtherCall(started.origin));
        };
        let (action, number, has_filled) = match self.known.get(&key) {
            Some(KnownOrder { order, fingerprint, has_filled }) => {
                let site = order.origin.and_then(|origin| self.log.events[origin].call).map(|call| call.site);
                let is_same = (order.terms, *fingerprint) == (state.terms, state.fingerprint);
                if is_same && site == Some(started.origin.site) {
                    return;
                }
                (OrderAction::Changed, order.number, *has_filled)
            }
            None => (OrderAction::Placed, self.next_order_number(), false),
        };
        let order = LoggedOrder { origin: Some(self.log.events.len()), ..started.order(number, state.terms) };
        self.log.events.push(started.event(broker, action, EventReason::Call, order.clone()));
        self.known.insert(key, KnownOrder { order, fingerprint: state.fingerprint, has_filled });
    }
}
