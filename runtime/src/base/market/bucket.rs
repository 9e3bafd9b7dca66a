//! Finds the bar of a timeframe that contains a given time.

use std::ops::Range;

use super::{Calendar, Timeframe};
use crate::base::time::civil;

/// The time range of one bar in the calendar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bucket {
    pub open: i64,
    /// The scheduled close.
    pub close: i64,
    /// The times `from..until` fall in this bucket. They include closed hours around a daily or
    /// longer bar.
    pub from: i64,
    pub until: i64,
}

impl Bucket {
    #[inline]
    pub fn contains(&self, time: i64) -> bool {
        self.from <= time && time < self.until
    }
}

impl Calendar {
    /// The bucket that contains `time`.
    ///
    /// Intraday bars follow one another from each open of the session, and the last is cut short at its
    /// close. Longer bars are groups of whole trading days, and the grouping restarts each year.
    pub fn bucket(&self, time: i64, timeframe: Timeframe) -> Bucket {
        let span = self.span_at(time);
        let days = match timeframe {
            Timeframe::Seconds(_) | Timeframe::Minutes(_) => {
                let span = self.extended_span_at(time);
                let open = time - (time - span.from) % timeframe.millis();
                let close = (open + timeframe.millis()).min(span.until);
                return Bucket { open, close, from: open, until: close };
            }
            Timeframe::Days(1) => span.day..span.day + 1,
            Timeframe::Days(count) => self.days_around(span.day, count as usize),
            Timeframe::Weeks(count) => weeks_around(span.day, count.into()),
            Timeframe::Months(count) => months_around(span.day, count.into()),
        };
        let trading_days = || days.clone().filter(|&day| self.is_trading_day(day));
        let (first, last) = match timeframe {
            Timeframe::Days(1) => (span.day, span.day),
            _ => (
                trading_days().next().unwrap_or(days.start),
                trading_days().next_back().unwrap_or(days.end - 1),
            ),
        };
        Bucket {
            open: self.day_open(first),
            close: self.day_close(last),
            from: self.day_start(days.start).min(time),
            until: self.day_start(days.end).max(time + 1),
        }
    }

    /// The scheduled bucket `count` after this one, or before it when `count` is negative.
    pub fn shift(&self, bucket: Bucket, count: i64, timeframe: Timeframe) -> Bucket {
        (0..count.abs()).fold(bucket, |bucket, _| {
            self.bucket(
                if count > 0 { self.next_open(bucket.until) } else { self.last_open(bucket.from) },
                timeframe,
            )
        })
    }

    /// The group of `count` trading days that contains `day`.
    fn days_around(&self, day: i64, count: usize) -> Range<i64> {
        let year = i64::from(civil::date(day).year());
        let mut days = civil::day_number(year, 1, 1)..civil::day_number(year + 1, 1, 1);
        for start in days.clone().filter(|&day| self.is_trading_day(day)).step_by(count).skip(1) {
            if start > day {
                return days.start..start;
            }
            days.start = start;
        }
        days
    }
}

fn weeks_around(day: i64, count: i64) -> Range<i64> {
    let monday = civil::monday(day);
    let year = i64::from(civil::date(monday).year());
    let first_monday = |year| civil::monday(civil::day_number(year, 1, 7));
    let start = monday - (monday - first_monday(year)) % (7 * count);
    start..(start + 7 * count).min(first_monday(year + 1))
}

fn months_around(day: i64, count: i64) -> Range<i64> {
    let date = civil::date(day);
    let (year, month) = (i64::from(date.year()), i64::from(date.month()));
    let start = month - (month - 1) % count;
    civil::day_number(year, start, 1)..civil::day_number(year, (start + count).min(13), 1)
}

#[cfg(test)]
mod tests {
    use super::Timeframe::*;
    use super::*;
    use crate::base::market::Instrument;
    use crate::base::time::testing::{at, calendar, forex, stock};

    #[track_caller]
    fn check(instrument: &Instrument, timeframe: Timeframe, [time, open, close]: [&str; 3]) {
        let local = |text: &str| at(&format!("{text} {}", instrument.timezone));
        let bucket = calendar(instrument).bucket(local(time), timeframe);
        assert_eq!((bucket.open, bucket.close), (local(open), local(close)));
    }

    #[test]
    fn intraday_bars_are_tiled_from_the_open_and_cut_at_the_close() {
        check(&stock(), Minutes(60), ["2024-07-02 10:29", "2024-07-02 09:30", "2024-07-02 10:30"]);
        check(&stock(), Minutes(60), ["2024-07-02 15:45", "2024-07-02 15:30", "2024-07-02 16:00"]);
        check(&stock(), Minutes(240), ["2024-07-03 10:00", "2024-07-03 09:30", "2024-07-03 13:00"]);
        check(
            &Instrument::default(),
            Minutes(7),
            ["2024-07-02 23:59", "2024-07-02 23:55", "2024-07-03 00:00"],
        );
        let lunch = Instrument { session: "0930-1200,1300-1600".into(), ..stock() };
        check(&lunch, Minutes(60), ["2024-07-02 13:45", "2024-07-02 13:00", "2024-07-02 14:00"]);
    }

    fn extended() -> Instrument {
        Instrument { extended_session: "0400-2000".into(), ..stock() }
    }

    #[test]
    fn extended_hours_are_tiled_as_one_session() {
        check(&extended(), Minutes(60), ["2024-07-02 09:45", "2024-07-02 09:00", "2024-07-02 10:00"]);
        check(&extended(), Minutes(300), ["2024-07-02 16:30", "2024-07-02 14:00", "2024-07-02 19:00"]);
        check(&extended(), Minutes(240), ["2024-07-03 16:30", "2024-07-03 16:00", "2024-07-03 17:00"]);
        check(&extended(), Days(1), ["2024-07-02 19:00", "2024-07-02 09:30", "2024-07-02 16:00"]);
    }

    #[test]
    fn weeks_and_months_span_their_trading_days() {
        check(&forex(), Weeks(1), ["2024-03-13 12:00", "2024-03-10 17:00", "2024-03-15 17:00"]);
        check(&stock(), Months(1), ["2024-06-12 12:00", "2024-06-03 09:30", "2024-06-28 16:00"]);
    }

    #[test]
    fn multiples_restart_each_year() {
        check(&forex(), Days(3), ["2024-01-04 12:00", "2024-01-03 17:00", "2024-01-08 17:00"]);
        check(&forex(), Days(3), ["2024-12-31 12:00", "2024-12-30 17:00", "2024-12-31 17:00"]);
        let crypto = Instrument::default();
        check(&crypto, Weeks(5), ["2025-01-02 00:00", "2024-12-16 00:00", "2025-01-06 00:00"]);
        check(&crypto, Months(5), ["2024-12-02 00:00", "2024-11-01 00:00", "2025-01-01 00:00"]);
    }

    #[test]
    fn shifting_skips_closed_days() {
        let stock = calendar(&stock());
        let wednesday = stock.bucket(at("2024-07-03 15:00"), Days(1));
        let monday = stock.shift(wednesday, 2, Days(1));
        assert_eq!(monday.open, at("2024-07-08 13:30"));
        assert_eq!(stock.shift(monday, -2, Days(1)), wednesday);
    }

    #[test]
    fn buckets_cover_all_time_without_overlap() {
        let mut random = fastrand::Rng::with_seed(3);
        let at_the_change = Instrument { session: "0230-0130".into(), ..forex() };
        for instrument in [stock(), extended(), forex(), at_the_change, Instrument::default()] {
            let calendar = calendar(&instrument);
            for timeframe in [Minutes(45), Days(1), Days(4), Weeks(3), Months(5)] {
                let mut time = at("2024-03-08") + random.i64(0..civil::DAY);
                for _ in 0..300 {
                    let bucket = calendar.bucket(time, timeframe);
                    assert!(bucket.contains(time) && bucket.open < bucket.close);
                    assert_eq!(calendar.bucket(random.i64(bucket.from..bucket.until), timeframe), bucket);
                    time = bucket.until;
                }
            }
        }
    }
}
