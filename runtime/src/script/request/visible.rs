//! Decides which requested bars a bar of the caller sees.
//!
//! Each requested bar becomes visible at some time, and each of the caller's bars can see up to some time, its
//! horizon. [`Visibility`] decides both.

use crate::base::market::Frame;

/// Which of the requested bars a bar of the caller sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Visibility {
    /// `lookahead_off`: the latest bar that has closed by the close of the caller's bar.
    Closed,
    /// `lookahead_on`: the bar in progress when the caller's bar opens or, on a lower timeframe, its first
    /// intrabar.
    Ahead,
    /// `request.security_lower_tf`: every bar that closes during the caller's bar.
    Intrabars,
}

/// The requested bars, and how many of them the caller has seen.
#[derive(Clone)]
pub struct VisibleBars {
    pub frame: Frame,
    pub visibility: Visibility,
    is_lower_timeframe: bool,
    /// The number of visible bars, which is also the index of the next.
    pub count: usize,
    /// The time at which the latest bar became visible.
    pub last_visible_at: i64,
    /// The time at which the next bar becomes visible, or `i64::MAX` if there is none.
    pub next_visible_at: i64,
}

impl VisibleBars {
    pub fn new(frame: Frame, visibility: Visibility, caller: &Frame) -> Self {
        let is_lower_timeframe = frame.feed.timeframe.seconds() < caller.feed.timeframe.seconds();
        let bars = Self {
            frame,
            visibility,
            is_lower_timeframe,
            count: 0,
            last_visible_at: i64::MIN,
            next_visible_at: 0,
        };
        Self { next_visible_at: bars.visible_at(0), ..bars }
    }

    /// Looks at the next bar again, after the feed has changed.
    pub fn refresh(&mut self) {
        self.next_visible_at = self.visible_at(self.count);
    }

    /// Counts every bar that is visible by `horizon`.
    #[inline]
    pub fn advance(&mut self, horizon: i64) {
        while self.next_visible_at <= horizon {
            self.count_next_bar();
        }
    }

    #[inline(always)]
    pub fn count_next_bar(&mut self) {
        self.count += 1;
        (self.last_visible_at, self.next_visible_at) = (self.next_visible_at, self.visible_at(self.count));
    }

    /// Returns a time such that the caller's bars that open before it see no new bar. It is `i64::MIN` if every bar
    /// must check.
    #[inline]
    pub fn unchanged_until(&self, caller: &Frame) -> i64 {
        self.lead(caller).map_or(i64::MIN, |lead| self.next_visible_at - lead)
    }

    /// The longest time from the open of one of the caller's bars to its horizon, if that is known.
    #[inline]
    pub fn lead(&self, caller: &Frame) -> Option<i64> {
        match (caller.feed.timeframe, self.visibility) {
            (timeframe, _) if !timeframe.is_intraday() || self.is_lower_timeframe => None,
            (_, Visibility::Ahead) => Some(0),
            (timeframe, _) => Some(timeframe.millis()),
        }
    }

    /// The time at which the requested bar at `index` becomes visible.
    #[inline(always)]
    fn visible_at(&self, index: usize) -> i64 {
        match self.visibility {
            _ if index >= self.frame.feed.bars.len() => i64::MAX,
            Visibility::Ahead => self.frame.open_of(index),
            Visibility::Closed | Visibility::Intrabars => self.frame.close_of(index),
        }
    }

    /// The latest time that the caller's bar at `index` can see.
    #[inline(always)]
    pub fn horizon(&self, index: usize, caller: &Frame) -> i64 {
        match self.visibility {
            Visibility::Ahead if self.is_lower_timeframe => self.first_intrabar_open(index, caller),
            Visibility::Ahead => caller.open_of(index),
            Visibility::Closed | Visibility::Intrabars => caller.close_of(index),
        }
    }

    /// The open of the first requested bar inside the caller's bar or, if there is none, of the caller's bar.
    #[inline(never)]
    fn first_intrabar_open(&self, index: usize, caller: &Frame) -> i64 {
        let (open, Frame { feed, calendar, .. }) = (caller.open_of(index), &self.frame);
        let first = feed.bars.partition_point(|bar| calendar.bar_open(bar.time, feed.timeframe) < open);
        Some(self.visible_at(first)).filter(|&time| time < caller.close_of(index)).unwrap_or(open)
    }
}
