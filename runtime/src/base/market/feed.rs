//! The data of a run: feeds of bars, other dated series, and a script's position in a feed.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Bar, Calendar, Instrument, Source, Timeframe};
use crate::base::value::NA;

/// One instrument's bars on one timeframe, oldest first, with no time repeated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    pub instrument: Instrument,
    pub timeframe: Timeframe,
    #[serde(with = "super::packed")]
    pub bars: Vec<Bar>,
}

impl Feed {
    /// The opening time of the last bar, as a Pine number.
    #[inline]
    pub fn last_time(&self) -> f64 {
        self.bars.last().map_or(f64::NAN, |bar| bar.time as f64)
    }

    /// Whether `bar` lies wholly outside the instrument's session.
    pub fn is_extended(&self, bar: &Bar, calendar: &Calendar) -> bool {
        calendar.is_extended(bar, self.timeframe)
    }

    /// Appends `bar`, in place of the last one if that has the same time.
    pub fn put(&mut self, bar: Bar) {
        self.bars.pop_if(|last| last.time == bar.time);
        self.bars.push(bar);
    }

    /// Like [`Self::put`], for a feed of Heikin Ashi bars and the `real` bar.
    pub fn put_heikin_ashi(&mut self, real: Bar) {
        self.bars.pop_if(|last| last.time == real.time);
        let previous = self.bars.last().unwrap_or(&real);
        self.bars.push(real.to_heikin_ashi((previous.open + previous.close) / 2.0));
    }
}

impl Default for Feed {
    fn default() -> Self {
        Self { instrument: Instrument::default(), timeframe: Timeframe::Days(1), bars: Vec::new() }
    }
}

/// Dated values that are not bars, such as exchange rates or earnings. Oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DatedSeries {
    pub name: String,
    pub points: Vec<(i64, f64)>,
}

/// All the data of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Market {
    /// The chart's real bars.
    pub chart: Arc<Feed>,
    /// Whether the script sees the chart as Heikin Ashi bars.
    pub heikin_ashi: bool,
    /// The feeds for requests and the bar magnifier, each named by its instrument's `tickerid`. They include
    /// the finer bars that the chart was aggregated from.
    pub feeds: Vec<Arc<Feed>>,
    /// The data for `request.financial` and similar functions.
    pub series: Vec<DatedSeries>,
    /// The daily closing price of the symbol's currency, in the account's currency.
    pub fx: Option<DatedSeries>,
    /// The dividends of the chart's symbol: the time at which the ex-date opens, and the amount for one
    /// share.
    pub dividends: Vec<(i64, f64)>,
    /// The funding of a perpetual: each funding time, and the share of a long position's value that is paid then.
    pub funding: Vec<(i64, f64)>,
    /// The series to compare the account with, in place of buying and holding the chart's symbol. Each point
    /// is its level from the close of the chart's bar that opens at that time, or NaN where it is unknown.
    pub benchmark: Option<DatedSeries>,
    /// Extra columns of the chart's bars, for source inputs. Each has a point for every bar, at the
    /// bar's own time, whose value is known only once the bar has closed.
    pub columns: Vec<DatedSeries>,
    /// The markets of a portfolio's legs. The chart is then the portfolio's timeline.
    pub portfolio: Option<Arc<PortfolioMarket>>,
}

/// The markets that a portfolio trades.
///
/// Its timeline has a bar for each instant at which any leg's bar closes. With several legs, the timeline's prices are
/// those of their equal-weight index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PortfolioMarket {
    /// A leg has no bars if the market was cut short before its first.
    pub legs: Vec<Arc<Market>>,
    pub names: Vec<String>,
    /// The time at which each of the timeline's bars closes.
    pub closes: Vec<i64>,
}

impl Market {
    /// A market that has nothing but the chart's bars.
    pub fn of(chart: Arc<Feed>) -> Self {
        let (feeds, series, dividends, funding, columns) = Default::default();
        let (fx, benchmark, portfolio) = Default::default();
        Self {
            chart,
            heikin_ashi: false,
            feeds,
            series,
            fx,
            dividends,
            funding,
            benchmark,
            columns,
            portfolio,
        }
    }
}

/// A position in a feed: the bars that a script runs over, and the current bar.
#[derive(Clone)]
pub struct Frame {
    pub feed: Arc<Feed>,
    /// Pine's `bar_index`.
    pub index: usize,
    /// The bar at `index`, as much of it as the script may see.
    pub bar: Bar,
    /// Whether `bar` is only the part that has traded so far.
    pub is_forming: bool,
    /// Whether this run of the bar must leave no trace at all, as on a live tick or in a request's preview.
    pub is_preview: bool,
    /// The calendar of the feed's instrument.
    pub calendar: Rc<Calendar>,
}

impl Frame {
    pub fn new(feed: Arc<Feed>) -> Self {
        let calendar = Calendar::new(&feed.instrument).unwrap_or_else(|error| fail!("{error}"));
        Self {
            bar: feed.bars.first().copied().unwrap_or_default(),
            feed,
            index: 0,
            is_forming: false,
            is_preview: false,
            calendar: Rc::new(calendar),
        }
    }

    #[inline]
    pub fn is_last(&self) -> bool {
        self.index + 1 == self.feed.bars.len()
    }

    /// The time that places the bar at `index` in the calendar. See [`Calendar::bar_start`].
    #[inline]
    pub fn start_of(&self, index: usize) -> i64 {
        self.calendar.bar_start(self.feed.bars[index].time, self.feed.timeframe)
    }

    /// The scheduled open of the bar at `index`.
    #[inline]
    pub fn open_of(&self, index: usize) -> i64 {
        self.calendar.bar_open(self.feed.bars[index].time, self.feed.timeframe)
    }

    /// The scheduled close of the bar at `index`.
    #[inline]
    pub fn close_of(&self, index: usize) -> i64 {
        self.calendar.bar_close(&self.feed.bars, index, self.feed.timeframe)
    }

    /// The number of bars that have closed by `time`.
    pub fn bars_closed_by(&self, time: i64) -> usize {
        let mut closed = self.feed.bars.partition_point(|bar| bar.time < time);
        while closed > 0 && self.close_of(closed - 1) > time {
            closed -= 1;
        }
        closed
    }

    /// The script's current time. It may see any bar that has closed by then.
    pub fn now(&self) -> i64 {
        if self.is_forming { self.open_of(self.index) } else { self.close_of(self.index) }
    }

    /// The trading day of the current bar, in days since 1970.
    #[inline]
    pub fn trading_day(&self) -> i64 {
        self.calendar.trading_day(self.calendar.bar_start(self.bar.time, self.feed.timeframe))
    }

    /// A price of the bar `offset` bars ago.
    #[inline]
    pub fn past(&self, source: Source, offset: usize) -> f64 {
        if offset == 0 {
            return source.of(&self.bar);
        }
        self.feed.bars.get(self.index.wrapping_sub(offset)).map_or(NA, |bar| source.of(bar))
    }

    #[inline]
    pub fn move_to(&mut self, index: usize) {
        self.bar = self.feed.bars[index];
        self.index = index;
    }
}
