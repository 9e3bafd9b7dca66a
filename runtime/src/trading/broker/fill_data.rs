//! The data that the broker derives once from a market, and shares between all runs on that market.

use std::sync::{Arc, OnceLock};

use super::PricePath;
use super::ranges::{self, Extremes};
use crate::base::market::{
    Bar, Calendar, DatedSeries, Feed, Market, Ticker, Timeframe, aggregate, heikin_ashi,
};
use crate::base::time::Zone;
use crate::base::time::civil::{self, DAY};

#[derive(Clone)]
pub struct FillData {
    /// The real bars.
    pub(super) chart: Arc<Feed>,
    pub(super) heikin_ashi: Option<Arc<Feed>>,
    /// Each exchange rate with the first bar that it applies to, if rates were given.
    pub(super) rates: Option<Vec<(usize, f64)>>,
    /// The last bar of each month, in UTC and in the instrument's time zone.
    pub(super) month_ends: Vec<usize>,
    pub(super) local_month_ends: Vec<usize>,
    pub(super) benchmark: Option<DatedSeries>,
    pub(super) funding: Vec<(i64, f64)>,
    feeds: Vec<Arc<Feed>>,
    dividends: Vec<(i64, f64)>,
    ex_dates: OnceLock<Vec<ExDate>>,
    end_time: OnceLock<i64>,
    day_starts: OnceLock<Vec<usize>>,
    range_table: OnceLock<Arc<[Extremes]>>,
    magnifier: OnceLock<Option<FinerBars>>,
    finest: OnceLock<Option<FinerBars>>,
}

/// A dividend, placed among the chart's bars.
#[derive(Clone)]
pub(super) struct ExDate {
    pub bar: usize,
    /// Whether the bar opens on an earlier day, as a week's may.
    pub is_inside_bar: bool,
    /// The dividend per share.
    pub amount: f64,
}

/// Finer bars, grouped by the chart bar that each belongs to.
#[derive(Clone)]
pub struct FinerBars {
    feed: Arc<Feed>,
    first_chart_bar: usize,
    /// For each chart bar from that one on, the range of its finer bars in `feed`.
    parts: Vec<std::ops::Range<usize>>,
}

impl FinerBars {
    pub fn timeframe(&self) -> Timeframe {
        self.feed.timeframe
    }

    pub fn bars(&self, chart_index: usize) -> &[Bar] {
        &self.feed.bars[self.parts[chart_index - self.first_chart_bar].clone()]
    }
}

impl Default for FillData {
    fn default() -> Self {
        Self::new(&Market::of(Arc::default()))
    }
}

impl FillData {
    pub fn new(market: &Market) -> Self {
        let bars = &market.chart.bars;
        let month_ends = month_ends(bars, |time| time);
        let local_month_ends = match market.chart.instrument.timezone.parse::<Zone>() {
            Ok(zone) if market.chart.timeframe.is_intraday() => {
                self::month_ends(bars, |time| zone.local(time))
            }
            _ => month_ends.clone(),
        };
        // A day's close is known, and applies, from the end of that day.
        let first_bar_after = |day: i64| bars.partition_point(|bar| bar.time < day.saturating_add(DAY));
        Self {
            chart: market.chart.clone(),
            heikin_ashi: market.heikin_ashi.then(|| Arc::new(heikin_ashi(&market.chart))),
            rates: (market.fx.as_ref())
                .map(|fx| fx.points.iter().map(|&(day, rate)| (first_bar_after(day), rate)).collect()),
            month_ends,
            local_month_ends,
            benchmark: market.benchmark.clone(),
            funding: market.funding.clone(),
            feeds: market.feeds.clone(),
            dividends: market.dividends.clone(),
            ex_dates: OnceLock::new(),
            end_time: OnceLock::new(),
            day_starts: OnceLock::new(),
            range_table: OnceLock::new(),
            magnifier: OnceLock::new(),
            finest: OnceLock::new(),
        }
    }

    /// Prepares the timeline of a portfolio, whose last bar closes at `end_time`.
    ///
    /// A leg's value stands still inside its bars. So if one has bars longer than a day, those take the place of days.
    pub fn of_timeline(market: &Market, end_time: i64) -> Self {
        let data = Self { end_time: end_time.into(), ..Self::new(market) };
        let legs = market.portfolio.iter().flat_map(|portfolio| &portfolio.legs);
        let longest = legs.map(|leg| leg.chart.timeframe).max_by_key(|timeframe| timeframe.seconds());
        let Some(period) =
            longest.filter(|longest| longest.millis() > market.chart.timeframe.millis().max(DAY))
        else {
            return data;
        };
        let (calendar, bars) = (data.calendar(), &market.chart.bars);
        let start_of = |index: usize| calendar.bucket(bars[index].time, period).open;
        let starts: Vec<_> =
            (1..bars.len()).filter(|&index| start_of(index) != start_of(index - 1)).collect();
        Self { day_starts: starts.into(), ..data }
    }

    /// The bars that the script sees.
    pub fn shown(&self) -> &Arc<Feed> {
        self.heikin_ashi.as_ref().unwrap_or(&self.chart)
    }

    /// Lets go of the other feeds, so that a live run can extend them in place, and of the rates that are not due yet.
    pub(super) fn release_feeds(&mut self) {
        (self.feeds, self.magnifier, self.finest) = Default::default();
        self.rates.iter_mut().for_each(|rates| rates.retain(|&(bar, _)| bar < self.chart.bars.len()));
    }

    /// Finds the finer bars of the chart's last bar among `feeds`, and forgets those of the bars before.
    pub(super) fn find_last_finer_bars(&mut self, feeds: &[Arc<Feed>], path: PricePath) {
        let first_chart_bar = self.chart.bars.len() - 1;
        // A finer bar that ends inside the chart's may start before it.
        let from = self.chart.bars[first_chart_bar].time - self.chart.timeframe.millis();
        let tail = |feed: &Feed, first: usize| {
            let (instrument, bars) = (feed.instrument.clone(), feed.bars[first..].to_vec());
            Arc::new(Feed { instrument, timeframe: feed.timeframe, bars })
        };
        let feeds =
            feeds.iter().map(|feed| tail(feed, feed.bars.partition_point(|bar| bar.time < from))).collect();
        let last = Self::new(&Market { feeds, ..Market::of(tail(&self.chart, first_chart_bar)) });
        let finer = if path == PricePath::TradingView { last.magnifier() } else { last.finest() };
        self.finest = finer.map(|finer| FinerBars { first_chart_bar, ..finer.clone() }).into();
        self.magnifier = self.finest.clone();
    }

    /// Returns the time at which the last bar closes.
    pub(super) fn end_time(&self) -> i64 {
        let Feed { bars, timeframe, .. } = &*self.chart;
        *self.end_time.get_or_init(|| self.calendar().bar_close(bars, bars.len() - 1, *timeframe))
    }

    /// Returns the dividends whose ex-dates fall among the bars, oldest first.
    pub(super) fn ex_dates(&self) -> &[ExDate] {
        self.ex_dates.get_or_init(|| {
            let (calendar, Feed { bars, timeframe, .. }) = (self.calendar(), &*self.chart);
            let locate = |&(time, amount): &(i64, f64)| {
                let next = bars.partition_point(|bar| bar.time < time);
                let is_inside_bar = time < calendar.bar_close(bars, next.checked_sub(1)?, *timeframe);
                let bar = next - usize::from(is_inside_bar);
                (bar < bars.len()).then_some(ExDate { bar, is_inside_bar, amount })
            };
            self.dividends.iter().filter_map(locate).collect()
        })
    }

    /// The bars that start a trading day, apart from the very first.
    pub(super) fn day_starts(&self) -> &[usize] {
        self.day_starts.get_or_init(|| {
            let (calendar, Feed { bars, timeframe, .. }) = (self.calendar(), &*self.chart);
            let (mut starts, mut index, mut day) = (Vec::new(), 0, None);
            while let Some(bar) = bars.get(index) {
                let span = calendar.span_at(calendar.bar_start(bar.time, *timeframe));
                if day.replace(span.day).is_some_and(|previous| previous != span.day) {
                    starts.push(index);
                }
                index += 1;
                if timeframe.is_intraday() {
                    index += bars[index..].iter().take_while(|bar| bar.time < span.until).count();
                }
            }
            starts
        })
    }

    /// Returns the table of ranges of the bars that the script sees.
    pub(super) fn range_table(&self) -> Arc<[Extremes]> {
        self.range_table.get_or_init(|| ranges::table(&self.shown().bars).collect()).clone()
    }

    /// The first bar after `index` that starts a trading day.
    pub(super) fn next_day(&self, index: usize) -> usize {
        let starts = self.day_starts();
        starts.get(starts.partition_point(|&start| start <= index)).copied().unwrap_or(usize::MAX)
    }

    /// The finest bars of the chart's symbol that add up to the chart's, if any overlap it.
    pub(super) fn finest(&self) -> Option<&FinerBars> {
        let group_by_chart_bar = || {
            let fitting = self.finer_feeds().filter(|feed| {
                feed.timeframe.divides(self.chart.timeframe)
                    && Ticker::parse(&feed.instrument.tickerid).chart().is_empty()
            });
            self.group_by_chart_bar(fitting.min_by_key(|feed| feed.timeframe.seconds())?.clone())
        };
        self.finest.get_or_init(group_by_chart_bar).as_ref()
    }

    /// Returns the bars that the magnifier follows, or `None` if no finer bars of the chart's symbol overlap the
    /// chart.
    pub(super) fn magnifier(&self) -> Option<&FinerBars> {
        self.magnifier.get_or_init(|| self.group_by_chart_bar(self.finer_feed()?)).as_ref()
    }

    pub(super) fn calendar(&self) -> Calendar {
        Calendar::new(&self.chart.instrument).unwrap_or_else(|error| fail!("{error}"))
    }

    fn finer_feeds(&self) -> impl Iterator<Item = &Arc<Feed>> + Clone {
        let symbol = Ticker::parse(&self.chart.instrument.tickerid);
        self.feeds.iter().filter(move |feed| {
            feed.timeframe.seconds() < self.chart.timeframe.seconds()
                && Ticker::parse(&feed.instrument.tickerid).is_same_symbol(&symbol)
        })
    }

    /// The bars of the timeframe that TradingView would use or, failing that, the finest there are.
    fn finer_feed(&self) -> Option<Arc<Feed>> {
        let finer = self.finer_feeds();
        let wanted = magnifier_timeframe(self.chart.timeframe);
        let fitting = finer.clone().filter(|feed| feed.timeframe.divides(wanted));
        match fitting.max_by_key(|feed| feed.timeframe.seconds()) {
            Some(feed) if feed.timeframe == wanted => Some(feed.clone()),
            Some(feed) => aggregate(feed, wanted).ok().map(Arc::new),
            None => finer.min_by_key(|feed| feed.timeframe.seconds()).cloned(),
        }
    }

    /// Assigns each finer bar to the chart bar in which it ends, so one that straddles two goes to the later.
    /// Returns `None` if no chart bar gets any.
    fn group_by_chart_bar(&self, feed: Arc<Feed>) -> Option<FinerBars> {
        let (calendar, chart) = (self.calendar(), &*self.chart);
        let mut next = 0;
        let mut ended_by = |time: i64| {
            while next < feed.bars.len() && calendar.bar_close(&feed.bars, next, feed.timeframe) <= time {
                next += 1;
            }
            next
        };
        let parts: Vec<_> = (0..chart.bars.len())
            .map(|index| {
                let first = ended_by(calendar.bar_start(chart.bars[index].time, chart.timeframe));
                first..ended_by(calendar.bar_close(&chart.bars, index, chart.timeframe))
            })
            .collect();
        parts.iter().any(|part| !part.is_empty()).then_some(FinerBars { feed, first_chart_bar: 0, parts })
    }
}

/// The timeframe on which TradingView's magnifier looks inside the bars of `chart`.
fn magnifier_timeframe(chart: Timeframe) -> Timeframe {
    use Timeframe::{Days, Minutes, Seconds, Weeks};
    let steps = [
        (Weeks(1), Days(1)),
        (Days(3), Minutes(240)),
        (Days(1), Minutes(60)),
        (Minutes(240), Minutes(30)),
        (Minutes(60), Minutes(10)),
        (Minutes(30), Minutes(5)),
        (Minutes(15), Minutes(2)),
        (Minutes(10), Minutes(1)),
        (Minutes(5), Seconds(30)),
        (Minutes(1), Seconds(10)),
        (Seconds(30), Seconds(5)),
    ];
    steps.iter().find(|(from, _)| from.seconds() <= chart.seconds()).map_or(Seconds(1), |&(_, finer)| finer)
}

/// Returns the index of the last bar of each month. `local` converts a UTC time to the calendar's.
fn month_ends(bars: &[Bar], local: impl Fn(i64) -> i64) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut start = 0;
    while let Some(first) = bars.get(start) {
        let date = civil::date_time(local(first.time));
        let next_month = civil::day_number(date.year().into(), i64::from(date.month()) + 1, 1) * DAY;
        start += bars[start..].partition_point(|bar| local(bar.time) < next_month).max(1);
        ends.push(start - 1);
    }
    ends
}
