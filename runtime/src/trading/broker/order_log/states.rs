//! Reads the orders and exits in the book, in the form in which the logger compares them.

use std::ops::RangeInclusive;

use super::{OrderStage, OrderTerms};
use crate::base::value::Str;
use crate::trading::broker::bracket::{Bracket, BracketLevels, BracketState, ExitTemplate};
use crate::trading::broker::order::{Order, OrderKind, OrderLabel, Trigger};
use crate::trading::broker::units::Ticks;
use crate::trading::broker::{Broker, Exit, Side};

/// Only the newest brackets are read, so that the cost of an event does not grow with the position. An exit that has
/// older ones gets no quantity.
const MAX_BRACKETS_READ: usize = 256;

/// Tells the orders in the book apart. Strings are given by their handles, which the book keeps alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OrderKey {
    /// The id of a `strategy.entry` or a `strategy.order`.
    Named(u32),
    /// The sequence number of any other order.
    Numbered(u64),
    /// An exit's id and its `from_entry`.
    Exit(u32, u32),
}

impl OrderKey {
    pub fn of(order: &Order) -> Self {
        let is_named = order.label.kind.is_entry_or_order();
        if is_named { Self::Named(order.label.id.0) } else { Self::Numbered(order.sequence) }
    }

    pub fn exits_called(id: Str) -> RangeInclusive<Self> {
        Self::Exit(id.0, 0)..=Self::Exit(id.0, u32::MAX)
    }

    pub fn is_exit(self) -> bool {
        matches!(self, Self::Exit(..))
    }
}

/// The arguments that a call can change with no change in the order's terms: its comment, and an exit's numbers.
pub type Fingerprint = (Str, [u64; 9]);

#[derive(Clone, Copy)]
pub struct OrderState {
    pub label: OrderLabel,
    pub terms: OrderTerms,
    pub fingerprint: Fingerprint,
}

impl Broker {
    pub(super) fn order_states(&self) -> impl Iterator<Item = (OrderKey, OrderState)> {
        let orders = self.book.orders.iter().map(|order| (OrderKey::of(order), self.state_of_order(order)));
        orders.chain(self.book.templates.iter().map(|template| {
            (OrderKey::Exit(template.exit.id.0, template.exit.from_entry.0), self.state_of_exit(template))
        }))
    }

    pub(super) fn order_state(&self, key: OrderKey) -> Option<OrderState> {
        if let OrderKey::Exit(id, from_entry) = key {
            let index = self.book.find_template(Str(id), Str(from_entry))?;
            return Some(self.state_of_exit(&self.book.templates[index]));
        }
        let order = self.book.orders.iter().find(|order| OrderKey::of(order) == key)?;
        Some(self.state_of_order(order))
    }

    fn state_of_order(&self, order: &Order) -> OrderState {
        let terms = self.order_terms(order.side, self.terms.contracts(order.qty), order.trigger);
        OrderState { label: order.label, terms, fingerprint: (order.label.comment, [0; 9]) }
    }

    pub(super) fn order_terms(&self, side: Side, qty: f64, trigger: Trigger) -> OrderTerms {
        let price = |level| self.level_price(level, side);
        let (stage, limit, stop) = match trigger {
            Trigger::Market | Trigger::Immediate => (OrderStage::Market, None, None),
            Trigger::Limit(limit) | Trigger::Triggered { limit, .. } => {
                (OrderStage::Resting, price(limit), None)
            }
            Trigger::Stop(stop) => (OrderStage::Resting, None, price(stop)),
            Trigger::StopLimit { stop, limit } => (OrderStage::StopLimit, price(limit), price(stop)),
        };
        let qty = qty.is_finite().then_some(qty);
        OrderTerms { side: Some(side), qty, limit, stop, trail_activation: None, stage }
    }

    fn state_of_exit(&self, template: &ExitTemplate) -> OrderState {
        let exit = &template.exit;
        let Exit {
            qty, qty_percent, profit, limit, loss, stop, trail_price, trail_points, trail_offset, ..
        } = *exit;
        let numbers = [qty, qty_percent, profit, limit, loss, stop, trail_price, trail_points, trail_offset];
        OrderState {
            label: OrderLabel { kind: OrderKind::Exit, id: exit.id, comment: exit.comment },
            terms: if template.awaits_entry {
                self.awaiting_terms(template)
            } else {
                self.working_terms(template)
            },
            fingerprint: (exit.comment, numbers.map(f64::to_bits)),
        }
    }

    /// The levels that are counted from the entry's price are not known yet, and nor is the quantity.
    fn awaiting_terms(&self, ExitTemplate { exit, .. }: &ExitTemplate) -> OrderTerms {
        let unknown = OrderTerms { stage: OrderStage::AwaitingEntry, ..OrderTerms::default() };
        let entry = self.book.orders.iter().find(|order| order.opens_lot && exit.covers(order.label.id));
        let Some(&Order { side, .. }) = entry else { return unknown };
        let levels = BracketLevels::new(exit, side, f64::NAN, &self.terms);
        OrderTerms {
            side: Some(side.opposite()),
            limit: self.level_price(levels.limit, side),
            stop: self.level_price(levels.stop, side),
            trail_activation: self.level_price(levels.activation, side),
            ..unknown
        }
    }

    fn working_terms(&self, template: &ExitTemplate) -> OrderTerms {
        let newest = self.book.brackets.iter().rev().take(MAX_BRACKETS_READ);
        let own = newest.filter(|bracket| bracket.belongs_to(&template.exit) && bracket.reserved_qty > 0);
        let working = own.clone().filter(|bracket| bracket.can_fire());
        let has_read_all = working.clone().count() == template.armed;
        let qty =
            has_read_all.then(|| self.terms.contracts(working.clone().map(|one| one.reserved_qty).sum()));
        let (side, stage) = (Some(self.ledger.side().opposite()), OrderStage::OnLots(template.armed));
        let Some(bracket) = working.chain(own).next() else {
            return OrderTerms { side, qty, stage, ..OrderTerms::default() };
        };
        // A bracket's own levels may not have been settled since the shared ones moved.
        let levels = template.shared.map_or(bracket.levels, |shared| shared.levels);
        let terms = self.bracket_terms(&Bracket { levels, ..*bracket });
        if bracket.state == BracketState::Suspended && template.armed == 0 {
            OrderTerms { qty: None, stage: OrderStage::Suspended, ..terms }
        } else {
            OrderTerms { qty, stage, ..terms }
        }
    }

    pub(super) fn bracket_terms(&self, bracket: &Bracket) -> OrderTerms {
        let price = |level| self.level_price(level, bracket.side);
        OrderTerms {
            side: Some(bracket.side.opposite()),
            qty: Some(self.terms.contracts(bracket.reserved_qty)),
            limit: price(bracket.levels.limit),
            stop: price(bracket.stop().0),
            trail_activation: price(bracket.levels.activation).filter(|_| !bracket.is_trailing()),
            stage: OrderStage::OnLots(1),
        }
    }

    /// The price of a mirrored level, if it is set.
    fn level_price(&self, level: Ticks, side: Side) -> Option<f64> {
        level.is_finite().then(|| self.terms.tick.value(side.mirror(level)))
    }
}
