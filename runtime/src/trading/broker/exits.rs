//! Placing `strategy.exit`: a template that puts one bracket on each matching lot, present or future.

use super::Broker;
use super::bracket::{Bracket, Levels, State, Template};
use super::calls::Exit;
use super::ledger::Lot;

impl Broker {
    /// `strategy.exit`. It does nothing unless a matching entry is open or pending.
    pub fn exit(&mut self, exit: &Exit) {
        let known = self.book.template(exit.id, exit.from_entry);
        if let Some(place) = known
            && let template = &mut self.book.templates[place]
            && !template.waiting
            && template.revision == self.book.revision
            && template.exit.same_size(exit)
        {
            let moved = !template.exit.same_levels(exit);
            template.exit = *exit;
            if moved {
                self.move_brackets(exit);
            }
        } else {
            self.issue(exit, known);
        }
    }

    /// All that an exit does if only its levels have changed since it was issued, as a stop's that
    /// follows the price do on every bar.
    #[inline(never)]
    fn move_brackets(&mut self, exit: &Exit) {
        let price = self.price();
        for bracket in &mut self.book.brackets {
            if (bracket.id, bracket.from_entry, bracket.state) != (exit.id, exit.from_entry, State::Working) {
                continue;
            }
            let levels = Levels::new(exit, bracket.side, bracket.entry, &self.terms);
            if levels != bracket.levels {
                self.book.numbers += 1;
                bracket.number = self.book.numbers;
                bracket.set_levels(levels, price);
                self.idle_band.narrow_band(bracket.calm(self.terms.limit_excess), self.terms.tick.step);
            }
        }
        self.fills_at_close |= self.terms.settings.process_orders_on_close;
    }

    #[inline(never)]
    fn issue(&mut self, exit: &Exit, known: Option<usize>) {
        let mut waiting = true;
        for place in 0..self.ledger.lots.len() {
            let lot = self.ledger.lots[place];
            if exit.covers(lot.id) {
                self.attach(exit, &lot);
                waiting = false;
            }
        }
        let mut entries = self.book.orders.iter().filter(|order| order.opens);
        if waiting && !entries.any(|order| exit.covers(order.label.id)) {
            return;
        }
        let template = Template { exit: *exit, waiting, revision: self.book.revision };
        match known {
            Some(place) => self.book.templates[place] = template,
            None => self.book.templates.push(template),
        }
    }

    /// Gives a new lot the brackets of the templates that cover it.
    #[inline(never)]
    pub(super) fn attach_brackets(&mut self, lot: &Lot) {
        for place in 0..self.book.templates.len() {
            let template = &mut self.book.templates[place];
            if template.exit.covers(lot.id) {
                template.waiting = false;
                let exit = template.exit;
                self.attach(&exit, lot);
            }
        }
    }

    /// Puts the bracket of `exit` on `lot`, or updates the one that is there.
    #[inline(never)]
    fn attach(&mut self, exit: &Exit, lot: &Lot) {
        let (side, price) = (self.ledger.side(), self.price());
        let book = &mut self.book;
        let known = book.bracket(exit.id, lot);
        let place = known.unwrap_or_else(|place| {
            book.brackets.insert(place, Bracket::new(exit.id, lot, side));
            place
        });
        let bracket = &mut book.brackets[place];
        if bracket.state == State::Fired {
            return;
        }
        let levels = Levels::new(exit, side, lot.price, &self.terms);
        let request = self.terms.portion(lot.original, exit.qty, exit.qty_percent);
        if (levels, request) != (bracket.levels, bracket.request) {
            book.numbers += 1;
            bracket.number = book.numbers;
        }
        // Taking a bracket over from another template leaves that one out of date.
        book.revision += u64::from(known.is_ok() && bracket.from_entry != exit.from_entry);
        (bracket.from_entry, bracket.request, bracket.state) = (exit.from_entry, request, State::Working);
        bracket.set_levels(levels, price);
        let calm = book.reserve(lot, self.terms.limit_excess);
        self.watch(calm);
    }
}
