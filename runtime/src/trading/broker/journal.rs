//! Records that do not affect trading: refused orders, alerts, facts about the path, and the trace of one bar.

use super::book::OrderBook;
use super::fills::OrderFill;
use super::order_log::OrderLogger;
use super::{Account, Broker, Refusal, Refusals};
use crate::base::heap::Tracer;
use crate::base::value::Str;

#[derive(Debug, Default)]
pub struct Journal {
    pub refusals: Refusals,
    /// The market entries that a portfolio admitted, and then refused or cut at their fill.
    pub late_refusals: u64,
    /// The entries that a portfolio cut to the capital that was left.
    pub reduced_orders: u64,
    pub ambiguous_exits: u64,
    pub has_margin_calls: bool,
    /// Whether price may have met an order or a limit after some bar's open, where finer bars could matter.
    pub acted_inside_bars: bool,
    /// Whether a bar's prices in another order could have given other fills.
    pub path_mattered: bool,
    /// Whether the script was shown a bar's final prices before its close.
    pub showed_final_prices: bool,
    /// Each fill with its bar and the position after it, if alerts were asked for.
    pub alerts: Option<Vec<(OrderFill, usize, f64)>>,
    pub traced_bar: Option<usize>,
    pub snapshot: Option<TraceSnapshot>,
    /// The refusals on the traced bar and the one before.
    pub traced_refusals: Vec<(usize, Str, Refusal)>,
    /// With this, `alerts` stays empty, and `traced_bar` is the next bar to watch.
    pub(super) order_logger: Option<Box<OrderLogger>>,
}

/// The state of the broker as the traced bar opens.
#[derive(Debug)]
pub struct TraceSnapshot {
    pub book: OrderBook,
    pub path: Vec<f64>,
    pub contracts: f64,
    pub equity: f64,
}

impl Journal {
    pub fn note_fill(&mut self, fill: &OrderFill, bar: usize, contracts: f64) {
        if let (Some(alerts), None) = (&mut self.alerts, &self.order_logger) {
            alerts.push((*fill, bar, contracts));
        }
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        for (fill, ..) in self.alerts.iter().flatten() {
            fill.label.trace(tracer);
            tracer.mark(fill.alert.unwrap_or_default().into());
        }
        self.snapshot.iter().for_each(|snapshot| snapshot.book.trace(tracer));
        self.traced_refusals.iter().for_each(|&(_, id, _)| tracer.mark(id.into()));
    }
}

impl Broker {
    /// Counts a refused order, unless trading has not started yet.
    #[inline]
    pub(super) fn refuse(&mut self, id: Str, cause: Refusal) {
        if self.bar_index < self.first_tradable {
            return;
        }
        self.journal.refusals.count(cause);
        if self.journal.traced_bar.is_some() {
            self.trace_refusal(id, cause);
        }
    }

    #[cold]
    fn trace_refusal(&mut self, id: Str, cause: Refusal) {
        if let Some(logger) = &mut self.journal.order_logger {
            logger.refusals.push(cause);
        } else if self
            .journal
            .traced_bar
            .is_some_and(|bar| bar == self.bar_index || bar == self.bar_index + 1)
        {
            self.journal.traced_refusals.push((self.bar_index, id, cause));
        }
    }

    pub(super) fn record_trace(&mut self, account: &Account) {
        if self.journal.order_logger.is_some() {
            return self.log_watched_bar(account);
        }
        self.journal.snapshot = Some(TraceSnapshot {
            book: self.book.clone(),
            path: self.path.iter().map(|point| point.price).collect(),
            contracts: self.ledger.contracts,
            equity: account.equity(self.price()),
        });
    }
}
