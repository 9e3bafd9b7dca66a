//! Decides the century of a two-digit year, and whether the year comes first, as in East Asia.

use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use pineforge_runtime::time::civil::DAY;

use super::stamp::{DateOrder, DateOrderClue, ParsedTime, midnight};

/// The latest date that a two-digit year can mean. It is a year from today, since an earnings calendar reaches that
/// far ahead.
static MAX_DATE: LazyLock<Date> =
    LazyLock::new(|| Offset::UTC.to_datetime(Timestamp::now()).date().saturating_add(1.year()));

/// Makes a date from a two-digit year: in the 2000s unless that is after `MAX_DATE`, and otherwise in the 1900s.
pub(super) fn short_date(year: i64, month: i64, day: i64) -> Option<Date> {
    let in_century = |century: i64| Date::new((century + year) as i16, month as i8, day as i8).ok();
    in_century(2000).filter(|date| *date <= *MAX_DATE).or_else(|| in_century(1900))
}

impl ParsedTime {
    /// The three numbers of a date such as `24/01/15`, as they were written.
    fn written_parts(self) -> Option<[i64; 3]> {
        let date = Offset::UTC.to_datetime(Timestamp::from_millisecond(self.wall).ok()?);
        let [year, month, day] = [date.year() % 100, date.month().into(), date.day().into()].map(i64::from);
        Some(match self.order_clue {
            DateOrderClue::Proves(DateOrder::YearFirst) => [year, month, day],
            DateOrderClue::Proves(DateOrder::MonthFirst) => [month, day, year],
            _ => [day, month, year],
        })
    }

    /// Reads a date of three two-digit numbers again, with its year first.
    pub fn with_year_first(self) -> Option<Self> {
        let [year, month, day] = self.written_parts()?;
        let wall = midnight(short_date(year, month, day)?) + self.wall.rem_euclid(DAY);
        Some(Self { wall, order_clue: DateOrderClue::Irrelevant, ..self })
    }
}

/// Whether the dates have the year first, given that the year is the number that changes least from row to row.
/// Returns `None` if the rows do not show it.
pub fn is_year_first(stamps: impl Iterator<Item = ParsedTime>) -> Option<bool> {
    let (mut changes, mut steps, mut rises, mut falls) = ([0; 3], 0, false, false);
    let (mut last, mut is_proven): (Option<([i64; 3], i64)>, _) = (None, false);
    for stamp in stamps {
        let Some((parts, read)) = stamp.written_parts().zip(stamp.with_year_first()) else {
            return Some(false);
        };
        is_proven |= stamp.order_clue == DateOrderClue::Proves(DateOrder::YearFirst);
        let day = read.wall.div_euclid(DAY);
        if let Some((last_parts, last_day)) = last.replace((parts, day)) {
            (0..3).for_each(|part| changes[part] += usize::from(parts[part] != last_parts[part]));
            (steps, rises, falls) = (steps + 1, rises || day > last_day, falls || day < last_day);
        }
    }
    match changes {
        [first, _, last] if first == last => is_proven.then_some(true),
        // One row a year on the same day looks like the days of one month.
        [0, 0, last] if last == steps => is_proven.then_some(true),
        // Rows on the first of each month go back in time, if that 1 is taken for the year.
        [0, months, years] if months > years && rises && falls => Some(false),
        [first, _, last] => Some(first < last),
    }
}
