//! The broker emulator: how `strategy.*` calls become trades. `docs/broker.md` gives the rules.
//!
//! Calls put orders in the book (`entries`, `exits`, `closes`). Price then follows each bar's `path`
//! (`walk`), the `book` says which order is next, and its fill (`fills`) changes the `ledger`
//! and the `account`. `margin` and `risk` force closes. The broker never sees a script.

mod account;
mod book;
mod bracket;
mod calls;
mod closes;
mod entries;
mod exits;
mod fill_data;
mod fills;
mod idle_band;
mod journal;
mod ledger;
mod margin;
mod order;
mod path;
mod report;
mod risk;
mod settings;
mod tally;
mod terms;
#[cfg(test)]
mod tests;
mod units;
mod view;
mod walk;
mod worst_path;

use std::mem::take;
use std::sync::Arc;

pub use account::Account;
pub use calls::{Close, Entry, Exit, OcaType};
pub use fill_data::FillData;
pub use report::*;
pub use risk::{Allowance, Rule};
pub use settings::*;
pub use units::Side;
pub use view::{StrategyView, TradeView};

use crate::base::heap::Tracer;
use crate::base::market::Bar;
use book::Book;
use idle_band::IdleBand;
use journal::Journal;
use ledger::Ledger;
use margin::MarginCall;
use path::Point;
use risk::Risk;
use terms::Terms;
use units::{Span, Ticks};

#[derive(Default)]
pub struct Broker {
    data: Arc<FillData>,
    terms: Terms,
    book: Book,
    ledger: Ledger,
    /// The margin call that waits for the next point of the path.
    margin_call: Option<MarginCall>,
    risk: Risk,
    journal: Journal,

    /// Orders are ignored before this bar.
    first_tradable: usize,
    /// Whether the account's currency differs from the symbol's.
    converts_currency: bool,
    /// Whether TradingView's magnifier is on.
    magnified: bool,
    options: Options,

    /// The current bar.
    index: usize,
    idle_band: IdleBand,
    /// The next bar with a new day, a new exchange rate or a trace.
    next_event: usize,
    /// The first bar that the script's own prices cannot show to be uneventful.
    alarm: usize,
    next_rate: usize,
    /// Whether anything might fill at this bar's close, after the script has run.
    fills_at_close: bool,

    path: Vec<Point>,
    next_point: usize,
    /// The range of the bar, or the finer bar, being walked.
    bar_span: Span,
    /// Whether anything has filled since the script last ran.
    unseen_fill: bool,
}

impl Broker {
    /// Starts a run on an account that has been opened, keeping the memory of the last run.
    pub fn reset(
        &mut self,
        settings: &Settings,
        options: &Options,
        data: &Arc<FillData>,
        account: &mut Account,
    ) {
        let bars = &data.chart.bars;
        let opened_by = |time: i64| bars.partition_point(|bar| bar.time <= time);
        let follows_settings = options.path == PricePath::TradingView;
        let mut terms = Terms::new(settings, &data.chart);
        terms.settings.fill_orders_on_standard_ohlc |= !follows_settings;
        *self = Self {
            data: data.clone(),
            terms,
            book: take(&mut self.book),
            ledger: take(&mut self.ledger),
            margin_call: None,
            risk: Risk::default(),
            journal: Journal {
                alerts: options.alerts.then(Vec::new),
                traced_bar: options.trace_at.and_then(|time| opened_by(time).checked_sub(1)),
                ..Journal::default()
            },
            first_tradable: options.trade_from.map_or(0, |time| opened_by(time.saturating_sub(1))),
            converts_currency: account.currency != data.chart.instrument.currency,
            magnified: follows_settings && (settings.use_bar_magnifier || options.sampling.is_some()),
            options: *options,
            index: 0,
            idle_band: IdleBand::UNBOUNDED,
            next_event: 0,
            alarm: 0,
            next_rate: 0,
            fills_at_close: false,
            path: take(&mut self.path),
            next_point: 0,
            bar_span: Span::EMPTY,
            unseen_fill: false,
        };
        self.terms.set_rate(self.opening_rate(account));
        self.book.clear();
        self.ledger.reset();
        self.ledger.restate(0, &self.terms, account);
    }

    #[inline]
    pub fn has_position(&self) -> bool {
        self.ledger.position != 0
    }

    #[inline]
    pub fn has_orders(&self) -> bool {
        !self.book.orders.is_empty()
    }

    /// The sign of the position now, and once the market orders in the book have filled.
    pub fn sides(&self) -> [i8; 2] {
        [self.ledger.position, self.projected_position()].map(|position| position.signum() as i8)
    }

    /// Goes on with the same money, position and orders, under the settings and risk rules of `other`.
    pub fn adopt_terms(&mut self, other: &Self, account: &mut Account) {
        let rate = self.terms.rate;
        self.terms = Terms::new(&other.terms.settings, &self.data.chart);
        self.terms.set_rate(rate);
        account.margin_rate = self.terms.margin(self.ledger.side());
        self.magnified = other.magnified;
        self.adopt_risk_rules(&other.risk, account);
        self.idle_band.set_band(Span::EMPTY, 1.0);
        self.schedule();
    }

    /// Marks every string that the broker holds.
    pub fn trace(&self, tracer: &mut Tracer) {
        self.book.trace(tracer);
        self.ledger.trace(tracer);
        self.risk.trace(tracer);
        self.journal.trace(tracer);
    }

    /// Where price stands.
    #[inline]
    fn price(&self) -> Ticks {
        self.terms.tick.nearest(self.idle_band.quote())
    }

    /// The prices passed since the ledger last heard of them.
    #[inline]
    fn seen(&self) -> Span {
        self.terms.in_ticks(self.idle_band.seen())
    }

    fn fills_on_real_bars(&self) -> bool {
        self.data.heikin_ashi.is_none() || self.terms.settings.fill_orders_on_standard_ohlc
    }

    /// The bars that orders fill on.
    #[inline]
    fn bars(&self) -> &[Bar] {
        match &self.data.heikin_ashi {
            Some(smoothed) if !self.terms.settings.fill_orders_on_standard_ohlc => &smoothed.bars,
            _ => &self.data.chart.bars,
        }
    }

    #[inline]
    fn time(&self, index: usize) -> i64 {
        self.data.chart.bars[index].time
    }

    /// The exchange rate until the first that was given applies: the peg if there is one, or else that rate.
    fn opening_rate(&self, account: &Account) -> f64 {
        let pegged = self.data.chart.instrument.pegged_rate(&account.currency);
        pegged.or_else(|| self.rates().first().map(|&(_, rate)| rate)).unwrap_or(1.0)
    }

    /// The first bar at each exchange rate.
    fn rates(&self) -> &[(usize, f64)] {
        self.data.rates.as_deref().filter(|_| self.converts_currency).unwrap_or_default()
    }
}
