//! Moving price along each bar.
//!
//! Placing an order narrows the idle band. When price leaves it, the broker wakes, walks the bar
//! and works the band out anew.

use super::book::Moment;
use super::path::{self, Point};
use super::units::{Span, Ticks, higher, lower};
use super::{Account, Broker, PricePath};
use crate::base::cold_path;
use crate::base::market::Bar;

impl Broker {
    /// Fills orders along the bar at `index`, before the script runs on it. `bar` is the script's.
    #[inline]
    pub fn walk(&mut self, index: usize, bar: &Bar, account: &mut Account) {
        self.index = index;
        if index >= self.alarm || !self.idle_band.skip(Span::of(bar), bar.close) {
            cold_path();
            self.wake(account);
        }
    }

    /// Fills what fills at the close, after the script's ordinary run.
    #[inline]
    pub fn finish(&mut self, account: &mut Account) {
        if self.fills_at_close {
            cold_path();
            self.settle_close(account);
        }
    }

    /// Replaces `walk` when `Settings::recalculates`: call it, then `step` until that gives `None`.
    pub fn begin(&mut self, index: usize, bar: &Bar, account: &mut Account) {
        (self.index, self.next_point, self.unseen_fill) = (index, 0, false);
        if index < self.alarm
            && !self.terms.settings.calc_on_every_history_tick
            && self.idle_band.skip(Span::of(bar), bar.close)
        {
            self.path.clear();
        } else {
            let bar = self.open_bar(account);
            self.journal.acted_inside_bars = true;
            self.lay_out_path(&bar);
        }
    }

    /// Whether `step` gives only the part of a bar that has traded so far.
    pub fn shows_forming_bars(&self) -> bool {
        self.terms.settings.calc_on_every_history_tick || self.options.hides_future
    }

    /// Walks on until the script must run inside the bar, and returns what it may see of `bar`.
    pub fn step(&mut self, bar: &Bar, account: &mut Account) -> Option<Bar> {
        if self.path.is_empty() {
            return None;
        }
        if self.next_point > 0 {
            // The orders of a run just before a jump wait for it, as those of the ordinary run do.
            if !self.path[self.next_point].jumps {
                self.move_to(self.price());
                self.settle(Moment::Point, account);
            }
            self.test_limits(false, account);
        }
        while let Some(&point) = self.path.get(self.next_point) {
            self.next_point += 1;
            self.reach(point, account);
            let every_tick = self.terms.settings.calc_on_every_history_tick;
            // The run at the last point is the ordinary one.
            if !point.closes && (every_tick || self.unseen_fill) {
                self.unseen_fill = false;
                self.journal.showed_final_prices = !self.shows_forming_bars();
                return Some(if self.shows_forming_bars() { self.bar_so_far(bar) } else { *bar });
            }
            self.test_limits(point.closes, account);
        }
        self.path.clear();
        self.idle_band.pass(Span::EMPTY, self.bars()[self.index].close);
        None
    }

    fn bar_so_far(&self, bar: &Bar) -> Bar {
        let passed = &self.path[..self.next_point];
        let (open, close) = (passed[0].price, passed[passed.len() - 1].price);
        let span = passed.iter().fold(Span::at(open), |span, point| span.including(point.price));
        let volume = bar.volume * passed.len() as f64 / self.path.len() as f64;
        let so_far = Bar { open, high: span.high, low: span.low, close, volume, ..*bar };
        if self.data.heikin_ashi.is_some() && self.fills_on_real_bars() {
            so_far.smoothed(bar.open)
        } else {
            so_far
        }
    }

    #[inline(never)]
    fn wake(&mut self, account: &mut Account) {
        let bar = self.open_bar(account);
        self.visit(Point::open(&bar), account);
        if self.magnified {
            self.journal.acted_inside_bars |= !self.idle_band.contains(Span::of(&bar));
            self.walk_magnified(&bar, account);
        } else if !self.idle_band.skip(Span::of(&bar), bar.close) {
            self.walk_from_open(&bar, account);
        }
    }

    #[inline(never)]
    fn walk_from_open(&mut self, bar: &Bar, account: &mut Account) {
        self.journal.acted_inside_bars = true;
        if self.options.path != PricePath::TradingView {
            return self.walk_magnified(bar, account);
        }
        for point in path::after_open(bar) {
            self.visit(point, account);
        }
        // A close that orders filled at stands rounded to the tick.
        self.idle_band.pass(Span::EMPTY, bar.close);
    }

    #[inline(never)]
    fn walk_magnified(&mut self, bar: &Bar, account: &mut Account) {
        self.lay_out_path(bar);
        for place in 1..self.path.len() {
            self.visit(self.path[place], account);
        }
        self.idle_band.pass(Span::EMPTY, bar.close);
    }

    /// Deals with whatever is due on the current bar, and returns the prices that it fills on.
    #[inline]
    fn open_bar(&mut self, account: &mut Account) -> Bar {
        let bar = self.bars()[self.index];
        if self.index >= self.next_event {
            self.handle_events(&bar, account);
        }
        bar
    }

    #[cold]
    fn handle_events(&mut self, bar: &Bar, account: &mut Account) {
        if self.journal.traced_bar == Some(self.index) {
            self.lay_out_path(bar);
            self.record_trace(account);
        }
        if self.risk.can_halt && self.index >= self.risk.next_day {
            self.start_day(account);
        }
        let due =
            self.rates()[self.next_rate..].iter().take_while(|&&(first_bar, _)| first_bar <= self.index);
        if let Some((passed, &(_, rate))) = due.enumerate().last() {
            self.ledger.observe(self.seen(), account);
            self.idle_band.forget(Span::EMPTY);
            self.terms.set_rate(rate);
            self.ledger.restate(self.index, &self.terms, account);
            self.next_rate += passed + 1;
        }
        self.idle_band.set_band(Span::EMPTY, 1.0);
        self.schedule();
    }

    /// Finds the next bar that matters whatever its prices.
    pub(super) fn schedule(&mut self) {
        let events = [
            self.rates().get(self.next_rate).map(|&(first_bar, _)| first_bar),
            self.risk.can_halt.then_some(self.risk.next_day),
            self.journal.traced_bar.filter(|_| self.journal.snapshot.is_none()),
        ];
        self.next_event = events.into_iter().flatten().min().unwrap_or(usize::MAX);
        let fills_on_other_prices =
            self.magnified || (self.data.heikin_ashi.is_some() && self.fills_on_real_bars());
        self.alarm = if fills_on_other_prices { 0 } else { self.next_event };
    }

    #[inline]
    fn lay_out_path(&mut self, bar: &Bar) {
        let magnifier = match self.options.path {
            PricePath::TradingView if self.magnified && self.fills_on_real_bars() => self.data.magnifier(),
            PricePath::TradingView => None,
            PricePath::Real | PricePath::Worst => self.data.finest(),
        };
        let finer = magnifier.map_or(&[][..], |magnifier| magnifier.bars(self.index));
        path::lay_out(&mut self.path, bar, finer, self.options.sampling);
        if self.options.path == PricePath::Worst {
            self.fill_limit_entries_late();
        }
    }

    #[inline(always)]
    fn visit(&mut self, point: Point, account: &mut Account) {
        if !self.idle_band.skip(Span::at(point.price), point.price) {
            self.reach(point, account);
            self.test_limits(point.closes, account);
        }
    }

    /// Takes price to `point`, filling orders on the way and there.
    #[inline(always)]
    fn reach(&mut self, point: Point, account: &mut Account) {
        let target = self.terms.tick.nearest(point.price);
        self.bar_span = point.span;
        if !point.jumps {
            self.travel(target, account);
        }
        self.move_to(target);
        // A call that has waited since a close goes ahead of the open's own test.
        if point.jumps {
            self.fill_margin_call(account);
        }
        self.settle(Moment::Point, account);
    }

    #[inline(never)]
    fn travel(&mut self, target: Ticks, account: &mut Account) {
        if self.options.path == PricePath::Worst {
            self.travel_against_position(target, account);
        } else {
            self.travel_straight(target, account);
        }
    }

    /// Stops at each level that lies on the way to `target`.
    #[inline(always)]
    pub(super) fn travel_straight(&mut self, target: Ticks, account: &mut Account) {
        let mut has_stopped = false;
        while !self.book.is_empty() {
            let gates = self.book.gates(self.terms.limit_excess);
            self.journal.path_mattered = self.journal.path_mattered || self.path_matters(gates, has_stopped);
            if gates.surrounds(target) {
                break;
            }
            self.stop_at_gate(gates, target, account);
            has_stopped = true;
        }
    }

    /// Moves to the one of `gates` that lies on the way to `target`, and fills what is due there.
    #[inline(always)]
    pub(super) fn stop_at_gate(&mut self, gates: Span, target: Ticks, account: &mut Account) {
        let price = self.price();
        self.move_to(if target >= gates.high { higher(gates.high, price) } else { lower(gates.low, price) });
        self.settle(Moment::Midway, account);
    }

    #[inline]
    pub(super) fn move_to(&mut self, price: Ticks) {
        let quote = price * self.terms.tick.step;
        self.idle_band.pass(Span::at(quote), quote);
        self.book.follow(price);
    }

    /// What follows the fills at each point of the path.
    fn test_limits(&mut self, at_close: bool, account: &mut Account) {
        if at_close {
            // Margin is tested there after the script has run.
            self.fills_at_close = true;
        } else {
            self.test_margin(account);
            if self.fill_margin_call(account) {
                self.settle(Moment::Point, account);
            }
        }
        if self.risk.can_halt {
            self.test_daily_loss(account);
        }
        self.set_band(account);
    }

    #[inline(never)]
    fn settle_close(&mut self, account: &mut Account) {
        let on_close = self.terms.settings.process_orders_on_close;
        if !self.idle_band.contains(Span::at(self.idle_band.quote())) {
            self.test_margin(account);
            self.fill_margin_call(account);
            self.unseen_fill = false;
            self.settle(Moment::AfterRun, account);
            if on_close {
                self.move_to(self.price());
                self.settle(Moment::OnClose, account);
            }
            if on_close && self.unseen_fill {
                self.test_margin(account);
            }
            self.set_band(account);
        }
        self.fills_at_close = false;
    }

    #[inline]
    fn set_band(&mut self, account: &Account) {
        let mut calm = self.book.calm(self.terms.limit_excess).overlap(self.funded_prices(account));
        if self.risk.can_halt {
            calm = calm.overlap(self.tolerated_prices(account));
        }
        self.idle_band.set_band(calm, self.terms.tick.step);
    }

    /// Narrows the band for an order that is `calm` only between those levels.
    #[inline(always)]
    pub(super) fn watch(&mut self, calm: Span) {
        self.idle_band.narrow_band(calm, self.terms.tick.step);
        self.fills_at_close |= self.terms.settings.process_orders_on_close;
    }
}
