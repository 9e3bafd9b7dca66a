//! `str.format_time`, which is Java's `SimpleDateFormat` in US English.

use std::fmt::Write;

use jiff::civil::{Date, DateTime};

use super::build_string;
use crate::base::ops::nz;
use crate::base::time::Zone;
use crate::base::value::Str;
use crate::script::context::Context;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
/// Times are clamped to this many milliseconds from 1970, which is within the calendar's years.
const MAX_MILLIS_FROM_EPOCH: f64 = 2.5e14;

/// The state of a call of `str.format_time`: the time zone that it last used.
#[derive(Clone, Default)]
pub struct TimeFormat(Option<Box<(String, Zone)>>);

impl TimeFormat {
    pub fn format(&mut self, time: f64, pattern: Str, timezone: Str, cx: &mut Context) -> Str {
        let name = if timezone.is_na() { &cx.frame.feed.instrument.timezone } else { cx.heap.text(timezone) };
        self.0.take_if(|cached| cached.0 != name);
        let (_, zone) = &**self.0.get_or_insert_with(|| {
            let zone = name.parse().unwrap_or_else(|problem| fail!("str.format_time: {problem}"));
            Box::new((name.to_owned(), zone))
        });
        build_string(cx, |out, cx| {
            let pattern = if pattern.is_na() { "yyyy-MM-dd'T'HH:mm:ssZ" } else { cx.heap.text(pattern) };
            write_time(out, time, pattern, zone);
        })
    }
}

pub(super) fn write_time(out: &mut String, time: f64, pattern: &str, zone: &Zone) {
    let time = nz(time, 0.0).clamp(-MAX_MILLIS_FROM_EPOCH, MAX_MILLIS_FROM_EPOCH) as i64;
    let local = zone.date_time(time);
    let mut quoted = false;
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\'' && chars.next_if_eq(&'\'').is_none() {
            quoted = !quoted;
        } else if quoted || !c.is_ascii_alphabetic() {
            out.push(c);
        } else {
            let width = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
            if let Some(name) = text_field(c, width, local) {
                out.push_str(if width < 4 { name.get(..3).unwrap_or(name) } else { name });
            } else if let Some(number) = numeric_field(c, width, local) {
                let _ = write!(out, "{number:0width$}");
            } else if matches!(c, 'z' | 'Z' | 'X') {
                write_zone(out, c, width, time, zone);
            } else {
                fail!(
                    "`{c}` means nothing in the time format \"{pattern}\"; write '{c}' for the letter itself"
                );
            }
        }
    }
}

/// The word that a pattern's `letter`, repeated `width` times, stands for, such as the month's name for `MMM`.
fn text_field(letter: char, width: usize, local: DateTime) -> Option<&'static str> {
    Some(match letter {
        'M' | 'L' if width >= 3 => MONTHS[local.month() as usize - 1],
        'E' => DAYS[local.weekday().to_sunday_zero_offset() as usize],
        'a' => {
            if local.hour() < 12 {
                "AM"
            } else {
                "PM"
            }
        }
        'G' => {
            if local.year() > 0 {
                "AD"
            } else {
                "BC"
            }
        }
        _ => return None,
    })
}

/// The number that a pattern's `letter`, repeated `width` times, stands for, such as the hour for `HH`.
fn numeric_field(letter: char, width: usize, local: DateTime) -> Option<i16> {
    let year = |year: i16| if width == 2 { year % 100 } else { year };
    let (hour, day) = (i16::from(local.hour()), i16::from(local.day()));
    Some(match letter {
        'y' => year(local.year()),
        'Y' => year(saturday_of_week(local).year()),
        'M' | 'L' => local.month().into(),
        'w' => (saturday_of_week(local).day_of_year() + 6) / 7,
        'W' => (day + 12 - i16::from(local.weekday().to_sunday_zero_offset())) / 7,
        'D' => local.day_of_year(),
        'd' => day,
        'F' => (day + 6) / 7,
        'u' => local.weekday().to_monday_one_offset().into(),
        'H' => hour,
        'k' => (hour + 23) % 24 + 1,
        'K' => hour % 12,
        'h' => (hour + 11) % 12 + 1,
        'm' => local.minute().into(),
        's' => local.second().into(),
        'S' => local.millisecond(),
        _ => return None,
    })
}

/// The Saturday that ends this date's week. A US week belongs to the year of its Saturday.
fn saturday_of_week(local: DateTime) -> Date {
    let days = 6 - local.weekday().to_sunday_zero_offset();
    local.date().saturating_add(jiff::Span::new().days(days))
}

fn write_zone(out: &mut String, letter: char, width: usize, time: i64, zone: &Zone) {
    let offset = zone.offset(time) / 60_000;
    let (sign, hours, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60, offset.abs() % 60);
    let _ = match (letter, width) {
        ('z', _) => {
            let info =
                zone.rules().to_offset_info(jiff::Timestamp::from_millisecond(time).unwrap_or_default());
            match info.abbreviation() {
                name if name.starts_with(char::is_alphabetic) => out.write_str(name),
                _ => write!(out, "GMT{sign}{hours:02}:{minutes:02}"),
            }
        }
        ('X', _) if offset == 0 => out.write_str("Z"),
        ('X', 1) => write!(out, "{sign}{hours:02}"),
        ('X', 3..) => write!(out, "{sign}{hours:02}:{minutes:02}"),
        _ => write!(out, "{sign}{hours:02}{minutes:02}"),
    };
}
