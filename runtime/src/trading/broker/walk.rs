//! Moves price along each bar's path, stopping wherever an order can fill.
//!
//! The engine calls `walk_bar`, runs the script, and calls `finish_bar`. If the script can also run inside a bar,
//! `begin_bar` and `step_to_next_run` replace `walk_bar`.
//!
//! A bar that stays inside the idle band is skipped. Placing an order narrows the band. When price leaves it, the
//! broker walks the bar point by point and computes the band again.
//!
//! With `Options::walks_every_bar`, the points inside the band are walked too. The band is still kept as in any other
//! run, because the journal notes the bars that leave it.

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
            self.walk_active_bar(bar, account);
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
        let is_idle = index < self.next_event
            && !self.fills_on_other_prices()
            && !self.terms.settings.calc_on_every_history_tick
            && self.idle_band.contains(PriceSpan::of(bar));
        if !is_idle {
            let bar = self.open_bar(account);
            self.journal.acted_inside_bars = true;
            return self.lay_out_path(&bar);
        }
        if self.options.walks_every_bar {
            self.walk_forced_bar(account);
        }
        self.idle_band.record_move(PriceSpan::of(bar), bar.close);
        self.path.clear();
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
            self.check_at_current_price(false, account);
        }
        while let Some(&point) = self.path.get(self.next_point) {
            self.next_point += 1;
            self.reach_point(&point, account);
            let every_tick = self.terms.settings.calc_on_every_history_tick;
            // The run at the last point is the script's ordinary run at the close.
            if !point.closes && (every_tick || self.has_new_fill) {
                self.has_new_fill = false;
                self.journal.showed_final_prices = !self.shows_forming_bars();
                return Some(if self.shows_forming_bars() { self.bar_so_far(bar) } else { *bar });
            }
            self.check_at_current_price(point.closes, account);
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
    fn walk_active_bar(&mut self, bar: &Bar, account: &mut Account) {
        if self.bar_index >= self.next_forced_walk {
            return self.walk_forced_bar(account);
        }
        self.fill_open_and_walk(bar, account);
    }

    /// Jumps from the previous close to the open, and walks on if the band still does not contain the bar.
    #[inline(never)]
    pub(super) fn walk_from_close(&mut self, bar: &Bar, account: &mut Account) {
        if !self.idle_band.try_skip(PriceSpan::at(bar.open), bar.open) {
            let price = self.terms.tick.nearest(bar.open);
            self.arrive_at(price, true, account);
            self.check_margin_and_risk(price, false, account);
        }
        self.leave_open(bar, account);
    }

    #[inline(always)]
    pub(super) fn leave_open(&mut self, bar: &Bar, account: &mut Account) {
        if !self.idle_band.try_skip(PriceSpan::of(bar), bar.close) {
            self.journal.acted_inside_bars = true;
            self.walk_from_open(bar, account);
        }
    }

    /// Like `walk_active_bar`, for a bar that has an event, or whose prices are not those that the script sees.
    #[inline(never)]
    fn walk_forced_bar(&mut self, account: &mut Account) {
        let bar = self.open_bar(account);
        self.visit_point(&PathPoint::open(&bar), account);
        let is_idle = self.idle_band.contains(PriceSpan::of(&bar));
        self.journal.acted_inside_bars |= !is_idle;
        if self.magnified {
            self.walk_laid_out_path(&bar, account);
        } else if is_idle && !self.options.walks_every_bar {
            self.idle_band.record_move(PriceSpan::of(&bar), bar.close);
        } else {
            self.walk_from_open(&bar, account);
        }
    }

    /// Visits the points that follow the open when the magnifier is off.
    #[inline(never)]
    fn walk_from_open(&mut self, bar: &Bar, account: &mut Account) {
        if self.options.path != PricePath::TradingView {
            return self.walk_laid_out_path(bar, account);
        }
        for point in path::after_open(bar) {
            self.visit_point(&point, account);
        }
        // Reaching a point rounds the quote to the tick, so restore the bar's own close.
        self.idle_band.record_move(PriceSpan::EMPTY, bar.close);
    }

    /// Lays out the whole path, with any finer bars or samples, and visits the points after the open.
    #[inline(never)]
    fn walk_laid_out_path(&mut self, bar: &Bar, account: &mut Account) {
        self.lay_out_path(bar);
        for index in 1..self.path.len() {
            let point = self.path[index];
            self.visit_point(&point, account);
        }
        self.idle_band.record_move(PriceSpan::EMPTY, bar.close);
    }

    /// Handles any event that is due on the current bar, and returns the bar that orders fill on.
    #[inline]
    pub(super) fn open_bar(&mut self, account: &mut Account) -> Bar {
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
            self.ledger.value_excursions(self.visited(), account);
            self.idle_band.clear_visited();
            self.terms.set_rate(rate);
            self.ledger.update_account(self.bar_index, &self.terms, account);
            self.next_rate += passed + 1;
        }
        self.idle_band.clear_band();
        self.schedule_next_event();
    }

    /// Finds the next bar that must be walked whatever its prices.
    pub(super) fn schedule_next_event(&mut self) {
        let events = [
            self.rates().get(self.next_rate).map(|&(first_bar, _)| first_bar),
            self.risk.can_halt.then_some(self.risk.next_day),
            self.journal.traced_bar.filter(|_| self.journal.snapshot.is_none()),
        ];
        self.next_event = events.into_iter().flatten().min().unwrap_or(usize::MAX);
        let is_always_forced = self.fills_on_other_prices() || self.options.walks_every_bar;
        self.next_forced_walk = if is_always_forced { 0 } else { self.next_event };
    }

    fn fills_on_other_prices(&self) -> bool {
        self.magnified || (self.data.heikin_ashi.is_some() && self.fills_on_real_bars())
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
    pub(super) fn visit_point(&mut self, point: &PathPoint, account: &mut Account) {
        if !self.idle_band.contains(PriceSpan::at(point.price)) {
            self.walk_point(&{ *point }, account);
        } else if self.options.walks_every_bar {
            // A jump takes no detour on the worst path. The script's run cannot change the margin, so that is checked
            // now even at a close.
            let point = PathPoint { jumps: true, closes: false, ..*point };
            self.work_inside_band(&mut |broker| broker.walk_point(&point, account));
        } else {
            self.idle_band.record_move(PriceSpan::at(point.price), point.price);
        }
    }

    /// Does `work` that a normal run skips, and leaves the band as it was.
    #[cold]
    fn work_inside_band(&mut self, work: &mut dyn FnMut(&mut Self)) {
        let idle_band = self.idle_band;
        work(self);
        self.idle_band.restore_band(&idle_band);
    }

    #[inline(never)]
    fn walk_point(&mut self, point: &PathPoint, account: &mut Account) {
        let price = self.reach_point(point, account);
        self.check_margin_and_risk(price, point.closes, account);
    }

    /// Moves price to `point`, filling orders on the way and at the point itself. Returns the new price.
    #[inline(always)]
    pub(super) fn reach_point(&mut self, point: &PathPoint, account: &mut Account) -> Ticks {
        let target = self.terms.tick.nearest(point.price);
        // Nothing trades inside a gap, so orders there wait for the point itself.
        if !point.jumps {
            self.bar_span = self.terms.in_ticks(point.span);
            if self.options.path == PricePath::Worst {
                self.travel_against_position(target, account);
            } else {
                self.travel_straight(target, account);
            }
        }
        self.arrive_at(target, point.jumps, account);
        target
    }

    #[inline(always)]
    fn arrive_at(&mut self, price: Ticks, has_jumped: bool, account: &mut Account) {
        self.move_to(price);
        // A margin call left from the previous close fills before the open's orders and margin check.
        if has_jumped {
            self.fill_margin_call(account);
        }
        self.fill_orders_at(price, FillPhase::AtPoint, account);
    }

    /// Stops at each order's level on the way to `target`, and fills there. The levels are read again after each
    /// stop, since a fill can add or remove orders. The caller makes the last move to `target`.
    #[inline(never)]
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
    #[inline(always)]
    pub(super) fn move_to(&mut self, price: Ticks) {
        let quote = price * self.terms.tick.step;
        self.idle_band.record_move(PriceSpan::at(quote), quote);
        self.book.track_price(price, self.terms.limit_excess);
    }

    #[inline(never)]
    pub(super) fn check_at_current_price(&mut self, at_close: bool, account: &mut Account) {
        self.check_margin_and_risk(self.price(), at_close, account);
    }

    /// Follows the fills at each point: checks margin and the daily loss, then computes the idle band again.
    #[inline(always)]
    fn check_margin_and_risk(&mut self, price: Ticks, at_close: bool, account: &mut Account) {
        if at_close {
            // At the close, margin is checked after the script has run, by `process_close`.
            self.fills_at_close = true;
        } else {
            self.check_margin(price, account);
            if self.fill_margin_call(account) {
                self.fill_due_orders(FillPhase::AtPoint, account);
            }
        }
        if self.risk.can_halt {
            self.check_daily_loss(account);
        }
        self.update_idle_band(account);
    }

    #[inline(never)]
    fn process_close(&mut self, account: &mut Account) {
        if !self.idle_band.contains(PriceSpan::at(self.idle_band.quote())) {
            self.fill_at_close(account);
        } else if self.options.walks_every_bar {
            self.work_inside_band(&mut |broker| broker.fill_at_close(account));
        }
        self.fills_at_close = false;
    }

    /// Checks margin at the close, then fills immediate closes and, with `process_orders_on_close`, all that can
    /// fill.
    fn fill_at_close(&mut self, account: &mut Account) {
        let (price, on_close) = (self.price(), self.terms.settings.process_orders_on_close);
        self.check_margin(price, account);
        self.fill_margin_call(account);
        self.has_new_fill = false;
        self.fill_orders_at(price, FillPhase::AfterScript, account);
        if on_close {
            self.move_to(price);
            self.fill_orders_at(price, FillPhase::OnClose, account);
        }
        // A margin call from this check waits for the next open.
        if on_close && self.has_new_fill {
            self.check_margin(price, account);
        }
        self.update_idle_band(account);
    }

    /// Sets the idle band to the prices at which no order, margin call or loss limit can trigger.
    #[inline(always)]
    pub(super) fn update_idle_band(&mut self, account: &Account) {
        let mut idle_bounds = if self.book.is_empty() {
            PriceSpan::ALL
        } else {
            self.book.idle_bounds(self.terms.limit_excess)
        };
        if self.risk.can_halt {
            idle_bounds = idle_bounds.overlap(self.prices_within_daily_loss(account));
        }
        idle_bounds = idle_bounds.overlap(self.prices_without_margin_call(account));
        self.idle_band.set_band(idle_bounds, self.terms.tick.step);
    }

    /// Narrows the idle band to `idle_bounds`, between which a new or changed order does nothing.
    #[inline(always)]
    pub(super) fn narrow_idle_band(&mut self, idle_bounds: PriceSpan) {
        self.idle_band.narrow_band(idle_bounds, self.terms.tick.step);
        self.fills_at_close |= self.terms.settings.process_orders_on_close;
    }
}
