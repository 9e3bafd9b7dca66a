//! Parses trading hours written in Pine's session syntax.

use std::ops::Range;

use crate::base::sort::CompactSort;
use crate::base::time::civil::{self, DAY, HOUR, MINUTE};

const ALL_WEEK: u8 = 0b1111_1110;
const MONDAY_TO_FRIDAY: u8 = 0b0111_1100;

/// Trading hours in Pine's syntax: `HHMM-HHMM[,HHMM-HHMM][:days]`, or `24x7`.
#[derive(Clone, Debug, PartialEq)]
pub struct TradingSession {
    /// Wall-clock milliseconds from the trading day's midnight, as written. An overnight range
    /// starts below zero.
    ranges: Vec<Range<i64>>,
    /// One bit for each of Pine's day numbers.
    days: u8,
}

impl TradingSession {
    /// Parses a session. Without a list of days, several ranges run from Monday to Friday. A single range
    /// runs all week, unless `weekdays_by_default` is set, as it is in v4.
    pub fn parse(text: &str, weekdays_by_default: bool) -> Result<Self, String> {
        Self::read(&text.replace(' ', ""), weekdays_by_default).ok_or_else(|| {
            format!("\"{text}\" is not a session: write hours and optional days, such as \"0930-1600:23456\"")
        })
    }

    fn read(text: &str, weekdays_by_default: bool) -> Option<Self> {
        if text.eq_ignore_ascii_case("24x7") {
            return Self::read("0000-0000", false);
        }
        let (hours, days) = text.split_once(':').unwrap_or((text, ""));
        let ranges: Vec<_> = hours.split(',').map(read_range).collect::<Option<_>>()?;
        let days = match days {
            "" if weekdays_by_default || ranges.len() > 1 => MONDAY_TO_FRIDAY,
            "" => ALL_WEEK,
            _ => days
                .chars()
                .try_fold(0, |set, day| Some(set | 1 << day.to_digit(8).filter(|&day| day > 0)?))?,
        };
        Some(Self { ranges, days })
    }

    /// Moves evening ranges to the day before. An exchange lists its hours in the order of its trading day,
    /// so in `2100-2300,0900-1500` the first range is the previous evening.
    pub(super) fn in_trading_order(mut self) -> Self {
        let wrap = self.ranges.windows(2).position(|pair| pair[1].start < pair[0].start);
        for range in &mut self.ranges[..wrap.map_or(0, |last| last + 1)] {
            *range = range.start - DAY..range.end - DAY;
        }
        self
    }

    #[inline]
    pub(super) fn runs_on(&self, day: i64) -> bool {
        self.days == ALL_WEEK || self.days >> civil::weekday(day) & 1 == 1
    }

    /// The ranges, earliest first, with those that overlap joined.
    pub fn hours(&self) -> Vec<Range<i64>> {
        let mut hours = self.ranges.clone();
        hours.compact_sort_by_key(|range| range.start);
        hours.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        hours
    }
}

fn read_range(text: &str) -> Option<Range<i64>> {
    let (start, end) = text.split_once('-')?;
    let (start, end) = (read_clock(start)? % DAY, read_clock(end)?);
    let end = if end == 0 { DAY } else { end };
    Some(if end <= start { start - DAY..end } else { start..end })
}

fn read_clock(text: &str) -> Option<i64> {
    let number = i64::from(text.parse::<u16>().ok()?);
    let clock = number / 100 * HOUR + number % 100 * MINUTE;
    (text.len() == 4 && number % 100 < 60 && clock <= DAY).then_some(clock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_days_depend_on_the_ranges_and_the_version() {
        let days = |text, v4| TradingSession::parse(text, v4).unwrap().days;
        assert_eq!(days("0930-1600", false), ALL_WEEK);
        assert_eq!(days("0930-1600", true), MONDAY_TO_FRIDAY);
        assert_eq!(days("0900-1100,1300-1500", false), MONDAY_TO_FRIDAY);
        assert_eq!(days("24x7", true), ALL_WEEK);
        assert_eq!(days("0930-1600:17", true), 0b1000_0010);
    }

    #[test]
    fn an_evening_listed_first_is_the_day_before() {
        let hours = TradingSession::parse("2100-2300,0900-1500", false).unwrap().in_trading_order().hours();
        assert_eq!(hours, [-3 * HOUR..-HOUR, 9 * HOUR..15 * HOUR]);
    }

    #[test]
    fn refuses_bad_syntax() {
        for text in
            ["", "930-1600", "0930", "0960-1600", "0930-2500", "0930-1600:8", "0930-1600:0", "09:30-16:00"]
        {
            assert!(TradingSession::parse(text, false).is_err(), "{text}");
        }
    }
}
