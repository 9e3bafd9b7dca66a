//! The broker emulator: how `strategy.*` calls become trades. `docs/broker.md` gives the rules. The broker never
//! sees a script, only its calls.
//!
//! # The life of an order
//!
//! 1. **Placed.** While the script runs, `entry` or `order` calls `place_order` (`entries.rs`). It fixes the
//!    quantity, applies the risk and margin checks, and puts an `Order` in the `OrderBook` with `add_order`.
//!    `close` and `close_all` (`closes.rs`) add market orders. `exit` (`exits.rs`) stores a template, from which
//!    `attach_bracket` (`exit_book.rs`) puts a bracket on each lot.
//! 2. **Triggered.** Before the script runs on the next bar, `walk_bar` (`walk.rs`) moves price along the bar's
//!    path (`path.rs`). `reach_point` takes it to each point, and `travel_straight` stops it at every order's level
//!    on the way. Wherever price stops, `OrderBook::next_match` (`book.rs`) picks the order that fills next.
//!    Price jumps to a bar's open, so an order inside a gap fills at the open. If a bar touches both a target and a
//!    stop, the one that the path reaches first fills, and `corners` (`path.rs`) says which extreme comes first.
//! 3. **Filled.** For each match, `fill_orders_at` (`fills.rs`) applies slippage and calls `fill_order` or
//!    `fill_bracket`. `fill_order` checks margin again, at the fill price. Both end in `apply_fill`. Plain market orders
//!    at an open take a shorter way to the next step (`market_open.rs`).
//! 4. **Booked.** `Ledger::book_fill` (`ledger.rs`) nets the fill against the position: `close_qty` takes the part
//!    that closes and `open_lot` the rest. They keep the lots (`lots.rs`), record the trades, and move the money with
//!    `Account::book_exit` and `Account::book_entry` (`account.rs`). A new lot gets its brackets at once, so they can
//!    fire on the rest of the same bar.
//! 5. **Reported.** The script reads the position and its trades through `StrategyView` (`view.rs`). After the run,
//!    `results` (`report/mod.rs`) works out the metrics, and `trades` (`report/listing.rs`) lists the trades.
//!
//! After the fills at each point, `check_margin_and_risk` (`walk.rs`) may force a close (`margin.rs`, `risk.rs`).
//! After the script's run, `finish_bar` checks margin at the close and fills the orders that are due there. Most
//! bars skip all of this, because their prices stay inside the idle band (`idle_band.rs`).
//!
//! In a live run, `realtime.rs` extends the bars and moves price by ticks, and `announce.rs` turns what changes in the
//! book into events. In a portfolio, `leg.rs` fills a bar's open apart from the rest of it, and `allowance.rs` keeps
//! the position within what the other legs leave. For `pineforge explain`, `order_log` records each step.
//!
//! # The ordering rule
//!
//! Orders fill in the order in which the path reaches them. A market order fills at the next point. Orders that can
//! fill at the same instant go by class: buy market orders, buy stops, sell market orders, sell stops, buy limits,
//! sell limits. Within a class the level nearest to the price goes first, and then the oldest order. The choice is
//! made again after every fill. There is one exception: the brackets of one exit that fire together go by the hash
//! of their entry ids, and then by the age of their lots. `TriggerHit::rank` and `first_of_template` (`book.rs`)
//! hold the rule, and `due_brackets.rs` applies it to many brackets at once.
//!
//! # Terms
//!
//! - The *path* is the assumed route of price through a bar. Its *points* are the open, the nearer extreme, the
//!   farther extreme and the close, or those of each finer bar.
//! - A *lot* is what remains of one opening fill. A *lot step* is the instrument's smallest quantity.
//! - A *bracket* is the target, stop and trailing stop that one `strategy.exit` puts on one lot.
//! - The *projected* position is the position once the pending market orders have filled.
//! - A *mirrored* price is negated for a short or a sell, so that one comparison serves both sides.

mod account;
mod allowance;
mod announce;
mod book;
mod bracket;
mod calls;
mod closes;
mod due_brackets;
mod entries;
mod excursions;
mod exit_book;
mod exits;
mod fill_data;
mod fills;
mod idle_band;
mod journal;
mod ledger;
mod leg;
mod lots;
mod margin;
mod market_open;
mod order;
mod order_log;
mod path;
mod ranges;
mod realtime;
mod report;
mod risk;
mod settings;
mod skip;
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
pub use allowance::Allowance;
pub use announce::{Announcement, Announcer, OrderEvent, PaperAccount};
pub use calls::{Close, Entry, Exit, OcaType};
pub use fill_data::FillData;
pub use leg::LegValue;
pub use order_log::*;
pub use report::*;
pub use risk::{RiskLimit, Rule};
pub use settings::*;
pub use units::Side;
pub use view::{StrategyView, TradeView};

use crate::base::heap::Tracer;
use crate::base::market::Bar;
use book::OrderBook;
use idle_band::IdleBand;
use journal::Journal;
use ledger::Ledger;
use margin::{ClosedProfits, MarginCall};
use path::PathPoint;
use risk::RiskState;
use terms::TradingTerms;
use units::{PriceSpan, Ticks};

/// The pending orders, the position and the trades of one run. The money is in an [`Account`].
#[derive(Default)]
pub struct Broker {
    data: Arc<FillData>,
    terms: TradingTerms,
    book: OrderBook,
    ledger: Ledger,
    /// The margin call that waits for the next point of the path.
    margin_call: Option<MarginCall>,
    closed_profits: ClosedProfits,
    risk: RiskState,
    journal: Journal,

    /// Orders are ignored before this bar.
    first_tradable: usize,
    /// Whether the account's currency differs from the symbol's.
    converts_currency: bool,
    /// Whether the bar magnifier is on, either TradingView's or the synthetic one.
    magnified: bool,
    options: Options,

    /// The index of the current bar.
    bar_index: usize,
    idle_band: IdleBand,
    range_table: Option<Arc<[ranges::Extremes]>>,
    /// The next bar with a new day, a new exchange rate or a trace.
    next_event: usize,
    /// The first bar that must be walked even if the script's prices stay inside the idle band. It is 0 when orders
    /// fill on other prices than the script sees, and with `Options::walks_every_bar`.
    next_forced_walk: usize,
    /// The index of the first exchange rate that has not been applied yet.
    next_rate: usize,
    /// Whether anything might fill at this bar's close, after the script has run.
    fills_at_close: bool,

    /// The points of the current bar, when they are laid out in advance.
    path: Vec<PathPoint>,
    /// The index in `path` at which `step_to_next_run` resumes.
    next_point: usize,
    /// The range of the bar, or the finer bar, being walked, in ticks.
    bar_span: PriceSpan,
    /// Whether anything has filled since the script last ran.
    has_new_fill: bool,
}

impl Broker {
    /// Starts a run on an account that has just been reset. It reuses the last run's allocations.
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
        let mut terms = TradingTerms::new(settings, &data.chart);
        terms.settings.fill_orders_on_standard_ohlc |= !follows_settings;
        *self = Self {
            data: data.clone(),
            terms,
            book: take(&mut self.book),
            ledger: take(&mut self.ledger),
            margin_call: None,
            closed_profits: ClosedProfits::default(),
            risk: RiskState::default(),
            journal: Journal {
                alerts: options.alerts.then(Vec::new),
                traced_bar: options.trace_at.and_then(|time| opened_by(time).checked_sub(1)),
                ..Journal::default()
            },
            first_tradable: options.trade_from.map_or(0, |time| opened_by(time.saturating_sub(1))),
            converts_currency: account.currency != data.chart.instrument.currency,
            magnified: follows_settings && (settings.use_bar_magnifier || options.sampling.is_some()),
            options: *options,
            bar_index: 0,
            idle_band: IdleBand::UNBOUNDED,
            range_table: None,
            next_event: 0,
            next_forced_walk: 0,
            next_rate: 0,
            fills_at_close: false,
            path: take(&mut self.path),
            next_point: 0,
            bar_span: PriceSpan::EMPTY,
            has_new_fill: false,
        };
        self.terms.set_rate(self.opening_rate(account));
        self.book.clear();
        self.ledger.reset();
        self.ledger.update_account(0, &self.terms, account);
    }

    #[inline]
    pub fn has_position(&self) -> bool {
        self.ledger.position != 0
    }

    #[inline]
    pub fn has_orders(&self) -> bool {
        !self.book.orders.is_empty()
    }

    /// Returns the sign of the position now, and its sign once the pending market orders have filled.
    pub fn current_and_projected_sides(&self) -> [i8; 2] {
        [self.ledger.position, self.projected_position()].map(|position| position.signum() as i8)
    }

    /// Switches to the settings and risk rules of `other`, keeping the money, the position and the orders.
    pub fn adopt_terms(&mut self, other: &Self, account: &mut Account) {
        let rate = self.terms.rate;
        self.terms = TradingTerms::new(&other.terms.settings, &self.data.chart);
        self.terms.set_rate(rate);
        if account.allowance.is_some() {
            self.terms.waive_margin();
        }
        account.margin_rate = self.terms.margin_rate(self.ledger.side());
        self.magnified = other.magnified;
        self.adopt_risk_rules(&other.risk, account);
        self.idle_band.clear_band();
        self.schedule_next_event();
    }

    /// Marks every string that the broker holds, for the garbage collector.
    pub fn trace(&self, tracer: &mut Tracer) {
        self.book.trace(tracer);
        self.ledger.trace(tracer);
        self.risk.trace(tracer);
        self.journal.trace(tracer);
    }

    /// The current price on the path, rounded to the tick.
    #[inline]
    fn price(&self) -> Ticks {
        self.terms.tick.nearest(self.idle_band.quote())
    }

    /// The range of prices visited since the last fill or change of exchange rate, in ticks.
    #[inline]
    fn visited(&self) -> PriceSpan {
        self.terms.in_ticks(self.idle_band.visited())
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

    /// The exchange rate before any given rate applies: the peg if there is one, else the first given rate, else 1.
    fn opening_rate(&self, account: &Account) -> f64 {
        let pegged = self.data.chart.instrument.pegged_rate(&account.currency);
        pegged.or_else(|| self.rates().first().map(|&(_, rate)| rate)).unwrap_or(1.0)
    }

    /// Each exchange rate with the first bar that it applies to. Empty if no conversion is needed.
    fn rates(&self) -> &[(usize, f64)] {
        self.data.rates.as_deref().filter(|_| self.converts_currency).unwrap_or_default()
    }
}
