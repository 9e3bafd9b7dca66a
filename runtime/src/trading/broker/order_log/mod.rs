//! Logs the life of every order, for `pineforge explain` and `run --orders`. It never changes the broker.
//!
//! The logger keeps a copy of what it last saw of each order, and compares that with the book (`states.rs`) after each
//! of the script's calls (`calls.rs`) and each fill (`fills.rs`). Only an instrumented script reports its calls. The
//! broker reaches the logger behind the tests that it already makes for alerts and for a traced bar, so a plain run
//! pays nothing.

mod calls;
mod fills;
mod records;
mod states;

use std::collections::BTreeMap;

pub use calls::OrderCall;
pub use records::*;

use super::{Account, Broker, Refusal, Rule};
use crate::base::sort::CompactSort;
use states::{OrderKey, OrderState};

/// The most steps that are kept of one run of the script, and of all runs together.
const MAX_STEPS_PER_RUN: usize = 200_000;
const MAX_STEPS: usize = 10_000_000;

#[derive(Debug, Default)]
pub(super) struct OrderLogger {
    pub log: OrderLog,
    known: BTreeMap<OrderKey, KnownOrder>,
    /// The watched bars that are still to come, last first.
    bars_to_watch: Vec<usize>,
    orders: u64,
    calls: u64,
    steps: usize,
    /// The refusals of the call or the fill that is under way.
    pub refusals: Vec<Refusal>,
    /// While a fill is under way, the position and the number of closed trades before it.
    before_fill: Option<(f64, usize)>,
    /// The rule of a halt whose effects have not been logged yet.
    new_halt: Option<Rule>,
}

/// An order in the book, as the logger last saw it.
#[derive(Debug)]
struct KnownOrder {
    order: LoggedOrder,
    fingerprint: states::Fingerprint,
    has_filled: bool,
}

/// The cause of a change in orders that no call has named.
#[derive(Clone, Copy)]
enum Occasion {
    Cancel(ScriptCall),
    OtherCall(ScriptCall),
    Fill { opened_lot: bool },
    PriceMove,
}

impl OrderLogger {
    fn next_order_number(&mut self) -> Option<u64> {
        self.orders += 1;
        Some(self.orders)
    }

    fn current_bar(&mut self, broker: &Broker) -> Option<&mut WatchedBar> {
        self.log.watched_bars.last_mut().filter(|bar| bar.bar_index == broker.bar_index)
    }

    /// Logs the stop-limit orders and trailing stops that price has changed.
    fn follow_price(&mut self, broker: &Broker) {
        if broker.book.has_moving_orders {
            self.follow_book(broker, Occasion::PriceMove);
        }
    }

    /// Logs every difference between the book and the known orders.
    fn follow_book(&mut self, broker: &Broker, occasion: Occasion) {
        let mut states: BTreeMap<_, _> = self.known.keys().map(|&key| (key, None)).collect();
        states.extend(broker.order_states().map(|(key, state)| (key, Some(state))));
        for (key, state) in states {
            self.follow_order(broker, key, state, occasion);
        }
        self.new_halt = None;
    }

    fn follow_order(&mut self, broker: &Broker, key: OrderKey, now: Option<OrderState>, occasion: Occasion) {
        let halt = self.new_halt.map(|rule| EventReason::Halt(rule.name().into()));
        let (action, reason, order) = match (self.known.get_mut(&key), now) {
            (None, None) => return,
            (None, Some(state)) => {
                (OrderAction::Placed, halt.unwrap_or(EventReason::Released), self.adopt(key, state))
            }
            // Only a call changes an exit that waits for its entry.
            (Some(known), Some(OrderState { terms, .. }))
                if terms == known.order.terms || terms.stage == OrderStage::AwaitingEntry =>
            {
                return;
            }
            (Some(known), Some(OrderState { terms, .. })) => {
                known.order.terms = terms;
                (OrderAction::Changed, reason_for_change(key, terms, occasion), known.order.clone())
            }
            (Some(_), None) => {
                // An exit that has filled on all its lots has nothing left to cancel.
                let is_spent =
                    |known: &KnownOrder| known.has_filled && known.order.terms.stage == OrderStage::OnLots(0);
                let Some(known) = self.known.remove(&key).filter(|known| !is_spent(known)) else { return };
                (OrderAction::Cancelled, halt.unwrap_or(reason_for_removal(key, occasion)), known.order)
            }
        };
        let call = match occasion {
            Occasion::Cancel(call) | Occasion::OtherCall(call) => Some(call),
            Occasion::Fill { .. } | Occasion::PriceMove => None,
        };
        let bar_index = broker.bar_index;
        self.log.events.push(LoggedEvent { bar_index, action, reason, order, call, sizing: None });
    }

    /// Starts to follow an order that the broker has placed: a halt's close, or a bracket that it has released.
    fn adopt(&mut self, key: OrderKey, OrderState { label, terms, fingerprint }: OrderState) -> LoggedOrder {
        let exits = self.known.range(OrderKey::exits_called(label.id)).map(|(_, exit)| &exit.order);
        let exit = exits
            .filter(|_| !label.kind.is_forced())
            .min_by_key(|exit| !matches!(exit.terms.stage, OrderStage::OnLots(1..)));
        let (id, origin) = exit.map(|exit| (exit.id.clone(), exit.origin)).unwrap_or_default();
        let order = LoggedOrder {
            number: self.next_order_number(),
            origin,
            kind: label.kind.name().into(),
            id,
            terms,
        };
        self.known.insert(key, KnownOrder { order: order.clone(), fingerprint, has_filled: false });
        order
    }
}

fn reason_for_change(key: OrderKey, now: OrderTerms, occasion: Occasion) -> EventReason {
    match (key.is_exit(), occasion) {
        _ if now.stage == OrderStage::Suspended => EventReason::Suspended,
        (true, Occasion::PriceMove) => EventReason::Trailed,
        (true, Occasion::Fill { opened_lot: true }) => EventReason::LotOpened,
        (true, _) => EventReason::Resized,
        (false, Occasion::PriceMove) => EventReason::StopReached,
        (false, _) => EventReason::Oca,
    }
}

fn reason_for_removal(key: OrderKey, occasion: Occasion) -> EventReason {
    match occasion {
        Occasion::Cancel(_) => EventReason::Call,
        Occasion::OtherCall(_) => EventReason::Replaced,
        Occasion::Fill { .. } | Occasion::PriceMove if key.is_exit() => EventReason::PositionClosed,
        Occasion::Fill { .. } | Occasion::PriceMove => EventReason::Oca,
    }
}

impl Broker {
    /// Starts to log orders. On `watched_bars`, the state of the broker and the script's probes are kept too.
    #[cold]
    pub fn start_order_log(&mut self, watched_bars: &[usize]) {
        let mut logger = OrderLogger { bars_to_watch: watched_bars.to_vec(), ..OrderLogger::default() };
        logger.bars_to_watch.compact_sort_by(|a, b| b.cmp(a));
        logger.bars_to_watch.dedup();
        // These two send fills and refusals the slow way, on which the logger is told of them.
        self.journal.alerts = Some(Vec::new());
        self.journal.traced_bar = Some(logger.bars_to_watch.pop().unwrap_or(usize::MAX));
        self.journal.order_logger = Some(logger.into());
    }

    /// Lends the logger, if there is one, a view of the broker.
    fn with_logger(&mut self, work: impl FnOnce(&mut OrderLogger, &Self)) {
        if let Some(mut logger) = self.journal.order_logger.take() {
            work(&mut logger, self);
            self.journal.order_logger = Some(logger);
        }
    }

    /// Records the traced bar as it opens, and makes the next watched bar the traced one.
    pub(super) fn log_watched_bar(&mut self, account: &Account) {
        let mut next = None;
        self.with_logger(|logger, broker| {
            let mut waiting: Vec<_> = logger.known.values().map(|known| known.order.clone()).collect();
            waiting.compact_sort_by_key(|order| order.number);
            logger.log.watched_bars.push(WatchedBar {
                bar_index: broker.bar_index,
                path: broker.path.iter().map(|point| point.price).collect(),
                position: broker.ledger.contracts,
                equity: account.equity(broker.price()),
                waiting,
                runs: Vec::new(),
            });
            next = logger.bars_to_watch.pop();
        });
        self.journal.traced_bar = Some(next.unwrap_or(usize::MAX));
    }

    /// Logs the effects of a halt. If a fill has caused it, they wait until that fill is logged.
    pub(super) fn log_halt(&mut self, rule: Rule) {
        self.with_logger(|logger, broker| {
            logger.new_halt = Some(rule);
            if logger.before_fill.is_none() {
                logger.follow_book(broker, Occasion::PriceMove);
            }
        });
    }

    /// Call it each time that the script starts to run.
    pub fn log_script_run(&mut self) {
        self.with_logger(|logger, broker| {
            logger.follow_price(broker);
            let is_inside_bar = broker.terms.settings.recalculates() && !broker.path.is_empty();
            let inside_bar_at = is_inside_bar.then(|| broker.terms.tick.value(broker.price()));
            if let Some(bar) = logger.current_bar(broker) {
                bar.runs.push(WatchedRun { inside_bar_at, steps: Vec::new(), is_cut_short: false });
            }
        });
    }

    /// Whether the script's probes are wanted on this bar.
    #[inline]
    pub fn is_watching(&self) -> bool {
        let last = self.journal.order_logger.as_ref().and_then(|logger| logger.log.watched_bars.last());
        last.is_some_and(|bar| bar.bar_index == self.bar_index)
    }

    pub fn log_probe(&mut self, probe: u32, value: ProbeValue) {
        self.with_logger(|logger, broker| {
            logger.steps += 1;
            let has_room = logger.steps <= MAX_STEPS;
            let Some(run) = logger.current_bar(broker).and_then(|bar| bar.runs.last_mut()) else { return };
            if has_room && run.steps.len() < MAX_STEPS_PER_RUN {
                run.steps.push((probe, value));
            } else {
                run.is_cut_short = true;
                logger.steps -= 1;
            }
        });
    }

    /// The number of the script's latest call.
    pub fn logged_calls(&self) -> u64 {
        self.journal.order_logger.as_ref().map_or(0, |logger| logger.calls)
    }
}
