//! The time zone in which to read times that state no zone.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::ParsedTime;

#[derive(Clone, Debug, PartialEq)]
pub struct WallClock {
    zone: TimeZone,
    /// The milliseconds by which the clock is ahead of `zone`.
    ahead: i64,
    /// The time of the row before the first that is to be read, if the rows go on from others.
    pub previous: Option<i64>,
}

impl FromStr for WallClock {
    type Err = String;

    /// Parses an IANA name, a fixed offset such as `UTC+3`, or `NY+7`, the clock of most MetaTrader brokers.
    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim();
        let (zone, hours) =
            if name.eq_ignore_ascii_case("NY+7") { ("America/New_York", 7) } else { (name, 0) };
        let fixed = || {
            let minutes = ParsedTime::parse(format!("2000-01-01 00:00 {name}").as_bytes())?.offset?;
            Offset::from_seconds(i32::from(minutes) * 60).ok().map(TimeZone::fixed)
        };
        let zone = TimeZone::get(zone).ok().or_else(fixed).ok_or_else(|| {
            format!(
                "`{name}` is not a time zone: use a name such as America/New_York, or an offset such as UTC+3"
            )
        })?;
        Ok(Self { zone, ahead: hours * 3_600_000, previous: None })
    }
}

impl WallClock {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(Self { zone: TimeZone::get(name).ok()?, ahead: 0, previous: None })
    }

    /// Returns the first and last instant at which the clock shows `wall`. They differ in the hour that repeats
    /// when summer time ends. Returns `None` in the hour that is skipped when it begins.
    pub fn instants(&self, wall: i64) -> Option<(i64, i64)> {
        let wall = wall - self.ahead;
        let shown = Offset::UTC.to_datetime(Timestamp::from_millisecond(wall).ok()?);
        let at = |offset: Offset| wall - i64::from(offset.seconds()) * 1000;
        match self.zone.to_ambiguous_timestamp(shown).offset() {
            AmbiguousOffset::Unambiguous { offset } => Some((at(offset), at(offset))),
            AmbiguousOffset::Fold { before, after } => Some((at(before), at(after))),
            AmbiguousOffset::Gap { .. } => None,
        }
    }
}
