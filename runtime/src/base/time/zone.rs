//! Time zones, and conversion between UTC and wall-clock times.

use std::cell::Cell;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::civil::{self, DAY, HOUR, MINUTE};

/// A time zone: an IANA name, or a fixed offset such as `UTC-5` or `GMT+05:30`, where plus is east.
///
/// It caches the period between two clock changes that it last looked up.
#[derive(Clone, Debug)]
pub struct Zone {
    rules: TimeZone,
    cached_period: Cell<OffsetPeriod>,
}

/// The times `from..until`, during which the clocks are `offset` ahead of UTC.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OffsetPeriod {
    pub from: i64,
    pub until: i64,
    pub offset: i64,
}

impl Zone {
    /// Milliseconds ahead of UTC at `time`.
    #[inline]
    pub fn offset(&self, time: i64) -> i64 {
        self.offset_period(time).offset
    }

    /// The wall-clock time at `time`, in milliseconds since 1970 on that clock.
    #[inline]
    pub fn local(&self, time: i64) -> i64 {
        time + self.offset(time)
    }

    pub fn date_time(&self, time: i64) -> DateTime {
        civil::date_time(self.local(time))
    }

    /// The UTC time at which the wall clock shows `local`. A time that the clocks skip moves forward, and one
    /// that they repeat means its first occurrence.
    #[inline]
    pub fn utc(&self, local: i64) -> i64 {
        // No offset is as long as a day, so a time that passes this test is clear of the last change.
        let OffsetPeriod { from, until, offset } = self.cached_period.get();
        if local - DAY >= from && local - offset < until { local - offset } else { self.find_utc(local) }
    }

    #[cold]
    fn find_utc(&self, local: i64) -> i64 {
        let before = self.offset_period(local - DAY);
        if local - before.offset < before.until {
            return local - before.offset;
        }
        let after = self.offset_period(before.until);
        local - if local - after.offset >= after.from { after.offset } else { before.offset }
    }

    pub fn rules(&self) -> &TimeZone {
        &self.rules
    }

    #[inline]
    pub(crate) fn offset_period(&self, time: i64) -> OffsetPeriod {
        let period = self.cached_period.get();
        if (period.from..period.until).contains(&time) { period } else { self.find_offset_period(time) }
    }

    #[cold]
    fn find_offset_period(&self, time: i64) -> OffsetPeriod {
        let second = time.div_euclid(1000) * 1000;
        let previous = self.rules.preceding(civil::instant(second + 1000)).next();
        let next = self.rules.following(civil::instant(second)).next();
        let period = OffsetPeriod {
            from: previous.map_or(i64::MIN, |change| change.timestamp().as_millisecond()),
            until: next.map_or(i64::MAX, |change| change.timestamp().as_millisecond()),
            offset: i64::from(self.rules.to_offset(civil::instant(second)).seconds()) * 1000,
        };
        self.cached_period.set(period);
        period
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self { rules: TimeZone::UTC, cached_period: Cell::default() }
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let rules = match fixed_offset(name.trim()) {
            Some(offset) => Offset::from_seconds((offset / 1000) as i32).map(TimeZone::fixed),
            None => TimeZone::get(name.trim()),
        };
        let unknown = |_| {
            format!(
                "\"{name}\" is not a time zone: use a name such as \"America/New_York\" or an offset such as \"UTC-5\""
            )
        };
        Ok(Self { rules: rules.map_err(unknown)?, cached_period: Cell::default() })
    }
}

/// Parses `UTC`, `Z`, `GMT+3`, `UTC-05:30` or `+0530` as milliseconds ahead of UTC.
pub(super) fn fixed_offset(text: &str) -> Option<i64> {
    let text = text.to_ascii_uppercase().replace(' ', "");
    if matches!(text.as_str(), "UTC" | "GMT" | "Z" | "ETC/UTC") {
        return Some(0);
    }
    let signed = text.strip_prefix("UTC").or(text.strip_prefix("GMT")).unwrap_or(&text);
    let digits = signed.strip_prefix(['+', '-']).or((signed == "0").then_some(signed))?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let offset = i64::from(hours) * HOUR + i64::from(minutes) * MINUTE;
    (hours <= 18 && minutes < 60).then_some(if signed.starts_with('-') { -offset } else { offset })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::testing::at;

    #[test]
    fn reads_offsets_with_plus_as_east() {
        for (name, minutes) in
            [("UTC-5", -300), ("GMT+0530", 330), ("UTC+05:30", 330), ("GMT+5:30", 330), ("GMT", 0)]
        {
            assert_eq!(name.parse::<Zone>().unwrap().offset(0), minutes * MINUTE, "{name}");
        }
        for name in ["", "Mars/Olympus", "UTC+25", "UTC+1:75", "UTC+é1"] {
            assert!(name.parse::<Zone>().is_err(), "{name}");
        }
    }

    #[test]
    fn skipped_times_move_forward_and_repeated_ones_come_first() {
        let zone: Zone = "America/New_York".parse().unwrap();
        assert_eq!(zone.utc(at("2024-03-10 02:30")), at("2024-03-10 07:30"));
        assert_eq!(zone.utc(at("2024-03-10 03:00")), at("2024-03-10 07:00"));
        assert_eq!(zone.utc(at("2024-11-03 01:30")), at("2024-11-03 05:30"));
        assert_eq!(zone.utc(at("2024-11-03 02:00")), at("2024-11-03 07:00"));
    }

    #[test]
    fn the_cache_never_changes_an_answer() {
        let mut random = fastrand::Rng::with_seed(2);
        for name in ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"] {
            let zone: Zone = name.parse().unwrap();
            for _ in 0..500 {
                let change = zone.offset_period(random.i64(0..2_500_000_000_000)).from;
                let time = change + random.i64(-8..8) * 30 * MINUTE - random.i64(0..2);
                assert_eq!(zone.date_time(time), zone.rules.to_datetime(civil::instant(time)));
                let expected = zone.rules.to_timestamp(civil::date_time(time)).unwrap();
                assert_eq!(zone.utc(time), expected.as_millisecond());
            }
        }
    }
}
