//! Divides the bars into windows, each with an in-sample and an out-of-sample stretch.

use std::ops::Range;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use pineforge_base::error::{Result, invalid};
use pineforge_base::format::count;
use pineforge_runtime::market::Bar;
use pineforge_runtime::time::civil::HOUR;

const MAX_WINDOWS: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowLength {
    Bars(i64),
    Hours(i64),
    Months(i64),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    /// The in-sample length. The default is three eighths of the bars.
    pub train: Option<WindowLength>,
    /// The out-of-sample length. The default is a fifth of the bars after the first in-sample stretch.
    pub test: Option<WindowLength>,
    /// Whether every in-sample stretch starts at the first bar.
    pub anchored: bool,
    /// How many bars before a stretch warm the script up. The default is all of them.
    pub warmup: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrainTestSplit {
    pub train: Range<usize>,
    pub test: Range<usize>,
}

impl FromStr for WindowLength {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let (number, unit) =
            text.split_at(text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len()));
        let number = number.parse::<u32>().ok().filter(|&number| number > 0).map(i64::from);
        match (number, unit.trim().trim_end_matches('s')) {
            (Some(number), "" | "bar") if unit.trim() != "s" => Ok(Self::Bars(number)),
            (Some(number), "h" | "hour") => Ok(Self::Hours(number)),
            (Some(number), "d" | "day") => Ok(Self::Hours(number * 24)),
            (Some(number), "w" | "week") => Ok(Self::Hours(number * 24 * 7)),
            (Some(number), "mo" | "month") => Ok(Self::Months(number)),
            (Some(number), "y" | "year") => Ok(Self::Months(number * 12)),
            _ => Err("expected a number of bars such as 2000, or a time such as 12h, 90d, 8w, 6mo or 2y"),
        }
    }
}

impl WindowLength {
    /// Returns the index of the first bar that opens at least `times` lengths after the bar `from`, or the number
    /// of bars if none does. `times` may be negative.
    fn shift(self, bars: &[Bar], from: usize, times: i64) -> usize {
        let time = match self {
            Self::Bars(length) => return (from as i64 + length * times).clamp(0, bars.len() as i64) as usize,
            Self::Hours(length) => {
                (length * times).checked_mul(HOUR).map(|ms| bars[from].time.saturating_add(ms))
            }
            Self::Months(length) => add_months(bars[from].time, length * times).ok(),
        };
        let time = time.unwrap_or(if times < 0 { i64::MIN } else { i64::MAX });
        bars.partition_point(|bar| bar.time < time)
    }
}

fn add_months(time: i64, months: i64) -> Result<i64, jiff::Error> {
    let start = Timestamp::from_millisecond(time)?.to_zoned_datetime(TimeZone::UTC);
    Ok(start.checked_add(Span::new().try_months(months)?)?.timestamp().as_millisecond())
}

impl Schedule {
    /// Returns the windows over the bars from `first` on. The last may trade fewer bars than the others.
    pub(super) fn splits(&self, bars: &[Bar], first: usize) -> Result<Vec<TrainTestSplit>> {
        let train = self.train.unwrap_or(WindowLength::Bars(((bars.len() - first) * 3).div_ceil(8) as i64));
        let start = if first < bars.len() { train.shift(bars, first, 1) } else { first };
        if start == bars.len() {
            let bars = count((bars.len() - first) as u64, "bar");
            return Err(invalid(
                "train",
                format!("the first in-sample stretch leaves none of the {bars} to trade"),
            )
            .hint("shorten it, or give more bars"));
        }
        let test = self.test.unwrap_or(WindowLength::Bars((bars.len() - start).div_ceil(5) as i64));
        if test.shift(bars, start, MAX_WINDOWS) < bars.len() {
            return Err(invalid("test", format!("there would be more than {MAX_WINDOWS} windows"))
                .hint("lengthen the out-of-sample stretch"));
        }
        let stretches =
            (0..MAX_WINDOWS).map(|at| test.shift(bars, start, at)..test.shift(bars, start, at + 1));
        let split = |test: Range<usize>| {
            let is_whole = self.anchored || test.start == start;
            let from = if is_whole { first } else { train.shift(bars, test.start, -1) };
            TrainTestSplit { train: from.clamp(first, test.start - 1)..test.start, test }
        };
        Ok(stretches.filter(|test| !test.is_empty()).map(split).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns daily bars from 1 January 2024.
    fn days(count: i64) -> Vec<Bar> {
        (0..count).map(|day| Bar { time: (19_723 + day) * 24 * HOUR, ..Bar::default() }).collect()
    }

    fn schedule(train: &str, test: &str, anchored: bool) -> Schedule {
        Schedule { train: train.parse().ok(), test: test.parse().ok(), anchored, warmup: None }
    }

    #[test]
    fn months_follow_the_calendar() {
        let splits = schedule("2 Months", "1mo", false).splits(&days(130), 0).unwrap();
        let expected = [(0..60, 60..91), (31..91, 91..121), (60..121, 121..130)];
        assert_eq!(splits, expected.map(|(train, test)| TrainTestSplit { train, test }));
        for text in ["6m", "0", "5s", "1.5y", "-3", ""] {
            assert!(text.parse::<WindowLength>().is_err(), "{text}");
        }
        assert!(schedule("4000000000y", "1", false).splits(&days(130), 0).is_err());
    }

    #[test]
    fn windows_trade_each_later_bar_once_and_train_only_on_earlier_ones() {
        let (mut rng, bars) = (fastrand::Rng::with_seed(1), days(400));
        for _ in 0..50 {
            let mut length = |limit| format!("{}{}", rng.u32(1..limit), ["", "d", "h"][rng.usize(..3)]);
            let (train, test) = (length(200), length(90));
            let (first, anchored) = (rng.usize(..50), rng.bool());
            let Ok(splits) = schedule(&train, &test, anchored).splits(&bars, first) else {
                assert!(test.ends_with('h'), "only hours can make too many windows");
                continue;
            };
            assert!(splits.windows(2).all(|pair| pair[0].test.end == pair[1].test.start));
            assert_eq!((splits[0].train.start, splits[splits.len() - 1].test.end), (first, 400));
            for TrainTestSplit { train, test } in splits {
                assert!(!train.is_empty() && train.end == test.start && (!anchored || train.start == first));
            }
        }
    }
}
