//! The orders that wait, and which of them fills next. Nothing here touches the position.
//!
//! Orders that can fill at the same instant go by class: buy market orders, buy stops, sell market
//! orders, sell stops, buy limits, sell limits. Within a class the level nearest to the price goes
//! first, and then the oldest order.

use super::bracket::{Bracket, Cause, Template};
use super::ledger::Lot;
use super::order::{Oca, Order, Trigger};
use super::units::{Qty, Side, Span, Ticks};
use crate::base::heap::Tracer;
use crate::base::value::Str;

#[derive(Clone, Debug, Default)]
pub struct Book {
    pub orders: Vec<Order>,
    pub templates: Vec<Template>,
    /// In the order of their lots. Among those of one lot, the earlier has the first claim on it.
    pub brackets: Vec<Bracket>,
    /// The last creation number given out.
    pub numbers: u64,
    /// Rises whenever repeating a `strategy.exit` call unchanged might have an effect.
    pub revision: u64,
}

/// Where in a bar price stands, which decides what may fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// At a point of the path: everything.
    Point,
    /// Between two points: orders with a level.
    Midway,
    /// After the script's run at the close: closes that were asked for immediately.
    AfterRun,
    /// The same, with `process_orders_on_close`: all of the script's orders.
    OnClose,
}

/// An order that can fill now.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub source: Source,
    pub side: Side,
    /// The price of a limit fill. Any other is at the market, and slips.
    pub limit_price: Option<Ticks>,
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Order(usize),
    Bracket(usize, Cause),
}

/// How an order comes to be executable, with how far price is past its level.
#[derive(Clone, Copy)]
enum Touch {
    Market,
    Stop(Ticks),
    Limit(Ticks),
}

impl Touch {
    /// The order with the lowest rank fills first.
    #[inline]
    fn rank(self, side: Side, number: u64) -> u128 {
        let sells = u64::from(side == Side::Short);
        let (class, past) = match self {
            Self::Market => (2 * sells, 0.0),
            Self::Stop(past) => (2 * sells + 1, past),
            Self::Limit(past) => (4 + sells, past),
        };
        // Floats of one sign sort as their bits do.
        u128::from(class << 61 | past.abs().to_bits() >> 2) << 64 | u128::from(number)
    }
}

impl Book {
    /// Empties the book, keeping its memory.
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
    pub fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Where the entry or order called `id` is.
    #[inline]
    pub fn named(&self, id: Str) -> Option<usize> {
        self.orders.iter().position(|order| order.label.id == id && order.label.kind.is_named())
    }

    #[inline]
    pub fn remove(&mut self, place: Option<usize>) {
        if let Some(place) = place {
            self.orders.swap_remove(place);
        }
    }

    #[inline]
    pub fn template(&self, id: Str, from_entry: Str) -> Option<usize> {
        self.templates.iter().position(|known| (known.exit.id, known.exit.from_entry) == (id, from_entry))
    }

    #[inline]
    fn first_bracket(&self, lot: &Lot) -> usize {
        if self.brackets.first().is_some_and(|first| first.lot >= lot.serial) {
            return 0;
        }
        self.brackets.partition_point(|bracket| bracket.lot < lot.serial)
    }

    /// Where the bracket of the exit `id` on `lot` is, or else where it belongs.
    #[inline]
    pub fn bracket(&self, id: Str, lot: &Lot) -> Result<usize, usize> {
        let mut place = self.first_bracket(lot);
        while let Some(bracket) = self.brackets.get(place)
            && bracket.lot == lot.serial
        {
            if bracket.id == id {
                return Ok(place);
            }
            place += 1;
        }
        Err(place)
    }

    /// Lets stop-limit orders and trailing stops see `price`.
    #[inline]
    pub fn follow(&mut self, price: Ticks) {
        for order in &mut self.orders {
            if let Trigger::StopLimit { stop, limit } = order.trigger
                && order.side.mirror(price) >= stop
            {
                order.trigger = Trigger::Triggered { stop, limit };
            }
        }
        for bracket in &mut self.brackets {
            bracket.follow(price);
        }
    }

    /// The nearest levels on either side at which moving price must stop.
    #[inline]
    pub fn gates(&self, limit_excess: Ticks) -> Span {
        let orders = self.orders.iter().filter(|order| !order.is_market());
        let brackets = self.brackets.iter().map(|bracket| bracket.gates(limit_excess));
        orders.map(|order| order.gates(limit_excess)).chain(brackets).fold(Span::ALL, Span::overlap)
    }

    /// The prices between which nothing in the book changes.
    #[inline]
    pub fn calm(&self, limit_excess: Ticks) -> Span {
        let brackets = self.brackets.iter().map(|bracket| bracket.calm(limit_excess));
        self.orders
            .iter()
            .map(|order| order.gates(limit_excess))
            .chain(brackets)
            .fold(Span::ALL, Span::overlap)
    }

    /// The order that fills first with price at `price`.
    #[inline]
    pub fn next_match(&self, price: Ticks, moment: Moment, limit_excess: Ticks) -> Option<Match> {
        let (mut best, mut first) = (u128::MAX, usize::MAX);
        for (place, order) in self.orders.iter().enumerate() {
            if let Some(touch) = order_touch(order, price, moment, limit_excess)
                && touch.rank(order.side, order.number) < best
            {
                (best, first) = (touch.rank(order.side, order.number), place);
            }
        }
        let bracket = if self.brackets.is_empty() || moment == Moment::AfterRun {
            None
        } else {
            self.next_bracket(best, price, limit_excess)
        };
        let (source, side, touch) = match bracket {
            Some(found) => found,
            None => {
                let order = self.orders.get(first)?;
                (Source::Order(first), order.side, order_touch(order, price, moment, limit_excess)?)
            }
        };
        let limit_price = match touch {
            Touch::Market | Touch::Stop(_) => None,
            // A limit that price has just travelled far enough past still fills at its own level.
            Touch::Limit(past) if past == limit_excess && moment == Moment::Midway => {
                Some(price + side.mirror(past))
            }
            Touch::Limit(_) => Some(price),
        };
        Some(Match { source, side, limit_price })
    }

    /// The bracket that fires first, if it ranks below `best`.
    #[inline(never)]
    fn next_bracket(
        &self,
        mut best: u128,
        price: Ticks,
        limit_excess: Ticks,
    ) -> Option<(Source, Side, Touch)> {
        let mut first = None;
        for (place, bracket) in self.brackets.iter().enumerate() {
            if let Some((cause, touch)) = bracket_touch(bracket, price, limit_excess)
                && touch.rank(bracket.side.opposite(), bracket.number) < best
            {
                (best, first) =
                    (touch.rank(bracket.side.opposite(), bracket.number), Some((place, cause, touch)));
            }
        }
        let (place, cause, touch) = first?;
        let place = self.first_of_template(place, cause, price, limit_excess);
        Some((Source::Bracket(place, cause), self.brackets[place].side.opposite(), touch))
    }

    /// Of the brackets of one template that fire together, the first by its lot's slot and then its age.
    fn first_of_template(&self, chosen: usize, cause: Cause, price: Ticks, limit_excess: Ticks) -> usize {
        let Bracket { id, from_entry, .. } = self.brackets[chosen];
        let together = self.brackets.iter().enumerate().filter(|(_, bracket)| {
            (bracket.id, bracket.from_entry) == (id, from_entry)
                && bracket_touch(bracket, price, limit_excess).is_some_and(|(other, _)| other == cause)
        });
        together.min_by_key(|(_, bracket)| (bracket.slot, bracket.lot)).map_or(chosen, |(place, _)| place)
    }

    /// Shares `lot` out among its brackets, and returns the prices between which they stay calm.
    #[inline(never)]
    pub fn reserve(&mut self, lot: &Lot, limit_excess: Ticks) -> Span {
        let (mut free, mut calm) = (lot.qty, Span::ALL);
        let first = self.first_bracket(lot);
        for bracket in self.brackets[first..].iter_mut().take_while(|bracket| bracket.lot == lot.serial) {
            bracket.share = bracket.request.min(free);
            free -= bracket.share;
            calm = calm.overlap(bracket.calm(limit_excess));
        }
        calm
    }

    /// Drops the brackets and templates whose lots are gone.
    #[inline(never)]
    pub fn forget_closed(&mut self, lots: &[Lot]) {
        self.brackets.retain(|bracket| lots.binary_search_by_key(&bracket.lot, |lot| lot.serial).is_ok());
        self.templates.retain(|known| known.waiting || lots.iter().any(|lot| known.exit.covers(lot.id)));
    }

    /// Tells a group that `qty` of one member filled. The brackets of the exit `spared` are not in it.
    pub fn notify(&mut self, group: Oca, qty: Qty, spared: Option<Str>) {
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
                if (bracket.id, bracket.from_entry) != (exit.id, exit.from_entry) || bracket.request == 0 {
                    return true;
                }
                bracket.request -= qty;
                bracket.share = bracket.share.min(bracket.request);
                bracket.request > 0
            });
        }
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.orders.iter().for_each(|order| order.trace(tracer));
        let exits = self.templates.iter().flat_map(|template| template.exit.texts());
        exits.chain(self.brackets.iter().map(|bracket| bracket.id)).for_each(|text| tracer.mark(text.into()));
    }
}

/// Why `bracket` fires at `price`, if it does, and the trigger of an order at the same level.
pub fn triggered(bracket: &Bracket, price: Ticks, limit_excess: Ticks) -> Option<(Cause, Trigger)> {
    bracket_touch(bracket, price, limit_excess).map(|(cause, _)| match cause {
        Cause::Profit => (cause, Trigger::Limit(-bracket.levels.limit)),
        Cause::Loss | Cause::Trailing => (cause, Trigger::Stop(-bracket.stop().0)),
    })
}

#[inline]
fn bracket_touch(bracket: &Bracket, price: Ticks, limit_excess: Ticks) -> Option<(Cause, Touch)> {
    let (price, (stop, cause), limit) = (bracket.side.mirror(price), bracket.stop(), bracket.levels.limit);
    let touch = if price <= stop {
        Some((cause, Touch::Stop(stop - price)))
    } else {
        (price >= limit + limit_excess).then_some((Cause::Profit, Touch::Limit(price - limit)))
    };
    touch.filter(|_| bracket.can_fire())
}

#[inline(always)]
fn order_touch(order: &Order, price: Ticks, moment: Moment, limit_excess: Ticks) -> Option<Touch> {
    if order.is_market() {
        let due = moment == Moment::Point
            || (moment == Moment::OnClose && !order.label.kind.is_forced())
            || (moment == Moment::AfterRun && order.trigger == Trigger::Immediate);
        return due.then_some(Touch::Market);
    }
    let price = order.side.mirror(price);
    match order.trigger {
        _ if moment == Moment::AfterRun => None,
        Trigger::Stop(stop) => (price >= stop).then_some(Touch::Stop(price - stop)),
        Trigger::Limit(limit) | Trigger::Triggered { limit, .. } => {
            (price <= limit - limit_excess).then_some(Touch::Limit(limit - price))
        }
        Trigger::Market | Trigger::Immediate | Trigger::StopLimit { .. } => None,
    }
}
