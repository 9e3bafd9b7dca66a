//! Moves price along each bar's path, stopping wherever an order can fill.
//!
//! The engine calls `walk_bar`, runs the script, and calls `finish_bar`. If the script can also run inside a bar,
//! `begin_bar` and `step_to_next_run` replace `walk_bar`.
//!
//! A bar that stays inside the idle band is skipped. Placing an order narrows the band. When price leaves it, the
//! broker walks the bar point by point and computes the band again.

use super::book::FillPhase;
use super::path::{self, PathPoint};
use super::units::{PriceSpan, Ticks, higher, lower};
use super::{Account, Broker, PricePath};
use crate::base::cold_path;
use crate::base::market::Bar;

impl Broker {
    /// Fills orders along the bar at `index`, before the script runs on it. `bar` is the bar that the script sees.
    #[inline]
    pub fn walk_bar(&mut self, index: usize, bar: &Bar, account: &mut Account) {
        self.bar_index = index;
        if index >= self.next_forced_walk || !self.idle_band.try_skip(PriceSpan::of(bar), bar.close) {
            cold_path();
            self.walk_active_bar(account);
        }
    }

    /// Checks margin and fills the orders that are due at the close. Call it after the script's run at the close.
    #[inline]
    pub fn finish_bar(&mut self, account: &mut Account) {
        if self.fills_at_close {
            cold_path();
            self.process_close(account);
        }
    }

    /// Replaces `walk_bar` when `Settings::recalculates`. Call it, then `step_to_next_run` until that returns
    /// `None`.
    pub fn begin_bar(&mut self, index: usize, bar: &Bar, account: &mut Account) {
        (self.bar_index, self.next_point, self.has_new_fill) = (index, 0, false);
        if index < self.next_forced_walk
            && !self.terms.settings.calc_on_every_history_tick
            && self.idle_band.try_skip(PriceSpan::of(bar), bar.close)
        {
            self.path.clear();
        } else {
            let bar = self.open_bar(account);
            self.journal.acted_inside_bars = true;
            self.lay_out_path(&bar);
        }
    }

    /// Whether `step_to_next_run` returns only the part of a bar that has traded so far.
    pub fn shows_forming_bars(&self) -> bool {
        self.terms.settings.calc_on_every_history_tick || self.options.hides_future
    }

    /// Walks on until the script must run inside the bar, and returns `bar` as the script may see it there. Returns
    /// `None` once the path has reached the close.
    pub fn step_to_next_run(&mut self, bar: &Bar, account: &mut Account) -> Option<Bar> {
        if self.path.is_empty() {
            return None;
        }
        if self.next_point > 0 {
            // Orders from the run that just ended can fill at this same point. If price is about to jump, they wait
            // for the jump, as orders placed at a close do.
            if !self.path[self.next_point].jumps {
                self.move_to(self.price());
                self.fill_due_orders(FillPhase::AtPoint, account);
            }
            self.check_margin_and_risk(false, account);
        }
        while let Some(&point) = self.path.get(self.next_point) {
            self.next_point += 1;
            self.reach_point(point, account);
            let every_tick = self.terms.settings.calc_on_every_history_tick;
            // The run at the last point is the script's ordinary run at the close.
            if !point.closes && (every_tick || self.has_new_fill) {
                self.has_new_fill = false;
                self.journal.showed_final_prices = !self.shows_forming_bars();
                return Some(if self.shows_forming_bars() { self.bar_so_far(bar) } else { *bar });
            }
            self.check_margin_and_risk(point.closes, account);
        }
        self.path.clear();
        self.idle_band.record_move(PriceSpan::EMPTY, self.bars()[self.bar_index].close);
        None
    }

    /// Returns the part of `bar` up to the current point. Its volume is shared equally among the points.
    fn bar_so_far(&self, bar: &Bar) -> Bar {
        let passed = &self.path[..self.next_point];
        let (open, close) = (passed[0].price, passed[passed.len() - 1].price);
        let span = passed.iter().fold(PriceSpan::at(open), |span, point| span.including(point.price));
        let volume = bar.volume * passed.len() as f64 / self.path.len() as f64;
        let so_far = Bar { open, high: span.high, low: span.low, close, volume, ..*bar };
        if self.data.heikin_ashi.is_some() && self.fills_on_real_bars() {
            so_far.to_heikin_ashi(bar.open)
        } else {
            so_far
        }
    }

    /// Walks a bar that could not be skipped whole. The rest of it may still be skipped once the open has filled.
    #[inline(never)]
    fn walk_active_bar(&mut self, account: &mut Account) {
        let bar = self.open_bar(account);
        self.visit_point(PathPoint::open(&bar), account);
        if self.magnified {
            self.journal.acted_inside_bars |= !self.idle_band.contains(PriceSpan::of(&bar));
            self.walk_laid_out_path(&bar, account);
        } else if !self.idle_band.try_skip(PriceSpan::of(&bar), bar.close) {
            self.walk_from_open(&bar, account);
        }
    }

    /// Visits the points that follow the open when the magnifier is off.
    #[inline(never)]
    fn walk_from_open(&mut self, bar: &Bar, account: &mut Account) {
        self.journal.acted_inside_bars = true;
        if self.options.path != PricePath::TradingView {
            return self.walk_laid_out_path(bar, account);
        }
        for point in path::after_open(bar) {
            self.visit_point(point, account);
        }
        // Reaching a point rounds the quote to the tick, so restore the bar's own close.
        self.idle_band.record_move(PriceSpan::EMPTY, bar.close);
    }

    /// Lays out the whole path, with any finer bars or samples, and visits the points after the open.
    #[inline(never)]
    fn walk_laid_out_path(&mut self, bar: &Bar, account: &mut Account) {
        self.lay_out_path(bar);
        for index in 1..self.path.len() {
            self.visit_point(self.path[index], account);
        }
        self.idle_band.record_move(PriceSpan::EMPTY, bar.close);
    }

    /// Handles any event that is due on the current bar, and returns the bar that orders fill on.
    #[inline]
    fn open_bar(&mut self, account: &mut Account) -> Bar {
        let bar = self.bars()[self.bar_index];
        if self.bar_index >= self.next_event {
            self.handle_events(&bar, account);
        }
        bar
    }

    /// Records the trace, starts a trading day and applies a new exchange rate, if each is due.
    #[cold]
    fn handle_events(&mut self, bar: &Bar, account: &mut Account) {
        if self.journal.traced_bar == Some(self.bar_index) {
            self.lay_out_path(bar);
            self.record_trace(account);
        }
        if self.risk.can_halt && self.bar_index >= self.risk.next_day {
            self.start_day(account);
        }
        let due =
            self.rates()[self.next_rate..].iter().take_while(|&&(first_bar, _)| first_bar <= self.bar_index);
        if let Some((passed, &(_, rate))) = due.enumerate().last() {
            // The prices visited so far must be valued at the old rate.
            self.ledger.observe(self.visited(), account);
            self.idle_band.reset_visited(PriceSpan::EMPTY);
            self.terms.set_rate(rate);
            self.ledger.update_account(self.bar_index, &self.terms, account);
            self.next_rate += passed + 1;
        }
        self.idle_band.set_band(PriceSpan::EMPTY, 1.0);
        self.schedule_next_event();
    }

    /// Finds the next bar that must be walked whatever its prices.
    pub(super) fn schedule_next_event(&mut self) {
        let events = [
            self.rates().get(self.next_rate).map(|&(first_bar, _)| first_bar),
            self.risk.can_halt.then_some(self.risk.next_day),
            self.journal.traced_bar.filter(|_| self.journal.snapshot.is_none()),
            self.options.walks_every_bar.then_some(0),
        ];
        self.next_event = events.into_iter().flatten().min().unwrap_or(usize::MAX);
        let fills_on_other_prices =
            self.magnified || (self.data.heikin_ashi.is_some() && self.fills_on_real_bars());
        self.next_forced_walk = if fills_on_other_prices { 0 } else { self.next_event };
    }

    #[inline]
    fn lay_out_path(&mut self, bar: &Bar) {
        let magnifier = match self.options.path {
            PricePath::TradingView if self.magnified && self.fills_on_real_bars() => self.data.magnifier(),
            PricePath::TradingView => None,
            PricePath::Real | PricePath::Worst => self.data.finest(),
        };
        let finer = magnifier.map_or(&[][..], |magnifier| magnifier.bars(self.bar_index));
        path::lay_out(&mut self.path, bar, finer, self.options.sampling);
        if self.options.path == PricePath::Worst {
            self.fill_limit_entries_late();
        }
    }

    /// Processes one point of the path, unless it lies inside the idle band.
    #[inline(always)]
    fn visit_point(&mut self, point: PathPoint, account: &mut Account) {
        if !self.idle_band.try_skip(PriceSpan::at(point.price), point.price) {
            self.reach_point(point, account);
            self.check_margin_and_risk(point.closes, account);
        }
    }

    /// Moves price to `point`, filling orders on the way and at the point itself.
    #[inline(always)]
    fn reach_point(&mut self, point: PathPoint, account: &mut Account) {
        let target = self.terms.tick.nearest(point.price);
        self.bar_span = point.span;
        // Nothing trades inside a gap, so orders there wait for the point itself.
        if !point.jumps {
            self.travel_to(target, account);
        }
        self.move_to(target);
        // A margin call left from the previous close fills before the open's orders and margin check.
        if point.jumps {
            self.fill_margin_call(account);
        }
        self.fill_due_orders(FillPhase::AtPoint, account);
    }

    #[inline(never)]
    fn travel_to(&mut self, target: Ticks, account: &mut Account) {
        if self.options.path == PricePath::Worst {
            self.travel_against_position(target, account);
        } else {
            self.travel_straight(target, account);
        }
    }

    /// Stops at each order's level on the way to `target`, and fills there. The levels are read again after each
    /// stop, since a fill can add or remove orders. The caller makes the last move to `target`.
    #[inline(always)]
    pub(super) fn travel_straight(&mut self, target: Ticks, account: &mut Account) {
        let mut has_stopped = false;
        while !self.book.is_empty() {
            let bounds = self.book.trigger_bounds(self.terms.limit_excess);
            self.journal.path_mattered = self.journal.path_mattered || self.path_matters(bounds, has_stopped);
            if bounds.surrounds(target) {
                break;
            }
            self.stop_at_next_level(bounds, target, account);
            has_stopped = true;
        }
    }

    /// Moves to the end of `bounds` that lies on the way to `target`, and fills the orders that are due there. If
    /// price is already past that end, it stays where it is.
    #[inline(always)]
    pub(super) fn stop_at_next_level(&mut self, bounds: PriceSpan, target: Ticks, account: &mut Account) {
        let price = self.price();
        self.move_to(if target >= bounds.high {
            higher(bounds.high, price)
        } else {
            lower(bounds.low, price)
        });
        self.fill_due_orders(FillPhase::BetweenPoints, account);
    }

    /// Sets the current price, and updates stop-limit orders and trailing stops. It fills nothing.
    #[inline]
    pub(super) fn move_to(&mut self, price: Ticks) {
        let quote = price * self.terms.tick.step;
        self.idle_band.record_move(PriceSpan::at(quote), quote);
        self.book.track_price(price);
    }

    /// Follows the fills at each point: checks margin and the daily loss, then computes the idle band again.
    fn check_margin_and_risk(&mut self, at_close: bool, account: &mut Account) {
        if at_close {
            // At the close, margin is checked after the script has run, by `process_close`.
            self.fills_at_close = true;
        } else {
            self.check_margin(account);
            if self.fill_margin_call(account) {
                self.fill_due_orders(FillPhase::AtPoint, account);
            }
        }
        if self.risk.can_halt {
            self.check_daily_loss(account);
        }
        self.update_idle_band(account);
    }

    /// Checks margin at the close, then fills immediate closes and, with `process_orders_on_close`, all that can
    /// fill.
    #[inline(never)]
    fn process_close(&mut self, account: &mut Account) {
        let on_close = self.terms.settings.process_orders_on_close;
        if !self.idle_band.contains(PriceSpan::at(self.idle_band.quote())) {
            self.check_margin(account);
            self.fill_margin_call(account);
            self.has_new_fill = false;
            self.fill_due_orders(FillPhase::AfterScript, account);
            if on_close {
                self.move_to(self.price());
                self.fill_due_orders(FillPhase::OnClose, account);
            }
            // A margin call from this check waits for the next open.
            if on_close && self.has_new_fill {
                self.check_margin(account);
            }
            self.update_idle_band(account);
        }
        self.fills_at_close = false;
    }

    /// Sets the idle band to the prices at which no order, margin call or loss limit can trigger.
    #[inline]
    fn update_idle_band(&mut self, account: &Account) {
        if self.options.walks_every_bar {
            return self.idle_band.set_band(PriceSpan::EMPTY, 1.0);
        }
        let mut idle_bounds =
            self.book.idle_bounds(self.terms.limit_excess).overlap(self.prices_without_margin_call(account));
        if self.risk.can_halt {
            idle_bounds = idle_bounds.overlap(self.prices_within_daily_loss(account));
        }
        self.idle_band.set_band(idle_bounds, self.terms.tick.step);
    }

    /// Narrows the idle band to `idle_bounds`, between which a new or changed order does nothing.
    #[inline(always)]
    pub(super) fn narrow_idle_band(&mut self, idle_bounds: PriceSpan) {
        self.idle_band.narrow_band(idle_bounds, self.terms.tick.step);
        self.fills_at_close |= self.terms.settings.process_orders_on_close;
    }
}
