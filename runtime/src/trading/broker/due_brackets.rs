//! A queue of the brackets that fire together, for when there are many.
//!
//! The choice of the next order is made again after every fill, and `OrderBook::next_match` makes it with a pass
//! over all brackets. This makes the same choices from one pass. That is possible because a bracket's fill only
//! closes, so it can take other brackets out of the queue but never add one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::book::{FillPhase, MatchSource, OrderBook, OrderMatch, TriggerHit, bracket_hit};
use super::bracket::ExitReason;
use super::units::Ticks;
use crate::base::value::Str;

/// A book with fewer brackets than this is quicker to search again.
pub const MANY_BRACKETS: usize = 16;

/// Indices into `DueBrackets::due`, the one with the lowest key first.
type Queue = BinaryHeap<Reverse<(u128, usize)>>;

/// A bracket is named by its exit and its lot, since fills can change its index in the book.
struct DueBracket {
    id: Str,
    lot: u32,
    reason: ExitReason,
    hit: TriggerHit,
    /// An index into `DueBrackets::groups`.
    group: usize,
}

pub struct DueBrackets {
    price: Ticks,
    phase: FillPhase,
    limit_excess: Ticks,
    due: Vec<DueBracket>,
    by_rank: Queue,
    /// For each template and reason, the brackets by the hash bucket of their entry id and the age of their lot.
    groups: Vec<Queue>,
}

impl DueBrackets {
    /// Lists the brackets that fire at `price`. They must be settled.
    pub fn new(book: &OrderBook, price: Ticks, phase: FillPhase, limit_excess: Ticks) -> Self {
        let (mut due, mut by_rank) = (Vec::new(), Queue::new());
        let mut groups = vec![Queue::new(); ExitReason::COUNT * book.templates.len()];
        for bracket in &book.brackets {
            let Some((reason, hit)) = bracket_hit(bracket, price, limit_excess) else { continue };
            let template =
                book.find_template(bracket.id, bracket.from_entry).expect("a bracket has a template");
            let group = ExitReason::COUNT * template + reason as usize;
            by_rank.push(Reverse((hit.rank(bracket.side.opposite(), bracket.sequence), due.len())));
            groups[group].push(Reverse((bracket.hash_bucket.into(), due.len())));
            due.push(DueBracket { id: bracket.id, lot: bracket.lot, reason, hit, group });
        }
        Self { price, phase, limit_excess, due, by_rank, groups }
    }

    /// Returns the bracket that fires next, unless none is left or an order goes first.
    pub fn next_match(&mut self, book: &OrderBook) -> Option<OrderMatch> {
        let Self { price, phase, limit_excess, .. } = *self;
        let (rank, &DueBracket { reason, hit, group, .. }, _) =
            first_armed(&mut self.by_rank, &self.due, book)?;
        if book.next_order(price, phase, limit_excess).is_some_and(|(order_rank, _)| order_rank <= rank) {
            return None;
        }
        let (_, _, index) = first_armed(&mut self.groups[group], &self.due, book)?;
        let (source, side) = (MatchSource::Bracket(index, reason), book.brackets[index].side.opposite());
        Some(OrderMatch { source, side, limit_price: hit.limit_price(side, price, phase, limit_excess) })
    }
}

/// Returns the first bracket in `queue` that can still fire, between its key and its index in the book.
fn first_armed<'a>(
    queue: &mut Queue,
    due: &'a [DueBracket],
    book: &OrderBook,
) -> Option<(u128, &'a DueBracket, usize)> {
    loop {
        let &Reverse((key, first)) = queue.peek()?;
        match book.find_bracket(due[first].id, due[first].lot) {
            Ok(index) if book.brackets[index].can_fire() => return Some((key, &due[first], index)),
            _ => queue.pop(),
        };
    }
}
