//! When an instrument trades. Days are counted from 1970, and times are Unix milliseconds.

use std::cell::Cell;
use std::ops::Range;

use super::{Bar, Instrument, Timeframe, TradingSession};
use crate::base::cold_path;
use crate::base::sort::CompactSort;
use crate::base::time::Zone;
use crate::base::time::civil::{self, DAY};

/// Every wall-clock time that decides a span is within this of any time in the span, with a day to spare.
const CLOCK_CHANGE_MARGIN: i64 = 4 * DAY;

/// Trading hours in a time zone, with holidays and half days.
///
/// Every time has a trading day, even while the market is shut. Lookups are cached, so asking about
/// times in order is cheap.
#[derive(Clone, Debug)]
pub struct Calendar {
    zone: Zone,
    session: TradingSession,
    hours: Vec<Range<i64>>,
    /// The extended hours, from the start of the pre-market to the end of the post-market.
    extended: Option<Range<i64>>,
    holidays: Vec<i64>,
    half_days: Vec<(i64, Vec<Range<i64>>)>,
    /// How long before its midnight a trading day starts: 0 unless the session is overnight.
    overnight_lead: i64,
    /// The span that was last looked up.
    cached_span: Cell<SessionSpan>,
}

/// An unbroken part of one trading day, during which the market is either open or shut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionSpan {
    pub from: i64,
    pub until: i64,
    pub day: i64,
    pub is_open: bool,
}

impl Calendar {
    pub fn new(instrument: &Instrument) -> Result<Self, String> {
        let read_session =
            |text: &str| TradingSession::parse(text, false).map(TradingSession::in_trading_order);
        let mut calendar = Self::of_session(read_session(&instrument.session)?, instrument.timezone.parse()?);
        if !instrument.extended_session.is_empty() {
            calendar.set_extended_hours(&read_session(&instrument.extended_session)?.hours())?;
        }
        for date in &instrument.holidays {
            calendar.holidays.push(read_day(date)?);
        }
        for (date, hours) in &instrument.half_days {
            calendar.half_days.push((read_day(date)?, read_session(hours)?.hours()));
        }
        calendar.holidays.compact_sort_by(Ord::cmp);
        calendar.half_days.compact_sort_by_key(|&(day, _)| day);
        Ok(calendar)
    }

    pub fn of_session(session: TradingSession, zone: Zone) -> Self {
        let hours = session.hours();
        let overnight_lead = (-hours[0].start).max(0);
        Self {
            zone,
            session,
            hours,
            extended: None,
            holidays: Vec::new(),
            half_days: Vec::new(),
            overnight_lead,
            cached_span: Cell::default(),
        }
    }

    fn set_extended_hours(&mut self, hours: &[Range<i64>]) -> Result<(), String> {
        let (open, close) = (self.hours[0].start, self.hours[self.hours.len() - 1].end);
        match hours {
            [all]
                if (-self.overnight_lead..=open).contains(&all.start)
                    && (close..=DAY - self.overnight_lead).contains(&all.end) =>
            {
                self.extended = Some(all.clone());
                Ok(())
            }
            _ => {
                Err("the extended session must be one range that holds the session, such as \"0400-2000\""
                    .into())
            }
        }
    }

    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// The session's ranges, earliest first, in wall-clock milliseconds from the trading day's midnight.
    pub fn hours(&self) -> &[Range<i64>] {
        &self.hours
    }

    /// The trading day of `time`. An overnight session belongs to the day on which it ends.
    #[inline]
    pub fn trading_day(&self, time: i64) -> i64 {
        self.span_at(time).day
    }

    #[inline]
    pub fn is_open(&self, time: i64) -> bool {
        self.span_at(time).is_open
    }

    #[inline]
    pub fn is_trading_day(&self, day: i64) -> bool {
        (self.session.runs_on(day) || self.half_day(day).is_some())
            && self.holidays.binary_search(&day).is_err()
    }

    /// The time at which `day` opens, or would open if it were a trading day.
    #[inline]
    pub fn day_open(&self, day: i64) -> i64 {
        self.zone.utc(day * DAY + self.hours_on(day)[0].start)
    }

    #[inline]
    pub fn day_close(&self, day: i64) -> i64 {
        let hours = self.hours_on(day);
        self.zone.utc(day * DAY + hours[hours.len() - 1].end)
    }

    /// The first time whose trading day is `day`.
    #[inline]
    pub fn day_start(&self, day: i64) -> i64 {
        self.zone.utc(day * DAY - self.overnight_lead)
    }

    /// The first time from `time` on at which the market is open.
    pub fn next_open(&self, mut time: i64) -> i64 {
        while !self.is_open(time) && time < civil::MAX_TIME {
            time = self.span_at(time).until;
        }
        time
    }

    /// The last time before `time` at which the market is open.
    pub fn last_open(&self, mut time: i64) -> i64 {
        while !self.is_open(time - 1) && time > -civil::MAX_TIME {
            time = self.span_at(time - 1).from;
        }
        time - 1
    }

    /// Whether `bar` lies wholly outside the session.
    pub fn is_extended(&self, bar: &Bar, timeframe: Timeframe) -> bool {
        timeframe.is_intraday() && self.next_open(bar.time) >= bar.time + timeframe.millis()
    }

    /// The time that places a bar in the calendar. That is the bar's own `time`, except that files often
    /// stamp a daily or longer bar with its date's midnight, in the exchange's zone or in UTC.
    #[inline]
    pub fn bar_start(&self, time: i64, timeframe: Timeframe) -> i64 {
        if timeframe.is_intraday() || self.is_open(time) {
            return time;
        }
        let day = self.trading_day(time);
        let open = self.day_open(match time % DAY {
            0 => time / DAY,
            // TradingView stamps some bars in the break before their overnight session.
            _ if self.overnight_lead > 0 && time >= self.day_close(day) => day + 1,
            _ => day,
        });
        // A week stamped with its Sunday starts on the Monday after.
        if timeframe == Timeframe::Days(1) { open } else { self.next_open(open) }
    }

    /// The scheduled open of a bar.
    #[inline]
    pub fn bar_open(&self, time: i64, timeframe: Timeframe) -> i64 {
        if timeframe.is_intraday() {
            time
        } else {
            self.day_open(self.trading_day(self.bar_start(time, timeframe)))
        }
    }

    /// The scheduled close of `bars[index]`.
    #[inline]
    pub fn bar_close(&self, bars: &[Bar], index: usize, timeframe: Timeframe) -> i64 {
        let time = bars[index].time;
        if !timeframe.is_intraday() {
            return self.long_bar_close(time, bars.get(index + 1), timeframe);
        }
        // Counting from the bar's own open also works for bars that are not aligned with the session's open.
        let span = self.extended_span_at(time);
        let next = bars.get(index + 1).map_or(i64::MAX, |bar| bar.time);
        let end = (time + timeframe.millis()).min(next);
        if span.is_open && span.until < end {
            self.close_past_span(time, timeframe.millis(), next)
        } else {
            end
        }
    }

    /// The close of a bar whose full `length` passes the end of its span. Bars that start afresh with each span are cut
    /// there. Any other runs on through midnight or a break, and holds the prices that come after it.
    #[inline(never)]
    fn close_past_span(&self, time: i64, length: i64, next: i64) -> i64 {
        let (span, end) = (self.extended_span_at(time), time + length);
        let starts_afresh = (time - span.from) % length == 0 && next != end;
        if starts_afresh { span.until } else { span.until.max(self.last_open(end.min(next)) + 1) }
    }

    #[inline(never)]
    fn long_bar_close(&self, time: i64, next: Option<&Bar>, timeframe: Timeframe) -> i64 {
        let open = self.bar_open(time, timeframe);
        let day = self.trading_day(open);
        if timeframe == Timeframe::Days(1) && open == self.day_open(day) {
            return self.day_close(day);
        }
        let bucket = self.bucket(open, timeframe);
        match next {
            // A bar from a source that groups days differently lasts until the next one.
            Some(next) if open != bucket.open => {
                bucket.close.max(self.last_open(self.bar_open(next.time, timeframe)) + 1)
            }
            _ => bucket.close.max(self.day_close(day)),
        }
    }

    #[inline]
    pub fn span_at(&self, time: i64) -> SessionSpan {
        let SessionSpan { from, until, .. } = self.cached_span.get();
        if time < from || time >= until {
            cold_path();
            self.load_span(time);
        }
        self.cached_span.get()
    }

    /// The span that is divided into intraday bars. Extended hours and their session form a single span.
    #[inline]
    pub fn extended_span_at(&self, time: i64) -> SessionSpan {
        let span = self.span_at(time);
        let Some(hours) = &self.extended else { return span };
        // Naming the fields keeps them in registers where there are no extended hours.
        let SessionSpan { from, until, is_open, .. } = self.widen_to_extended_hours(hours, time);
        SessionSpan { from, until, is_open, ..span }
    }

    #[inline(never)]
    fn widen_to_extended_hours(&self, extended: &Range<i64>, time: i64) -> SessionSpan {
        let span = self.span_at(time);
        if !self.is_trading_day(span.day) {
            return span;
        }
        let (day, end_of) = (span.day, |hours: &[Range<i64>]| hours[hours.len() - 1].end);
        // On a half day, the extended hours end early by as much as the session does.
        let early = (end_of(&self.hours) - end_of(self.hours_on(day))).max(0);
        let (from, until) =
            (self.zone.utc(day * DAY + extended.start), self.zone.utc(day * DAY + extended.end - early));
        match span {
            _ if (from..until).contains(&time) => SessionSpan { from, until, day, is_open: true },
            SessionSpan { is_open: true, .. } => span,
            _ if time < from => SessionSpan { until: span.until.min(from), ..span },
            _ => SessionSpan { from: span.from.max(until), ..span },
        }
    }

    #[inline(never)]
    fn load_span(&self, time: i64) {
        match self.ordinary_span(time) {
            Some(span) => self.cached_span.set(span),
            None => self.cached_span.set(self.find_span(time)),
        }
    }

    /// A quick [`Self::find_span`], for a time that is days from any change of the clocks.
    #[inline]
    fn ordinary_span(&self, time: i64) -> Option<SessionSpan> {
        let period = self.zone.offset_period(time);
        if time - CLOCK_CHANGE_MARGIN < period.from
            || time + CLOCK_CHANGE_MARGIN > period.until
            || self.ends_in_next_day()
        {
            return None;
        }
        let day = (time + period.offset + self.overnight_lead).div_euclid(DAY);
        let midnight = day * DAY - period.offset;
        let from = midnight - self.overnight_lead;
        let mut shut = SessionSpan { from, until: from + DAY, day, is_open: false };
        for hours in if self.is_trading_day(day) { self.hours_on(day) } else { &[] } {
            let (open, close) = (midnight + hours.start, midnight + hours.end);
            if time < open {
                return Some(SessionSpan { until: shut.until.min(open), ..shut });
            } else if time < close {
                return Some(SessionSpan { from: open, until: close, day, is_open: true });
            }
            shut.from = shut.from.max(close);
        }
        Some(shut)
    }

    /// A script's session can span more than a day, and its last hours then fall in the next.
    #[inline]
    fn ends_in_next_day(&self) -> bool {
        self.hours[self.hours.len() - 1].end + self.overnight_lead > DAY
    }

    #[cold]
    fn find_span(&self, time: i64) -> SessionSpan {
        let mut day = (self.zone.local(time) + self.overnight_lead).div_euclid(DAY);
        let (mut from, mut until) = (self.day_start(day), self.day_start(day + 1));
        // A day can start inside an hour that the clocks skip or repeat.
        if time < from {
            (day, from, until) = (day - 1, self.day_start(day - 1), from);
        } else if time >= until {
            (day, from, until) = (day + 1, until, self.day_start(day + 2));
        }
        let mut span = SessionSpan { from, until, day, is_open: false };
        for day in (day - i64::from(self.ends_in_next_day())..=day).filter(|&day| self.is_trading_day(day)) {
            for hours in self.hours_on(day) {
                let (open, close) =
                    (self.zone.utc(day * DAY + hours.start), self.zone.utc(day * DAY + hours.end));
                if (open..close).contains(&time) {
                    span = SessionSpan { from: open, until: close, day, is_open: true };
                } else if !span.is_open && close <= time {
                    span.from = span.from.max(close);
                } else if !span.is_open {
                    span.until = span.until.min(open);
                }
            }
        }
        span
    }

    #[inline]
    fn half_day(&self, day: i64) -> Option<&[Range<i64>]> {
        let index = self.half_days.binary_search_by_key(&day, |&(day, _)| day).ok()?;
        Some(&self.half_days[index].1)
    }

    #[inline]
    fn hours_on(&self, day: i64) -> &[Range<i64>] {
        self.half_day(day).unwrap_or(&self.hours)
    }
}

fn read_day(text: &str) -> Result<i64, String> {
    let date: jiff::civil::Date =
        text.parse().map_err(|_| format!("\"{text}\" is not a date: write it as YYYY-MM-DD"))?;
    Ok(civil::day_number(date.year().into(), date.month().into(), date.day().into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::testing::{at, calendar, forex, stock};

    #[test]
    fn an_overnight_session_belongs_to_the_day_it_ends() {
        let forex = calendar(&forex());
        let monday = at("2024-01-08") / DAY;
        assert_eq!(forex.trading_day(at("2024-01-07 17:00 -0500")), monday);
        assert_eq!(forex.trading_day(at("2024-01-08 16:59 -0500")), monday);
        assert_eq!(forex.trading_day(at("2024-01-08 17:00 -0500")), monday + 1);
        assert!(!forex.is_open(at("2024-01-05 17:00 -0500")));
        assert_eq!(forex.next_open(at("2024-01-05 17:00 -0500")), forex.day_open(monday));
    }

    #[test]
    fn hours_follow_the_wall_clock_through_daylight_saving() {
        let stock = calendar(&stock());
        assert_eq!(stock.day_open(at("2024-03-08") / DAY), at("2024-03-08 14:30"));
        assert_eq!(stock.day_open(at("2024-03-11") / DAY), at("2024-03-11 13:30"));
    }

    #[test]
    fn the_quick_span_equals_the_general_one() {
        let mut random = fastrand::Rng::with_seed(4);
        let sessions = ["24x7", "0930-1200,1200-1300,1400-1600", "2100-0230,0900-1500", "0230-0130:2345"];
        let others = sessions.map(|session| Instrument { session: session.into(), ..stock() });
        for instrument in others.into_iter().chain([stock(), forex(), Instrument::default()]) {
            let (calendar, mut quick_count) = (calendar(&instrument), 0);
            for _ in 0..4000 {
                let time = at("2024-01-01") + random.i64(0..366 * 48) * DAY / 48 - random.i64(0..2);
                if let Some(span) = calendar.ordinary_span(time) {
                    assert_eq!(span, calendar.find_span(time), "{} at {time}", instrument.session);
                    quick_count += 1;
                }
            }
            assert!(quick_count > 3000);
        }
    }

    #[test]
    fn holidays_and_half_days() {
        let stock = calendar(&stock());
        assert!(!stock.is_open(at("2024-07-04 12:00 -0400")));
        assert_eq!(stock.next_open(at("2024-07-03 13:00 -0400")), at("2024-07-05 09:30 -0400"));
        assert_eq!(stock.last_open(at("2024-07-05 09:30 -0400")), at("2024-07-03 13:00 -0400") - 1);
    }

    #[test]
    fn a_bar_is_cut_only_where_its_prices_end() {
        let close = |instrument: &Instrument, minutes, times: &[&str]| {
            let bars: Vec<_> = times.iter().map(|time| Bar::flat(at(time), 1.0)).collect();
            calendar(instrument).bar_close(&bars, 0, Timeframe::Minutes(minutes))
        };
        let crypto = Instrument::default();
        assert_eq!(close(&crypto, 7, &["2024-07-02 23:55"]), at("2024-07-03"));
        assert_eq!(close(&crypto, 7, &["2024-07-02 23:55", "2024-07-03 00:07"]), at("2024-07-03"));
        assert_eq!(close(&crypto, 7, &["2024-07-02 23:55", "2024-07-03 00:02"]), at("2024-07-03 00:02"));
        assert_eq!(close(&crypto, 60, &["2024-07-02 23:30"]), at("2024-07-03 00:30"));
        // In July the day of these markets ends at 21:00 in UTC, and 5 July is a Friday.
        let futures = Instrument { session: "1800-1700:23456".into(), ..forex() };
        for instrument in [forex(), futures] {
            assert_eq!(close(&instrument, 240, &["2024-07-02 20:00"]), at("2024-07-03"));
            assert_eq!(close(&instrument, 240, &["2024-07-05 20:00"]), at("2024-07-05 21:00"));
        }
        assert_eq!(close(&stock(), 60, &["2024-07-02 19:30", "2024-07-02 20:30"]), at("2024-07-02 20:00"));
    }

    #[test]
    fn a_daily_bar_stamped_at_midnight_closes_on_its_date() {
        let stock = calendar(&stock());
        for stamp in ["2024-07-02", "2024-07-02 00:00 -0400", "2024-07-02 09:30 -0400"] {
            let bars = [Bar { time: at(stamp), ..Bar::default() }];
            assert_eq!(stock.bar_close(&bars, 0, Timeframe::Days(1)), at("2024-07-02 16:00 -0400"));
        }
    }

    #[test]
    fn a_daily_bar_stamped_in_the_break_belongs_to_the_coming_session() {
        let gold = calendar(&Instrument { session: "1800-1700:23456".into(), ..forex() });
        for (stamp, close) in [("2024-01-07", "2024-01-08"), ("2024-01-11", "2024-01-12")] {
            let bars = [Bar { time: at(&format!("{stamp} 17:00 -0500")), ..Bar::default() }];
            assert_eq!(gold.bar_close(&bars, 0, Timeframe::Days(1)), at(&format!("{close} 17:00 -0500")));
        }
    }

    #[test]
    fn a_week_stamped_with_its_sunday_does_not_close_early() {
        let bars = ["2024-07-07", "2024-07-14"].map(|stamp| Bar { time: at(stamp), ..Bar::default() });
        let close = |instrument| calendar(&instrument).bar_close(&bars, 0, Timeframe::Weeks(1));
        assert_eq!(close(stock()), at("2024-07-12 16:00 -0400"));
        assert_eq!(close(Instrument::default()), at("2024-07-14"));
    }

    #[test]
    fn an_error_names_the_bad_property() {
        let error = |instrument| Calendar::new(&instrument).unwrap_err();
        assert!(
            error(Instrument { timezone: "York".into(), ..stock() }).contains("\"York\" is not a time zone")
        );
        assert!(error(Instrument { session: "9-5".into(), ..stock() }).contains("\"9-5\" is not a session"));
        assert!(
            error(Instrument { extended_session: "1000-2000".into(), ..stock() })
                .contains("holds the session")
        );
        assert!(error(Instrument { holidays: vec!["4 July".into()], ..stock() }).contains("YYYY-MM-DD"));
    }
}
