//! Gives a benchmark's level at the close of each of the chart's bars, as loading does for history.

use std::collections::VecDeque;

use pineforge_data::market::benchmark::{is_near, known_at};
use pineforge_runtime::market::{Bar, SeriesId, Timeframe, Update};
use pineforge_runtime::time::civil::DAY;

use super::queue::BarQueue;

/// The benchmark's queue begins at its first bar, so that every dividend is reinvested as it was in history.
pub struct BenchmarkLevels {
    chart_timeframe: Timeframe,
    dividends: VecDeque<(i64, f64)>,
    last_dividend: Option<i64>,
    shares: f64,
    /// The latest level, and the time from which it counts.
    level: Option<(i64, f64)>,
    last_point: Option<(i64, f64)>,
}

impl BenchmarkLevels {
    pub fn new(chart_timeframe: Timeframe, last_point: Option<(i64, f64)>) -> Self {
        Self {
            chart_timeframe,
            dividends: VecDeque::new(),
            last_dividend: None,
            shares: 1.0,
            level: None,
            last_point,
        }
    }

    pub fn add_dividends(&mut self, dividends: &[(i64, f64)]) {
        self.dividends.extend(dividends.iter().filter(|&&(time, _)| Some(time) > self.last_dividend));
        self.last_dividend = self.last_dividend.max(dividends.last().map(|&(time, _)| time));
    }

    /// Returns the point for the `main` feed's closed `bar`, if that ends a bar of the chart and the level is new.
    pub fn point(&mut self, prices: &mut BarQueue, main: &BarQueue, bar: Bar) -> Option<Update> {
        let (calendar, close, mut time) = (&main.calendar, main.close_of(bar), bar.time);
        if self.chart_timeframe != main.timeframe {
            let bucket = calendar.bucket(calendar.bar_start(bar.time, main.timeframe), self.chart_timeframe);
            time = Some(bucket.open).filter(|_| close >= bucket.close)?;
        }
        // Days are matched by their date, and a day's close counts from the chart's last bar of that day.
        let end = match calendar.trading_day(close - 1) {
            _ if prices.timeframe.is_intraday() => close,
            today if calendar.trading_day(main.open_after(bar)) == today => today * DAY,
            today => (today + 1) * DAY,
        };
        let known_at =
            |prices: &BarQueue, bar: Bar| (known_at(&bar, prices.timeframe, &prices.calendar), bar);
        while let Some((known, bar)) =
            prices.get(0).map(|bar| known_at(prices, bar)).filter(|&(known, _)| known <= end)
        {
            if let Some(&(_, amount)) = self.dividends.front().filter(|&&(time, _)| time <= bar.time) {
                self.shares *= 1.0 + amount / bar.close;
                self.dividends.pop_front();
            }
            self.level = Some((known, bar.close * self.shares));
            prices.pop();
        }
        let first_open = || prices.get(0).map(|bar| (known_at(prices, bar).0, bar.open));
        let level =
            self.level.or_else(first_open).filter(|&(known, _)| is_near(known, end, prices.timeframe));
        let value = level.map_or(f64::NAN, |(_, level)| level);
        self.last_point.is_none_or(|(last_time, last)| time > last_time && value != last).then(|| {
            self.last_point = Some((time, value));
            Update::Point { series: SeriesId::Benchmark, time, value }
        })
    }
}
