//! The broker in a live run, whose bars arrive one at a time, and may be seen while they form.
//!
//! A bar that comes closed is walked as in a backtest. On a stream, `walk_tick` moves price through what each update
//! adds to the bar.

use std::mem;
use std::sync::Arc;

use super::book::FillPhase;
use super::path::{self, PathPoint};
use super::units::PriceSpan;
use super::{Account, Broker, FillData, PricePath};
use crate::base::market::{Bar, Calendar, ChartUpdate, Feed, Market};
use crate::base::sort::CompactSort;
use crate::base::time::civil::DAY;

impl Broker {
    /// Ends the warm-up. With `notes_fills`, an [`Announcer`](super::Announcer) must take the fills from now on.
    pub fn go_live(&mut self, notes_fills: bool) {
        Arc::make_mut(&mut self.data).release_feeds();
        if notes_fills {
            self.journal.alerts = Some(Vec::new());
        }
    }

    /// Switches to the `data` of all the bars so far, which the results need.
    pub fn end_live(&mut self, data: &Arc<FillData>) {
        self.data = data.clone();
    }

    /// Puts a bar at the end of the chart, here and in `market`, and returns the bars that the script sees. They are
    /// extended in place if the caller has let go of them. `no_bars` stands in for them meanwhile.
    pub fn put_bar(
        &mut self,
        ChartUpdate { bar, is_closed }: ChartUpdate,
        market: &mut Market,
        calendar: &Calendar,
        no_bars: &Arc<Feed>,
    ) -> Arc<Feed> {
        let data = Arc::make_mut(&mut self.data);
        let (index, timeframe) = (data.chart.bars.len(), data.chart.timeframe);
        let previous = data.chart.bars[index - 1].time;
        if Arc::ptr_eq(&data.chart, &market.chart) {
            data.chart = no_bars.clone();
            Arc::make_mut(&mut market.chart).put(bar);
            data.chart = market.chart.clone();
        } else {
            [&mut data.chart, &mut market.chart].into_iter().for_each(|feed| Arc::make_mut(feed).put(bar));
        }
        data.heikin_ashi.iter_mut().for_each(|feed| Arc::make_mut(feed).put_heikin_ashi(bar));
        let shown = data.shown().clone();
        if bar.time == previous {
            return shown;
        }
        if self.options.trade_from.is_some_and(|from| bar.time < from) {
            self.first_tradable = index + 1;
        }
        if let Some((rates, fx)) = data.rates.as_mut().zip(market.fx.as_ref()) {
            let due =
                fx.points[rates.len()..].iter().take_while(|(day, _)| day.saturating_add(DAY) <= bar.time);
            rates.extend(due.map(|&(_, rate)| (index, rate)));
        }
        let follows_finer_bars = self.magnified || self.options.path != PricePath::TradingView;
        if is_closed && follows_finer_bars && !market.feeds.is_empty() {
            data.find_last_finer_bars(&market.feeds, self.options.path);
        }
        let day = |time| calendar.trading_day(calendar.bar_start(time, timeframe));
        if self.risk.can_halt && day(bar.time) != day(previous) {
            self.risk.next_day = self.risk.next_day.min(index);
        }
        self.schedule_next_event();
        shown
    }

    /// The current bar, as orders fill on it.
    pub fn current_bar(&self) -> Bar {
        self.bars()[self.bar_index]
    }

    /// Whether `bar`, which is the current one at a later time, adds no extreme and reaches no order or limit.
    pub fn is_idle_tick(&self, bar: &Bar) -> bool {
        let before = self.current_bar();
        self.data.heikin_ashi.is_none()
            && (bar.time, bar.high, bar.low) == (before.time, before.high, before.low)
            && self.idle_band.contains(PriceSpan::at(bar.close))
    }

    /// Fills orders on the way from the bar at `index` as it was `before`, or else from its open, to its latest price.
    /// Returns whether any filled.
    pub fn walk_tick(
        &mut self,
        index: usize,
        before: Option<Bar>,
        is_closed: bool,
        account: &mut Account,
    ) -> bool {
        (self.bar_index, self.has_new_fill) = (index, false);
        let bar = self.open_bar(account);
        let [first, second, last] = path::after_open(&bar);
        if let Some(before) = before {
            // Price more likely came to where it is from the nearer of two new extremes.
            let mut extremes = [bar.high, bar.low];
            extremes.compact_sort_by(|a, b| (b - bar.close).abs().total_cmp(&(a - bar.close).abs()));
            for price in extremes.into_iter().filter(|&price| price > before.high || price < before.low) {
                self.pass_through(price, &bar, account);
            }
        } else {
            [PathPoint::open(&bar), first, second].iter().for_each(|point| self.visit_point(point, account));
        }
        self.visit_point(&PathPoint { closes: is_closed, ..last }, account);
        self.idle_band.record_move(PriceSpan::EMPTY, bar.close);
        mem::take(&mut self.has_new_fill)
    }

    /// Fills the closes with `immediately = true` that the script has placed on a tick.
    pub fn finish_tick(&mut self, account: &mut Account) {
        if self.fills_at_close {
            self.fill_due_orders(FillPhase::AfterScript, account);
            self.update_idle_band(account);
        }
    }

    /// Moves to a price that traded between two ticks. Market orders wait for the tick's own price.
    fn pass_through(&mut self, price: f64, bar: &Bar, account: &mut Account) {
        if !self.idle_band.try_skip(PriceSpan::at(price), price) {
            let price = self.terms.tick.nearest(price);
            self.bar_span = self.terms.in_ticks(PriceSpan::of(bar));
            self.travel_straight(price, account);
            self.move_to(price);
            self.check_at_current_price(false, account);
        }
    }
}
