//! The results of a finished run.

use std::iter;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::figures::{Metrics, Refusals, Score};
use crate::base::market::Bar;
use crate::trading::broker::{OrderLog, Side};

/// The parts of [`Results`] to work out besides `score` and `notes`, which need no pass over the bars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResultParts {
    pub trades: bool,
    pub metrics: bool,
    pub equity_curve: bool,
}

impl ResultParts {
    pub const SCORE: Self = Self { trades: false, metrics: false, equity_curve: false };
    pub const TRADES: Self = Self { trades: true, ..Self::SCORE };
    pub const METRICS: Self = Self { metrics: true, ..Self::SCORE };
    pub const ALL: Self = Self { trades: true, metrics: true, equity_curve: true };
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub score: Score,
    pub notes: Notes,
    /// Closed trades in closing order, then the open ones.
    pub trades: Vec<Trade>,
    pub metrics: Option<Metrics>,
    pub equity_curve: Option<EquityCurve>,
    /// Present if `Options::alerts` asked for them.
    pub alerts: Vec<FillAlert>,
    /// Present if `Options::trace_at` named one of the bars.
    pub trace: Option<OrderTrace>,
    /// Present if `Job::order_log` asked for it.
    pub order_log: Option<Box<OrderLog>>,
}

/// Counts of what the broker did silently, such as refusing orders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    pub refused_orders: Refusals,
    /// Exits on a bar that touched both the stop and the target, where the assumed path decided.
    pub ambiguous_exits: u64,
    pub bar_magnifier_enabled: bool,
    pub magnifier_sub_bars_total: u64,
    pub magnifier_sample_ticks_total: u64,
    /// The bars that the magnifier had no finer ones for.
    pub bars_not_magnified: u64,
    /// Warnings about data that the script's requests lacked or had to assume.
    pub request_warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trade {
    pub n: u64,
    pub side: Side,
    pub qty: f64,
    pub entry_time: i64,
    pub exit_time: i64,
    pub entry_price: f64,
    pub exit_price: f64,
    pub pnl: f64,
    /// The profit in percent of the entry's value.
    pub pnl_pct: f64,
    /// The commission of both fills.
    pub commission: f64,
    /// TradingView's list bases its percentages on this plus the entry's value.
    pub entry_commission: f64,
    /// Price times quantity times point value, in the account's currency.
    pub entry_value: f64,
    pub max_runup: f64,
    pub max_drawdown: f64,
    /// As in TradingView's list: net profit just after this trade.
    pub cumulative_pnl: f64,
    pub entry_bar_index: u64,
    pub exit_bar_index: u64,
    pub open_at_end: bool,
    /// The serial number of the entry's fill. All the trades that were split from one entry share it.
    pub entry_incarnation: u64,
    pub entry_id: Arc<str>,
    pub exit_id: Arc<str>,
    pub entry_signal: Arc<str>,
    pub exit_signal: Arc<str>,
}

/// TradingView's equity at each bar's close.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EquityCurve {
    pub(super) stretches: Vec<EquityStretch>,
    /// The open profit at each close with a position.
    pub(super) open_profits: Vec<f64>,
}

/// Consecutive bars that close with the same balance, and either all have a position or none does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct EquityStretch {
    pub bars: u32,
    pub has_position: bool,
    pub balance: f64,
}

impl EquityCurve {
    /// The point of each of the run's `bars`.
    pub fn points<'a>(&'a self, bars: &'a [Bar]) -> impl Iterator<Item = EquityPoint> + Clone + 'a {
        let mut open_profits = self.open_profits.iter().copied();
        let stretches =
            self.stretches.iter().flat_map(|stretch| iter::repeat_n(stretch, stretch.bars as usize));
        stretches.zip(bars).map(move |(stretch, bar)| {
            let open_profit =
                if stretch.has_position { open_profits.next().unwrap_or_default() } else { 0.0 };
            EquityPoint { time_ms: bar.time, equity: stretch.balance + open_profit, open_profit }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct EquityPoint {
    pub time_ms: i64,
    pub equity: f64,
    pub open_profit: f64,
}

/// The contents of an order-fill alert.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FillAlert {
    pub bar_index: u64,
    pub time: i64,
    pub id: String,
    pub signal: String,
    /// Long for a buy.
    pub side: Side,
    pub qty: f64,
    pub price: f64,
    /// The position after the fill, negative for a short.
    pub position_size: f64,
    /// The order's `alert_message`, or empty.
    pub message: String,
}

/// The state of the broker as one bar opens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderTrace {
    pub bar_index: u64,
    pub time: i64,
    /// The prices that the bar is taken to pass through, in order.
    pub path: Vec<f64>,
    pub position_size: f64,
    /// The equity at the previous close.
    pub equity: f64,
    pub orders: Vec<TracedOrder>,
    /// Orders refused on this bar and the one before.
    pub refused: Vec<RefusedOrder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracedOrder {
    /// `entry`, `order`, `exit`, `exit after entry`, `close`, `close_all`, `margin call` or `risk rule`.
    pub kind: String,
    pub id: String,
    /// Long for a buy.
    pub side: Side,
    pub qty: f64,
    pub limit: Option<f64>,
    /// For an exit, the nearer of its fixed and its trailing stop.
    pub stop: Option<f64>,
    /// The price at which the trailing stop will start, if it has not started yet.
    pub trail_activation: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedOrder {
    pub bar_index: u64,
    pub id: String,
    pub cause: Refusal,
}

/// The causes that [`Refusals`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Pyramiding,
    MarginAtPlacement,
    MarginAtFill,
    Size,
    Direction,
    PositionSize,
    Halted,
    Capital,
    MaxPositions,
}

impl Refusal {
    /// Returns the cause as words that complete a sentence such as "212 orders ...".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Pyramiding => "exceeded the pyramiding limit",
            Self::MarginAtPlacement => "lacked margin when placed",
            Self::MarginAtFill => "lacked margin at the fill price",
            Self::Size => "had a quantity below one lot step",
            Self::Direction => "went against strategy.risk.allow_entry_in",
            Self::PositionSize => "exceeded strategy.risk.max_position_size",
            Self::Halted => "came after a strategy.risk rule had stopped trading",
            Self::Capital => "would have taken the portfolio beyond its equity",
            Self::MaxPositions => "came when the portfolio had as many positions as it may",
        }
    }
}

impl Refusals {
    /// The causes that occurred, with their counts.
    pub fn causes(&self) -> impl Iterator<Item = (Refusal, u64)> {
        [
            (Refusal::MarginAtPlacement, self.margin_at_placement),
            (Refusal::MarginAtFill, self.margin_at_fill),
            (Refusal::Capital, self.capital),
            (Refusal::MaxPositions, self.max_positions),
            (Refusal::Size, self.size),
            (Refusal::Direction, self.direction),
            (Refusal::PositionSize, self.position_size),
            (Refusal::Halted, self.halted),
            (Refusal::Pyramiding, self.pyramiding),
        ]
        .into_iter()
        .filter(|&(_, count)| count > 0)
    }

    #[inline]
    pub(crate) fn count(&mut self, cause: Refusal) {
        *self.counter(cause) += 1;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        other.causes().for_each(|(cause, count)| *self.counter(cause) += count);
    }

    #[inline]
    fn counter(&mut self, cause: Refusal) -> &mut u64 {
        match cause {
            Refusal::Pyramiding => &mut self.pyramiding,
            Refusal::MarginAtPlacement => &mut self.margin_at_placement,
            Refusal::MarginAtFill => &mut self.margin_at_fill,
            Refusal::Size => &mut self.size,
            Refusal::Direction => &mut self.direction,
            Refusal::PositionSize => &mut self.position_size,
            Refusal::Halted => &mut self.halted,
            Refusal::Capital => &mut self.capital,
            Refusal::MaxPositions => &mut self.max_positions,
        }
    }
}
