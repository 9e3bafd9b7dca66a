//! `time()`, `time_close()` and `timeframe.change()`. Each finds the bucket that holds the current bar. A
//! bucket is the place in the calendar of one bar of the given timeframe.

use std::rc::Rc;

use super::clock::zone_named;
use crate::base::market::{Bucket, Calendar, Frame, Timeframe, TradingSession};
use crate::base::value::{NA, Str};
use crate::script::context::Context;
use crate::script::timeframe;

/// The arguments of `time()` and `time_close()`.
#[derive(Clone, Copy)]
pub struct Period {
    pub timeframe: Str,
    pub session: Str,
    pub timezone: Str,
    pub bars_back: f64,
    pub timeframe_bars_back: f64,
    /// Whether a session without days means Monday to Friday, as in v4.
    pub weekdays: bool,
}

impl Default for Period {
    #[inline]
    fn default() -> Self {
        let none = Str::NA;
        Self {
            timeframe: none,
            session: none,
            timezone: none,
            bars_back: NA,
            timeframe_bars_back: NA,
            weekdays: false,
        }
    }
}

impl Period {
    #[inline]
    pub fn in_v4(timeframe: Str, session: Str, timezone: Str) -> Self {
        Self { timeframe, session, timezone, weekdays: true, ..Self::default() }
    }

    #[inline]
    fn names(&self) -> [Str; 3] {
        [self.timeframe, self.session, self.timezone]
    }

    #[inline]
    fn is_shifted(&self) -> bool {
        self.bars_back.abs() >= 1.0 || self.timeframe_bars_back.abs() >= 1.0
    }
}

/// The state of a call of `time()` or `time_close()`.
#[derive(Clone)]
pub struct BarTimeCall {
    names: [Str; 3],
    schedule: Option<BucketSchedule>,
    /// `even_buckets` is valid for bars that open before this time.
    until: i64,
    even_buckets: EvenBuckets,
}

/// Consecutive buckets of equal `length` from `open`, the last of which is cut at `close`. A bar's bucket is
/// then found by division, without the calendar. `open` and `close` are na outside the session.
#[derive(Clone, Copy)]
struct EvenBuckets {
    open: f64,
    length: f64,
    close: f64,
}

impl EvenBuckets {
    const NONE: Self = Self::one(NA, NA);

    /// A single bucket. Its length is so large that the division always gives bucket 0.
    const fn one(open: f64, close: f64) -> Self {
        Self { open, length: f64::MAX, close }
    }
}

impl Default for BarTimeCall {
    fn default() -> Self {
        Self { names: [Str::NA; 3], schedule: None, until: i64::MIN, even_buckets: EvenBuckets::NONE }
    }
}

impl BarTimeCall {
    #[inline]
    pub fn open(&mut self, period: Period, cx: &mut Context) -> f64 {
        let time = cx.frame.bar.time;
        if time >= self.until || period.names() != self.names || period.is_shifted() {
            self.refresh(period.names(), [period.bars_back, period.timeframe_bars_back], period.weekdays, cx);
        }
        self.open_at(time as f64)
    }

    /// The result for a bar that opens at `time`, which is from the last call's bar up to [`Self::until`].
    #[inline]
    pub(crate) fn open_at(&self, time: f64) -> f64 {
        let EvenBuckets { open, length, .. } = self.even_buckets;
        open + ((time - open) / length).trunc() * length
    }

    pub(crate) fn until(&self) -> i64 {
        self.until
    }

    #[inline]
    pub fn close(&mut self, period: Period, cx: &mut Context) -> f64 {
        let close = self.open(period, cx) + self.even_buckets.length;
        if close < self.even_buckets.close { close } else { self.even_buckets.close }
    }

    #[inline(never)]
    fn refresh(&mut self, names: [Str; 3], [bars, buckets]: [f64; 2], weekdays: bool, cx: &mut Context) {
        if names != self.names {
            (self.names, self.schedule) = (names, None);
        }
        let schedule = self.schedule.get_or_insert_with(|| BucketSchedule::new(names, weekdays, cx));
        (self.even_buckets, self.until) =
            match (checked_offset(bars, "bars_back"), checked_offset(buckets, "timeframe_bars_back")) {
                (0, 0) => schedule.even_buckets(&cx.frame),
                (bars, buckets) => {
                    (schedule.shifted(bars, buckets, &cx.frame).unwrap_or(EvenBuckets::NONE), i64::MIN)
                }
            };
    }
}

/// Truncates the argument called `name`, and fails if it is out of range. An na offset counts as 0.
fn checked_offset(count: f64, name: &str) -> i64 {
    if count <= -501.0 || count >= 5001.0 {
        fail!("`{name}` is {count}, but must be from -500 to 5000");
    }
    count as i64
}

/// A call's timeframe, session and time zone, parsed.
#[derive(Clone)]
struct BucketSchedule {
    timeframe: Timeframe,
    calendar: Rc<Calendar>,
    /// Whether a bar that opens outside the calendar's hours has no bucket.
    is_session_only: bool,
    /// Whether the buckets are exactly the bars that the script runs on.
    is_own_timeframe: bool,
}

impl BucketSchedule {
    #[cold]
    fn new(names: [Str; 3], weekdays: bool, cx: &mut Context) -> Self {
        names.into_iter().for_each(|name| cx.heap.pin(name));
        let timeframe = timeframe::parse(names[0], cx);
        let session = cx.heap.text(names[1]);
        if session.starts_with(|first: char| first.is_ascii_digit()) {
            let session = TradingSession::parse(session, weekdays).unwrap_or_else(|error| fail!("{error}"));
            let calendar = Rc::new(Calendar::of_session(session, zone_named(names[2], cx)));
            return Self { timeframe, calendar, is_session_only: true, is_own_timeframe: false };
        }
        let (calendar, is_own_timeframe) = (cx.frame.calendar.clone(), timeframe == cx.frame.feed.timeframe);
        Self { timeframe, calendar, is_session_only: !matches!(session, "" | "extended"), is_own_timeframe }
    }

    /// Returns the buckets around the current bar, and the time until which they stay valid.
    fn even_buckets(&self, frame: &Frame) -> (EvenBuckets, i64) {
        let time = frame.start_of(frame.index);
        let stretch = if self.is_session_only {
            self.calendar.span_at(time)
        } else {
            self.calendar.extended_span_at(time)
        };
        let is_intraday = frame.feed.timeframe.is_intraday();
        let until = if is_intraday { stretch.until } else { i64::MIN };
        if self.is_session_only && !stretch.is_open {
            (EvenBuckets::NONE, until)
        } else if self.is_own_timeframe {
            (bar_as_bucket(frame.index, frame), i64::MIN)
        } else if self.timeframe.is_intraday() && is_intraday {
            let length = self.timeframe.millis() as f64;
            (EvenBuckets { open: stretch.from as f64, length, close: stretch.until as f64 }, until)
        } else {
            (self.single_bucket(self.calendar.bucket(time, self.timeframe), frame), until)
        }
    }

    /// Returns the bucket reached by going back `bars` of the script's bars, and then `buckets` of this
    /// timeframe. Negative counts go forward, along the calendar's schedule.
    fn shifted(&self, bars: i64, buckets: i64, frame: &Frame) -> Option<EvenBuckets> {
        let index = frame.index.checked_sub(bars.max(0) as usize)?;
        let mut time = frame.start_of(index);
        if bars < 0 {
            let timeframe = frame.feed.timeframe;
            time = frame.calendar.shift(frame.calendar.bucket(time, timeframe), -bars, timeframe).open;
        }
        if self.is_session_only && !self.calendar.is_open(time) {
            return None;
        }
        if self.is_own_timeframe && bars > 0 && buckets == 0 {
            return Some(bar_as_bucket(index, frame));
        }
        Some(self.single_bucket(
            self.calendar.shift(self.calendar.bucket(time, self.timeframe), -buckets, self.timeframe),
            frame,
        ))
    }

    fn single_bucket(&self, bucket: Bucket, frame: &Frame) -> EvenBuckets {
        // Seen from an intraday chart, a week or a month lasts until the next one opens.
        let closes_at_next_open = frame.feed.timeframe.is_intraday()
            && matches!(self.timeframe, Timeframe::Weeks(_) | Timeframe::Months(_));
        let close = if closes_at_next_open { self.calendar.next_open(bucket.until) } else { bucket.close };
        EvenBuckets::one(bucket.open as f64, close as f64)
    }
}

fn bar_as_bucket(index: usize, frame: &Frame) -> EvenBuckets {
    EvenBuckets::one(frame.feed.bars[index].time as f64, frame.close_of(index) as f64)
}

/// The state of a call of `timeframe.change()`. It compares with the previous bar even if it was not called
/// there.
#[derive(Clone)]
pub struct TimeframeChange {
    name: Str,
    timeframe: Option<Timeframe>,
    /// The end of the latest bucket, or `i64::MIN` if every bar must look its bucket up.
    until: i64,
    /// The time of the bar that began that bucket, or `i64::MIN` if the call did not see a bar begin it.
    first_bar_time: i64,
}

impl Default for TimeframeChange {
    fn default() -> Self {
        Self { name: Str::NA, timeframe: None, until: i64::MIN, first_bar_time: i64::MIN }
    }
}

impl TimeframeChange {
    #[inline]
    pub fn is_new_period(&mut self, timeframe: Str, cx: &mut Context) -> bool {
        let time = cx.frame.bar.time;
        if time >= self.until || timeframe != self.name {
            self.refresh(timeframe, cx);
        }
        time == self.first_bar_time
    }

    /// No later bar that opens before this time starts a period.
    pub(crate) fn until(&self) -> i64 {
        self.until
    }

    #[inline(never)]
    fn refresh(&mut self, name: Str, cx: &mut Context) {
        if name != self.name {
            cx.heap.pin(name);
            (self.name, self.timeframe) = (name, None);
        }
        let timeframe = *self.timeframe.get_or_insert_with(|| timeframe::parse(name, cx));
        let frame = &cx.frame;
        let bucket = frame.calendar.bucket(frame.start_of(frame.index), timeframe);
        let is_first = frame.index > 0 && frame.start_of(frame.index - 1) < bucket.from;
        self.first_bar_time = if is_first { frame.bar.time } else { i64::MIN };
        self.until = if frame.feed.timeframe.is_intraday() { bucket.until } else { i64::MIN };
    }
}

#[cfg(test)]
mod tests {
    use super::Timeframe::*;
    use super::*;
    use crate::base::market::Instrument;
    use crate::base::time::testing::{at, feed, forex};
    use crate::script::testing::{context, each_bar};

    fn period([timeframe, session, timezone]: [&str; 3], cx: &mut Context) -> Period {
        let [timeframe, session, timezone] = [timeframe, session, timezone].map(|name| cx.heap.intern(name));
        Period { timeframe, session, timezone, ..Period::default() }
    }

    /// The hours since `first` of the bars in `session`, on an hourly chart.
    fn hours_in(session: &str, zone: &str, first: &str, count: usize) -> Vec<usize> {
        let cx = &mut context(feed(Instrument::default(), Minutes(60), first, count));
        let (mut grid, period) = (BarTimeCall::default(), period(["", session, zone], cx));
        let opens = each_bar(cx, |cx| grid.open(period, cx));
        (0..count).filter(|&hour| !opens[hour].is_nan()).collect()
    }

    #[test]
    fn a_bar_is_in_session_when_its_open_is() {
        assert_eq!(hours_in("0930-1200", "", "2024-01-01", 24), [10, 11]);
        assert_eq!(hours_in("0100-0200,0400-0600", "", "2024-01-05", 48), [1, 4, 5]);
        assert_eq!(hours_in("0100-0200,2300-0100:2", "", "2024-01-07", 48), [23, 24, 25]);
    }

    #[test]
    fn an_overnight_session_takes_the_day_of_its_last_minute() {
        assert_eq!(hours_in("2200-0200:2", "", "2024-01-07", 72), [22, 23, 24, 25]);
        assert_eq!(hours_in("2200-0000:2", "", "2024-01-07", 72), [46, 47]);
    }

    #[test]
    fn a_session_keeps_its_wall_clock_hours_through_daylight_saving() {
        assert_eq!(hours_in("0900-1000", "America/New_York", "2024-03-09", 48), [14, 37]);
        assert_eq!(hours_in("0000-0400", "America/New_York", "2024-03-10", 24), [5, 6, 7]);
    }

    #[test]
    fn a_session_replaces_the_grid() {
        let cx = &mut context(feed(Instrument::default(), Minutes(15), "2024-01-01 15:45", 1));
        let (hourly, daily) = (period(["60", "0930-1600", ""], cx), period(["D", "0930-1600", ""], cx));
        let mut grid = BarTimeCall::default();
        assert_eq!(grid.open(hourly, cx), at("2024-01-01 15:30") as f64);
        assert_eq!(grid.close(hourly, cx), at("2024-01-01 16:00") as f64);
        assert_eq!(grid.open(daily, cx), at("2024-01-01 09:30") as f64);
    }

    #[test]
    fn a_week_closes_at_the_next_open_only_on_intraday_charts() {
        for (timeframe, close) in [(Minutes(60), "2024-01-14 22:00"), (Days(1), "2024-01-12 22:00")] {
            let cx = &mut context(feed(forex(), timeframe, "2024-01-09 22:00", 1));
            assert_eq!(BarTimeCall::default().close(period(["W", "", ""], cx), cx), at(close) as f64);
        }
    }

    #[test]
    fn shifts_count_chart_bars_and_then_buckets() {
        let cx = &mut context(feed(forex(), Minutes(60), "2024-01-11 21:00", 2));
        cx.frame.move_to(1);
        let (mut grid, daily) = (BarTimeCall::default(), period(["D", "", ""], cx));
        let mut open = |bars_back, timeframe_bars_back| {
            grid.open(Period { bars_back, timeframe_bars_back, ..daily }, cx)
        };
        assert_eq!(open(1.0, 1.0), at("2024-01-09 22:00") as f64);
        assert_eq!(open(-24.0, 0.0), at("2024-01-14 22:00") as f64);
        assert_eq!(open(0.0, 0.0), at("2024-01-11 22:00") as f64);
        assert!(open(2.0, 0.0).is_nan());
    }

    #[test]
    fn a_change_does_not_depend_on_earlier_calls() {
        let cx = &mut context(feed(Instrument::default(), Minutes(20), "2024-01-01", 8));
        let (mut change, hour) = (TimeframeChange::default(), cx.heap.intern("60"));
        let changes = each_bar(cx, |cx| {
            cx.frame.index != 3 && change.is_new_period(hour, cx) && change.is_new_period(hour, cx)
        });
        assert_eq!(changes, [false, false, false, false, false, false, true, false]);
    }
}
