//! The pending orders, and the choice of which fills next. Nothing here changes the position.
//!
//! Orders that can fill at the same instant go by class: buy market orders, buy stops, sell market orders, sell
//! stops, buy limits, sell limits. Within a class the level nearest to the price goes first, and then the oldest
//! order. `first_of_template` makes the one exception.

use super::bracket::{Bracket, ExitReason, ExitTemplate};
use super::ledger::Lot;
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
    /// Rises whenever repeating a `strategy.exit` call unchanged might have an effect.
    pub revision: u64,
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

/// The reason that an order can fill now, with the ticks by which price is past its level.
#[derive(Clone, Copy)]
enum TriggerHit {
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
    fn rank(self, side: Side, sequence: u64) -> u128 {
        let sells = u64::from(side == Side::Short);
        let (class, past) = match self {
            Self::Market => (2 * sells, 0.0),
            Self::Stop(past) => (2 * sells + 1, past),
            Self::Limit(past) => (4 + sells, past),
        };
        // Non-negative floats sort as their bits do. Dropping the lowest two bits makes room for the class.
        u128::from(class << 61 | past.abs().to_bits() >> 2) << 64 | u128::from(sequence)
    }
}

impl OrderBook {
    /// Empties the book, keeping its allocations.
    pub fn clear(&mut self) {
        self.orders.clear();
        self.templates.clear();
        self.brackets.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.orders.is_empty() && self.brackets.is_empty()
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

    #[inline]
    pub fn remove(&mut self, index: Option<usize>) {
        if let Some(index) = index {
            self.orders.swap_remove(index);
        }
    }

    #[inline]
    pub fn find_template(&self, id: Str, from_entry: Str) -> Option<usize> {
        self.templates
            .iter()
            .position(|template| (template.exit.id, template.exit.from_entry) == (id, from_entry))
    }

    #[inline]
    fn first_bracket(&self, lot: &Lot) -> usize {
        if self.brackets.first().is_some_and(|first| first.lot >= lot.serial) {
            return 0;
        }
        self.brackets.partition_point(|bracket| bracket.lot < lot.serial)
    }

    /// Returns the index of the bracket of the exit `id` on `lot`, or as an error the index at which to insert it.
    #[inline]
    pub fn find_bracket(&self, id: Str, lot: &Lot) -> Result<usize, usize> {
        let mut index = self.first_bracket(lot);
        while let Some(bracket) = self.brackets.get(index)
            && bracket.lot == lot.serial
        {
            if bracket.id == id {
                return Ok(index);
            }
            index += 1;
        }
        Err(index)
    }

    /// Triggers the stop-limit orders whose stop `price` has reached, and moves the trailing stops.
    #[inline]
    pub fn track_price(&mut self, price: Ticks) {
        for order in &mut self.orders {
            if let Trigger::StopLimit { stop, limit } = order.trigger
                && order.side.mirror(price) >= stop
            {
                order.trigger = Trigger::Triggered { stop, limit };
            }
        }
        for bracket in &mut self.brackets {
            bracket.track_price(price);
        }
    }

    /// Returns the nearest levels below and above at which a stop, limit or bracket triggers or starts to trail.
    #[inline]
    pub fn trigger_bounds(&self, limit_excess: Ticks) -> PriceSpan {
        let orders = self.orders.iter().filter(|order| !order.is_market());
        let brackets = self.brackets.iter().map(|bracket| bracket.trigger_bounds(limit_excess));
        orders
            .map(|order| order.trigger_bounds(limit_excess))
            .chain(brackets)
            .fold(PriceSpan::ALL, PriceSpan::overlap)
    }

    /// Returns the prices between which nothing in the book changes. Unlike `trigger_bounds`, it also counts market
    /// orders and the movement of trailing stops.
    #[inline]
    pub fn idle_bounds(&self, limit_excess: Ticks) -> PriceSpan {
        let brackets = self.brackets.iter().map(|bracket| bracket.idle_bounds(limit_excess));
        self.orders
            .iter()
            .map(|order| order.trigger_bounds(limit_excess))
            .chain(brackets)
            .fold(PriceSpan::ALL, PriceSpan::overlap)
    }

    /// Returns the order or bracket that fills first at `price`, if any can fill in this `phase`.
    #[inline]
    pub fn next_match(&self, price: Ticks, phase: FillPhase, limit_excess: Ticks) -> Option<OrderMatch> {
        let (mut best_rank, mut first) = (u128::MAX, usize::MAX);
        for (index, order) in self.orders.iter().enumerate() {
            if let Some(hit) = order_hit(order, price, phase, limit_excess)
                && hit.rank(order.side, order.sequence) < best_rank
            {
                (best_rank, first) = (hit.rank(order.side, order.sequence), index);
            }
        }
        let bracket = if self.brackets.is_empty() || phase == FillPhase::AfterScript {
            None
        } else {
            self.next_bracket(best_rank, price, limit_excess)
        };
        let (source, side, hit) = match bracket {
            Some(matched) => matched,
            None => {
                let order = self.orders.get(first)?;
                (MatchSource::Order(first), order.side, order_hit(order, price, phase, limit_excess)?)
            }
        };
        let limit_price = match hit {
            TriggerHit::Market | TriggerHit::Stop(_) => None,
            // With `backtest_fill_limits_assumption`, price has travelled past the limit, but the fill is still at
            // the limit's own level.
            TriggerHit::Limit(past) if past == limit_excess && phase == FillPhase::BetweenPoints => {
                Some(price + side.mirror(past))
            }
            TriggerHit::Limit(_) => Some(price),
        };
        Some(OrderMatch { source, side, limit_price })
    }

    /// Returns the bracket that fires first, if its rank is lower than `best_rank`.
    #[inline(never)]
    fn next_bracket(
        &self,
        mut best_rank: u128,
        price: Ticks,
        limit_excess: Ticks,
    ) -> Option<(MatchSource, Side, TriggerHit)> {
        let mut first = None;
        for (index, bracket) in self.brackets.iter().enumerate() {
            if let Some((reason, hit)) = bracket_hit(bracket, price, limit_excess)
                && hit.rank(bracket.side.opposite(), bracket.sequence) < best_rank
            {
                (best_rank, first) =
                    (hit.rank(bracket.side.opposite(), bracket.sequence), Some((index, reason, hit)));
            }
        }
        let (index, reason, hit) = first?;
        let index = self.first_of_template(index, reason, price, limit_excess);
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

    /// Divides `lot` among its brackets, earliest first, and returns the prices between which none of them changes.
    #[inline(never)]
    pub fn allocate_lot(&mut self, lot: &Lot, limit_excess: Ticks) -> PriceSpan {
        let (mut free, mut idle_bounds) = (lot.qty, PriceSpan::ALL);
        let first = self.first_bracket(lot);
        for bracket in self.brackets[first..].iter_mut().take_while(|bracket| bracket.lot == lot.serial) {
            bracket.reserved_qty = bracket.requested_qty.min(free);
            free -= bracket.reserved_qty;
            idle_bounds = idle_bounds.overlap(bracket.idle_bounds(limit_excess));
        }
        idle_bounds
    }

    /// Removes the brackets and templates whose lots have closed. A template that still awaits its entry stays.
    #[inline(never)]
    pub fn remove_exits_of_closed_lots(&mut self, lots: &[Lot]) {
        self.brackets.retain(|bracket| lots.binary_search_by_key(&bracket.lot, |lot| lot.serial).is_ok());
        self.templates
            .retain(|template| template.awaits_entry || lots.iter().any(|lot| template.exit.covers(lot.id)));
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
        for exit in self.templates.iter().map(|template| &template.exit) {
            if exit.oca_name != name || Some(exit.id) == spared {
                continue;
            }
            self.brackets.retain_mut(|bracket| {
                if (bracket.id, bracket.from_entry) != (exit.id, exit.from_entry)
                    || bracket.requested_qty == 0
                {
                    return true;
                }
                bracket.requested_qty -= qty;
                bracket.reserved_qty = bracket.reserved_qty.min(bracket.requested_qty);
                bracket.requested_qty > 0
            });
        }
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
fn bracket_hit(bracket: &Bracket, price: Ticks, limit_excess: Ticks) -> Option<(ExitReason, TriggerHit)> {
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
