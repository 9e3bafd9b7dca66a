//! An order: a side, a quantity, a trigger and a creation number.

use std::borrow::Cow;

use super::risk::Rule;
use super::units::{Grid, Qty, Side, Span, Ticks, finite, higher, lower, round_down, round_up};
use crate::base::heap::{Heap, Tracer};
use crate::base::site::SiteId;
use crate::base::value::Str;

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub label: Label,
    pub side: Side,
    pub qty: Qty,
    pub trigger: Trigger,
    pub number: u64,
    /// Whether it was placed to open a lot, and not only to close some.
    pub opens: bool,
    pub target: CloseTarget,
    pub funding: Funding,
    pub oca: Oca,
    /// The message of its alert, unless that is disabled.
    pub alert: Option<Str>,
    /// Which `strategy.close` statement placed it.
    pub site: SiteId,
    /// The [`slot`] of its id.
    pub slot: u8,
}

impl Order {
    /// A market order that is placed to close.
    #[inline]
    pub fn closing(label: Label, side: Side, qty: Qty, alert: Option<Str>) -> Self {
        let (trigger, target, oca) = (Trigger::Market, CloseTarget::Oldest, Oca::None);
        Self {
            label,
            side,
            qty,
            trigger,
            number: 0,
            opens: false,
            target,
            funding: Funding::default(),
            oca,
            alert,
            site: SiteId::NONE,
            slot: 0,
        }
    }

    #[inline]
    pub fn is_market(&self) -> bool {
        matches!(self.trigger, Trigger::Market | Trigger::Immediate)
    }

    /// Whether its fill is capped at the position. Any other order opens its excess on the other side.
    #[inline]
    pub fn is_reduce_only(&self) -> bool {
        !self.opens && (!self.is_market() || self.label.kind.is_forced())
    }

    /// The prices between which it neither fills nor changes.
    #[inline]
    pub fn gates(&self, limit_excess: Ticks) -> Span {
        match self.trigger {
            Trigger::Market | Trigger::Immediate => Span::EMPTY,
            Trigger::Stop(stop) | Trigger::StopLimit { stop, .. } => Span::below(stop).mirror(self.side),
            Trigger::Limit(limit) | Trigger::Triggered { limit, .. } => {
                Span::above(limit - limit_excess).mirror(self.side)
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

/// What an order must be able to pay for at its fill. Both parts are fixed when it is placed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Funding {
    /// The part of the order that would open or add to a position.
    pub qty: Qty,
    pub equity: f64,
}

/// Where an entry id lies in a small Java hash map, which is how TradingView orders a template's lots.
#[inline]
pub fn slot(id: &str) -> u8 {
    let hash = id.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    ((hash ^ hash >> 16) % 16) as u8
}

/// Levels are mirrored by the order's side, so each reads as for a buy.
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
    /// Rounding always makes an order harder to trigger.
    #[inline]
    pub fn new(side: Side, limit: f64, stop: f64, tick: &Grid) -> Self {
        let limit_level = || round_down(side.mirror(tick.steps(limit)));
        let stop_level = || round_up(side.mirror(tick.steps(stop)));
        match (!finite(limit).is_nan(), !finite(stop).is_nan()) {
            (false, false) => Self::Market,
            (true, false) => Self::Limit(limit_level()),
            (false, true) => Self::Stop(stop_level()),
            (true, true) => Self::StopLimit { stop: stop_level(), limit: limit_level() },
        }
    }

    /// The price that an order is sized at, given the market's. Both are mirrored.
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

/// Which lots a closing fill drains first.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Kind {
    Entry,
    Order,

    Exit,
    Close,
    CloseAll,
    MarginCall,
    Halt(Rule),
}

impl Kind {
    /// Whether a later call with the same id replaces or cancels it.
    #[inline]
    pub fn is_named(self) -> bool {
        matches!(self, Self::Entry | Self::Order)
    }

    #[inline]
    pub fn is_close(self) -> bool {
        matches!(self, Self::Close | Self::CloseAll)
    }

    /// Whether the broker placed it.
    #[inline]
    pub fn is_forced(self) -> bool {
        matches!(self, Self::MarginCall | Self::Halt(_))
    }
}

/// What an order is called in the list of trades.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub kind: Kind,
    pub id: Str,
    pub comment: Str,
}

impl Label {
    pub fn forced(kind: Kind) -> Self {
        Self { kind, id: Str::NA, comment: Str::NA }
    }

    pub fn id_text(self, heap: &Heap) -> Cow<'_, str> {
        match self.kind {
            Kind::Entry | Kind::Order | Kind::Exit => heap.text(self.id).into(),
            Kind::Close => ["Close entry(s) order ", heap.text(self.id)].concat().into(),
            Kind::CloseAll => "Close position order".into(),
            Kind::MarginCall => "Margin call".into(),
            Kind::Halt(rule) => rule.signal().into(),
        }
    }

    pub fn signal(self, heap: &Heap) -> Cow<'_, str> {
        if self.comment.is_na() { self.id_text(heap) } else { heap.text(self.comment).into() }
    }

    pub fn trace(self, tracer: &mut Tracer) {
        tracer.mark(self.id.into());
        tracer.mark(self.comment.into());
    }
}
