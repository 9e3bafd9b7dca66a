//! Parses the date strings of `timestamp("...")`.

use super::civil::{self, DAY, HOUR, MINUTE};
use super::zone::{Zone, fixed_offset};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Reads `2022-01-31`, `31 Jan 2022`, `Jan 31 2022`, `01-31-2022`, `2022-06` or `2022`, then an
/// optional time and zone, as Unix milliseconds. Without a zone it is UTC.
pub fn parse_timestamp(text: &str) -> Option<i64> {
    let (rest, zone) = split_zone(text.trim());
    let (date, time) = match rest.find(':') {
        Some(colon) => match rest[..colon].trim_end_matches(|c: char| c.is_ascii_digit()) {
            // The digits before the colon end the date, so the colon only separates it from the time.
            date if date.ends_with(['-', '/', '.']) => (&rest[..colon], &rest[colon + 1..]),
            date => rest.split_at(date.len()),
        },
        None => (rest, "0:0"),
    };
    let date =
        date.strip_suffix('T').filter(|date| date.ends_with(|c: char| c.is_ascii_digit())).unwrap_or(date);
    Some(zone.utc(parse_date(date)? * DAY + parse_time(time.trim())?))
}

/// Splits a trailing time zone from `text`. The zone is UTC if there is none.
fn split_zone(text: &str) -> (&str, Zone) {
    // Before any time or space, a `-` separates the parts of a date.
    let earliest = text.find([':', ' ']).unwrap_or(text.len());
    let starts = text.char_indices().map(|(start, _)| start).filter(|&start| start >= earliest);
    let is_zone = |&start: &usize| {
        let (before, tail) = text.split_at(start);
        let named = before.ends_with(' ') && tail.starts_with(char::is_alphabetic);
        let offset = !tail.starts_with(['0', ' ']) && (before.contains(':') || before.ends_with(' '));
        (named && before.contains(':')) || (offset && fixed_offset(tail).is_some())
    };
    // No zone's name is longer than 40 bytes, and that bound keeps the search linear.
    let mut zones = starts.filter(|start| text.len() - start <= 40).filter(is_zone);
    zones
        .find_map(|start| Some((&text[..start], text[start..].parse().ok()?)))
        .unwrap_or((text, Zone::default()))
}

fn parse_date(text: &str) -> Option<i64> {
    let words = text.split([' ', ',', '-', '/', '.']).filter(|word| !word.is_empty());
    // Each number is paired with whether it has four digits, which makes it the year.
    let (mut named_month, mut numbers) = (None, Vec::new());
    for word in words {
        if let Ok(number) = word.parse::<u16>() {
            numbers.push((i64::from(number), word.len() == 4));
        } else if let Some(month) = month_number(word) {
            named_month = Some(month);
        } else if !numbers.is_empty() || !word.chars().all(char::is_alphabetic) {
            return None;
        }
    }
    let (year, month, day) = match (named_month, numbers.as_slice()) {
        (Some(month), &[(day, false), (year, true)] | &[(year, true), (day, false)]) => (year, month, day),
        (Some(month), &[(year, true)]) | (None, &[(year, true), (month, false)]) => (year, month, 1),
        (None, &[(year, true), (month, false), (day, false)]) => (year, month, day),
        (None, &[(month, false), (day, false), (year, true)]) => (year, month, day),
        (None, &[(year, true)]) => (year, 1, 1),
        _ => return None,
    };
    ((1..=12).contains(&month) && (1..=31).contains(&day)).then(|| civil::day_number(year, month, day))
}

fn month_number(word: &str) -> Option<i64> {
    let word = word.to_ascii_lowercase();
    MONTHS.iter().position(|name| word.len() >= 3 && name.starts_with(&word)).map(|index| index as i64 + 1)
}

/// Parses `9:30`, `09:30:15` or `09:30:15.250` as milliseconds since midnight.
fn parse_time(text: &str) -> Option<i64> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let millis: u16 = format!("{fraction:0<3}").get(..3)?.parse().ok()?;
    let fields: Vec<i64> =
        clock.split(':').map(|field| field.parse::<u8>().ok().map(i64::from)).collect::<Option<_>>()?;
    let (hour, minute, second) = match fields[..] {
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let valid =
        hour <= 24 && minute < 60 && second < 60 && fraction.bytes().all(|byte| byte.is_ascii_digit());
    valid.then_some(hour * HOUR + minute * MINUTE + second * 1000 + i64::from(millis))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JANUARY_31: i64 = 1_643_587_200_000;

    #[test]
    fn reads_every_spelling_of_a_date() {
        for text in [
            "2022-01-31",
            "31 Jan 2022",
            "Jan 31 2022",
            "01-31-2022",
            "Mon, 31 January 2022",
            "2022-01-31 UTC",
        ] {
            assert_eq!(parse_timestamp(text), Some(JANUARY_31), "{text}");
        }
        assert_eq!(parse_timestamp("2022-02"), Some(JANUARY_31 + DAY));
        assert_eq!(parse_timestamp("2022"), Some(JANUARY_31 - 30 * DAY));
    }

    #[test]
    fn reads_times_and_zones() {
        for text in [
            "2022-01-31T09:30:00",
            "2022-01-31:9:30",
            "2022-01-31:12:30:00+03:00",
            "2022-01-31T09:30:00.000Z",
            "2022-01-31T12:30+0300",
            "2022-01-31T04:30:00-05:00",
            "31 Jan 2022 12:30 GMT+3",
            "31 Jan 2022 9:30 +0000",
            "Jan 31 2022 04:30 America/New_York",
        ] {
            assert_eq!(parse_timestamp(text), Some(JANUARY_31 + 570 * MINUTE), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_date() {
        for text in ["", "soon", "31-01-2022", "2022-01-31 25:00", "2022-01-31 09:30 Nowhere", "1 2 3", "é:é"]
        {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
    }
}
