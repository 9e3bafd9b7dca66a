//! Handles `strategy.exit`, which stores a template that puts one bracket on each matching lot, present or future.

use super::Broker;
use super::bracket::{Bracket, BracketLevels, BracketState, ExitTemplate};
use super::calls::Exit;
use super::ledger::Lot;

impl Broker {
    /// `strategy.exit`. It does nothing unless a matching entry is open or pending.
    pub fn exit(&mut self, exit: &Exit) {
        let existing = self.book.find_template(exit.id, exit.from_entry);
        // Scripts often repeat an exit on every bar. If the book's revision and the exit's size are unchanged, at
        // most its levels need an update.
        if let Some(index) = existing
            && let template = &mut self.book.templates[index]
            && !template.awaits_entry
            && template.revision == self.book.revision
            && template.exit.has_same_size(exit)
        {
            let moved = !template.exit.has_same_levels(exit);
            template.exit = *exit;
            if moved {
                self.move_brackets(exit);
            }
        } else {
            self.issue_exit(exit, existing);
        }
    }

    /// Updates the levels of an exit's working brackets. This is the fast path for a stop that the script moves on
    /// every bar.
    #[inline(never)]
    fn move_brackets(&mut self, exit: &Exit) {
        let price = self.price();
        for bracket in &mut self.book.brackets {
            if (bracket.id, bracket.from_entry, bracket.state)
                != (exit.id, exit.from_entry, BracketState::Working)
            {
                continue;
            }
            let levels = BracketLevels::new(exit, bracket.side, bracket.entry, &self.terms);
            if levels != bracket.levels {
                self.book.last_sequence += 1;
                bracket.sequence = self.book.last_sequence;
                bracket.set_levels(levels, price);
                self.idle_band
                    .narrow_band(bracket.idle_bounds(self.terms.limit_excess), self.terms.tick.step);
            }
        }
        self.fills_at_close |= self.terms.settings.process_orders_on_close;
    }

    /// Attaches `exit` to every open lot that it covers, and stores its template. `existing` is the index of the
    /// template to replace.
    #[inline(never)]
    fn issue_exit(&mut self, exit: &Exit, existing: Option<usize>) {
        let mut awaits_entry = true;
        for index in 0..self.ledger.lots.len() {
            let lot = self.ledger.lots[index];
            if exit.covers(lot.id) {
                self.attach_bracket(exit, &lot);
                awaits_entry = false;
            }
        }
        let mut entries = self.book.orders.iter().filter(|order| order.opens_lot);
        if awaits_entry && !entries.any(|order| exit.covers(order.label.id)) {
            return;
        }
        let template = ExitTemplate { exit: *exit, awaits_entry, revision: self.book.revision };
        match existing {
            Some(index) => self.book.templates[index] = template,
            None => self.book.templates.push(template),
        }
    }

    /// Gives a new lot the brackets of the templates that cover it.
    #[inline(never)]
    pub(super) fn attach_brackets(&mut self, lot: &Lot) {
        for index in 0..self.book.templates.len() {
            let template = &mut self.book.templates[index];
            if template.exit.covers(lot.id) {
                template.awaits_entry = false;
                let exit = template.exit;
                self.attach_bracket(&exit, lot);
            }
        }
    }

    /// Puts the bracket of `exit` on `lot`, or updates the one that is there.
    #[inline(never)]
    fn attach_bracket(&mut self, exit: &Exit, lot: &Lot) {
        let (side, price) = (self.ledger.side(), self.price());
        let book = &mut self.book;
        let existing = book.find_bracket(exit.id, lot);
        let index = existing.unwrap_or_else(|index| {
            book.brackets.insert(index, Bracket::new(exit.id, lot, side));
            index
        });
        let bracket = &mut book.brackets[index];
        if bracket.state == BracketState::Fired {
            return;
        }
        let levels = BracketLevels::new(exit, side, lot.price, &self.terms);
        let requested_qty = self.terms.portion(lot.original_qty, exit.qty, exit.qty_percent);
        if (levels, requested_qty) != (bracket.levels, bracket.requested_qty) {
            book.last_sequence += 1;
            bracket.sequence = book.last_sequence;
        }
        // Taking a bracket over from another template leaves that one out of date.
        book.revision += u64::from(existing.is_ok() && bracket.from_entry != exit.from_entry);
        (bracket.from_entry, bracket.requested_qty, bracket.state) =
            (exit.from_entry, requested_qty, BracketState::Working);
        bracket.set_levels(levels, price);
        let idle_bounds = book.allocate_lot(lot, self.terms.limit_excess);
        self.narrow_idle_band(idle_bounds);
    }
}
