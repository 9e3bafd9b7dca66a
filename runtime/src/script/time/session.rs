//! Where the current bar stands in its trading day: the `session.*` variables.
//!
//! A daily or longer bar is a whole regular session. Extended hours are the bars that the data
//! holds outside the instrument's session.

use crate::base::market::Frame;
use crate::base::time::civil::DAY;
use crate::script::context::Context;

/// `time_tradingday`. A bar that spans several days gives the last of them.
#[inline]
pub fn trading_day(Context { frame, .. }: &Context) -> f64 {
    let time =
        if frame.feed.timeframe.is_intraday() { frame.bar.time } else { frame.close_of(frame.index) - 1 };
    (frame.calendar.trading_day(time) * DAY) as f64
}

fn is_whole_session(frame: &Frame) -> bool {
    !frame.feed.timeframe.is_intraday()
}

/// Whether this is the first bar to open at or after `time`. The very first bar has no previous bar to compare
/// with, so it counts if it opens no later than the day's session.
fn is_first_since(time: i64, frame: &Frame) -> bool {
    match frame.index.checked_sub(1) {
        Some(previous) => frame.feed.bars[previous].time < time,
        None => frame.bar.time <= frame.calendar.day_open(frame.trading_day()),
    }
}

fn reaches_the_close(frame: &Frame) -> bool {
    frame.close_of(frame.index) >= frame.calendar.day_close(frame.trading_day())
}

pub fn is_market(Context { frame, .. }: &Context) -> bool {
    is_whole_session(frame) || frame.calendar.is_open(frame.bar.time)
}

pub fn is_premarket(cx: &Context) -> bool {
    !is_market(cx) && cx.frame.bar.time < cx.frame.calendar.day_open(cx.frame.trading_day())
}

pub fn is_postmarket(cx: &Context) -> bool {
    !is_market(cx) && cx.frame.bar.time >= cx.frame.calendar.day_close(cx.frame.trading_day())
}

pub fn is_first_bar(Context { frame, .. }: &Context) -> bool {
    is_whole_session(frame) || is_first_since(frame.calendar.day_start(frame.trading_day()), frame)
}

pub fn is_first_regular_bar(cx @ Context { frame, .. }: &Context) -> bool {
    is_whole_session(frame)
        || is_market(cx) && is_first_since(frame.calendar.day_open(frame.trading_day()), frame)
}

pub fn is_last_bar(Context { frame, .. }: &Context) -> bool {
    let next_day = || frame.calendar.day_start(frame.trading_day() + 1);
    let ends_extended_hours = || {
        let hours = frame.calendar.extended_span_at(frame.bar.time);
        !hours.is_open || frame.close_of(frame.index) >= hours.until
    };
    let next = frame.feed.bars.get(frame.index + 1);
    is_whole_session(frame)
        || reaches_the_close(frame) && next.map_or_else(ends_extended_hours, |next| next.time >= next_day())
}

pub fn is_last_regular_bar(cx @ Context { frame, .. }: &Context) -> bool {
    is_whole_session(frame) || is_market(cx) && reaches_the_close(frame)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::market::Timeframe;
    use crate::base::time::testing::{feed, stock};
    use crate::script::testing::{context, each_bar};

    #[test]
    fn session_flags_follow_a_half_day_with_extended_hours() {
        let cx = &mut context(feed(stock(), Timeframe::Minutes(30), "2024-07-03 08:30 -0400", 11));
        let mut bars_where = |flag: fn(&Context) -> bool| {
            let flags = each_bar(cx, |cx| flag(cx));
            (0..flags.len()).filter(|&index| flags[index]).collect::<Vec<_>>()
        };
        assert_eq!(bars_where(is_first_bar), [0]);
        assert_eq!(bars_where(is_premarket), [0, 1]);
        assert_eq!(bars_where(is_first_regular_bar), [2]);
        assert_eq!(bars_where(is_last_regular_bar), [8]);
        assert_eq!(bars_where(is_postmarket), [9, 10]);
        assert_eq!(bars_where(is_last_bar), [10]);
    }
}
