//! The pending orders, and the choice of which fills next. Nothing here changes the position.
//!
//! Orders that can fill at the same instant go by class: buy market orders, buy stops, sell market orders, sell
//! stops, buy limits, sell limits. Within a class the level nearest to the price goes first, and then the oldest
//! order. `first_of_template` makes the one exception.

use super::bracket::{Bracket, ExitReason, ExitTemplate};
use super::exit_book::BracketBounds;
use super::order::{Oca, Order, Trigger};
use super::units::{PriceSpan, Qty, Side, Ticks};
use crate::base::heap::Tracer;
use crate::base::value::Str;

#[derive(Clone, Debug, Default)]
pub struct OrderBook {
    /// In no particular order. Each order's `sequence` gives its age.
    pub orders: Vec<Order>,
    pub templates: Vec<ExitTemplate>,
    /// Sorted by lot. Among the brackets of one lot, an earlier one has first claim on its quantity.
    pub brackets: Vec<Bracket>,
    /// The last sequence number given to an order or a bracket.
    pub last_sequence: u64,
    /// Rises whenever repeating a `strategy.exit` call unchanged might have an effect on any lot.
    pub revision: u64,
    /// The serial number of each lot that has closed in part since the position opened. Its brackets keep their
    /// quantities until an exit is repeated.
    pub reduced_lots: Vec<u32>,
    pub brackets_of_closed_lots: usize,
    /// The bounds of all the brackets, unless they have changed since those were found.
    pub known_bounds: Option<BracketBounds>,
    /// Whether this run has had a stop-limit order or a trailing stop, which change as price moves.
    pub has_moving_orders: bool,
}

/// The stage of a bar, which decides the kinds of order that may fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FillPhase {
    /// At a point of the path, every order may fill.
    AtPoint,
    /// Between two points, only stops, limits and brackets may fill.
    BetweenPoints,
    /// After the script's run at the close, only closes with `immediately = true` may fill.
    AfterScript,
    /// At the close with `process_orders_on_close`, all of the script's orders may fill.
    OnClose,
}

/// An order that can fill now.
#[derive(Clone, Copy, Debug)]
pub struct OrderMatch {
    pub source: MatchSource,
    pub side: Side,
    /// The price of a limit fill. `None` means a fill at the current price, with slippage.
    pub limit_price: Option<Ticks>,
}

/// The index of a matched order or bracket in the book.
#[derive(Clone, Copy, Debug)]
pub enum MatchSource {
    Order(usize),
    Bracket(usize, ExitReason),
}

/// An order or a bracket that can fill now, with the side of its fill.
type Candidate = (MatchSource, Side, TriggerHit);

/// The reason that an order can fill now, with the ticks by which price is past its level.
#[derive(Clone, Copy)]
pub enum TriggerHit {
    Market,
    Stop(Ticks),
    Limit(Ticks),
}

impl TriggerHit {
    /// Encodes the ordering rule as one integer. The order with the lowest rank fills first.
    ///
    /// From the top, 3 bits hold the class, 61 the distance past the level, and 64 the sequence number. The classes
    /// are 0 buy market, 1 buy stop, 2 sell market, 3 sell stop, 4 buy limit and 5 sell limit.
    #[inline]
    pub fn rank(self, side: Side, sequence: u64) -> u128 {
        let sells = u64::from(side == Side::Short);
        let (class, past) = match self {
            Self::Market => (2 * sells, 0.0),
            Self::Stop(past) => (2 * sells + 1, past),
            Self::Limit(past) => (4 + sells, past),
        };
        // Non-negative floats sort as their bits do. Dropping the lowest two bits makes room for the class.
        u128::from(class << 61 | past.abs().to_bits() >> 2) << 64 | u128::from(sequence)
    }

    /// Returns the price of a limit's fill when the market is at `price`. Other orders have none.
    #[inline(always)]
    pub fn limit_price(
        self,
        side: Side,
        price: Ticks,
        phase: FillPhase,
        limit_excess: Ticks,
    ) -> Option<Ticks> {
        match self {
            Self::Market | Self::Stop(_) => None,
            // With `backtest_fill_limits_assumption`, price has travelled past the limit, but the fill is still at
            // the limit's own level.
            Self::Limit(past) if past == limit_excess && phase == FillPhase::BetweenPoints => {
                Some(price + side.mirror(past))
            }
            Self::Limit(_) => Some(price),
        }
    }
}

impl OrderBook {
    /// Empties the book, keeping its allocations.
    pub fn clear(&mut self) {
        self.orders.clear();
        self.templates.clear();
        self.clear_brackets();
        self.has_moving_orders = false;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.orders.is_empty() && self.brackets.is_empty()
    }

    #[inline]
    pub fn has_exits(&self) -> bool {
        !(self.templates.is_empty() && self.brackets.is_empty())
    }

    #[inline]
    pub fn next_sequence(&mut self) -> u64 {
        self.last_sequence += 1;
        self.last_sequence
    }

    /// Returns the index of the pending `strategy.entry` or `strategy.order` called `id`.
    #[inline]
    pub fn find_by_id(&self, id: Str) -> Option<usize> {
        self.orders.iter().position(|order| order.label.id == id && order.label.kind.is_entry_or_order())
    }

    /// Removes an order. The last one takes its place.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        if index + 1 == self.orders.len() {
            self.orders.pop();
        } else {
            self.orders.swap_remove(index);
        }
    }

    #[inline]
    pub fn remove_by_id(&mut self, id: Str) {
        if let Some(index) = self.find_by_id(id) {
            self.remove(index);
        }
    }

    /// Triggers the stop-limit orders whose stop `price` has reached, and moves the trailing stops.
    #[inline(always)]
    pub fn track_price(&mut self, price: Ticks, limit_excess: Ticks) {
        if self.has_moving_orders {
            self.move_orders(price, limit_excess);
        }
    }

    #[inline(never)]
    fn move_orders(&mut self, price: Ticks, limit_excess: Ticks) {
        for order in &mut self.orders {
            if let Trigger::StopLimit { stop, limit } = order.trigger
                && order.side.mirror(price) >= stop
            {
                order.trigger = Trigger::Triggered { stop, limit };
            }
        }
        if self.brackets.is_empty() || self.bracket_bounds(limit_excess).idle.surrounds(price) {
            return;
        }
        for bracket in &mut self.brackets {
            if bracket.side.mirror(price) >= bracket.levels.activation {
                bracket.track_price(price);
                self.known_bounds = None;
            }
        }
    }

    /// Returns the nearest levels below and above at which a stop, limit or bracket triggers or starts to trail.
    #[inline(always)]
    pub fn trigger_bounds(&mut self, limit_excess: Ticks) -> PriceSpan {
        let mut bounds = self.bracket_bounds(limit_excess).trigger;
        for order in self.orders.iter().filter(|order| !order.is_market()) {
            bounds = bounds.overlap(order.trigger_bounds(limit_excess));
        }
        bounds
    }

    /// Returns the prices between which nothing in the book changes. Unlike `trigger_bounds`, it also counts market
    /// orders and the movement of trailing stops.
    #[inline(never)]
    pub fn idle_bounds(&mut self, limit_excess: Ticks) -> PriceSpan {
        let brackets = self.bracket_bounds(limit_excess).idle;
        self.orders.iter().fold(brackets, |bounds, order| bounds.overlap(order.trigger_bounds(limit_excess)))
    }

    /// Returns the order or bracket that fills first at `price`, if any can fill in this `phase`.
    #[inline(always)]
    pub fn next_match(&mut self, price: Ticks, phase: FillPhase, limit_excess: Ticks) -> Option<OrderMatch> {
        let may_fire = !self.brackets.is_empty()
            && phase != FillPhase::AfterScript
            && !self.bracket_bounds(limit_excess).trigger.surrounds(price);
        let (source, side, hit) = match &self.orders[..] {
            _ if may_fire => self.next_bracket_or_order(price, phase, limit_excess)?,
            [] => return None,
            [order] => (MatchSource::Order(0), order.side, order_hit(order, price, phase, limit_excess)?),
            _ => self.next_order(price, phase, limit_excess)?.1,
        };
        Some(OrderMatch { source, side, limit_price: hit.limit_price(side, price, phase, limit_excess) })
    }

    /// Returns the order that fills first, with its rank. Brackets do not count.
    #[inline(never)]
    pub fn next_order(
        &self,
        price: Ticks,
        phase: FillPhase,
        limit_excess: Ticks,
    ) -> Option<(u128, Candidate)> {
        let (mut best_rank, mut first) = (u128::MAX, None);
        for (index, order) in self.orders.iter().enumerate() {
            if let Some(hit) = order_hit(order, price, phase, limit_excess)
                && let rank = hit.rank(order.side, order.sequence)
                && rank < best_rank
            {
                (best_rank, first) = (rank, Some((MatchSource::Order(index), order.side, hit)));
            }
        }
        Some((best_rank, first?))
    }

    #[inline(never)]
    fn next_bracket_or_order(
        &mut self,
        price: Ticks,
        phase: FillPhase,
        limit_excess: Ticks,
    ) -> Option<Candidate> {
        self.settle_brackets();
        if let ([], [bracket]) = (&self.orders[..], &self.brackets[..]) {
            let (reason, hit) = bracket_hit(bracket, price, limit_excess)?;
            return Some((MatchSource::Bracket(0, reason), bracket.side.opposite(), hit));
        }
        let order = if self.orders.is_empty() { None } else { self.next_order(price, phase, limit_excess) };
        let (mut best_rank, mut first, mut hits) = (order.map_or(u128::MAX, |(rank, _)| rank), None, 0);
        for (index, bracket) in self.brackets.iter().enumerate() {
            if let Some((reason, hit)) = bracket_hit(bracket, price, limit_excess) {
                hits += 1;
                let rank = hit.rank(bracket.side.opposite(), bracket.sequence);
                if rank < best_rank {
                    (best_rank, first) = (rank, Some((index, reason, hit)));
                }
            }
        }
        let Some((index, reason, hit)) = first else { return Some(order?.1) };
        let index = if hits > 1 { self.first_of_template(index, reason, price, limit_excess) } else { index };
        Some((MatchSource::Bracket(index, reason), self.brackets[index].side.opposite(), hit))
    }

    /// Returns the bracket that goes first among those of `chosen`'s template that fire now for the same reason.
    /// They go by the hash bucket of their entry id, and then by the age of their lot.
    fn first_of_template(
        &self,
        chosen: usize,
        reason: ExitReason,
        price: Ticks,
        limit_excess: Ticks,
    ) -> usize {
        let Bracket { id, from_entry, .. } = self.brackets[chosen];
        let together = self.brackets.iter().enumerate().filter(|(_, bracket)| {
            (bracket.id, bracket.from_entry) == (id, from_entry)
                && bracket_hit(bracket, price, limit_excess).is_some_and(|(other, _)| other == reason)
        });
        together
            .min_by_key(|(_, bracket)| (bracket.hash_bucket, bracket.lot))
            .map_or(chosen, |(index, _)| index)
    }

    /// Cancels or reduces the other members of `group` after `qty` of one member has filled. The brackets of the
    /// exit `spared` are left alone, since one exit's brackets do not reduce each other.
    pub fn apply_oca(&mut self, group: Oca, qty: Qty, spared: Option<Str>) {
        let Oca::Reduce(name) = group else {
            return self.orders.retain(|order| order.oca != group);
        };
        self.orders.retain_mut(|order| {
            if order.oca == group {
                order.qty -= qty;
                order.funding.qty = (order.funding.qty - qty).max(0);
            }
            order.qty > 0
        });
        self.reduce_brackets(name, qty, spared);
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.orders.iter().for_each(|order| order.trace(tracer));
        let exits = self.templates.iter().flat_map(|template| template.exit.texts());
        exits.chain(self.brackets.iter().map(|bracket| bracket.id)).for_each(|text| tracer.mark(text.into()));
    }
}

/// If `bracket` fires at `price`, returns the reason and the trigger of a plain order at the same level.
pub fn triggered_exit(bracket: &Bracket, price: Ticks, limit_excess: Ticks) -> Option<(ExitReason, Trigger)> {
    bracket_hit(bracket, price, limit_excess).map(|(reason, _)| match reason {
        ExitReason::Profit => (reason, Trigger::Limit(-bracket.levels.limit)),
        ExitReason::Loss | ExitReason::Trailing => (reason, Trigger::Stop(-bracket.stop().0)),
    })
}

#[inline]
pub fn bracket_hit(bracket: &Bracket, price: Ticks, limit_excess: Ticks) -> Option<(ExitReason, TriggerHit)> {
    let (price, (stop, reason), limit) = (bracket.side.mirror(price), bracket.stop(), bracket.levels.limit);
    let hit = if price <= stop {
        Some((reason, TriggerHit::Stop(stop - price)))
    } else {
        (price >= limit + limit_excess).then_some((ExitReason::Profit, TriggerHit::Limit(price - limit)))
    };
    hit.filter(|_| bracket.can_fire())
}

#[inline(always)]
fn order_hit(order: &Order, price: Ticks, phase: FillPhase, limit_excess: Ticks) -> Option<TriggerHit> {
    if order.is_market() {
        let due = phase == FillPhase::AtPoint
            || (phase == FillPhase::OnClose && !order.label.kind.is_forced())
            || (phase == FillPhase::AfterScript && order.trigger == Trigger::Immediate);
        return due.then_some(TriggerHit::Market);
    }
    let price = order.side.mirror(price);
    match order.trigger {
        _ if phase == FillPhase::AfterScript => None,
        Trigger::Stop(stop) => (price >= stop).then_some(TriggerHit::Stop(price - stop)),
        Trigger::Limit(limit) | Trigger::Triggered { limit, .. } => {
            (price <= limit - limit_excess).then_some(TriggerHit::Limit(limit - price))
        }
        Trigger::Market | Trigger::Immediate | Trigger::StopLimit { .. } => None,
    }
}
