//! A loaded market, and the stretches of its chart that jobs run on.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::Job;
use crate::base::market::{self, Feed, Market};
use crate::script::series_cache::SeriesCache;
use crate::trading::broker::FillData;

const STRETCHES_KEPT: usize = 4;
const SHARED_SERIES_BYTES: usize = 96 << 20;

pub struct Charts {
    pub market: Arc<Market>,
    pub series: Arc<SeriesCache>,
    recent: Mutex<VecDeque<Arc<Chart>>>,
}

/// A stretch of the chart, as the script and the broker read it.
pub struct Chart {
    pub bars: Range<usize>,
    pub feed: Arc<Feed>,
    pub fill_data: Arc<FillData>,
}

impl Charts {
    pub fn new(market: Arc<Market>) -> Self {
        Self { market, series: Arc::new(SeriesCache::new(SHARED_SERIES_BYTES)), recent: Mutex::default() }
    }

    pub fn for_job(&self, job: &Job) -> Arc<Chart> {
        let bars = self.range(job);
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = recent.iter().find(|chart| chart.bars == bars) {
            return known.clone();
        }
        let chart = Arc::new(self.cut(bars));
        recent.push_front(chart.clone());
        recent.truncate(STRETCHES_KEPT);
        chart
    }

    fn range(&self, job: &Job) -> Range<usize> {
        let all = self.market.chart.bars.len();
        let Range { start, end } = job.bars.clone().unwrap_or(0..all);
        if start >= end || end > all {
            fail!("there are no bars to run on");
        }
        match job.settings.calc_bars_count as usize {
            0 => start..end,
            count => start.max(end.saturating_sub(count))..end,
        }
    }

    fn cut(&self, bars: Range<usize>) -> Chart {
        let whole = &self.market.chart;
        let real = if bars.len() == whole.bars.len() {
            whole.clone()
        } else {
            let (instrument, timeframe) = (whole.instrument.clone(), whole.timeframe);
            Arc::new(Feed { instrument, timeframe, bars: whole.bars[bars.clone()].to_vec() })
        };
        let feed = if self.market.heikin_ashi { Arc::new(market::heikin_ashi(&real)) } else { real.clone() };
        Chart {
            bars,
            feed,
            fill_data: Arc::new(FillData::new(&Market { chart: real, ..Market::clone(&self.market) })),
        }
    }
}
