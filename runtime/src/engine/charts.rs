//! A loaded market, and a cache of the ranges of its chart that jobs run on.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::Job;
use crate::base::market::{Bar, Feed, Market};
use crate::script::request::SharedFeeds;
use crate::script::series_cache::SeriesCache;
use crate::trading::broker::FillData;

const MAX_CACHED_CHARTS: usize = 4;
const MAX_SHARED_SERIES_BYTES: usize = 96 << 20;
const MAX_BATCH_FLAG_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct ChartCache {
    pub market: Arc<Market>,
    /// How many earlier markets have used `series`.
    pub market_serial: u64,
    pub series: Arc<SeriesCache>,
    pub batch_flags: Arc<SeriesCache>,
    recent: Arc<Mutex<VecDeque<Arc<JobChart>>>>,
    /// The cache of each leg of a portfolio.
    pub legs: Arc<[Self]>,
}

/// The range of the chart that a job runs on, prepared for the script and the broker.
pub struct JobChart {
    pub bars: Range<usize>,
    pub feed: Arc<Feed>,
    pub fill_data: Arc<FillData>,
    pub requested_feeds: Arc<SharedFeeds>,
}

impl ChartCache {
    pub fn new(market: Arc<Market>) -> Self {
        let [series, batch_flags] =
            [MAX_SHARED_SERIES_BYTES, 0].map(|bytes| Arc::new(SeriesCache::new(bytes)));
        let legs =
            market.portfolio.iter().flat_map(|portfolio| &portfolio.legs).cloned().map(Self::new).collect();
        Self { market, market_serial: 0, series, batch_flags, recent: Arc::default(), legs }
    }

    /// Returns the cache of the next market. It keeps the series if that market's chart is the start of this one's, as
    /// in a walk-forward.
    pub fn followed_by(&self, market: Arc<Market>) -> Self {
        if market.heikin_ashi == self.market.heikin_ashi && starts_with(&self.market.chart, &market.chart) {
            Self { market_serial: self.market_serial + 1, series: self.series.clone(), ..Self::new(market) }
        } else {
            Self::new(market)
        }
    }

    /// Returns the same cache, with room for the flags of one batch of jobs.
    pub fn for_batch(&self) -> Self {
        Self { batch_flags: Arc::new(SeriesCache::new(MAX_BATCH_FLAG_BYTES)), ..self.clone() }
    }

    pub fn for_job(&self, job: &Job) -> Arc<JobChart> {
        let bars = self.bar_range(job);
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = recent.iter().find(|chart| chart.bars == bars) {
            return cached.clone();
        }
        let chart = Arc::new(self.build_chart(bars));
        recent.push_front(chart.clone());
        recent.truncate(MAX_CACHED_CHARTS);
        chart
    }

    fn bar_range(&self, job: &Job) -> Range<usize> {
        let bar_count = self.market.chart.bars.len();
        let Range { start, end } = job.bars.clone().unwrap_or(0..bar_count);
        if start >= end || end > bar_count {
            fail!("there are no bars to run on");
        }
        match job.settings.calc_bars_count as usize {
            0 => start..end,
            // Each leg counts its own bars.
            _ if self.legs.len() > 1 => start..end,
            count => start.max(end.saturating_sub(count))..end,
        }
    }

    fn build_chart(&self, bars: Range<usize>) -> JobChart {
        let whole = &self.market.chart;
        let real = if bars.len() == whole.bars.len() {
            whole.clone()
        } else {
            let (instrument, timeframe) = (whole.instrument.clone(), whole.timeframe);
            Arc::new(Feed { instrument, timeframe, bars: whole.bars[bars.clone()].to_vec() })
        };
        let market = Market { chart: real, ..Market::clone(&self.market) };
        let fill_data = Arc::new(match &market.portfolio {
            Some(portfolio) => FillData::of_timeline(&market, portfolio.closes[bars.end - 1]),
            None => FillData::new(&market),
        });
        JobChart { bars, feed: fill_data.shown().clone(), requested_feeds: Arc::default(), fill_data }
    }
}

fn starts_with(whole: &Feed, start: &Feed) -> bool {
    let bits = |bar: &Bar| (bar.time, [bar.open, bar.high, bar.low, bar.close, bar.volume].map(f64::to_bits));
    (&whole.instrument, whole.timeframe) == (&start.instrument, start.timeframe)
        && whole.bars.iter().take(start.bars.len()).map(bits).eq(start.bars.iter().map(bits))
}
