//! The bars that tools may see: all of them, or only those known at a replay's clock.

use std::fs;
use std::sync::Arc;

use jiff::Timestamp;
use pineforge_base::error::{Error, Result};
use pineforge_data::market::{LoadedMarket, cut};
use pineforge_runtime::market::{Bar, Feed, Frame, aggregate};

use super::symbol::{SymbolData, finest_feed};
use crate::reply::time;
use crate::source::ChartBars;

pub struct ChartView {
    pub name: String,
    /// The market that scripts run on.
    pub data: LoadedMarket,
    /// In a replay, the part of the next bar that finer bars have already shown.
    pub partial: Option<Bar>,
    /// Whether the last bar, `partial` or not, has yet to close.
    is_forming: bool,
}

impl ChartView {
    pub fn new(data: &SymbolData, clock: Option<i64>) -> Result<Self> {
        let (name, LoadedMarket { market, description, .. }) = (data.name.clone(), &data.loaded);
        let (chart, finest, description) = (&market.chart, finest_feed(&data.loaded), description.clone());
        let ends_early = ends_early(&data.loaded);
        let Some(clock) = clock else {
            return Ok(Self { name, data: data.loaded.clone(), partial: None, is_forming: ends_early });
        };

        let closed = count_closed_by(chart, clock);
        if closed == 0 {
            let message =
                format!("no bar of {name} on timeframe {} had closed by {}", chart.timeframe, time(clock));
            return Err(Error::input("replay_refused", message).hint("replay from a later date"));
        }
        let mut market = cut::market_as_of(market, closed);
        market.feeds.iter_mut().for_each(|feed| blank_if_starts_later(feed, clock));
        let partial = chart.bars.get(closed).and_then(|next| {
            let closed_fine_bars = &finest.bars[..count_closed_by(finest, clock)];
            let begun = &closed_fine_bars[closed_fine_bars.partition_point(|bar| bar.time < next.time)..];
            aggregate(&with_bars(finest, begun.to_vec()), chart.timeframe).ok()?.bars.first().copied()
        });
        let is_forming = partial.is_some() || (closed == chart.bars.len() && ends_early);
        // The loader's findings are dropped, since they describe the hidden bars too.
        Ok(Self {
            name,
            data: LoadedMarket { market, description, findings: Default::default() },
            partial,
            is_forming,
        })
    }

    /// Whether the last bar that scripts run on has yet to close.
    pub fn is_script_bar_forming(&self) -> bool {
        self.is_forming && self.partial.is_none()
    }

    pub fn last_bars(&self, count: usize) -> ChartBars {
        let chart = &self.data.market.chart;
        let whole = count.max(1) - usize::from(self.partial.is_some());
        let bars = chart.bars[chart.bars.len().saturating_sub(whole)..].iter().copied().chain(self.partial);
        ChartBars {
            symbol: self.name.clone(),
            feed: with_bars(chart, bars.collect()),
            is_forming: self.is_forming,
        }
    }
}

/// Whether the chart's last bar has yet to close, or the data stop short of its close.
pub fn ends_early(loaded: &LoadedMarket) -> bool {
    let finest = finest_feed(loaded);
    // A file that was saved during its last bar never holds the rest of it.
    let saved =
        saved_at(&loaded.description.source).filter(|&at| at >= finest.bars[finest.bars.len() - 1].time);
    let known_until = Timestamp::now().as_millisecond().min(saved.unwrap_or(i64::MAX));
    last_close_time(finest).min(known_until) < last_close_time(&loaded.market.chart)
}

fn saved_at(file: &str) -> Option<i64> {
    Some(Timestamp::try_from(fs::metadata(file).ok()?.modified().ok()?).ok()?.as_millisecond())
}

/// Blanks the prices of a feed that starts at or after `clock`. `market_as_of` keeps the open of a feed's first bar,
/// which would reveal a later price.
fn blank_if_starts_later(feed: &mut Arc<Feed>, clock: i64) {
    if feed.bars.first().is_some_and(|first| first.time >= clock) {
        let blanks = feed.bars.iter().map(|bar| Bar::flat(bar.time, f64::NAN));
        *feed = Arc::new(with_bars(feed, blanks.collect()));
    }
}

/// Returns how many of the bars had closed by `clock`.
pub fn count_closed_by(feed: &Arc<Feed>, clock: i64) -> usize {
    let (frame, opened) = (Frame::new(feed.clone()), feed.bars.partition_point(|bar| bar.time < clock));
    (0..opened).rfind(|&index| frame.close_of(index) <= clock).map_or(0, |index| index + 1)
}

pub fn close_time(feed: &Arc<Feed>, index: usize) -> i64 {
    Frame::new(feed.clone()).close_of(index)
}

pub fn last_close_time(feed: &Arc<Feed>) -> i64 {
    close_time(feed, feed.bars.len() - 1)
}

pub fn with_bars(feed: &Feed, bars: Vec<Bar>) -> Feed {
    Feed { instrument: feed.instrument.clone(), timeframe: feed.timeframe, bars }
}
