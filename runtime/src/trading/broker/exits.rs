//! Handles `strategy.exit`, which stores a template that puts one bracket on each matching lot, present or future.

use super::Broker;
use super::bracket::{BracketState, ExitTemplate};
use super::calls::Exit;

impl Broker {
    /// `strategy.exit`. It does nothing unless a matching entry is open or pending.
    #[inline]
    pub fn exit(&mut self, exit: &Exit) {
        if self.ledger.lots.has_lot_from(exit.from_entry) || self.has_orders() {
            // With the copy, a script lays the arguments out in memory only when they are needed.
            self.repeat_exit(&{ *exit }, exit.limit, exit.stop);
        }
    }

    /// Scripts often repeat an exit on every bar, with at most its prices changed. Those come in registers too, since
    /// loading the two at once just after the script has stored them would stall.
    #[inline(never)]
    fn repeat_exit(&mut self, exit: &Exit, limit: f64, stop: f64) {
        let Some(index) = self.book.find_template(exit.id, exit.from_entry) else {
            return self.issue_exit(exit, None);
        };
        let template = &mut self.book.templates[index];
        if template.awaits_entry || template.revision != self.book.revision {
            self.issue_exit(exit, Some(index));
        } else if template.reductions != self.book.reduced_lots.len() || !template.exit.has_same_terms(exit) {
            self.update_exit(exit, index);
        } else if !template.exit.has_prices(limit, stop) {
            (template.exit.limit, template.exit.stop) = (limit, stop);
            self.move_exit(index);
        }
    }

    #[inline(always)]
    fn move_exit(&mut self, template: usize) {
        let idle_bounds = match self.book.templates[template].shared {
            Some(_) => self.book.move_shared_levels(template, &self.terms),
            None => self.book.move_brackets(template, self.price(), &self.terms),
        };
        self.narrow_idle_band(idle_bounds);
    }

    /// Updates an exit whose brackets are all in place, but whose terms have changed or whose lots have shrunk.
    #[inline(never)]
    fn update_exit(&mut self, exit: &Exit, template: usize) {
        let book = &mut self.book;
        let stored = &mut book.templates[template];
        if !stored.exit.has_same_size(exit) || stored.shared.is_some() != exit.has_only_prices() {
            return self.issue_exit(exit, Some(template));
        }
        stored.exit = *exit;
        let mut has_reallocated = false;
        for reduction in
            std::mem::replace(&mut stored.reductions, book.reduced_lots.len())..book.reduced_lots.len()
        {
            if let Some(lot) = self.ledger.lots.find(book.reduced_lots[reduction])
                && let Ok(index) = book.find_bracket(exit.id, lot.serial)
                && book.brackets[index].belongs_to(exit)
                && book.brackets[index].state != BracketState::Fired
            {
                book.allocate_lot(lot);
                has_reallocated = true;
            }
        }
        self.move_exit(template);
        if has_reallocated {
            self.narrow_idle_band_to_brackets();
        }
    }

    /// Stores the template of `exit`, and attaches it to every open lot that it covers. `existing` is the index of
    /// the template to replace.
    #[inline(never)]
    fn issue_exit(&mut self, exit: &Exit, existing: Option<usize>) {
        let (side, price, book) = (self.ledger.side(), self.price(), &mut self.book);
        let awaits_entry = !self.ledger.lots.has_lot_from(exit.from_entry);
        if awaits_entry && !book.orders.iter().any(|order| order.opens_lot && exit.covers(order.label.id)) {
            return;
        }
        book.settle_brackets();
        let template = ExitTemplate {
            exit: *exit,
            awaits_entry,
            revision: book.revision,
            reductions: book.reduced_lots.len(),
            armed: existing.map_or(0, |index| book.templates[index].armed),
            shared: None,
        };
        let index = existing.unwrap_or(book.templates.len());
        match existing {
            Some(index) => book.templates[index] = template,
            None => book.templates.push(template),
        }
        if !awaits_entry {
            for lot in self.ledger.lots.iter().filter(|lot| exit.covers(lot.id())) {
                book.attach_bracket(index, lot, side, price, &self.terms);
            }
            book.templates[index].revision = book.revision;
            self.narrow_idle_band_to_brackets();
        }
    }

    #[inline]
    fn narrow_idle_band_to_brackets(&mut self) {
        let idle_bounds = self.book.bracket_bounds(self.terms.limit_excess).idle;
        self.narrow_idle_band(idle_bounds);
    }
}
