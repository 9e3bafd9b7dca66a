//! The times at which a chart's bars are due.

use pineforge_base::error::Result;
use pineforge_data::market::calendar;
use pineforge_runtime::market::{Bar, Calendar, Feed, Timeframe};

pub struct BarSchedule {
    pub calendar: Calendar,
    pub timeframe: Timeframe,
}

impl BarSchedule {
    pub fn new(chart: &Feed) -> Result<Self> {
        Ok(Self { calendar: calendar(&chart.instrument)?, timeframe: chart.timeframe })
    }

    /// The close of the bar that opens at `time`.
    pub fn close(&self, time: i64) -> i64 {
        self.calendar.bar_close(&[Bar::flat(time, 0.0)], 0, self.timeframe)
    }

    /// The close of the bar after the one that opens at `time`.
    pub fn next_close(&self, time: i64) -> i64 {
        self.close(next_open(&self.calendar, self.timeframe, self.close(time)))
    }
}

/// The scheduled open of the bar after one that closes at `time`.
pub fn next_open(calendar: &Calendar, timeframe: Timeframe, mut time: i64) -> i64 {
    let regular_open = calendar.next_open(time);
    while timeframe.is_intraday() && time < regular_open {
        match calendar.extended_span_at(time) {
            span if span.is_open => return time,
            span => time = span.until,
        }
    }
    regular_open
}
