//! Converts times to local calendar fields (`year`, `hour`, `dayofweek` and the like), and back (`timestamp`).

use jiff::civil::Date;

use crate::base::time::civil::{self, DAY, HOUR, MAX_TIME, MINUTE};
use crate::base::time::{Zone, parse_timestamp};
use crate::base::value::{NA, Str};
use crate::script::context::Context;

/// The time zone that a call site last named, kept to avoid parsing it again. An empty name means the
/// exchange's.
#[derive(Clone, Default)]
struct NamedZone {
    name: Str,
    zone: Zone,
}

impl NamedZone {
    fn get<'a>(&'a mut self, name: Str, cx: &'a mut Context) -> &'a Zone {
        if name != self.name && !name.is_na() {
            self.zone = zone_named(name, cx);
            cx.heap.pin(name);
        }
        self.name = name;
        if name.is_na() { cx.frame.calendar.zone() } else { &self.zone }
    }
}

/// The whole `unit`s in `span`.
#[inline]
pub fn whole_units(span: f64, unit: i64) -> f64 {
    (span / unit as f64).floor()
}

pub fn zone_named(name: Str, cx: &Context) -> Zone {
    if name.is_na() {
        return cx.frame.calendar.zone().clone();
    }
    cx.heap.text(name).parse().unwrap_or_else(|error| fail!("{error}"))
}

/// The state of a call of `year`, `hour` or the like. It caches one local day, so most bars need no calendar
/// look-up.
#[derive(Clone, Default)]
pub struct DateFieldCall {
    zone: NamedZone,
    /// The times `from..until` share a date and an offset from UTC.
    from: f64,
    until: f64,
    /// The time of that date's midnight, at that offset.
    midnight: f64,
    date: Date,
    weekday: f64,
}

impl DateFieldCall {
    #[inline]
    pub fn year(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) { self.date.year().into() } else { NA }
    }

    #[inline]
    pub fn month(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) { self.date.month().into() } else { NA }
    }

    pub fn weekofyear(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) { self.date.iso_week_date().week().into() } else { NA }
    }

    #[inline]
    pub fn dayofmonth(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) { self.date.day().into() } else { NA }
    }

    #[inline]
    pub fn dayofweek(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) { self.weekday } else { NA }
    }

    #[inline]
    pub fn hour(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) { self.units_since_midnight(time, HOUR) } else { NA }
    }

    #[inline]
    pub fn minute(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) {
            self.units_since_midnight(time, MINUTE) - 60.0 * self.units_since_midnight(time, HOUR)
        } else {
            NA
        }
    }

    #[inline]
    pub fn second(&mut self, time: f64, zone: Str, cx: &mut Context) -> f64 {
        if self.select_day(time, zone, cx) {
            self.units_since_midnight(time, 1000) - 60.0 * self.units_since_midnight(time, MINUTE)
        } else {
            NA
        }
    }

    /// Whole `unit`s since midnight.
    #[inline]
    fn units_since_midnight(&self, time: f64, unit: i64) -> f64 {
        whole_units(time - self.midnight, unit)
    }

    /// Makes the cached day the one that holds `time`. Returns false if `time` is na or outside the calendar.
    #[inline]
    fn select_day(&mut self, time: f64, zone: Str, cx: &mut Context) -> bool {
        (zone == self.zone.name && self.from <= time && time < self.until) || self.load_day(time, zone, cx)
    }

    #[cold]
    fn load_day(&mut self, time: f64, zone: Str, cx: &mut Context) -> bool {
        if !(-MAX_TIME as f64..MAX_TIME as f64).contains(&time) {
            return false;
        }
        let time = time.floor() as i64;
        let era = self.zone.get(zone, cx).offset_period(time);
        let day = (time + era.offset).div_euclid(DAY);
        let midnight = day * DAY - era.offset;
        (self.from, self.until) = (midnight.max(era.from) as f64, (midnight + DAY).min(era.until) as f64);
        (self.midnight, self.date, self.weekday) =
            (midnight as f64, civil::date(day), civil::weekday(day) as f64);
        true
    }
}

/// The state of a call of `timestamp(year, month, ..)`. It caches its last result, since scripts mostly ask for
/// the same time all day.
#[derive(Clone, Default)]
pub struct TimestampCall {
    zone: NamedZone,
    last: Option<([f64; 6], f64)>,
}

impl TimestampCall {
    /// Returns the time of `fields`, which run from the year to the second. A field that is out of range
    /// carries over, so month 13 is next January. An na field counts as 0.
    #[inline]
    pub fn of(&mut self, zone: Str, fields: [f64; 6], cx: &mut Context) -> f64 {
        match self.last {
            Some((last_fields, time)) if last_fields == fields && zone == self.zone.name => time,
            _ => self.compute(zone, fields, cx),
        }
    }

    fn compute(&mut self, zone: Str, fields: [f64; 6], cx: &mut Context) -> f64 {
        // The fields are clamped, and summed in 128 bits, so that nothing overflows.
        let whole = fields.map(|field| if field.is_finite() { field.clamp(-1e15, 1e15) as i64 } else { 0 });
        let [year, month, day, hour, minute, second] = whole;
        let parts =
            [(civil::day_number(year, month, day), DAY), (hour, HOUR), (minute, MINUTE), (second, 1000)];
        let local: i128 = parts.iter().map(|&(count, unit)| i128::from(count) * i128::from(unit)).sum();
        // Scripts write year 9999 or beyond for "never". Such a time takes the UTC offset at the calendar's
        // end.
        let clamped = local.clamp((-MAX_TIME).into(), MAX_TIME.into()) as i64;
        let time = (local + i128::from(self.zone.get(zone, cx).utc(clamped) - clamped)) as f64;
        self.last = Some((fields, time));
        time
    }
}

/// `timestamp(text)`, for a text that is not known until the script runs.
pub fn timestamp(text: Str, cx: &Context) -> f64 {
    if text.is_na() {
        return NA;
    }
    let text = cx.heap.text(text);
    parse_timestamp(text).unwrap_or_else(|| {
        fail!(
            "timestamp: \"{text}\" is not a date: write it as \"2024-01-31 09:30 +0000\" or \"31 Jan 2024\""
        )
    }) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::market::Timeframe;
    use crate::base::time::testing::{at, feed, stock};
    use crate::script::testing::context;

    fn new_york() -> Context {
        context(feed(stock(), Timeframe::Days(1), "2024-01-02", 1))
    }

    #[test]
    fn fields_agree_with_the_zone_across_clock_changes() {
        let (mut clock, cx) = (DateFieldCall::default(), &mut new_york());
        for start in ["2024-03-09", "2024-11-02", "1969-12-30"] {
            for time in (0..400).map(|step| at(start) + step * 613_000) {
                let expected = cx.frame.calendar.zone().date_time(time);
                let readers = [
                    DateFieldCall::dayofmonth,
                    DateFieldCall::hour,
                    DateFieldCall::minute,
                    DateFieldCall::second,
                ];
                let fields = readers.map(|read| read(&mut clock, time as f64, Str::NA, cx) as i8);
                assert_eq!(fields, [expected.day(), expected.hour(), expected.minute(), expected.second()]);
            }
        }
    }

    #[test]
    fn one_site_serves_changing_zones_and_na() {
        let (mut clock, cx) = (DateFieldCall::default(), &mut new_york());
        let (time, tokyo) = (at("2024-12-29 20:00") as f64, cx.heap.intern("Asia/Tokyo"));
        assert_eq!([Str::NA, tokyo, Str::NA].map(|zone| clock.weekofyear(time, zone, cx)), [52.0, 1.0, 52.0]);
        assert_eq!(clock.dayofweek(time, tokyo, cx), 2.0);
        assert!(clock.year(NA, tokyo, cx).is_nan() && clock.year(1e300, tokyo, cx).is_nan());
    }

    #[test]
    fn a_timestamp_is_in_the_exchange_zone_and_carries_over() {
        let (mut stamp, cx) = (TimestampCall::default(), &mut new_york());
        let fields = [2023.0, 13.0, 0.0, 26.0, NA, 0.0];
        assert_eq!(stamp.of(Str::NA, fields, cx), at("2024-01-01 02:00 -0500") as f64);
        assert_eq!(stamp.of(cx.heap.intern("GMT+3"), fields, cx), at("2023-12-31 23:00") as f64);
        assert!(stamp.of(Str::NA, [99_999.0, 1.0, 1.0, 0.0, 0.0, 0.0], cx) > MAX_TIME as f64);
        assert!(stamp.of(Str::NA, [1e300; 6], cx).is_finite());
    }
}
