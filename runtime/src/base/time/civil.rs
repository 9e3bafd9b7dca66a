//! Dates as counts of days since 1970, and wall-clock times as counts of milliseconds.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Times further from 1970 than this, about 7,900 years, have no date.
pub const MAX_TIME: i64 = 250_000_000_000_000;

pub(super) fn instant(time: i64) -> Timestamp {
    Timestamp::from_millisecond(time.clamp(-MAX_TIME, MAX_TIME)).expect("the time is within the calendar")
}

/// The date and time of day that a wall-clock time stands for.
pub fn date_time(local: i64) -> DateTime {
    Offset::UTC.to_datetime(instant(local))
}

pub fn date(day: i64) -> Date {
    date_time(day * DAY).date()
}

/// The days from 1970 to a date, by Howard Hinnant's `days_from_civil`. A month or a day out of range carries
/// over.
pub fn day_number(year: i64, month: i64, day: i64) -> i64 {
    // Counting years from March puts the leap day last.
    let months = year * 12 + month - 3;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    // `(153 * month + 2) / 5` is the days from 1 March to the month. 719,469 makes 1970-01-01 day 0.
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 719_469
}

/// Pine's day of the week: 1 for Sunday to 7 for Saturday. Day 0 was a Thursday.
#[inline]
pub fn weekday(day: i64) -> i64 {
    (day + 4).rem_euclid(7) + 1
}

/// The latest Monday that is not after `day`.
pub fn monday(day: i64) -> i64 {
    day - (day + 3).rem_euclid(7)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn day_numbers_agree_with_dates() {
        let mut random = fastrand::Rng::with_seed(1);
        for day in (0..2000).map(|_| random.i64(-800_000..800_000)) {
            let date = date(day);
            assert_eq!(day_number(date.year().into(), date.month().into(), date.day().into()), day);
            assert_eq!(weekday(day), i64::from(date.weekday().to_sunday_one_offset()));
            assert_eq!(weekday(monday(day)), 2);
        }
    }

    #[test]
    fn fields_carry_over() {
        assert_eq!(day_number(2023, 13, 1), day_number(2024, 1, 1));
        assert_eq!(day_number(2024, 3, 0), day_number(2024, 2, 29));
    }
}
