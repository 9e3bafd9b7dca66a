//! The book's exits: the templates of `strategy.exit`, and their brackets.
//!
//! A position can have thousands of lots, each with its brackets, so the common changes take no pass over them:
//!
//! - The bounds of all brackets are cached. A change voids them, but a new lot only narrows them.
//! - An exit that names only prices moves by changing its template's `SharedLevels`. The brackets' own levels are
//!   then out of date, so call `settle_brackets` before reading them.
//! - The brackets of a closed lot are marked as fired, and removed once half of the brackets are like them.

use super::book::OrderBook;
use super::bracket::{Bracket, BracketLevels, BracketState, SharedLevels};
use super::lots::{Lot, OpenLots};
use super::terms::TradingTerms;
use super::units::{PriceSpan, Qty, Side, Ticks};
use crate::base::value::Str;

/// The prices at which some brackets need attention.
#[derive(Clone, Copy, Debug)]
pub struct BracketBounds {
    /// Between these prices, none fires or starts to trail.
    pub trigger: PriceSpan,
    /// Between these prices, none changes at all.
    pub idle: PriceSpan,
    pub is_trailing: bool,
}

impl BracketBounds {
    pub const NONE: Self = Self { trigger: PriceSpan::ALL, idle: PriceSpan::ALL, is_trailing: false };

    #[inline(always)]
    fn with(self, bracket: &Bracket, limit_excess: Ticks) -> Self {
        let trigger = bracket.trigger_bounds(limit_excess);
        let idle = if bracket.is_trailing() { bracket.idle_bounds(limit_excess) } else { trigger };
        Self {
            trigger: self.trigger.overlap(trigger),
            idle: self.idle.overlap(idle),
            is_trailing: self.is_trailing | bracket.is_trailing(),
        }
    }
}

impl OrderBook {
    #[inline]
    pub fn find_template(&self, id: Str, from_entry: Str) -> Option<usize> {
        self.templates
            .iter()
            .position(|template| (template.exit.id, template.exit.from_entry) == (id, from_entry))
    }

    /// Returns the index of the first bracket on the lot `serial`, or on a later lot.
    #[inline]
    fn first_bracket(&self, serial: u32) -> usize {
        if self.brackets.first().is_none_or(|first| first.lot >= serial) {
            return 0;
        }
        self.brackets.partition_point(|bracket| bracket.lot < serial)
    }

    /// Returns the index of the bracket of the exit `id` on the lot `serial`, or as an error the index at which to
    /// insert it.
    #[inline]
    pub fn find_bracket(&self, id: Str, serial: u32) -> Result<usize, usize> {
        let mut index = self.first_bracket(serial);
        while let Some(bracket) = self.brackets.get(index)
            && bracket.lot == serial
        {
            if bracket.id == id {
                return Ok(index);
            }
            index += 1;
        }
        Err(index)
    }

    #[inline]
    pub fn bracket_bounds(&mut self, limit_excess: Ticks) -> &BracketBounds {
        if self.known_bounds.is_none() {
            self.find_bracket_bounds(limit_excess);
        }
        self.known_bounds.as_ref().unwrap_or(&BracketBounds::NONE)
    }

    #[inline(never)]
    fn find_bracket_bounds(&mut self, limit_excess: Ticks) {
        let mut attached = self.templates.iter().filter(|template| !template.awaits_entry);
        let shared = attached.try_fold(PriceSpan::ALL, |span, template| {
            let bounds = template.shared?.bounds(limit_excess);
            Some(if template.armed > 0 { span.overlap(bounds) } else { span })
        });
        self.known_bounds = Some(match shared {
            Some(span) => BracketBounds { trigger: span, idle: span, is_trailing: false },
            None => {
                self.settle_brackets();
                self.brackets.iter().fold(BracketBounds::NONE, |all, bracket| all.with(bracket, limit_excess))
            }
        });
    }

    /// Moves the levels that a template's brackets share, and returns the prices between which they then rest.
    /// It sets aside a sequence number for each bracket, so that they keep their turn when they are settled.
    #[inline(always)]
    pub fn move_shared_levels(&mut self, template: usize, terms: &TradingTerms) -> PriceSpan {
        let template = &mut self.templates[template];
        if let Some(shared) = &mut template.shared
            && let levels = BracketLevels::of_prices(&template.exit, shared.side, terms)
            && (levels.limit, levels.stop) != (shared.levels.limit, shared.levels.stop)
        {
            (shared.levels.limit, shared.levels.stop) = (levels.limit, levels.stop);
            shared.moved_after = Some(self.last_sequence);
            self.last_sequence += self.brackets.len() as u64;
            self.known_bounds = None;
            if template.armed > 0 {
                return shared.bounds(terms.limit_excess);
            }
        }
        PriceSpan::ALL
    }

    /// Moves each bracket of a template that shares no levels, and returns the prices between which those that
    /// moved now rest.
    #[inline(never)]
    pub fn move_brackets(&mut self, template: usize, price: Ticks, terms: &TradingTerms) -> PriceSpan {
        let (exit, mut idle_bounds) = (&self.templates[template].exit, PriceSpan::ALL);
        for bracket in &mut self.brackets {
            if bracket.belongs_to(exit)
                && bracket.state == BracketState::Working
                && let levels = BracketLevels::new(exit, bracket.side, bracket.entry, terms)
                && levels != bracket.levels
            {
                self.last_sequence += 1;
                bracket.sequence = self.last_sequence;
                bracket.set_levels(levels, price);
                self.has_moving_orders |= levels.activation != BracketLevels::NONE.activation;
                idle_bounds = idle_bounds.overlap(bracket.idle_bounds(terms.limit_excess));
                self.known_bounds = None;
            }
        }
        idle_bounds
    }

    /// Gives the brackets the shared levels that have moved.
    pub fn settle_brackets(&mut self) {
        for template in &mut self.templates {
            if let Some(shared) = &mut template.shared
                && let Some(moved_after) = shared.moved_after.take()
            {
                let mut sequence = moved_after;
                for bracket in &mut self.brackets {
                    if bracket.belongs_to(&template.exit)
                        && bracket.state != BracketState::Fired
                        && bracket.sequence <= moved_after
                    {
                        sequence += 1;
                        (bracket.levels, bracket.sequence) = (shared.levels, sequence);
                    }
                }
            }
        }
    }

    /// Gives the newest lot the brackets of the templates that cover it.
    #[inline(never)]
    pub fn attach_brackets(&mut self, lot: &Lot, side: Side, price: Ticks, terms: &TradingTerms) {
        let (older, known) = (self.brackets.len(), self.known_bounds);
        for index in 0..self.templates.len() {
            let template = &mut self.templates[index];
            if template.exit.covers(lot.id()) {
                if std::mem::take(&mut template.awaits_entry) {
                    template.reductions = self.reduced_lots.len();
                }
                self.attach_bracket(index, lot, side, price, terms);
            }
        }
        let added = self.brackets[older..].iter();
        self.known_bounds =
            known.map(|known| added.fold(known, |all, bracket| all.with(bracket, terms.limit_excess)));
    }

    /// Puts a template's bracket on `lot`, or updates the one that is there, which must be settled.
    #[inline(never)]
    pub fn attach_bracket(
        &mut self,
        template: usize,
        lot: &Lot,
        side: Side,
        price: Ticks,
        terms: &TradingTerms,
    ) {
        let template = &mut self.templates[template];
        let exit = &template.exit;
        let levels = match template.shared {
            Some(shared) => shared.levels,
            None if exit.has_only_prices() => {
                let levels = BracketLevels::of_prices(exit, side, terms);
                template.shared = Some(SharedLevels { side, levels, moved_after: None });
                levels
            }
            None => BracketLevels::new(exit, side, lot.price(), terms),
        };
        let requested_qty = terms.portion(lot.original_qty, exit.qty, exit.qty_percent);
        let (id, from_entry) = (exit.id, exit.from_entry);
        self.has_moving_orders |= levels.activation != BracketLevels::NONE.activation;
        if self.brackets.last().is_none_or(|last| last.lot < lot.serial) {
            // The first bracket on the newest lot has nothing to share it with.
            self.last_sequence += 1;
            let (sequence, reserved_qty) = (self.last_sequence, requested_qty.min(lot.qty));
            let mut bracket = Bracket {
                from_entry,
                sequence,
                requested_qty,
                reserved_qty,
                levels,
                ..Bracket::new(id, lot, side)
            };
            bracket.track_price(price);
            template.armed += 1;
            self.known_bounds = None;
            return self.brackets.push(bracket);
        }
        let index = match self.find_bracket(id, lot.serial) {
            Ok(index) if self.brackets[index].state == BracketState::Fired => return,
            Ok(index) => {
                // Taking a bracket over from another template leaves that one out of date.
                self.revision += u64::from(self.brackets[index].from_entry != from_entry);
                self.reserve(index, 0);
                index
            }
            Err(index) => {
                self.brackets.insert(index, Bracket::new(id, lot, side));
                index
            }
        };
        let bracket = &mut self.brackets[index];
        if (levels, requested_qty) != (bracket.levels, bracket.requested_qty) {
            self.last_sequence += 1;
            bracket.sequence = self.last_sequence;
        }
        (bracket.from_entry, bracket.requested_qty, bracket.state) =
            (from_entry, requested_qty, BracketState::Working);
        bracket.set_levels(levels, price);
        self.allocate_lot(lot);
    }

    /// Divides `lot` among its brackets, earliest first.
    #[inline]
    pub fn allocate_lot(&mut self, lot: &Lot) {
        let (mut index, mut free) = (self.first_bracket(lot.serial), lot.qty);
        while let Some(bracket) = self.brackets.get(index)
            && bracket.lot == lot.serial
        {
            let qty = bracket.requested_qty.min(free);
            self.reserve(index, qty);
            (index, free) = (index + 1, free - qty);
        }
    }

    /// Sets the quantity that a bracket will close, and keeps its template's count of armed brackets.
    #[inline(always)]
    fn reserve(&mut self, index: usize, qty: Qty) {
        let bracket = &mut self.brackets[index];
        let was_armed = bracket.can_fire();
        bracket.reserved_qty = qty;
        let (is_armed, id, from_entry) = (bracket.can_fire(), bracket.id, bracket.from_entry);
        if is_armed != was_armed
            && let Some(template) = self.find_template(id, from_entry)
        {
            let armed = &mut self.templates[template].armed;
            *armed = if is_armed { *armed + 1 } else { *armed - 1 };
        }
        self.known_bounds = None;
    }

    #[inline]
    pub fn mark_fired(&mut self, index: usize) {
        self.reserve(index, 0);
        self.brackets[index].mark_fired();
    }

    pub fn change_bracket_states(&mut self, from: BracketState, to: BracketState) {
        self.brackets
            .iter_mut()
            .filter(|bracket| bracket.state == from)
            .for_each(|bracket| bracket.state = to);
        self.revise_exits();
    }

    /// Follows a change to any number of brackets, which repeating an exit may undo.
    pub fn revise_exits(&mut self) {
        for template in &mut self.templates {
            let brackets = self.brackets.iter().filter(|bracket| bracket.belongs_to(&template.exit));
            template.armed = brackets.filter(|bracket| bracket.can_fire()).count();
        }
        self.revision += 1;
        self.known_bounds = None;
    }

    /// Follows a fill that has closed some or all of each of the `reduced` lots, but not the whole position.
    #[inline(never)]
    pub fn remove_exits_of_closed_lots(&mut self, reduced: &[(u32, Qty)], lots: &OpenLots) {
        for &(serial, left) in reduced {
            if left > 0 {
                self.reduced_lots.push(serial);
                continue;
            }
            let mut index = self.first_bracket(serial);
            while self.brackets.get(index).is_some_and(|bracket| bracket.lot == serial) {
                self.mark_fired(index);
                (index, self.brackets_of_closed_lots) = (index + 1, self.brackets_of_closed_lots + 1);
            }
        }
        if 2 * self.brackets_of_closed_lots > self.brackets.len() {
            self.brackets.retain(|bracket| lots.find(bracket.lot).is_some());
            self.brackets_of_closed_lots = 0;
        }
        self.templates
            .retain(|template| template.awaits_entry || lots.has_lot_from(template.exit.from_entry));
    }

    /// Follows a fill that has closed the whole position. A template that still awaits its entry stays.
    #[inline]
    pub fn remove_exits_of_position(&mut self) {
        self.clear_brackets();
        if self.templates.iter().any(|template| template.awaits_entry) {
            self.templates.retain(|template| template.awaits_entry);
        } else {
            self.templates.clear();
        }
    }

    #[inline]
    pub fn clear_brackets(&mut self) {
        self.brackets.clear();
        self.reduced_lots.clear();
        (self.brackets_of_closed_lots, self.known_bounds) = (0, Some(BracketBounds::NONE));
    }

    /// Reduces the brackets of the exits in the one-cancels-all group `name` by `qty`, but for those of `spared`.
    pub fn reduce_brackets(&mut self, name: Str, qty: Qty, spared: Option<Str>) {
        let mut has_members = false;
        for exit in self.templates.iter().map(|template| &template.exit) {
            if exit.oca_name != name || Some(exit.id) == spared {
                continue;
            }
            has_members = true;
            self.brackets.retain_mut(|bracket| {
                if !bracket.belongs_to(exit) || bracket.requested_qty == 0 {
                    return true;
                }
                bracket.requested_qty -= qty;
                bracket.reserved_qty = bracket.reserved_qty.min(bracket.requested_qty);
                bracket.requested_qty > 0
            });
        }
        if has_members {
            self.revise_exits();
        }
    }
}
