//! A pending order: its side, quantity, trigger and label.

use std::borrow::Cow;

use super::risk::Rule;
use super::units::{PriceSpan, Qty, Side, StepGrid, Ticks, finite, higher, lower, round_down, round_up};
use crate::base::heap::{Heap, Tracer};
use crate::base::site::SiteId;
use crate::base::value::Str;

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub label: OrderLabel,
    pub side: Side,
    pub qty: Qty,
    pub trigger: Trigger,
    /// Rises with each order placed. Among otherwise equal orders, the lowest fills first.
    pub sequence: u64,
    /// Whether the order was placed to open a lot, and not only to close some.
    pub opens_lot: bool,
    pub target: CloseTarget,
    pub funding: Funding,
    pub oca: Oca,
    /// The message of the order's alert, or `None` if the alert is disabled.
    pub alert: Option<Str>,
    /// The `strategy.close` statement that placed the order, if one did.
    pub site: SiteId,
    /// The [`hash_bucket`] of an entry's id. It is 0 unless `pyramiding` is above 1.
    pub hash_bucket: u8,
    /// Whether the call named no quantity.
    pub has_default_size: bool,
    /// Whether a portfolio has cut the quantity.
    pub is_reduced: bool,
}

impl Order {
    /// Returns a market order that closes the oldest lots. Other orders are built from it by overriding fields.
    #[inline]
    pub fn closing(label: OrderLabel, side: Side, qty: Qty, alert: Option<Str>) -> Self {
        let (trigger, target, oca) = (Trigger::Market, CloseTarget::Oldest, Oca::None);
        Self {
            label,
            side,
            qty,
            trigger,
            sequence: 0,
            opens_lot: false,
            target,
            funding: Funding::default(),
            oca,
            alert,
            site: SiteId::NONE,
            hash_bucket: 0,
            has_default_size: false,
            is_reduced: false,
        }
    }

    #[inline]
    pub fn is_market(&self) -> bool {
        matches!(self.trigger, Trigger::Market | Trigger::Immediate)
    }

    /// Whether the fill is capped at the position. Any other order opens its excess on the other side.
    #[inline]
    pub fn is_reduce_only(&self) -> bool {
        !self.opens_lot && (!self.is_market() || self.label.kind.is_forced())
    }

    /// Returns the prices strictly between which the order neither fills nor changes. A market order has none.
    #[inline]
    pub fn trigger_bounds(&self, limit_excess: Ticks) -> PriceSpan {
        match self.trigger {
            Trigger::Market | Trigger::Immediate => PriceSpan::EMPTY,
            Trigger::Stop(stop) | Trigger::StopLimit { stop, .. } => PriceSpan::below(stop).mirror(self.side),
            Trigger::Limit(limit) | Trigger::Triggered { limit, .. } => {
                PriceSpan::above(limit - limit_excess).mirror(self.side)
            }
        }
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.label.trace(tracer);
        tracer.mark(self.alert.unwrap_or_default().into());
        if let Oca::Cancel(name) | Oca::Reduce(name) = self.oca {
            tracer.mark(name.into());
        }
        if let CloseTarget::Id(id) = self.target {
            tracer.mark(id.into());
        }
    }
}

/// The inputs of the margin check at an order's fill. Both are taken when the order is placed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Funding {
    /// The part of the order that would open or add to a position.
    pub qty: Qty,
    pub equity: f64,
}

/// Returns the bucket of an entry id in a Java `HashMap` of 16 buckets: `String.hashCode`, with its high half
/// folded in. TradingView fills the brackets of one exit in that order when they fire together.
#[cold]
#[inline(never)]
pub fn hash_bucket(id: &str) -> u8 {
    let hash = id.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    ((hash ^ hash >> 16) % 16) as u8
}

/// The condition on which an order fills. Levels are mirrored by the order's side, so each reads as for a buy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    Market,
    /// A market order that does not wait for the next bar.
    Immediate,
    Limit(Ticks),
    Stop(Ticks),
    StopLimit {
        stop: Ticks,
        limit: Ticks,
    },
    /// A stop-limit whose stop has been reached, and which is now a limit.
    Triggered {
        stop: Ticks,
        limit: Ticks,
    },
}

impl Trigger {
    /// Builds the trigger from a call's prices, either of which may be na. A level between two ticks is rounded to
    /// the one that is harder to reach.
    #[inline]
    pub fn new(side: Side, limit: f64, stop: f64, tick: &StepGrid) -> Self {
        let limit_level = || round_down(side.mirror(tick.steps(limit)));
        let stop_level = || round_up(side.mirror(tick.steps(stop)));
        match (!finite(limit).is_nan(), !finite(stop).is_nan()) {
            (false, false) => Self::Market,
            (true, false) => Self::Limit(limit_level()),
            (false, true) => Self::Stop(stop_level()),
            (true, true) => Self::StopLimit { stop: stop_level(), limit: limit_level() },
        }
    }

    /// Returns the price that an order is sized at. Both `market` and the result are mirrored.
    #[inline]
    pub fn expected_price(self, market: Ticks, slippage: Ticks) -> Ticks {
        match self {
            Self::Market | Self::Immediate => market + slippage,
            Self::Stop(stop) => higher(stop, market) + slippage,
            Self::Limit(limit) | Self::Triggered { limit, .. } => lower(limit, market),
            Self::StopLimit { stop, limit } => lower(higher(stop, market), limit),
        }
    }

    /// The trigger as it was placed.
    #[inline]
    pub fn original(self) -> Self {
        if let Self::Triggered { stop, limit } = self { Self::StopLimit { stop, limit } } else { self }
    }
}

/// The lots that a closing fill takes from first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseTarget {
    Oldest,
    Id(Str),
    Lot(u32),
}

/// A one-cancels-all group, which is a name and a type together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oca {
    None,
    Cancel(Str),
    Reduce(Str),
}

/// The call or the broker rule that placed an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum OrderKind {
    Entry,
    Order,

    Exit,
    Close,
    CloseAll,
    MarginCall,
    /// The close of a leg whose bars end before those of its portfolio.
    EndOfBars,
    Halt(Rule),
}

impl OrderKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Order => "order",
            Self::Exit => "exit",
            Self::Close => "close",
            Self::CloseAll => "close_all",
            Self::MarginCall => "margin call",
            Self::EndOfBars => "end of bars",
            Self::Halt(_) => "risk rule",
        }
    }

    /// Whether this is `strategy.entry` or `strategy.order`, which a later call with the same id replaces or
    /// cancels.
    #[inline]
    pub fn is_entry_or_order(self) -> bool {
        matches!(self, Self::Entry | Self::Order)
    }

    #[inline]
    pub fn is_close(self) -> bool {
        matches!(self, Self::Close | Self::CloseAll)
    }

    /// Whether the broker placed the order, and not the script.
    #[inline]
    pub fn is_forced(self) -> bool {
        matches!(self, Self::MarginCall | Self::EndOfBars | Self::Halt(_))
    }
}

/// The parts of an order's name in the list of trades.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderLabel {
    pub kind: OrderKind,
    pub id: Str,
    pub comment: Str,
}

impl OrderLabel {
    pub fn forced(kind: OrderKind) -> Self {
        Self { kind, id: Str::NA, comment: Str::NA }
    }

    /// Returns the id as TradingView shows it. Closes and forced orders have a fixed wording.
    pub fn id_text(self, heap: &Heap) -> Cow<'_, str> {
        match self.kind {
            OrderKind::Entry | OrderKind::Order | OrderKind::Exit => heap.text(self.id).into(),
            OrderKind::Close => ["Close entry(s) order ", heap.text(self.id)].concat().into(),
            OrderKind::CloseAll => "Close position order".into(),
            OrderKind::MarginCall => "Margin call".into(),
            OrderKind::EndOfBars => "End of bars".into(),
            OrderKind::Halt(rule) => rule.signal().into(),
        }
    }

    /// Returns the text of the Signal column: the comment if there is one, or else the id.
    pub fn signal(self, heap: &Heap) -> Cow<'_, str> {
        if self.comment.is_na() { self.id_text(heap) } else { heap.text(self.comment).into() }
    }

    pub fn trace(self, tracer: &mut Tracer) {
        tracer.mark(self.id.into());
        tracer.mark(self.comment.into());
    }
}
