//! Parses dates and times that are written as text.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use pineforge_runtime::time::civil::DAY;

use super::WallClock;
use super::short_year::short_date;

/// The length of a day in milliseconds.
const EPOCH: Date = Date::constant(1970, 1, 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "these are the names that users type")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    /// The year comes first. This needs stating only if the year has two digits.
    YearFirst,
}

impl DateOrder {
    pub const HINT: &str = "pass `--date-order day-first`, `month-first` or `year-first`";
}

/// The evidence that one written date gives about the order of day and month.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrderClue {
    /// The order does not matter: `2024-02-01`, `Feb 1, 2024`, `01/01/2024`.
    Irrelevant,
    /// Only one order gives a date: `13/02/2024`.
    Proves(DateOrder),
    /// Both orders give a date: `01/02/2024`.
    Ambiguous,
}

/// A date, perhaps with a time of day and an offset, as a cell gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParsedTime {
    /// Milliseconds since 1970 on the writer's clock. An ambiguous date is read day first.
    pub wall: i64,
    /// Minutes east of UTC.
    pub offset: Option<i16>,
    pub has_clock: bool,
    pub order_clue: DateOrderClue,
    /// Whether the date is three numbers of two digits, so that its year may come first.
    pub has_short_year: bool,
}

impl ParsedTime {
    /// Parses `2024-02-01T09:30:00+01:00`, `01.02.2024 09:30 GMT+0300`, `Feb 1, 2024 9:30 AM`, `20240201` and
    /// similar forms.
    pub fn parse(cell: &[u8]) -> Option<Self> {
        let mut text = TimeScanner(cell);
        let (date, order_clue, has_short_year) = text.date()?;
        text.skip(|byte| matches!(byte, b'T' | b't' | b' ' | b',' | b'_' | b'-' | b'.' | b';' | 0x80..));
        let has_clock = text.0.first().is_some_and(u8::is_ascii_digit);
        let clock = if has_clock { text.clock()? } else { 0 };
        let wall = midnight(date) + clock;
        let offset = match text.0 {
            [] => None,
            zone => Some(text.offset().or_else(|| named_offset(zone, wall))?),
        };
        Some(Self { wall, offset, has_clock, order_clue, has_short_year })
    }

    /// Makes a time from Unix milliseconds.
    pub fn utc(time: i64) -> Self {
        Self {
            wall: time,
            offset: Some(0),
            has_clock: true,
            order_clue: DateOrderClue::Irrelevant,
            has_short_year: false,
        }
    }

    /// Converts a spreadsheet's count of days since 30 December 1899, to the nearest second. Day 25,569 is 1
    /// January 1970. Days before 61 are refused, since Excel counts a 29 February 1900 that never was.
    pub fn from_serial(days: f64) -> Option<Self> {
        let wall = ((days - 25_569.0) * 86_400.0).round() * 1000.0;
        let stamp = Self { offset: None, has_clock: days.fract() != 0.0, ..Self::utc(wall as i64) };
        (61.0..100_000.0).contains(&days).then_some(stamp)
    }

    /// Adds a time of day, in milliseconds, to a date.
    pub fn with_time_of_day(self, clock: i64) -> Self {
        Self { wall: self.wall + clock, has_clock: true, ..self }
    }

    /// Reads the date in the given order. Returns `None` if that gives no valid date.
    pub fn with_date_order(self, order: DateOrder) -> Option<Self> {
        match self.order_clue {
            _ if order == DateOrder::YearFirst && self.has_short_year => self.with_year_first(),
            DateOrderClue::Proves(proven) if proven != order => None,
            DateOrderClue::Ambiguous if order == DateOrder::MonthFirst => {
                let read =
                    EPOCH.checked_add(SignedDuration::from_hours(24 * self.wall.div_euclid(DAY))).ok()?;
                let swapped = Date::new(read.year(), read.day(), read.month()).ok()?;
                Some(Self {
                    wall: midnight(swapped) + self.wall.rem_euclid(DAY),
                    order_clue: DateOrderClue::Irrelevant,
                    ..self
                })
            }
            _ => Some(Self { order_clue: DateOrderClue::Irrelevant, ..self }),
        }
    }

    /// Returns Unix milliseconds, if the time has an offset.
    pub fn instant(self) -> Option<i64> {
        self.offset.map(|minutes| self.wall - i64::from(minutes) * 60_000)
    }
}

/// Parses a time of day such as `9:30`, `09:30:00.000`, `093000` or `9:30 PM`, as milliseconds since midnight.
pub fn parse_time_of_day(cell: &[u8]) -> Option<i64> {
    let mut text = TimeScanner(cell);
    text.clock().filter(|_| text.0.is_empty())
}

/// Formats Unix milliseconds as `2024-02-01 09:30 UTC`, with seconds if there are any.
pub fn format_time(time: i64) -> String {
    let format = if time % 60_000 == 0 { "%Y-%m-%d %H:%M UTC" } else { "%Y-%m-%d %H:%M:%S%.f UTC" };
    Timestamp::from_millisecond(time)
        .map_or_else(|_| time.to_string(), |at| Offset::UTC.to_datetime(at).strftime(format).to_string())
}

/// The minutes east of UTC that a zone such as `US/Eastern` has when its clocks show `wall`.
fn named_offset(zone: &[u8], wall: i64) -> Option<i16> {
    // Abbreviations such as IST mean several zones.
    let name = str::from_utf8(zone).ok()?.trim().trim_matches(['[', ']']);
    let clock = WallClock::named(Some(name).filter(|name| name.contains('/'))?)?;
    Some(((wall - clock.instants(wall)?.0) / 60_000) as i16)
}

pub(super) fn midnight(date: Date) -> i64 {
    date.duration_since(EPOCH).as_secs() * 1000
}

/// One of the three parts of a date.
#[derive(Clone, Copy)]
enum DatePart {
    Year(i64),
    /// One or two digits.
    Short(i64),
    Month(i64),
}

/// The text still to be read.
struct TimeScanner<'a>(&'a [u8]);

impl<'a> TimeScanner<'a> {
    fn skip(&mut self, accept: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) =
            self.0.split_at(self.0.iter().position(|&byte| !accept(byte)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn eat(&mut self, word: &str) -> bool {
        let rest = self
            .0
            .split_at_checked(word.len())
            .filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()));
        rest.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Reads up to `max_count` digits, and returns their value and their count.
    fn digits(&mut self, max_count: usize) -> (i64, usize) {
        let (mut value, mut count) = (0, 0);
        while let Some((digit @ b'0'..=b'9', rest)) = self.0.split_first().filter(|_| count < max_count) {
            (value, count, self.0) = (value * 10 + i64::from(digit - b'0'), count + 1, rest);
        }
        (value, count)
    }

    /// Reads a date. The flag in the result is `ParsedTime::has_short_year`.
    fn date(&mut self) -> Option<(Date, DateOrderClue, bool)> {
        use DatePart::{Month, Short, Year};
        let long_date = |year, month, day| Date::new(year as i16, month as i8, day as i8).ok();
        let plain = |date: Option<Date>| Some((date?, DateOrderClue::Irrelevant, false));

        let (compact, length) = TimeScanner(self.0).digits(8);
        if length == 8 {
            self.0 = &self.0[8..];
            let date = long_date(compact / 10_000, compact / 100 % 100, compact % 100);
            return plain(date.filter(|date| (1700..2200).contains(&date.year())));
        }
        let (first, second, year, is_short) = match (self.part()?, self.part()?, self.part()?) {
            (Year(year), Short(month) | Month(month), Short(day))
            | (Short(day), Month(month), Year(year))
            | (Month(month), Short(day), Year(year)) => return plain(long_date(year, month, day)),
            (Short(day), Month(month), Short(year)) | (Month(month), Short(day), Short(year)) => {
                return plain(short_date(year, month, day));
            }
            (Short(year @ (0 | 32..)), Short(month), Short(day)) => {
                return Some((
                    short_date(year, month, day)?,
                    DateOrderClue::Proves(DateOrder::YearFirst),
                    true,
                ));
            }
            (Short(first), Short(second), Year(year)) => (first, second, year, false),
            (Short(first), Short(second), Short(year)) => (first, second, year, true),
            _ => return None,
        };
        let date = if is_short { short_date } else { long_date };
        let (date, order_clue) = match (date(year, second, first), date(year, first, second)) {
            (Some(date), Some(_)) if first == second => (date, DateOrderClue::Irrelevant),
            (Some(date), Some(_)) => (date, DateOrderClue::Ambiguous),
            (Some(date), None) => (date, DateOrderClue::Proves(DateOrder::DayFirst)),
            (None, date) => (date?, DateOrderClue::Proves(DateOrder::MonthFirst)),
        };
        Some((date, order_clue, is_short))
    }

    fn part(&mut self) -> Option<DatePart> {
        const MONTHS: &str =
            "january february march april may june july august september october november december";
        const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
        loop {
            self.skip(|byte| matches!(byte, b'-' | b'/' | b'.' | b',' | b' ' | 0x80..));
            match self.digits(5) {
                (year @ 1700..2200, 4) => return Some(DatePart::Year(year)),
                (value, 1 | 2) => return Some(DatePart::Short(value)),
                (_, 0) => {}
                _ => return None,
            }
            let word = self.skip(|byte| byte.is_ascii_alphabetic()).to_ascii_lowercase();
            let begins = |name: &str| word.len() >= 3 && name.as_bytes().starts_with(&word);
            if let Some(index) = MONTHS.split(' ').position(begins) {
                return Some(DatePart::Month(index as i64 + 1));
            }
            if !WEEKDAYS.split(' ').any(begins) && !matches!(&word[..], b"st" | b"nd" | b"rd" | b"th") {
                return None;
            }
        }
    }

    fn clock(&mut self) -> Option<i64> {
        let (hour, minute, second) = match self.digits(7) {
            (all, 6) => (all / 10_000, all / 100 % 100, all % 100),
            (all, 4) => (all / 100, all % 100, 0),
            (hour, 1 | 2) => (hour, self.minutes_or_seconds()?, self.minutes_or_seconds()?),
            _ => return None,
        };
        let mut millisecond = 0;
        if self.eat(".") || self.eat(",") {
            let (value, count) = self.digits(3);
            millisecond = value * 10_i64.pow(3 - count as u32);
            self.skip(|byte| byte.is_ascii_digit());
        }
        self.skip(|byte| matches!(byte, b' ' | 0x80..));
        let is_morning = !self.0.starts_with(b"America/") && (self.eat("am") || self.eat("-am"));
        let hour = match (is_morning, self.eat("pm") || self.eat("-pm")) {
            (false, false) => hour,
            (_, afternoon) if (1..=12).contains(&hour) => hour % 12 + 12 * i64::from(afternoon),
            _ => return None,
        };
        (hour < 24 && minute < 60 && second < 60)
            .then_some(((hour * 60 + minute) * 60 + second) * 1000 + millisecond)
    }

    /// Reads minutes or seconds such as `:30`. Returns zero if no colon follows.
    fn minutes_or_seconds(&mut self) -> Option<i64> {
        if !self.eat(":") {
            return Some(0);
        }
        let (value, count) = self.digits(2);
        (count == 2).then_some(value)
    }

    /// Reads the rest of the text as an offset, in minutes east of UTC.
    fn offset(&mut self) -> Option<i16> {
        self.skip(|byte| byte == b' ');
        if (self.eat("z") || self.eat("utc") || self.eat("gmt")) && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.eat("+") { 1 } else { self.eat("-").then_some(-1)? };
        let (hours, minutes) = match self.digits(4) {
            (all, 4) => (all / 100, all % 100),
            (hours, 1 | 2) => (hours, self.minutes_or_seconds()?),
            _ => return None,
        };
        // Go and Java add the zone's name, as in `+0000 UTC` and `-05:00[America/New_York]`.
        let is_name = self.0.iter().all(|byte| byte.is_ascii_alphabetic() || b" []/_".contains(byte));
        (is_name && hours <= 14 && minutes < 60).then_some(sign * (hours * 60 + minutes) as i16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, order: DateOrder) -> Option<String> {
        let stamp = ParsedTime::parse(text.as_bytes())?.with_date_order(order)?;
        Some(format_time(stamp.instant().unwrap_or(stamp.wall)))
    }

    #[test]
    fn reads_every_spelling_of_one_time() {
        for text in [
            "2024-02-03T13:30:00Z",
            "2024-02-03 22:30:00+09:00",
            "2024-02-03T08:30:00.000000-0500",
            "2024.02.03 13:30",
            "2024/2/3 13:30",
            "2024年2月3日 13:30",
            "03.02.2024 16:30:00.000 GMT+0300",
            "3/2/24 1:30 PM",
            "Feb 03, 2024, 13:30",
            "Saturday, February 3rd, 2024 1:30\u{202f}pm UTC",
            "03-Feb-24 13:30",
            "20240203 133000",
            "202402031330",
            "20240203 08:30:00 US/Eastern",
            "2024-02-03 07:30 America/Chicago",
            "2024-02-03 13:30:00 +0000 UTC",
            "2024-02-03T08:30-05:00[America/New_York]",
        ] {
            assert_eq!(read(text, DateOrder::DayFirst).as_deref(), Some("2024-02-03 13:30 UTC"), "{text}");
        }
        assert_eq!(read("2/3/2024 12:05 AM", DateOrder::MonthFirst).as_deref(), Some("2024-02-03 00:05 UTC"));
        assert_eq!(ParsedTime::from_serial(45325.5625).map(|stamp| stamp.wall), Some(1_706_967_000_000));
    }

    #[test]
    fn refuses_impossible_and_unclear_times() {
        for text in ["", "11:41", "2023-02-29", "2024-02-03 24:10", "2024-02-03 10:00 IST", "2/13/2024"] {
            assert_eq!(read(text, DateOrder::DayFirst), None, "{text}");
        }
    }

    #[test]
    fn reads_back_what_it_formats() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let time = random.i64(-2_000_000_000_000..4_000_000_000_000);
            assert_eq!(
                ParsedTime::parse(format_time(time).as_bytes()).and_then(ParsedTime::instant),
                Some(time)
            );
        }
    }
}
