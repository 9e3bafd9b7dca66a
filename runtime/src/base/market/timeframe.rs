//! Timeframes, and how Pine writes them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The length of a bar. It parses from and prints as Pine's `"15"`, `"30S"` or `"1D"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Timeframe {
    Seconds(u32),
    Minutes(u32),
    Days(u32),
    Weeks(u32),
    Months(u32),
}

const DAY_SECONDS: i64 = 86_400;
const WEEK_SECONDS: i64 = 7 * DAY_SECONDS;
/// The length of an average month, as Pine defines it.
const MONTH_SECONDS: i64 = 2_628_003;

impl Timeframe {
    #[inline]
    pub fn multiplier(self) -> u32 {
        let (Self::Seconds(n) | Self::Minutes(n) | Self::Days(n) | Self::Weeks(n) | Self::Months(n)) = self;
        n
    }

    /// The nominal length, as `timeframe.in_seconds` gives it.
    #[inline]
    pub fn seconds(self) -> i64 {
        let unit = match self {
            Self::Seconds(_) => 1,
            Self::Minutes(_) => 60,
            Self::Days(_) => DAY_SECONDS,
            Self::Weeks(_) => WEEK_SECONDS,
            Self::Months(_) => MONTH_SECONDS,
        };
        i64::from(self.multiplier()) * unit
    }

    #[inline]
    pub fn millis(self) -> i64 {
        self.seconds() * 1000
    }

    #[inline]
    pub fn is_intraday(self) -> bool {
        matches!(self, Self::Seconds(_) | Self::Minutes(_))
    }

    /// Whether this timeframe's unit is `unit`, which is a variant such as `Timeframe::Days`.
    pub fn is_in(self, unit: fn(u32) -> Self) -> bool {
        self == unit(self.multiplier())
    }

    /// The shortest timeframe that lasts at least `seconds`, up to twelve months.
    pub fn from_seconds(seconds: i64) -> Self {
        let count = |unit: i64| (seconds as u64).div_ceil(unit as u64) as u32;
        match seconds {
            ..=30 => {
                Self::Seconds([1, 5, 10, 15].into_iter().find(|&n| i64::from(n) >= seconds).unwrap_or(30))
            }
            _ if seconds > 365 * DAY_SECONDS => Self::Months(12),
            _ if seconds % MONTH_SECONDS == 0 => Self::Months(count(MONTH_SECONDS)),
            _ if seconds % WEEK_SECONDS == 0 => Self::Weeks(count(WEEK_SECONDS)),
            _ if count(60) < 1440 => Self::Minutes(count(60)),
            _ => Self::Days(count(DAY_SECONDS)),
        }
    }

    /// Whether every bar of `coarser` is made of whole bars of this timeframe.
    pub fn divides(self, coarser: Self) -> bool {
        match (self, coarser) {
            _ if coarser.is_intraday() => self.is_intraday() && coarser.seconds() % self.seconds() == 0,
            (Self::Seconds(_) | Self::Minutes(_) | Self::Days(1), _) => true,
            (Self::Days(n), Self::Days(m)) | (Self::Weeks(n), Self::Weeks(m)) => m % n == 0,
            (Self::Months(n), Self::Months(m)) => m % n == 0,
            _ => false,
        }
    }

    /// The spelling before v6, which drops the 1 of `1D`, `1W` and `1M`.
    pub fn short_name(self) -> String {
        let name = self.to_string();
        if self.multiplier() == 1 && !self.is_intraday() { name[1..].to_owned() } else { name }
    }
}

impl FromStr for Timeframe {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let invalid = |hint: &str| format!("\"{text}\" is not a timeframe: {hint}");
        let (make, max_count): (fn(u32) -> Self, u32) = match unit {
            "" if !digits.is_empty() => (Self::Minutes, 1440),
            "S" | "s" => (Self::Seconds, 86_400),
            "D" | "d" => (Self::Days, 365),
            "W" | "w" => (Self::Weeks, 52),
            "M" => (Self::Months, 12),
            "T" => return Err(format!("the timeframe \"{text}\" counts ticks, which bars do not hold")),
            "H" | "h" => return Err(invalid("write hours as minutes, such as \"60\" or \"240\"")),
            _ => {
                return Err(invalid(
                    "write minutes as a number, or end in S, D, W or M, such as \"15\" or \"1D\"",
                ));
            }
        };
        match if digits.is_empty() { Ok(1) } else { digits.parse() } {
            Ok(count) if (1..=max_count).contains(&count) => Ok(make(count)),
            _ => Err(invalid(&format!("the number must be from 1 to {max_count}"))),
        }
    }
}

impl fmt::Display for Timeframe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let unit = match self {
            Self::Seconds(_) => "S",
            Self::Minutes(_) => "",
            Self::Days(_) => "D",
            Self::Weeks(_) => "W",
            Self::Months(_) => "M",
        };
        write!(out, "{}{unit}", self.multiplier())
    }
}

#[cfg(test)]
mod tests {
    use super::Timeframe::{self, *};

    #[test]
    fn parses_and_prints() {
        for (text, printed) in [("15", "15"), ("D", "1D"), ("3W", "3W"), ("M", "1M"), ("30S", "30S")] {
            assert_eq!(text.parse::<Timeframe>().unwrap().to_string(), printed);
        }
        for text in ["", "0", "1H", "1441", "13M", "5m", "10T", "-5", "99999999999", "é"] {
            assert!(text.parse::<Timeframe>().is_err(), "{text}");
        }
        assert_eq!([Days(1), Days(2), Minutes(1)].map(Timeframe::short_name), ["D", "2D", "1"]);
    }

    #[test]
    fn rounds_seconds_up() {
        let seconds = [0, 2, 31, 61, 86_399, 86_401, 604_800, 604_801, 2_628_003, i64::MAX];
        let names = seconds.map(|seconds| Timeframe::from_seconds(seconds).to_string());
        assert_eq!(names, ["1S", "5S", "1", "2", "1D", "2D", "1W", "8D", "1M", "12M"]);
    }

    #[test]
    fn only_whole_bars_divide() {
        assert!(
            Minutes(15).divides(Minutes(45)) && Minutes(7).divides(Days(1)) && Days(1).divides(Months(3))
        );
        assert!(
            !Minutes(15).divides(Minutes(20)) && !Weeks(1).divides(Months(1)) && !Days(2).divides(Weeks(1))
        );
        assert!(!Days(1).divides(Minutes(1440)));
    }
}
