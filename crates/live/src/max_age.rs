//! The age at which an event is too late to act on.

use std::str::FromStr;

use pineforge_runtime::market::{Bar, Calendar, Timeframe};

const MAX_BARS: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxAge {
    /// This many bars of trading time, from the close of the event's bar.
    Bars(u32),
    /// This many milliseconds by the clock, from the event or from the close of its bar, whichever came first.
    Millis(i64),
    None,
}

impl Default for MaxAge {
    fn default() -> Self {
        Self::Bars(2)
    }
}

impl FromStr for MaxAge {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected `none`, a number of bars such as 3bars, or a time such as 90s, 5m, 2h or 1d";
        let text = text.trim().to_ascii_lowercase();
        if text == "none" {
            return Ok(Self::None);
        }
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let number: f64 = number.trim().parse().ok().filter(|&number| number >= 0.0).ok_or(EXPECTED)?;
        let seconds = match unit {
            "bar" | "bars" if number.fract() == 0.0 && number <= MAX_BARS => {
                return Ok(Self::Bars(number as u32));
            }
            "" | "s" | "sec" | "second" | "seconds" => 1.0,
            "m" | "min" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return Err(EXPECTED),
        };
        Ok(Self::Millis((number * seconds * 1000.0) as i64))
    }
}

impl MaxAge {
    /// The last moment for sending an event that came at `now` on the bar that opens at `time`.
    pub(crate) fn expiry(
        self,
        time: i64,
        now: i64,
        calendar: &Calendar,
        timeframe: Timeframe,
    ) -> Option<i64> {
        let close = calendar.bar_close(&[Bar { time, ..Bar::default() }], 0, timeframe);
        match self {
            Self::None => None,
            Self::Millis(millis) => Some(close.min(now).saturating_add(millis)),
            Self::Bars(bars) if timeframe.is_intraday() => {
                Some(after_trading_time(close, i64::from(bars) * timeframe.millis(), calendar))
            }
            Self::Bars(bars) => {
                Some(calendar.shift(calendar.bucket(close - 1, timeframe), bars.into(), timeframe).close)
            }
        }
    }
}

fn after_trading_time(mut time: i64, mut left: i64, calendar: &Calendar) -> i64 {
    while left > 0 {
        let span = calendar.extended_span_at(time);
        let passed = if span.is_open { left.min(span.until - time) } else { span.until - time };
        (time, left) = (time + passed, if span.is_open { left - passed } else { left });
    }
    time
}

#[cfg(test)]
mod tests {
    use pineforge_data::market::parse_instant;
    use pineforge_runtime::market::Instrument;

    use super::*;

    #[test]
    fn bars_count_only_trading_time() {
        let stock = Instrument { session: "0930-1600:23456".into(), ..Instrument::default() };
        let (calendar, at) = (Calendar::new(&stock).unwrap(), |text| parse_instant(text).unwrap());
        let expiry = |age: &str, time, timeframe| {
            age.parse::<MaxAge>().unwrap().expiry(at(time), at("2030-01-01"), &calendar, timeframe)
        };
        let (friday, quarter) = ("2024-01-05T09:30", Timeframe::Minutes(15));
        assert_eq!(expiry("2 bars", "2024-01-05T15:30", quarter), Some(at("2024-01-08T09:45")));
        assert_eq!(expiry("2bars", friday, Timeframe::Days(1)), Some(at("2024-01-09T16:00")));
        assert_eq!(expiry("1.5H", friday, Timeframe::Days(1)), Some(at("2024-01-05T17:30")));
        assert_eq!(expiry("None", friday, quarter), None);
        assert!(["-1", "1.5bars", "soon", "", "1e9bars"].iter().all(|text| text.parse::<MaxAge>().is_err()));
    }
}
