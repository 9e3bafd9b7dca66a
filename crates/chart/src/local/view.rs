//! The bars that tools may see: all of them, or those known by a replay's clock.

use std::fs;
use std::sync::Arc;

use jiff::Timestamp;
use pineforge_base::error::{Error, Result};
use pineforge_data::market::{Loaded, cut};
use pineforge_runtime::market::{Bar, Feed, Frame, aggregate};

use super::symbol::{Data, finest};
use crate::reply::time;
use crate::source::Bars;

pub struct View {
    pub name: String,
    /// What scripts run on.
    pub data: Loaded,
    /// In a replay, as much of the next bar as finer bars have shown.
    pub partial: Option<Bar>,
    /// Whether the last bar, `partial` or not, has yet to close.
    forming: bool,
}

impl View {
    pub fn new(data: &Data, clock: Option<i64>) -> Result<Self> {
        let (name, Loaded { market, description, .. }) = (data.name.clone(), &data.loaded);
        let (chart, finest, description) = (&market.chart, finest(&data.loaded), description.clone());
        let ends_early = ends_early(&data.loaded);
        let Some(clock) = clock else {
            return Ok(Self { name, data: data.loaded.clone(), partial: None, forming: ends_early });
        };

        let closed = closed_by(chart, clock);
        if closed == 0 {
            let message =
                format!("no bar of {name} on timeframe {} had closed by {}", chart.timeframe, time(clock));
            return Err(Error::input("replay_refused", message).hint("replay from a later date"));
        }
        let mut market = cut::market(market, closed);
        market.feeds.iter_mut().for_each(|feed| blank_if_later(feed, clock));
        let partial = chart.bars.get(closed).and_then(|next| {
            let known = &finest.bars[..closed_by(finest, clock)];
            let begun = &known[known.partition_point(|bar| bar.time < next.time)..];
            aggregate(&with_bars(finest, begun.to_vec()), chart.timeframe).ok()?.bars.first().copied()
        });
        let forming = partial.is_some() || (closed == chart.bars.len() && ends_early);
        // The loader's findings speak of all the bars.
        Ok(Self {
            name,
            data: Loaded { market, description, findings: Default::default() },
            partial,
            forming,
        })
    }

    /// Whether the last bar that scripts run on has yet to close.
    pub fn scripts_see_forming(&self) -> bool {
        self.forming && self.partial.is_none()
    }

    pub fn last(&self, count: usize) -> Bars {
        let chart = &self.data.market.chart;
        let whole = count.max(1) - usize::from(self.partial.is_some());
        let bars = chart.bars[chart.bars.len().saturating_sub(whole)..].iter().copied().chain(self.partial);
        Bars { symbol: self.name.clone(), feed: with_bars(chart, bars.collect()), forming: self.forming }
    }
}

/// Whether the chart's last bar has yet to close, or the data stop short of its close.
pub fn ends_early(loaded: &Loaded) -> bool {
    let finest = finest(loaded);
    // A file that was saved during its last bar never holds the rest of it.
    let saved =
        saved_at(&loaded.description.source).filter(|&at| at >= finest.bars[finest.bars.len() - 1].time);
    let known = Timestamp::now().as_millisecond().min(saved.unwrap_or(i64::MAX));
    end_of(finest).min(known) < end_of(&loaded.market.chart)
}

fn saved_at(file: &str) -> Option<i64> {
    Some(Timestamp::try_from(fs::metadata(file).ok()?.modified().ok()?).ok()?.as_millisecond())
}

/// The cut keeps the open of a feed's first bar, which is not yet known if the feed starts later.
fn blank_if_later(feed: &mut Arc<Feed>, clock: i64) {
    if feed.bars.first().is_some_and(|first| first.time >= clock) {
        let blanks = feed.bars.iter().map(|bar| Bar::flat(bar.time, f64::NAN));
        *feed = Arc::new(with_bars(feed, blanks.collect()));
    }
}

/// How many of the bars had closed by then.
pub fn closed_by(feed: &Arc<Feed>, clock: i64) -> usize {
    let (frame, opened) = (Frame::new(feed.clone()), feed.bars.partition_point(|bar| bar.time < clock));
    (0..opened).rfind(|&index| frame.close_of(index) <= clock).map_or(0, |index| index + 1)
}

pub fn close_of(feed: &Arc<Feed>, index: usize) -> i64 {
    Frame::new(feed.clone()).close_of(index)
}

pub fn end_of(feed: &Arc<Feed>) -> i64 {
    close_of(feed, feed.bars.len() - 1)
}

pub fn with_bars(feed: &Feed, bars: Vec<Bar>) -> Feed {
    Feed { instrument: feed.instrument.clone(), timeframe: feed.timeframe, bars }
}
