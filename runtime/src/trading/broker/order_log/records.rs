//! The contents of an order log.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::site::SiteId;
use crate::trading::broker::{Refusal, Side};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OrderLog {
    /// Everything that happened to an order, in order.
    pub events: Vec<LoggedEvent>,
    pub watched_bars: Vec<WatchedBar>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedEvent {
    pub bar_index: usize,
    pub action: OrderAction,
    pub reason: EventReason,
    /// The order as the event leaves it, or as it was when it filled or went.
    pub order: LoggedOrder,
    /// The call that caused the event, unless the broker did.
    pub call: Option<ScriptCall>,
    pub sizing: Option<Box<Sizing>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OrderAction {
    Placed,
    Changed,
    Filled,
    Cancelled,
    Refused,
    /// A call had no effect. That is logged only on a watched bar.
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptCall {
    /// Counts the run's calls, from 1.
    pub number: u64,
    pub site: SiteId,
}

/// An order. All the brackets of one `strategy.exit` count as one, or the log would grow with bars times lots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedOrder {
    /// Counts the run's orders, from 1. It is `None` for a call that made no order.
    pub number: Option<u64>,
    /// The index of the event in which a call last placed or changed the order.
    pub origin: Option<usize>,
    pub kind: Arc<str>,
    pub id: Arc<str>,
    pub terms: OrderTerms,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OrderTerms {
    /// Long for a buy.
    pub side: Option<Side>,
    pub qty: Option<f64>,
    /// An exit's levels are those on its newest lot.
    pub limit: Option<f64>,
    pub stop: Option<f64>,
    pub trail_activation: Option<f64>,
    pub stage: OrderStage,
}

/// What an order is waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OrderStage {
    #[default]
    Market,
    /// A stop, a limit, or a stop-limit whose stop has been reached.
    Resting,
    StopLimit,
    AwaitingEntry,
    /// An exit with a working bracket on this many lots.
    OnLots(usize),
    Suspended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventReason {
    Call,
    Fill(Box<FillDetail>),
    Refusal(Refusal),
    /// The position that a margin call would have left still lacked margin.
    MarginCallRefused,
    /// A later call took the order's place.
    Replaced,
    /// Another order of its one-cancels-all group filled.
    Oca,
    /// An exit got a bracket on a new lot.
    LotOpened,
    /// What an exit covers has changed.
    Resized,
    /// The lots of an exit, or the position that an order was to reduce, have closed.
    PositionClosed,
    StopReached,
    Trailed,
    Suspended,
    /// A bracket triggered together with a reversal, and became a plain order.
    Released,
    /// A risk rule stopped trading. It holds the rule's name in Pine.
    Halt(String),
    BeforeTradeFrom,
    NoEntry,
    AlreadyClosing,
    Unchanged,
    NothingToCancel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FillDetail {
    pub rule: FillRule,
    pub moment: FillMoment,
    pub price: f64,
    pub price_before_slippage: f64,
    /// Whether the bar reached both the exit's stop and its target.
    pub is_ambiguous: bool,
    /// The position before and after.
    pub positions: [f64; 2],
    /// The indices of the trades that the fill closed.
    pub closed_trades: Range<usize>,
    /// The serial number of the lot that it opened.
    pub opened_lot: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FillRule {
    Market,
    Immediate,
    Stop,
    Limit,
    StopLimit,
    TrailingStop { best_price: f64 },
    MarginCall,
    RiskRule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FillMoment {
    Open,
    InsideBar,
    /// At the close, after the script's run.
    Close,
}

/// The figures from which a quantity was worked out, or by which an order was refused.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sizing {
    Entry(EntrySizing),
    /// A close or an exit asks for `qty`, or else `percent`, or else all of `whole`.
    Portion {
        whole: f64,
        qty: Option<f64>,
        percent: Option<f64>,
    },
    /// A test of margin at `price`.
    Margin {
        equity: f64,
        margin: f64,
        price: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EntrySizing {
    /// Whether the call has a `qty`.
    pub is_given: bool,
    /// The contracts before and after rounding down to the lot step.
    pub asked: f64,
    pub rounded: f64,
    /// The contracts that are added to close an opposite position.
    pub reversed: f64,
    /// The price at which the order is expected to fill, and one contract's value there.
    pub price: f64,
    pub contract_value: f64,
    pub equity: f64,
    /// The margin of the first test that equity fails, or else of the last test.
    pub margin: f64,
}

/// One of the bars that the job asked to watch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchedBar {
    pub bar_index: usize,
    /// The prices that the bar is taken to pass through, in order.
    pub path: Vec<f64>,
    /// The position, the equity and the orders as the bar opens.
    pub position: f64,
    pub equity: f64,
    pub waiting: Vec<LoggedOrder>,
    pub runs: Vec<WatchedRun>,
}

/// One run of the script on a watched bar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchedRun {
    /// The price at which the run took place, unless it is the run at the close.
    pub inside_bar_at: Option<f64>,
    /// The number and the value of each probe that the script passed.
    pub steps: Vec<(u32, ProbeValue)>,
    /// Whether later steps were dropped, to bound memory.
    pub is_cut_short: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ProbeValue {
    Na,
    Bool(bool),
    Number(f64),
    Text(String),
}
